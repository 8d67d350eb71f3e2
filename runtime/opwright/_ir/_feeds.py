"""Refuses the feeds that would undo what building a graph took for granted.

Shapes follow from the values of constants, and gradients are built for those shapes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from opwright._inference import Fact, equations_of, join, spell
from opwright._ir._edge import Edge
from opwright._ir._facts import fact_of, fact_of_edge, infer
from opwright._ir._graph import BaseGraph
from opwright._ir._op_kinds import CONTROL_FLOW
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._schema._errors import Misfit
from opwright._schema._shapes import UNKNOWN_RANK


class FeedCheck:
    """Remembers which operands may be fed, until the graph changes."""

    def __init__(self, graph: BaseGraph) -> None:
        self._graph = graph
        self._version: object = None
        self._feedable: set[Operand[Any]] = set()

    def __call__(self, shapes: Mapping[Operand[Any], tuple[int, ...]]) -> None:
        """Raises a `Misfit` unless these operands may be fed arrays of these shapes."""
        if all(operand.op.type == "Placeholder" for operand in shapes):
            return
        shapes = {x: shape for x, shape in shapes.items() if _was_inferred(x.op)}
        _check_shapes(shapes)
        version = len(self._graph._operations), self._graph._change_count
        if version != self._version:
            self._version, self._feedable = version, set()
        for operand in shapes.keys() - self._feedable:
            if use := use_of_value(operand):
                raise Misfit(
                    f"{operand!r} cannot be fed, since its value was used while the "
                    f"graph was built: {use}. Make it a placeholder, or give it to "
                    "`ops.placeholder_with_default`"
                )
            self._feedable.add(operand)


def _was_inferred(op: Operation) -> bool:
    """Whether anything may rest on the node's shapes. A model that is only run has none."""
    return op._facts is not None or op._origin is not None


def _check_shapes(shapes: Mapping[Operand[Any], tuple[int, ...]]) -> None:
    """Each shape must fit its operand, and a size that two operands share must be equal."""
    sizes: dict[object, tuple[int, Operand[Any]]] = {}
    for operand, shape in shapes.items():
        if (known := fact_of(operand).shape) is None:
            continue
        pairs = [*zip(known, shape, strict=False)]
        if len(known) != len(shape) or any(
            isinstance(size, int) and size != fed for size, fed in pairs
        ):
            raise Misfit(
                f"{operand!r} has the shape {spell(known)}, but was fed one of {shape}"
            )
        for size, fed in pairs:
            first, other = sizes.setdefault(size, (fed, operand))
            if size is not None and first != fed:
                raise Misfit(
                    f"the graph was built for one size in {other!r} and {operand!r}, "
                    f"but they were fed {first} and {fed}"
                )


def use_of_value(start: Operand[Any]) -> str:
    """Says what in the graph rests on an operand's static value, or "" if nothing does."""
    pending, seen = [start] if fact_of(start).has_value else [], {start}
    for operand in pending:
        if operand.op._use_of_value:
            return operand.op._use_of_value
        onward = [*operand.op._stand_ins]
        for reader in filter(_was_inferred, operand.op._graph.readers(operand)):
            for output, known, blind in _with_and_without(reader, operand):
                if (known.shape, known.holds) != (blind.shape, blind.holds):
                    return f"it gives the shape of {reader._where()}"
                if known != blind:
                    onward.append(output)
        pending += [x for x in onward if x not in seen]
        seen.update(onward)
    return ""


def _with_and_without(
    op: Operation, operand: Operand[Any]
) -> Iterator[tuple[Operand[Any], Fact, Fact]]:
    """Each output of a node, with its fact if an input's value is known, and if not."""
    try:
        binding, graph = op._binding, op._graph
    except ValueError:
        return iter(())  # Nothing is inferred for an op that no package has.
    if op.type in CONTROL_FLOW and "output_shapes" in binding.attrs:
        binding = binding.changed(output_shapes=())  # It repeats what was inferred.
    spec = binding.spec
    implied = equations_of(spec.shape_rule, spec).implied
    if repeated := [name for name in implied if spec.attrs[name].kind == "shape"]:
        unknown = {x: (UNKNOWN_RANK,) * len(binding.attrs[x]) for x in repeated}
        binding = binding.changed(**unknown)
    inputs = [(x, fact_of_edge(x)) for x in op._input_edges()]
    whole = tuple(fact for _, fact in inputs)
    blind = tuple(
        Fact(fact.shape) if x == Edge.of(operand) else fact for x, fact in inputs
    )
    first, second, third = (infer(graph, binding, x)[0] for x in (whole, whole, blind))
    # Each inference names its unknown sizes anew, and a join drops those names.
    return zip(
        op.outputs, map(join, first, second), map(join, first, third), strict=True
    )
