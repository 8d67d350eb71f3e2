"""Gives `tf.GradientTape` a gradient that is written with operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._schema import _shapes
from opwright._schema._binding import Binding
from opwright._schema._dtypes import BY_ENUM
from opwright._schema._spec import AttrSpec, OpSpec
from opwright.eager import _adapter, _operands

_Gradients: TypeAlias = Sequence[Operand[Any] | None]
# From an operation that has run, and its outputs' gradients, to those of its inputs.
Differentiate: TypeAlias = Callable[[Operation, _Gradients], _Gradients]


def register(spec: OpSpec, differentiate: Differentiate, scope: Scope) -> None:
    """Does nothing if TensorFlow has a gradient for the op, or says that it has none."""

    def gradient(theirs: Any, *tensors: Any) -> list[Any]:
        op = _operation(spec, theirs, scope)
        given = [None if g is None else _operands.adopt(g, scope) for g in tensors]
        return [None if g is None else g._value for g in differentiate(op, given)]

    if not _adapter.has_gradient(spec.name):
        tf.RegisterGradient(spec.name)(gradient)


def _operation(spec: OpSpec, theirs: Any, scope: Scope) -> Operation:
    """What a tape has recorded, as an operation that keeps its operands."""
    attrs = {
        name: _attr(attr, theirs.get_attr(name)) for name, attr in spec.attrs.items()
    }
    op = Operation(scope, None, Binding(spec, attrs))
    op._keep(
        [_operands.wrap(tensor, scope) for tensor in theirs.inputs], theirs.outputs
    )
    return op


def _attr(attr: AttrSpec, value: Any) -> Any:
    def convert(item: Any) -> Any:
        if attr.kind == "type":
            return BY_ENUM[item.as_datatype_enum]
        if attr.kind == "shape":
            return _shapes.read(item)
        return tf.make_ndarray(item) if attr.kind == "tensor" else item

    return attr.check([*map(convert, value)] if attr.is_list else convert(value))
