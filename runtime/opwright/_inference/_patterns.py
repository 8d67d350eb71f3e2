"""Matches the shapes of inputs against the patterns of a rule."""

from __future__ import annotations

from typing import NamedTuple

from opwright._inference import _sizes
from opwright._inference._sizes import Dims, Mismatch, Size, Sizes
from opwright._inference._syntax import Constraint, RuleError, Term
from opwright._inference._terms import Getter, Node, Terms, names_in


class _Item(NamedTuple):
    """A size or a run. It has a `name` to match, a value to `get`, or neither."""

    is_run: bool
    name: str = ""
    get: Getter | None = None
    broadcasts: bool = False
    mentions: tuple[str, ...] = ()

    def expected(self, node: Node) -> Dims:
        """The sizes that it must have, as far as they are known."""
        if self.broadcasts:
            return None
        value = self.get(node) if self.get else node.names.get(self.name)
        return value if self.is_run else (_sizes.as_size(value),)


def _terms_of(shape: Term) -> tuple[Term, ...]:
    if shape.form == "list":
        return shape.parts
    return (Term("run", shape.offset, parts=(shape,)),)


def declare(terms: Terms, constraints: tuple[Constraint, ...]) -> None:
    """Notes the names that the patterns give a meaning."""
    forms: dict[str, str] = {}
    for constraint in constraints:
        for item in constraint.shape.parts if constraint.shape.form == "list" else ():
            term = item.parts[0] if item.form == "run" else item
            if terms.is_free(term):
                if forms.setdefault(term.word, item.form) != item.form:
                    name = term.word
                    problem = f"write '{name}', '*{name}' or '*#{name}', but not a mix"
                    raise RuleError(problem, term.offset)
                terms.matched[term.word] = "Size" if item.form == "name" else "Dims"
            elif item.form == "broadcast":
                problem = f"'*#' takes a new name, but the op has a '{term.word}'"
                raise RuleError(problem, term.offset)


class Pattern:
    """What one input's shape, value or contents must look like."""

    def __init__(self, terms: Terms, constraint: Constraint) -> None:
        subject = constraint.subject
        self._arg = terms.input(subject)
        self._form = subject.form
        self._read = None if subject.form == "name" else terms.compile(subject, "Dims")
        self._items = [self._item(terms, item) for item in _terms_of(constraint.shape)]
        runs = sum(item.is_run for item in self._items)
        computes = any(item.get and item.mentions for item in self._items)
        # A pattern that needs what others match goes after them.
        self.order = (computes, runs > 1)

    @staticmethod
    def _item(terms: Terms, item: Term) -> _Item:
        is_run = item.form in ("run", "broadcast")
        term = item.parts[0] if item.form == "run" else item
        mentions = tuple(names_in(term))
        if term.form == "?":
            return _Item(is_run)
        if terms.is_free(term) and term.word in terms.matched:
            return _Item(is_run, term.word, None, item.form == "broadcast", mentions)
        get = terms.compile(term, "Dims" if is_run else "Size")
        return _Item(is_run, get=get, mentions=mentions)

    def match(self, node: Node) -> None:
        span = node.spans[self._arg.name]
        for index in span:
            label = self._arg.label
            if self._arg.is_list:
                label += f"[{index - span.start}]"
            what = {"$": "the shape in ", "@": "the value of "}.get(self._form, "")
            shape = self._read(node) if self._read else node.inputs[index].shape
            self._match(node, shape, index, f"{what}'{label}'")

    def refine(self, node: Node) -> None:
        """Notes what the pattern tells about the input's own shape."""
        if self._read or self._arg.is_list:
            return
        index = node.spans[self._arg.name].start
        fact = node.inputs[index]
        if _sizes.known(fact.shape) is not None:
            return
        parts = [item.expected(node) for item in self._items]
        if fact.shape is not None and parts.count(None) == 1:
            spare = len(fact.shape) - sum(len(part) for part in parts if part)
            parts[parts.index(None)] = (None,) * spare
        whole = tuple(size for part in parts for size in part or ())
        if None not in parts and _sizes.compatible(fact.shape, whole):
            node.inputs[index] = fact._replace(shape=_sizes.merge(fact.shape, whole))

    def _match(self, node: Node, shape: Dims, index: int, label: str) -> None:
        items = self._items
        if shape is None:
            node.names.update((item.name, None) for item in items if item.broadcasts)
            return
        parts = [item.expected(node) for item in items]
        open_ends = [place for place, part in enumerate(parts) if part is None]
        spare = len(shape) - sum(len(part) for part in parts if part)
        if spare < 0 or (spare and not open_ends):
            runs = [name for item in items if item.is_run for name in item.mentions]
            raise Mismatch(
                f"{label} must have rank {len(shape) - spare}"
                f"{' or more' if open_ends else ''}, but has rank {len(shape)}",
                [index, *node.sources(runs)],
            )
        axis = 0
        for place, (item, part) in enumerate(zip(items, parts, strict=True)):
            if part is not None:
                length = len(part)
            else:
                length = spare if place == open_ends[0] else 0
            # Between two runs of unknown length, nothing has a known place.
            if len(open_ends) < 2 or not open_ends[0] <= place <= open_ends[-1]:
                sizes = shape[axis : axis + length]
                # An earlier item may have matched the same name.
                expected = part if item.is_run else item.expected(node)
                _match_item(node, item, expected, sizes, (index, label, axis))
            elif item.broadcasts:
                node.names[item.name] = None
            axis += length


def _match_item(
    node: Node, item: _Item, expected: Dims, sizes: Sizes, place: tuple[int, str, int]
) -> None:
    name = item.name
    if item.broadcasts:
        try:
            node.names[name] = _sizes.broadcast(node.names.get(name, ()), sizes)
        except Mismatch as mismatch:
            inputs = [place[0], *node.sources([name])]
            raise Mismatch(mismatch.problem, inputs) from None
        node.origins.setdefault(name, place)
        return
    for offset, wanted in enumerate(expected or ()):
        if _sizes.differ(wanted, sizes[offset]):
            raise _clash(node, item, wanted, sizes[offset], place, offset)
    if name:
        merged = _sizes.merge(expected, sizes) or ()
        node.names[name] = merged if item.is_run else merged[0]
        if merged != expected:
            node.origins[name] = place


def _clash(
    node: Node,
    item: _Item,
    wanted: Size,
    actual: Size,
    place: tuple[int, str, int],
    offset: int,
) -> Mismatch:
    index, label, axis = place
    here = f"axis {axis + offset} of {label}"
    problem = f"{here} must have size {wanted}, but has size {actual}"
    if item.name in node.origins:
        _, other, start = node.origins[item.name]
        problem = (
            f"axis {start + offset} of {other} has size {wanted}, but {here} has "
            f"size {actual}"
        )
    return Mismatch(problem, [index, *node.sources([*item.mentions])])
