"""Turns the signatures of an export into `SignatureDef`s, and checks what they need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from opwright._calls import _builtin_ops
from opwright._calls._build import build
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._formats import node_of, tensors_by_name
from opwright._schema import Misfit, _shapes, brief, walk
from opwright.graph._facts import fact_of
from opwright.graph._graph import Graph
from opwright.graph._model import places
from opwright.graph._nodes import as_read
from opwright.graph._signature import Signature
from opwright_proto.meta_graph_pb2 import SignatureDef, TensorInfo

_Side = Mapping[str, Operand[Any]]
# Grappler cancels two of these around an inlined call. If the second is fetched, it takes
# out only the first, and the result is transposed. An `Identity` after it is safe.
WRONG_WHEN_FETCHED = ("Transpose", "ConjugateTranspose")
_PLACEHOLDERS = ("Placeholder", "PlaceholderWithDefault")


def describe(graph: Graph, signature: Signature) -> SignatureDef:
    """What it has in common with a loaded one is said as that said it."""
    if not isinstance(signature, Signature):
        raise Misfit(f"each must be an opwright.Signature, but got {brief(signature)}")
    inputs = _checked(graph, signature.inputs)
    outputs = _checked(graph, signature.outputs)
    loaded = graph._model.signatures.values()
    for each in loaded:
        if _names(each.inputs) == inputs and _names(each.outputs) == outputs:
            return each
    if not outputs:
        raise Misfit("a signature needs at least one output")
    if len({*inputs.values()}) < len(inputs):
        raise Misfit(f"two of the inputs {[*inputs]} are one operand")
    fed = {operand.op for operand in signature.inputs.values()}
    for op in needed_short_of([x.op for x in signature.outputs.values()], fed):
        if op.type == "Placeholder":
            raise Misfit(
                f"the outputs {[*outputs]} need the placeholder '{op.name}', which is "
                "not among the signature's inputs"
            )
    # What follows from a node need not hold for another value that is fed in its place.
    infers = all(op.type in _PLACEHOLDERS for op in fed)
    return SignatureDef(
        method_name="tensorflow/serving/predict",
        inputs=_infos(signature.inputs, [each.inputs for each in loaded], infers),
        outputs=_infos(signature.outputs, [each.outputs for each in loaded], infers),
    )


def needed_short_of(
    operations: Iterable[Operation], fed: Collection[Operation]
) -> list[Operation]:
    def unfed(operations: Iterable[Operation]) -> list[Operation]:
        return [op for op in operations if op not in fed]

    return walk(unfed(operations), lambda op: unfed(op._sources()))


def needed_for(graph: Graph, signature: SignatureDef) -> list[Operation]:
    fed, fetched = (
        [graph.operation(node_of(name)) for name in _names(side).values()]
        for side in (signature.inputs, signature.outputs)
    )
    return needed_short_of(fetched, {*fed})


def separate(graph: Graph, signature: SignatureDef, is_new: bool) -> None:
    """Gives an `Identity` to the outputs that a loader cannot fetch.

    The C++ one refuses an output that is an input, and TensorFlow 2's a reference.
    Others come out wrong.
    """
    fed, identity = {*_names(signature.inputs).values()}, _builtin_ops.get("Identity")
    for holder, field in places(
        signature.outputs[k] for k in sorted(signature.outputs)
    ):
        name = getattr(holder, field)
        if name in fed or (is_new and _needs_identity(graph.operand(name))):
            inputs, name = (graph.operand(name),), f"{node_of(name)}/output"
            setattr(
                holder, field, build(identity, Scope(graph), inputs, name=name).name
            )


def _needs_identity(operand: Operand[Any]) -> bool:
    return operand._is_ref or operand.op.type in WRONG_WHEN_FETCHED


def _checked(graph: Graph, operands: _Side) -> dict[str, str]:
    if not isinstance(operands, Mapping):
        raise Misfit(f"expected operands by name, but got {brief(operands)}")
    for name, operand in operands.items():
        if not isinstance(operand, Operand):
            raise Misfit(f"'{name}' must be an operand, but got {brief(operand)}")
        if operand._environment is not graph:
            raise Misfit(f"{operand.op!r} is not in this graph")
    return {name: operand.name for name, operand in operands.items()}


def _names(infos: Mapping[str, TensorInfo]) -> dict[str, str]:
    parts = tensors_by_name(infos).items()
    return {key: x.name if ":" in x.name else f"{x.name}:0" for key, x in parts}


def _infos(
    operands: _Side, loaded: Iterable[Mapping[str, TensorInfo]], infers: bool
) -> dict[str, TensorInfo]:
    """The parts of a loaded sparse or ragged value become that value again."""
    names = {key: operand.name for key, operand in operands.items()}
    infos = {}
    for key, info in (item for side in loaded for item in side.items()):
        parts = _names({key: info})
        if not info.name and parts.items() <= names.items() and key not in names:
            infos[key] = info
            names = {k: name for k, name in names.items() if k not in parts}
    for key, name in names.items():
        infos[key] = TensorInfo(name=name, dtype=operands[key].dtype.enum)
        is_known = infers or operands[key].op.type in _PLACEHOLDERS
        shape = _shape(operands[key]) if is_known else _shapes.UNKNOWN_RANK
        _shapes.write(shape, infos[key].tensor_shape)
    return infos


def _shape(operand: Operand[Any]) -> _shapes.Shape:
    """What we infer, and what TensorFlow noted on a loaded node."""
    inferred, node = fact_of(operand).static_shape, as_read(operand.op)
    is_noted = node is not None and "_output_shapes" in node.attr
    shapes = node.attr["_output_shapes"].list.shape if node and is_noted else ()
    if operand._index >= len(shapes):
        return inferred
    noted = _shapes.read(shapes[operand._index])
    if not isinstance(inferred, tuple):
        return noted
    if not isinstance(noted, tuple) or len(noted) != len(inferred):
        return inferred
    return tuple(b if a is None else a for a, b in zip(inferred, noted, strict=True))
