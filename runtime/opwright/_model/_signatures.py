"""Turns the signatures of an export into `SignatureDef`s, and checks what they need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from opwright._calls._build import build
from opwright._formats import node_of, tensors_by_name
from opwright._ir import _builtin_ops
from opwright._ir._noted_shapes import known_shape
from opwright._ir._op_kinds import PLACEHOLDERS
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._ir._walks import upstream
from opwright._model._base import ModelGraph
from opwright._model._composites import with_composites
from opwright._model._signature import Signature
from opwright._model._state import places, with_position
from opwright._schema import Misfit, _shapes, brief
from opwright_proto.meta_graph_pb2 import SignatureDef, TensorInfo

_Side = Mapping[str, Operand[Any]]
# Grappler cancels two of these around an inlined call. If the second is fetched, it takes
# out only the first, and the result is transposed. An `Identity` after it is safe.
WRONG_WHEN_FETCHED = ("Transpose", "ConjugateTranspose")
_PREDICT = "tensorflow/serving/predict"


def describe(graph: ModelGraph, key: str, signature: Signature) -> SignatureDef:
    """The `SignatureDef` of a signature. What it shares with a loaded one is taken from that."""
    if not isinstance(signature, Signature):
        raise Misfit(f"each must be an opwright.Signature, but got {brief(signature)}")
    sides = [_checked(graph, side) for side in (signature.inputs, signature.outputs)]
    signature = Signature(*sides)
    inputs, outputs = ({k: x.name for k, x in side.items()} for side in sides)
    loaded = graph._state.signatures.values()
    for each in loaded:
        if _names(each.inputs) == inputs and _names(each.outputs) == outputs:
            return each
    if not outputs:
        raise Misfit("a signature needs at least one output")
    if len({*inputs.values()}) < len(inputs):
        raise Misfit(f"two of the inputs {[*inputs]} are one operand")
    fed = {operand.op for operand in signature.inputs.values()}
    for op in upstream([x.op for x in signature.outputs.values()], fed):
        if op.type == "Placeholder":
            raise Misfit(
                f"the outputs {[*outputs]} need the placeholder '{op.name}', which is "
                "not among the signature's inputs"
            )
    # What follows from a node need not hold for another value that is fed in its place.
    infers = all(op.type in PLACEHOLDERS for op in fed)
    # A method such as "regress" is a promise of inputs and outputs with certain names.
    methods = {
        name: each.method_name
        for name, each in graph._state.signatures.items()
        if _names(each.inputs).keys() == inputs.keys()
        and _names(each.outputs).keys() == outputs.keys()
    }
    return SignatureDef(
        method_name=methods.get(key, next(iter(methods.values()), _PREDICT)),
        inputs=_infos(signature.inputs, [each.inputs for each in loaded], infers),
        outputs=_infos(signature.outputs, [each.outputs for each in loaded], infers),
    )


def needed_for(graph: ModelGraph, signature: SignatureDef) -> list[Operation]:
    fed, fetched = (
        graph._nodes_named(_names(side).values(), "A signature")
        for side in (signature.inputs, signature.outputs)
    )
    return upstream(fetched, {*fed})


def separate(graph: ModelGraph, signature: SignatureDef, is_new: bool) -> None:
    """Gives an `Identity` to the outputs that a loader cannot fetch.

    The C++ one refuses an output that is an input, and TensorFlow 2's a reference.
    Others come out wrong.
    """
    fed, identity = {*_names(signature.inputs).values()}, _builtin_ops.get("Identity")
    for message, field in places(
        signature.outputs[k] for k in sorted(signature.outputs)
    ):
        name = getattr(message, field)
        if name in fed or (is_new and _needs_identity(graph.operand(name))):
            inputs, name = (graph.operand(name),), f"{node_of(name)}/output"
            setattr(
                message, field, build(identity, Scope(graph), inputs, name=name).name
            )


def _needs_identity(operand: Operand[Any]) -> bool:
    return operand._is_ref or operand.op.type in WRONG_WHEN_FETCHED


def _checked(graph: ModelGraph, operands: _Side) -> _Side:
    if not isinstance(operands, Mapping):
        raise Misfit(f"expected operands by name, but got {brief(operands)}")
    own = {}
    for name, operand in operands.items():
        if not isinstance(operand, Operand):
            raise Misfit(f"'{name}' must be an operand, but got {brief(operand)}")
        own[name] = graph._own_operation(operand.op).outputs[operand._index]
    return own


def _names(infos: Mapping[str, TensorInfo]) -> dict[str, str]:
    parts = tensors_by_name(infos).items()
    return {key: with_position(x.name) for key, x in parts}


def _infos(
    operands: _Side, loaded: Iterable[Mapping[str, TensorInfo]], infers: bool
) -> dict[str, TensorInfo]:
    """The parts of a sparse or ragged value become that value, as it was if it was loaded."""
    names = {key: operand.name for key, operand in operands.items()}
    infos = {}
    for key, info in (item for side in loaded for item in side.items()):
        parts = _names({key: info})
        if not info.name and parts.items() <= names.items() and key not in names:
            infos[key] = info
            names = {k: name for k, name in names.items() if k not in parts}
    for key, name in names.items():
        infos[key] = TensorInfo(name=name, dtype=operands[key].dtype.enum)
        is_known = infers or operands[key].op.type in PLACEHOLDERS
        shape = known_shape(operands[key]) if is_known else _shapes.UNKNOWN_RANK
        _shapes.write(shape, infos[key].tensor_shape)
    return with_composites(infos)
