"""Rewrites the nodes that take a variable to take its value, through any calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from opwright._calls._apply import Constant
from opwright._ir._calling import callees, flow_of, set_callees
from opwright._ir._clone import copy_body
from opwright._ir._edge import Edge
from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._names import free_name
from opwright._ir._op_kinds import (
    FORWARDERS,
    MERGES,
    SWITCHES,
    VARIABLE_READS,
    VARIABLE_TESTS,
    WHILE,
)
from opwright._ir._operation import Operation
from opwright._ir._rewriting import rewritten
from opwright._ir._storage import may_write
from opwright._ir._stored_gradients import GRADIENT_FUNCTION, bound_gradient
from opwright._ir._trace import MOST_NESTED_FUNCTIONS
from opwright._model.passes._drafts import add_constant
from opwright._schema._dtypes import Bool, DType, Int32
from opwright._schema._shapes import UNKNOWN_RANK

# A variable's name, or in a function the position of an input.
VariableId: TypeAlias = str | int

# These describe handles, and no longer hold for a node that gets values.
_ABOUT_HANDLES = dict.fromkeys(
    ["_output_shapes", "_handle_dtypes", "_handle_shapes", "_read_only_resource_inputs"]
)


class Value(NamedTuple):
    """A tensor that was a variable's handle or reference, and is now its value."""

    dtype: type[DType]
    variables: frozenset[VariableId]
    is_ref: bool = False


class OnValues(NamedTuple):
    """A function that takes values in place of some handles.

    Attributes:
        results: By position, the results that were those handles.
        held: The positions of the handles that it needs for more than their values.
    """

    function: Function
    results: dict[int, Value]
    held: frozenset[VariableId]


class FunctionsOnValues:
    """Makes each function that takes values, once.

    Args:
        names: The names that functions have already.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {*names}
        self._made: dict[object, OnValues | None] = {}
        self._depth = 0

    def get(self, function: Function, given: Mapping[int, Value]) -> OnValues | None:
        """None for a function that is recursive, or nested too deep."""
        key = function, *((position, value.dtype) for position, value in given.items())
        if key not in self._made:
            self._made[key] = None
            if self._depth < MOST_NESTED_FUNCTIONS:
                self._depth += 1
                self._made[key] = self._make(function, given)
                self._depth -= 1
        return self._made[key]

    def _make(self, function: Function, given: Mapping[int, Value]) -> OnValues:
        body, values = copy_body(function), {}
        for position, value in given.items():
            parameter = body.inputs[position]
            body._change_op(parameter, "Placeholder", dtype=value.dtype)
            values[Edge(parameter)] = Value(value.dtype, frozenset([position]))
        held = ValueRewriter(body, values, self).rewrite()
        results = {n: values[x] for n, x in enumerate(body.outputs) if x in values}
        self._names.add(name := free_name(f"{function.name}_frozen", self._names))
        dtypes = {edge: value.dtype.enum for edge, value in values.items()}
        new = rewritten(
            function, body, name, dtypes, ["_input_shapes", "api_implements"]
        )
        return OnValues(new, results, frozenset().union(*held.values()))


class ValueRewriter:
    """Changes the nodes of a graph or a body that read some variables.

    Args:
        values: The tensors that have become values. More are added as they are found.
    """

    def __init__(
        self, graph: BaseGraph, values: dict[Edge, Value], functions: FunctionsOnValues
    ) -> None:
        self._graph, self._values, self._functions = graph, values, functions

    def rewrite(self) -> dict[Operation, frozenset[VariableId]]:
        """Returns the nodes that write variables or need more than their values, with those."""
        held, values = {}, self._values
        # From the variables on, so that a loop's Merge comes before the rest of it.
        for op in self._graph._downstream([edge.op for edge in values]):
            given = {
                n: values[x] for n, x in enumerate(op._input_edges()) if x in values
            }
            if given and (variables := self._rewrite(op, given)):
                held[op] = variables
        return held

    def _rewrite(self, op: Operation, given: dict[int, Value]) -> frozenset[VariableId]:
        """Changes one node, or else returns the variables that it cannot do without."""
        first, plain = next(iter(given.values())), op.type.removeprefix("Ref")
        forwards = op.type in FORWARDERS or op.type in MERGES
        if (
            first.is_ref
            and op.type not in VARIABLE_TESTS
            and not (forwards and plain != op.type)
        ):
            # Any other op that does not write the reference has only ever read its value.
            return _variables(x for n, x in given.items() if may_write(op, n))
        if op._find_spec():
            op._require_all_inputs()
        if op.type in VARIABLE_READS:
            self._read(op, first)
        elif op.type in VARIABLE_TESTS:
            self._always_true(op, first)
        elif op.type == "DisableCopyOnRead":
            self._graph._change_op(op, "NoOp", (), op._sources())
        elif op.type == "IdentityN":
            self._pass_through(op, given)
        elif forwards and (
            first.is_ref
            or op.type not in MERGES
            or len(given) == len(op._input_edges())
        ):
            self._graph._change_op(op, plain, **{**op._binding.attrs, "T": first.dtype})
            for position in range(2 if op.type in SWITCHES else 1):
                self._values[Edge(op, position)] = first._replace(
                    variables=_variables(given.values())
                )
        else:
            return self._call(op, given)
        return frozenset()

    def _read(self, op: Operation, value: Value) -> None:
        op_name, dtype_attr = VARIABLE_READS[op.type]
        inputs, attrs = [*op._input_edges()], {
            **op._binding.attrs,
            dtype_attr: value.dtype,
        }
        if op_name == "GatherV2":
            # In an old-style loop, waiting for the indices puts it in the right frame.
            axis = add_constant(
                self._graph,
                f"{op.name}/axis",
                attrs["batch_dims"],
                Int32,
                [inputs[1].op],
                op.device,
            )
            inputs.append(Edge(axis))
            attrs["Taxis"] = Int32
        self._graph._change_op(op, op_name, inputs, **attrs)

    def _always_true(self, op: Operation, value: Value) -> None:
        # It waits for the value, so that it stays in the branch or loop where it was.
        graph, inputs = self._graph, op._input_edges()
        gate = graph._add_node(
            "Identity", f"{op.name}/value", inputs, (), op.device, T=value.dtype
        )
        attrs = Constant.of(True, Bool).binding.attrs
        graph._change_op(op, "Const", (), [gate, *op.control_inputs], **attrs)

    def _pass_through(self, op: Operation, given: Mapping[int, Value]) -> None:
        attrs = {**_ABOUT_HANDLES, "T": _with_dtypes(op._binding.attrs["T"], given)}
        if stored := bound_gradient(op):
            made = self._functions.get(stored[0], given)
            attrs[GRADIENT_FUNCTION] = made.function if made and not made.held else None
        self._graph._change_attrs(op, attrs)
        self._values.update((Edge(op, position), x) for position, x in given.items())

    def _call(self, op: Operation, given: dict[int, Value]) -> frozenset[VariableId]:
        flow, functions = flow_of(op), callees(op)
        if flow is None or functions is None or min(given) < flow.first_argument:
            return _variables(given.values())
        arguments = {position - flow.first_argument: x for position, x in given.items()}
        made = [x for f in functions if (x := self._functions.get(f, arguments))]
        if len(made) < len(functions):
            return _variables(given.values())

        def outer(positions: Iterable[VariableId]) -> frozenset[VariableId]:
            return _variables(arguments[int(position)] for position in positions)

        if held := frozenset().union(*(each.held for each in made)):
            return outer(held)
        outcomes = [each.results for each in (made[1:] if flow is WHILE else made)]
        dtypes = [
            {position: x.dtype for position, x in each.items()}
            for each in (*outcomes, *([arguments] if flow is WHILE else []))
        ]
        if any(each != dtypes[0] for each in dtypes):
            # An output would be a value on some paths, and a handle on others.
            return _variables(given.values())
        results = {
            position: Value(
                dtype, outer(_variables(each[position] for each in outcomes))
            )
            for position, dtype in dtypes[0].items()
        }
        self._values.update((Edge(op, position), x) for position, x in results.items())
        attrs: dict[str, object] = dict(_ABOUT_HANDLES)
        if flow.functions:
            old = op._binding.attrs
            attrs[flow.input_dtypes] = _with_dtypes(old[flow.input_dtypes], arguments)
            attrs[flow.output_dtypes] = _with_dtypes(old[flow.output_dtypes], results)
            if shapes := old.get("output_shapes"):
                attrs["output_shapes"] = [
                    UNKNOWN_RANK if n in results else x for n, x in enumerate(shapes)
                ]
        set_callees(op, [each.function for each in made])
        self._graph._change_attrs(op, attrs)
        return frozenset()


def _variables(values: Iterable[Value]) -> frozenset[VariableId]:
    return frozenset().union(*(value.variables for value in values))


def _with_dtypes(dtypes: Sequence[object], values: Mapping[int, Value]) -> list[object]:
    return [values[n].dtype if n in values else x for n, x in enumerate(dtypes)]
