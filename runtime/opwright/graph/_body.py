"""The nodes of a function, whether traced or loaded, to and from its `FunctionDef`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from opwright._calls import _builtin_ops
from opwright._calls._build import build
from opwright._core._environment import TRACING, Environment
from opwright._core._function import Function
from opwright._core._nesting import Nest
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._formats import Reference
from opwright._schema._binding import group
from opwright._schema._dtypes import BY_ENUM, DType
from opwright._schema._errors import ArgumentError
from opwright._schema._spec import OpSpec
from opwright._schema._walk import walk
from opwright.graph import _size
from opwright.graph._graph import Graph
from opwright.graph._nodes import called_names, write_nodes
from opwright.graph._undo import on_undo
from opwright_proto.function_pb2 import FunctionDef

# Python's own limit on recursion allows little more.
_MOST_NESTED_FUNCTIONS = 100


class FunctionBody(Graph):
    """The nodes of one function, with a placeholder for each input.

    Args:
        outer: Where the function is defined. The body may use its operands.

    Attributes:
        parameters: Its inputs. Once it is closed, the stand-ins are the last of them.
        stand_ins: For each outer operand that it uses, the placeholder in its place.
        results: Its outputs.
        effects: The nodes that run whether or not a result needs them.
    """

    _advice_for_escapes = (
        "Inside a function, build with the `ops` that it receives, and return the "
        "values that are needed outside"
    )

    def __init__(self, outer: Scope) -> None:
        super().__init__()
        self.scope = Scope(self)._replace(_is_exact=outer._is_exact)
        self.parameters: list[Operand[Any]] = []
        self.stand_ins: dict[Operand[Any], Operand[Any]] = {}
        self.results: list[Operand[Any]] = []
        self.effects: list[Operation] = []
        self._outer = outer
        self._is_open = True
        # What calls gave, by what was known of their arguments.
        self._outcomes: dict[Hashable, Any] = {}
        if isinstance(environment := outer._environment, Graph):
            self._is_strict, self._check = environment._is_strict, environment._check
        self._depth: int = getattr(outer._environment, "_depth", 0) + 1
        if self._depth > _MOST_NESTED_FUNCTIONS:
            raise ArgumentError(
                "Functions, branches and loops can nest at most "
                f"{_MOST_NESTED_FUNCTIONS} deep. For a long chain of choices, use "
                "`ops.stateful_case`."
            )

    def add_parameter(self, dtype: type[DType], name: str) -> Operand[Any]:
        self.parameters.append(self._placeholder(dtype, name))
        return self.parameters[-1]

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Meanwhile operators, and the methods of variables, build in this body."""
        token = TRACING.set(self)
        try:
            yield
        finally:
            TRACING.reset(token)

    def own(self, operand: Operand[Any]) -> Operand[Any]:
        return operand if operand._environment is self else self._capture(operand)

    def write(self, outputs: Mapping[str, Operand[Any]]) -> FunctionDef:
        """Closes the body, and gives its definition, which has no name yet."""
        self._is_open, self.results = False, [*outputs.values()]
        inputs = {operand.op for operand in self.parameters}

        def reference(operand: Operand[Any]) -> str:
            if operand.op in inputs:
                return operand.op.name
            arg, index = operand.op._binding.output_at(operand._index)
            return f"{operand.op.name}:{arg.name}:{index}"

        definition = FunctionDef()
        signature = definition.signature
        for operand in self.parameters:
            signature.input_arg.add(name=operand.op.name, type=operand.dtype.enum)
        for name, operand in outputs.items():
            signature.output_arg.add(name=name, type=operand.dtype.enum)
            definition.ret[name] = reference(operand)
        nodes = [op for op in self.operations if op not in inputs]
        _size.check_nodes(nodes)
        write_nodes(nodes, definition.node_def.add, reference)
        return definition

    @cached_property
    def steps(self) -> list[Operation]:
        """The nodes that a call of a closed body runs, in an order that it may take."""
        stateful = [op for op in self.operations if is_stateful(op)]
        roots = [*stateful, *self.effects, *(result.op for result in self.results)]
        inputs = {operand.op for operand in self.parameters}
        return [op for op in walk(roots, lambda op: op._sources()) if op not in inputs]

    def _placeholder(self, dtype: type[DType], name: str) -> Operand[Any]:
        placeholder = _builtin_ops.get("Placeholder")
        operand: Operand[Any] = build(
            placeholder, self.scope, attrs={"dtype": dtype}, name=name
        )
        return operand

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        if not self._is_open:
            raise ArgumentError(
                f"{op._binding.spec}: its function has already returned. "
                f"{self._advice_for_escapes}."
            )
        return super()._run(op, inputs)

    def _capture(self, operand: Operand[Any]) -> Operand[Any]:
        from opwright.graph._facts import hand_on_fact

        outer = self._outer._environment
        if operand._environment is not outer:
            operand = outer._capture(operand)
        if operand not in self.stand_ins:
            name = f"captured_{len(self.stand_ins)}"
            self.stand_ins[operand] = self._placeholder(operand._dtype, name)
            hand_on_fact(operand, self.stand_ins[operand])
            on_undo(self.stand_ins.pop, operand)
        return self.stand_ins[operand]

    def _adopt(self, value: object, scope: Scope) -> Operand[Any] | None:
        return self._outer._environment._adopt(value, self._outer._for_operators)

    def _is_inside(self, environment: Environment) -> bool:
        outer = self._outer._environment
        is_nested = isinstance(outer, FunctionBody) and outer._is_inside(environment)
        return is_nested or outer is environment

    def _function(self, name: str) -> Function | None:
        return self._functions.get(name) or self._outer._environment._function(name)

    def _spec(self, op_name: str) -> OpSpec:
        outer = self._outer._environment
        is_own = op_name in self._functions or not isinstance(outer, Graph)
        return super()._spec(op_name) if is_own else outer._spec(op_name)  # type: ignore[attr-defined]

    def _operands(self, reference: str) -> Sequence[Operand[Any]]:
        node, position, output, _ = Reference.parse(reference)
        op = self.operation(node)
        tensors: Any = op.outputs
        if output is not None:
            names = [arg.name for arg in op._binding.spec.outputs]
            by_name = dict(
                zip(names, group(tensors, op._binding.output_sizes), strict=True)
            )
            tensors = by_name.get(output, ())
            tensors = (tensors,) if isinstance(tensors, Operand) else tensors
        if position is not None and position >= len(tensors):
            raise KeyError(f"{reference!r} is no output of its node.")
        return tuple(tensors) if position is None else (tensors[position],)

    def __repr__(self) -> str:
        return f"<FunctionBody of {len(self._operations)} nodes>"


class LoadedFunction(Function):
    """A function of a graph's library. Its body is decoded when it is first looked at."""

    def __init__(self, definition: FunctionDef, graph: Graph) -> None:
        self.name, self.captures = definition.signature.name, ()
        self._definition, self._graph = definition, graph

    @cached_property
    def _nesting(self) -> object:  # type: ignore[override]
        return Nest(tuple, self.output_dtypes)

    @cached_property
    def _body(self) -> FunctionBody:  # type: ignore[override]
        definition, body = self._definition, FunctionBody(Scope(self._graph))
        for arg in definition.signature.input_arg:
            if arg.type not in BY_ENUM or arg.number_attr:
                raise ValueError(
                    f"{self!r}: its input '{arg.name}' has no fixed dtype."
                )
            body.add_parameter(BY_ENUM[arg.type], arg.name).op._origin = None
        body._load_nodes(definition.node_def)
        body._is_open = False
        for arg in definition.signature.output_arg:
            body.results += body._operands(definition.ret.get(arg.name, ""))
        body.effects = [
            body.operation(name) for name in sorted(definition.control_ret.values())
        ]
        return body

    def _callees(self) -> Sequence[Function]:
        names = (
            name for node in self._definition.node_def for name in called_names(node)
        )
        return [*filter(None, map(self._graph._function, dict.fromkeys(names)))]


def is_stateful(op: Operation) -> bool:
    binding = op._binding
    if binding.spec.op_def.is_stateful:
        return True
    return "func" in binding.spec.attr_kinds and any(
        f.is_stateful for f in op._functions()
    )
