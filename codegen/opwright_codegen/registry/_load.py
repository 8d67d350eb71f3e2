"""From sources to a validated registry."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._settings import OWN_API, Settings
from opwright_codegen.registry._api_defs import (
    apply_layer,
    implied_api_def,
    layer_faults,
    rename_in_docs,
)
from opwright_codegen.registry._documents import Document
from opwright_codegen.registry._entries import Entry, Registry
from opwright_codegen.registry._faults import Fault, did_you_mean, quoted
from opwright_codegen.registry._handles import kind_diagnostics
from opwright_codegen.registry._kernels import Kernels, kernel_faults, read_kernels
from opwright_codegen.registry._recurring import describe_recurring
from opwright_codegen.registry._rules import op_faults
from opwright_codegen.registry._shape_rules import with_shape_rules
from opwright_codegen.registry._sources import (
    excluded_names,
    read_api_defs,
    read_op_lists,
)
from opwright_codegen.registry._tensorflow import TENSORFLOW
from opwright_proto.api_def_pb2 import ApiDefs

_NAMES_SHOWN = 3
# A search through every op's name is slow, and many misses are no slips of the pen.
_MOST_SUGGESTIONS = 20

_Place = tuple[str | int, ...]


def load_registry(
    op_sources: Sequence[str],
    api_sources: Sequence[str] = (),
    *,
    shapes: Sequence[str] = (),
    python: str | None = None,
    itemize: bool = False,
) -> Registry:
    """Reads, validates and merges.

    Args:
        op_sources: Files, folders, C++ files, op libraries, or the word `tensorflow`.
        api_sources: Files and folders of ApiDefs. Later ones override earlier ones.
            With `OWN_API` among them, `tensorflow` gives none of its test ops.
        shapes: Files and folders of shape rules, after those beside the OpDefs.
        python: The interpreter that reads `tensorflow` and libraries; by default ours.
        itemize: Whether each ApiDef for a missing op or arg gets a warning of its own.
            Otherwise they share one.

    Raises:
        InputError: With every fault in every source.
    """
    loader = _Loader()
    left_out = excluded_names() if OWN_API in api_sources else frozenset()
    loader.add_ops(op_sources, python, left_out)
    loader.apply_api_defs(api_sources)
    if loader.errors:
        raise InputError(*_in_reading_order(loader.errors))
    for entry in loader.entries.values():
        rename_in_docs(entry.api_def)
    warnings = loader.each_unapplied() if itemize else loader.all_unapplied()
    entries = dict(sorted(loader.entries.items()))
    registry = Registry(entries, (*loader.warnings, *warnings))
    return with_shape_rules(registry, op_sources, shapes)


def registry_of(settings: Settings, *, itemize: bool = False) -> Registry:
    """`load_registry` for a project."""
    return load_registry(
        settings.ops,
        settings.api,
        shapes=settings.shapes,
        python=settings.python,
        itemize=itemize,
    )


class _Loader:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.errors: list[Diagnostic] = []
        self.warnings: list[Diagnostic] = []
        # The name that an ApiDef misses, its file and place, and a fault if it is an arg's.
        self._unapplied: list[tuple[str, Document[ApiDefs], _Place, Fault | None]] = []

    def add_ops(
        self, sources: Sequence[str], python: str | None, left_out: Collection[str]
    ) -> None:
        kernels: dict[str, Kernels] = {}
        for document, library in read_op_lists(sources, self.errors, python):
            for index, each in enumerate(document.message.kernels):
                self.errors += document.diagnose(
                    ("kernels", index), kernel_faults(each)
                )
                kernels[each.op] = read_kernels(each, kernels.get(each.op))
            is_installed = document.name == TENSORFLOW
            self._warn_if_empty(document)
            # Fields from a later TensorFlow, in a binary file, could not be written as text.
            document.message.DiscardUnknownFields()
            for index, op in enumerate(document.message.op):
                if op.name.startswith("_") or (is_installed and op.name in left_out):
                    continue
                faults = list(op_faults(op))
                if op.name and op.name in self.entries:
                    first = self.entries[op.name].location
                    second = document.locate(("op", index, "name"))
                    self.errors.append(_defined_twice(op.name, first, second))
                else:
                    place = document.locate(("op", index))
                    self.entries[op.name] = Entry(
                        op, implied_api_def(op), place, place, library=library
                    )
                self.errors += document.diagnose(("op", index), faults)
        for name in kernels.keys() & self.entries.keys():
            self.entries[name] = replace(self.entries[name], kernels=kernels[name])
        if not self.entries and not self.errors:
            self.errors.append(
                Diagnostic(
                    f"found no ops in {', '.join(sources) or 'the sources'}",
                    fix="add one with `opwright new`; note that a folder gives only the .pbtxt and .pb files directly in it, so name a C++ file itself",
                )
            )

    def apply_api_defs(self, sources: Sequence[str]) -> None:
        rank = 0
        documents = []
        for document in read_api_defs(sources, self.errors):
            documents.append(document)
            self._warn_if_empty(document)
            for index, layer in enumerate(document.message.op):
                name = layer.graph_op_name
                if not name:
                    fault = Fault(
                        (), "the ApiDef names no op", 'add graph_op_name: "..."'
                    )
                    self.errors += document.diagnose(("op", index), [fault])
                    continue
                entry = self.entries.get(name)
                if entry is None:
                    self._unapplied.append((name, document, ("op", index), None))
                    continue
                faults = layer_faults(layer, entry.op_def)
                self.errors += document.diagnose(("op", index), faults)
                for missing, fault in apply_layer(entry.api_def, layer):
                    self._unapplied.append((missing, document, ("op", index), fault))
                if layer.endpoint:
                    rank += 1
                    place = document.locate(("op", index))
                    self.entries[name] = replace(
                        entry, endpoint_location=place, endpoint_rank=rank
                    )
        for name, document, fault in describe_recurring(documents, self.entries):
            self._unapplied.append((name, document, (), fault))
        for each in kind_diagnostics(documents, self.entries):
            (self.warnings if each.severity == "warning" else self.errors).append(each)
        if OWN_API in sources:  # They serve every release, and one has only some ops.
            self._unapplied = [
                each
                for each in self._unapplied
                if Path(each[1].name).parent != _bundled.API
            ]

    def _warn_if_empty(self, document: Document[Any]) -> None:
        if document.is_empty:  # As a failed export leaves it.
            fix = "write it again, or put a comment in it if that is meant"
            place = Location(document.name)
            self.warnings.append(Diagnostic("the file is empty", place, fix, "warning"))

    def all_unapplied(self) -> list[Diagnostic]:
        names = list(dict.fromkeys(name for name, *_ in self._unapplied))
        if not names:
            return []
        shown = ", ".join(map(quoted, names[:_NAMES_SHOWN]))
        more = ", ..." if len(names) > _NAMES_SHOWN else ""
        count = "1 op or arg" if len(names) == 1 else f"{len(names)} ops or args"
        message = f"ApiDefs name {count} that the registry lacks: {shown}{more}"
        fix = "`opwright validate` shows where"
        return [Diagnostic(message, fix=fix, severity="warning")]

    def each_unapplied(self) -> list[Diagnostic]:
        warnings = []
        candidates = self.entries if len(self._unapplied) <= _MOST_SUGGESTIONS else ()
        for name, document, place, fault in self._unapplied:
            fault = fault or Fault(
                ("graph_op_name",),
                f"there is no op {quoted(name)}",
                did_you_mean(name, candidates, "add the op, or remove its ApiDef"),
            )
            warnings += document.diagnose(place, [fault])
        return [replace(warning, severity="warning") for warning in warnings]


def _defined_twice(name: str, first: Location, second: Location) -> Diagnostic:
    """The fault stands in the user's file, whichever of the two was read first."""
    for stock, other in (second, first), (first, second):
        if Path(stock.path).name in (TENSORFLOW, _bundled.TENSORFLOW_OPS.name):
            message = f"op {quoted(name)} is already defined at {stock}, by TensorFlow"
            return Diagnostic(message, other, "give your op another name")
    message = f"op {quoted(name)} is already defined at {first}"
    return Diagnostic(message, second, "rename or remove one of them")


def _in_reading_order(errors: list[Diagnostic]) -> list[Diagnostic]:
    files: dict[str, int] = {}

    def position(error: Diagnostic) -> tuple[int, int, int]:
        place = error.location or Location("")
        return files.setdefault(place.path, len(files)), place.line, place.column

    return sorted(errors, key=position)
