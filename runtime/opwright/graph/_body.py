"""The environment in which a Python function is traced into a `FunctionDef`."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from opwright._calls import _builtin_ops
from opwright._calls._build import build
from opwright._core import _nesting
from opwright._core._environment import TRACING, Environment
from opwright._core._function import Function
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError
from opwright.graph import _size
from opwright.graph._graph import Graph
from opwright.graph._nodes import write_node
from opwright_proto.function_pb2 import FunctionDef


class FunctionBody(Graph):
    """The nodes of one function, with a placeholder for each input.

    Args:
        outer: Where the function is defined. The body may use its operands.
    """

    _way_out = (
        "Inside a function, build with the `ops` that it receives, and return the "
        "values that are needed outside"
    )

    def __init__(self, outer: Scope) -> None:
        super().__init__()
        self.scope = Scope(self)
        self._outer = outer
        self._parameters: list[Operand[Any]] = []
        self._stand_ins: dict[Operand[Any], Operand[Any]] = {}
        self._is_open = True

    def add_parameter(self, dtype: type[DType], name: str) -> Operand[Any]:
        self._parameters.append(self._placeholder(dtype, name))
        return self._parameters[-1]

    def run(self, fn: Callable[..., object], ops: object) -> object:
        """Calls `fn` on the parameters. Meanwhile operators build in this body."""
        token = TRACING.set(self)
        try:
            return fn(ops, *self._parameters)
        finally:
            TRACING.reset(token)

    def own(self, operand: Operand[Any]) -> Operand[Any]:
        return operand if operand._environment is self else self._capture(operand)

    def write(
        self, inputs: Sequence[Operand[Any]], outputs: Mapping[str, Operand[Any]]
    ) -> FunctionDef:
        """Closes the body, and gives its definition, which has no name yet."""
        self._is_open = False
        input_names = {operand.op.name for operand in inputs}

        def reference(operand: Operand[Any]) -> str:
            name = operand.op.name
            if name in input_names:
                return name
            arg, index = operand.op._binding.output_at(operand._index)
            return f"{name}:{arg.name}:{index}"

        definition = FunctionDef()
        signature = definition.signature
        for operand in inputs:
            signature.input_arg.add(name=operand.op.name, type=operand.dtype.enum)
        for name, operand in outputs.items():
            signature.output_arg.add(name=name, type=operand.dtype.enum)
            definition.ret[name] = reference(operand)
        nodes = [op for op in self.operations if op.name not in input_names]
        _size.check_nodes(nodes)
        for op in nodes:
            write_node(op, definition.node_def.add(), reference)
        return definition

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
                f"{self._way_out}."
            )
        return super()._run(op, inputs)

    def _capture(self, operand: Operand[Any]) -> Operand[Any]:
        outer = self._outer._environment
        if operand._environment is not outer:
            operand = outer._capture(operand)
        if operand not in self._stand_ins:
            name = f"captured_{len(self._stand_ins)}"
            self._stand_ins[operand] = self._placeholder(operand._dtype, name)
        return self._stand_ins[operand]

    def _adopt(self, value: object, scope: Scope) -> Operand[Any] | None:
        return self._outer._environment._adopt(value, self._outer._for_operators)

    def _is_inside(self, environment: Environment) -> bool:
        outer = self._outer._environment
        is_nested = isinstance(outer, FunctionBody) and outer._is_inside(environment)
        return is_nested or outer is environment

    def __repr__(self) -> str:
        return f"<FunctionBody of {len(self._operations)} nodes>"


class Trace(FunctionBody):
    """A Python function's body, in which stateful ops run in program order.

    Attributes:
        layout: How the function arranged its results.
    """

    def __init__(
        self, ops: Any, fn: Callable[..., object], input_dtypes: Iterable[type[DType]]
    ) -> None:
        super().__init__(ops._scope)
        self._stem = _stem(fn)
        self._last_stateful: Operation | None = None
        for index, dtype in enumerate(input_dtypes):
            self.add_parameter(dtype, f"arg_{index}")
        result = self.run(fn, type(ops)(self.scope))
        self.layout, results = _nesting.take_apart(result)
        self._results = [self.own(operand) for operand in results]
        if isinstance(result, Operation) and result._scope._environment is not self:
            raise ArgumentError(
                f"A function returned {result!r}, which was built outside it. "
                f"{self._way_out}."
            )

    def to_function(
        self, captures: Iterable[Operand[Any]], *, returns_captures: bool = False
    ) -> Function:
        """Closes the body.

        Args:
            captures: Its last inputs: what it captured, and what its siblings did.
            returns_captures: Whether they are its last outputs too, as in a loop.
        """
        captures = tuple(captures)
        stand_ins = [self._capture(operand) for operand in captures]
        results, effect = self._results, self._last_stateful
        if effect is not None:
            # Once TensorFlow inlines a call, it prunes what no used result waits for.
            after = self.scope.with_control_dependencies(effect)
            identity = _builtin_ops.get("Identity")
            results = [build(identity, after, (result,)) for result in results]
        if returns_captures:
            results = results + stand_ins
        inputs = self._parameters + stand_ins
        definition = self.write(
            inputs,
            {f"output_{index}": result for index, result in enumerate(results)},
        )
        if effect is not None:
            definition.signature.is_stateful = True
            definition.signature.control_output.append("effects")
            definition.control_ret["effects"] = effect.name
        # Named by content, since all eager code in a process shares one library.
        digest = hashlib.sha256(_size.serialize(definition))
        name = definition.signature.name = f"{self._stem}_{digest.hexdigest()[:20]}"
        definitions = {**self._functions, name: definition}
        steps = inputs, self.operations, results
        return Function(name, definitions, captures, self.layout, steps)

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        binding = op._binding
        is_stateful = binding.spec.op_def.is_stateful or any(
            function.is_stateful for function in binding.functions
        )
        values = super()._run(op, inputs)
        if is_stateful:
            if self._last_stateful is not None:
                op._scope = op._scope.with_control_dependencies(self._last_stateful)
            self._last_stateful = op
        return values


def captures_of(*traces: Trace) -> tuple[Operand[Any], ...]:
    """What any of these bodies captured. An op gives all its functions the same."""
    return tuple({operand: None for trace in traces for operand in trace._stand_ins})


def _stem(fn: object) -> str:
    words = re.findall("[A-Za-z][A-Za-z0-9]*", getattr(fn, "__name__", ""))
    return "_".join(words) or "function"
