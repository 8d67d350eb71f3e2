"""Functions whose names, signatures and control edges are given, not derived."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, get_args, get_type_hints

from google.protobuf import text_format

from opwright._calls._build import build
from opwright._ir import _serde
from opwright._ir._environment import ANONYMOUS
from opwright._ir._function import Function
from opwright._ir._loading import load_function
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._results import op_class_for
from opwright._ir._storage import shared_names
from opwright._ir._trace import OpenBody
from opwright._ir._versions import SCALAR_PLACEHOLDERS_SINCE
from opwright._model._graph import Graph
from opwright._ops._base import BaseOps
from opwright._schema import _dtypes
from opwright._schema._attr_values import write_undeclared
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError, blaming, brief
from opwright._schema._spec import OpSpec
from opwright.exact._nodes import Value
from opwright_proto.attr_value_pb2 import NameAttrList
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.op_def_pb2 import OpDef

# A name, or a name and the rest of the `ArgDef`.
_Arg: TypeAlias = str | tuple[str, str]
_Body: TypeAlias = Callable[..., Sequence[Operand[Any]]]
_APART = "Build it in a Graph of its own, and bring it over with `copy_into`."


@dataclass(frozen=True, eq=False)
class Definition:
    """A function of a graph's library. `function` makes one, and `begin` adds it."""

    _body: _Body
    # All but the nodes and what refers to them.
    _outline: FunctionDef

    @property
    def name(self) -> str:
        """The function's name in a graph's library."""
        return self._outline.signature.name

    @cached_property
    def _op_class(self) -> Any:
        return op_class_for(OpSpec(self._outline.signature))

    def _trace(self, ops: BaseOps) -> Function:
        signature = self._outline.signature
        body = OpenBody(ops.scope)
        inputs = [
            body.add_parameter(_dtypes.BY_ENUM[arg.type], arg.name)
            for arg in signature.input_arg
        ]
        with body.tracing():
            results: Any = self._body(type(ops)(body.scope), *inputs)
        declared = [_dtypes.BY_ENUM[arg.type] for arg in signature.output_arg]
        if [result.dtype for result in results] != declared:
            raise ArgumentError(f"{self.name} must return {declared}, as annotated.")
        with blaming("begin", "functions"):
            outputs = [*map(body.own, results)]
        if body.stand_ins:
            raise ArgumentError(f"{self.name} uses an operand from outside its body.")
        body.finish(outputs)
        body.effects = [
            *map(body.operation, sorted(self._outline.control_ret.values()))
        ]
        return Function(_serde.write_function(body, self._outline), body)


def function(
    name: str,
    *,
    inputs: Sequence[_Arg] | None = None,
    outputs: Sequence[_Arg] = (),
    control_outputs: Sequence[str] = (),
    is_stateful: bool = False,
    attrs: Mapping[str, Value] | None = None,
    rest: str = "",
) -> Callable[[_Body], Definition]:
    """Decorates a function of an `Ops` and operands, annotated with their dtypes.

    Unlike `ops.function` it adds no node and no control edge, and captures nothing.

    Args:
        name: Its name in the library.
        inputs: The names of its inputs, if not those of its parameters.
        outputs: The names of the operands in the tuple that it returns.
        control_outputs: The nodes that must run whether or not a result needs them.
        is_stateful: Whether TensorFlow must keep calls apart, and not fold them.
        attrs: The function's own attrs, as for `annotate`.
        rest: More of the `FunctionDef`.
    """

    def define(body: _Body) -> Definition:
        hints = get_type_hints(body)
        results = get_args(hints.pop("return", None))
        parameters = dict([*hints.items()][1:])
        outline = text_format.Parse(rest, FunctionDef())
        signature = outline.signature
        signature.name, signature.is_stateful = name, is_stateful
        input_args = [*parameters] if inputs is None else inputs
        signature.input_arg.extend(_args(name, input_args, [*parameters.values()]))
        signature.output_arg.extend(_args(name, outputs, results))
        signature.control_output.extend(control_outputs)
        outline.control_ret.update({node: node for node in control_outputs})
        write_undeclared("function", attrs or {}, outline.attr)
        return Definition(body, outline)

    return define


def _args(owner: str, args: Sequence[_Arg], hints: Sequence[Any]) -> list[OpDef.ArgDef]:
    dtypes: list[type[DType]] = [d for hint in hints for d in get_args(hint)[:1]]
    if len(args) != len(dtypes) or not all(map(_dtypes.is_dtype, dtypes)):
        raise ArgumentError(
            f"{owner}: each of {brief(args)} needs an annotation like Operand[Float32]."
        )
    protos = []
    for arg, dtype in zip(args, dtypes, strict=True):
        name, rest = (arg, "") if isinstance(arg, str) else arg
        protos.append(text_format.Merge(rest, OpDef.ArgDef(name=name, type=dtype.enum)))
    return protos


def begin(
    ops: BaseOps, *, producer: int, functions: Sequence[Definition] = (), rest: str = ""
) -> None:
    """Sets a graph's version, and adds functions to its library, called or not.

    From here on `ops` builds each node just as it is called: shapes that cannot fit only
    warn, and a resource with no `shared_name` gets none.

    Args:
        ops: Builds in the graph.
        producer: The GraphDef version, which decides how some old attrs are read.
        functions: They may call each other, in any order.
        rest: More of the `GraphDef`, but no nodes.
    """
    graph = ops.scope.environment
    if not isinstance(graph, Graph):
        raise ArgumentError(f"A decompiled model builds in a Graph, not in {graph!r}.")
    header = text_format.Parse(rest, GraphDef())
    if header.node:
        raise ArgumentError("begin, argument 'rest': it cannot hold nodes.")
    ops._change_scope(_is_exact=True)
    traced = [each._trace(ops) for each in functions]
    if graph._state.is_loaded or graph._state.is_decompiled:
        producer = _join(ops, graph, producer, traced)
    if ops.scope._prefix:
        ops._change_scope(_model_prefix=ops.scope._prefix)
    graph._state.is_decompiled = True
    graph._shared_names.update(_shared_names(traced))
    for definition in header.library.function:
        graph._library.add_alone(load_function(definition, graph._library))
    if header.library.function:
        header.library.ClearField("function")
    graph._header.MergeFrom(header)
    graph._header.versions.producer = producer
    for each in traced:
        graph._library.add_alone(each)


def _shared_names(functions: Sequence[Function]) -> set[bytes]:
    return shared_names(
        op for function in functions for op in function._body.operations
    )


def _join(ops: BaseOps, graph: Graph, producer: int, functions: list[Function]) -> int:
    """Keeps a model apart from those before it, and gives the version for them all."""
    ours = graph._header.versions.producer
    if (ours < SCALAR_PLACEHOLDERS_SINCE) != (producer < SCALAR_PLACEHOLDERS_SINCE):
        raise ArgumentError(
            f"A model of the GraphDef version {producer} cannot be built beside one of "
            f"{ours}, since they read shapes differently. {_APART}"
        )
    taken = graph._shared_names - {b"", ANONYMOUS.encode()}
    inner = _shared_names(functions)
    if clashes := sorted(taken & inner):
        raise ArgumentError(
            f"The model's functions would share {brief(clashes)} with another. {_APART}"
        )
    prefix = ops.scope._prefix.encode()
    names = {name: graph._claim_shared_name(prefix + name) for name in sorted(taken)}
    ops._change_scope(_shared_names=names)
    return min(ours, producer)


def ref(function: Definition | str, rest: str = "") -> NameAttrList:
    """Returns the value of a `func` attr, for a function or for the name of a function or an op."""
    name = function if isinstance(function, str) else function.name
    return text_format.Merge(rest, NameAttrList(name=name))


@dataclass(frozen=True)
class _Call:
    op: Operation

    def __getitem__(self, index: int) -> Operand[Any]:
        return self.op.outputs[index]


def call(
    ops: BaseOps, function: Definition, inputs: Sequence[Operand[Any]], *, name: str
) -> _Call:
    """Builds a node whose op is the function itself. Index the result for outputs."""
    count = len(function._outline.signature.input_arg)
    if len(inputs) != count:
        raise ArgumentError(f"{function.name} takes {count} inputs, not {len(inputs)}.")
    return _Call(build(function._op_class, ops.scope, inputs, name=name).op)
