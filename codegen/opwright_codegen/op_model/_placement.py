"""Gives each op its endpoints, and settles rival claims."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from opwright_codegen._diagnostics import Diagnostic
from opwright_codegen.op_model import _names
from opwright_codegen.op_model._op import CORE, Endpoint
from opwright_codegen.registry import Entry
from opwright_proto.api_def_pb2 import ApiDef


@dataclass(frozen=True)
class Place:
    endpoints: tuple[Endpoint, ...]
    is_hidden: bool


def place(
    entries: Sequence[Entry], *, as_loader: bool = False
) -> tuple[dict[str, Place], list[Diagnostic]]:
    """Each op's place by its graph name, and a warning for each clash.

    Args:
        as_loader: Whether an op with no endpoint is named as by `tf.load_op_library`.
    """
    board = _Board(entries)
    kept = {}
    # The last claim loaded wins, so it goes first.
    for entry in sorted(entries, key=lambda entry: entry.endpoint_rank)[::-1]:
        is_implied = as_loader and not entry.endpoint_rank
        snake = _names.loader_case(entry.op_def.name) if is_implied else ""
        wanted = [
            board.endpoint(e.name, e.deprecated, snake) for e in entry.api_def.endpoint
        ]
        kept[entry.op_def.name] = [e for e in wanted if board.claim(e, entry)]
    places = {}
    for entry in entries:
        endpoints = kept[entry.op_def.name]
        is_hidden = entry.api_def.visibility == ApiDef.HIDDEN or not endpoints
        endpoints = endpoints or [board.claim_any(entry)]
        places[entry.op_def.name] = Place(tuple(endpoints), is_hidden)
    # Last, so that an alias takes only what nothing else wants.
    for entry in entries:
        own = places[entry.op_def.name]
        if entry.api_def.alias and not own.is_hidden:
            aliases = (board.claim_alias(name, entry) for name in entry.api_def.alias)
            endpoints = [*own.endpoints, *filter(None, aliases)]
            places[entry.op_def.name] = Place(tuple(endpoints), is_hidden=False)
    return places, [_warning(*clash, places) for clash in board.clashes]


class _Board:
    """Who holds each module path. Paths are lower case, so case cannot tell two apart."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.clashes: list[tuple[Endpoint, Entry, Entry]] = []
        self._holders: dict[tuple[tuple[str, ...], str], Entry] = {}
        # The same without underscores, which is how a reader remembers a name.
        self._lookalikes: dict[tuple[tuple[str, ...], str], Entry] = {}
        self._subgroups: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        for entry in entries:
            for endpoint in entry.api_def.endpoint:
                group = _group(endpoint.name)
                for depth, name in enumerate(group):
                    self._subgroups[group[:depth]].add(name)

    def endpoint(
        self, dotted: str, is_deprecated: bool = False, snake: str = ""
    ) -> Endpoint:
        group = _group(dotted)
        class_name = _names.pascal_case(dotted.rpartition(".")[2])
        snake = snake or _names.snake_case(class_name)
        module = method = _names.free_name(
            snake, _names.KEYWORDS, self._subgroups[group]
        )
        if group == CORE:
            groups = self._subgroups[()] - set(CORE)
            method = _names.free_name(snake, _names.RESERVED_ON_OPS, groups)
        class_name = _names.free_name(class_name, _names.KEYWORDS)
        return Endpoint(group, class_name, module, method, is_deprecated)

    def claim(self, endpoint: Endpoint, entry: Entry) -> bool:
        holder = self._holders.get((endpoint.group, endpoint.module_name))
        if holder is None:
            self._holders[endpoint.group, endpoint.module_name] = entry
            self._lookalikes[_squashed(endpoint)] = entry
        elif holder is not entry:
            self.clashes.append((endpoint, holder, entry))
        return holder is None

    def claim_alias(self, dotted: str, entry: Entry) -> Endpoint | None:
        """The endpoint, unless it would rival an op, a group or a reserved name."""
        alias = self.endpoint(dotted)
        *parents, group = alias.group
        is_free = (
            (alias.group == CORE or group in self._subgroups[tuple(parents)])
            and not (alias.method_name.endswith("_") or alias.module_name.endswith("_"))
            and self._lookalikes.get(_squashed(alias), entry) is entry
            and (alias.group, alias.module_name) not in self._holders
        )
        return alias if is_free and self.claim(alias, entry) else None

    def claim_any(self, entry: Entry) -> Endpoint:
        """A free endpoint in the group that the op wanted, named after the graph op."""
        group, dot, _ = entry.api_def.endpoint[0].name.rpartition(".")
        suffixes = itertools.chain(["", "Op"], (f"Op{n}" for n in itertools.count(2)))
        choices = (self.endpoint(group + dot + entry.op_def.name + s) for s in suffixes)
        free = next(e for e in choices if (e.group, e.module_name) not in self._holders)
        self.claim(free, entry)
        return free


def _squashed(endpoint: Endpoint) -> tuple[tuple[str, ...], str]:
    return endpoint.group, endpoint.module_name.replace("_", "")


def _group(dotted: str) -> tuple[str, ...]:
    names = [_names.snake_case(name) for name in dotted.split(".")[:-1] if name]
    # What is in `core` is directly on `Ops`, and so are its subgroups.
    names = list(itertools.dropwhile(CORE.__contains__, names))
    if not names:
        return CORE
    top = _names.free_name(names[0], _names.RESERVED_TOP_GROUPS)
    return (top, *(_names.free_name(name, _names.KEYWORDS) for name in names[1:]))


def _warning(
    endpoint: Endpoint, winner: Entry, loser: Entry, places: dict[str, Place]
) -> Diagnostic:
    name = loser.op_def.name
    path = "/".join((*endpoint.group, endpoint.module_name))
    fate = "is hidden as" if places[name].is_hidden else "stays at"
    return Diagnostic(
        f"{name} and {winner.op_def.name} ({winner.endpoint_location}) both claim "
        f"{path}.py; {name} {fate} {places[name].endpoints[0].class_path}",
        loser.endpoint_location,
        fix="give one of them another endpoint in an ApiDef",
        severity="warning",
    )
