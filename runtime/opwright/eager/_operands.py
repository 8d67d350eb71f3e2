"""Operands that hold TensorFlow's tensors: into TensorFlow, and out of it."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._results import make_outputs
from opwright._ir._scope import Scope
from opwright._schema import _dtypes, _origin
from opwright._schema._binding import Binding
from opwright._schema._dtypes import DType
from opwright._schema._errors import Misfit
from opwright._schema._spec import OpSpec
from opwright._schema.arrays import numpy_dtype
from opwright.eager import _adapter, _resources

_MOST_ELEMENTS_IN_A_REPR = 8
_PYTHON_VALUES = frozenset([bool, int, float, str, bytes, list, tuple, np.ndarray])
# What an operand names as its op when TensorFlow made its tensor.
_TENSOR = OpSpec("""
    name: "Tensor"
    output_arg { name: "output" type_attr: "dtype" }
    attr { name: "dtype" type: "type" }""")


def introduce_to_tensorflow(scope: Scope) -> None:
    """Lets operands stand wherever TensorFlow takes a tensor."""

    def unwrap(operand: Operand[Any]) -> Any:
        if operand._environment is scope._environment:
            return operand._value
        return tf.constant(operand.numpy())

    def convert(operand: Operand[Any], dtype: Any = None, **_: object) -> Any:
        return tf.convert_to_tensor(unwrap(operand), dtype)

    def pack(items: Any, dtype: Any = None, **_: object) -> Any:
        types = set(map(type, tf.nest.flatten(items)))
        if not any(issubclass(item_type, Operand) for item_type in types):
            return NotImplemented
        return tf.convert_to_tensor(tf.nest.map_structure(as_tensor, items), dtype)

    def as_tensor(item: object) -> object:
        return unwrap(item) if isinstance(item, Operand) else item

    tf.register_tensor_conversion_function(Operand, convert)
    # Before TensorFlow's own, which stacks a list of tensors at priority 99.
    tf.register_tensor_conversion_function((list, tuple), pack, priority=98)
    _adapter.make_composite(Operand, unwrap, lambda tensor: wrap(tensor, scope))
    _adapter.keep_autograph_out(
        lambda module: _origin._is_library(getattr(module, "__file__", None) or "")
    )


def adopt(value: object, scope: Scope) -> Operand[Any] | None:
    """An operand for a tensor, or for a variable's present value."""
    if type(value) in _PYTHON_VALUES:
        return None
    if isinstance(value, tf.Tensor):
        return wrap(value, scope)
    if isinstance(value, tf.data.Dataset):
        return _adopt_dataset(value, scope)
    if isinstance(value, tf.SparseTensor | tf.RaggedTensor):
        raise Misfit(
            f"ops take dense tensors, so pass a {type(value).__name__}'s parts"
        )
    if tf.is_tensor(value) or hasattr(value, "__tf_tensor__"):
        return wrap(tf.convert_to_tensor(value), scope)
    return None


def _adopt_dataset(dataset: Any, scope: Scope) -> Operand[Any]:
    from opwright._inference import Component, Fact, holding
    from opwright._ir._facts import note_handles

    # A copy, to keep the dataset alive: one from a generator needs its Python objects.
    operand = wrap(tf.identity(tf.data.experimental.to_variant(dataset)), scope)
    _resources.keep_with(operand._value, dataset)
    elements = tuple(
        Component(
            _binding_for(spec.dtype).output_dtypes[0],
            Fact(None if spec.shape.rank is None else tuple(spec.shape)),
        )
        for spec in _adapter.flat_element_specs(dataset)
    )
    note_handles(operand.op, [holding(Fact(()), "Dataset", elements)])
    return operand


def wrap(tensor: Any, scope: Scope) -> Operand[Any]:
    """An operand for a tensor that TensorFlow made."""
    op = Operation(scope, None, _binding_for(tensor.dtype))
    if tf.is_symbolic_tensor(tensor):
        vars(op)["_traced"] = tensor.op
    return make_outputs(op, (tensor,))[0]


@cache
def _binding_for(dtype: Any) -> Binding:
    ours = _dtypes.BY_ENUM.get(dtype.base_dtype.as_datatype_enum)
    if ours is None:
        raise Misfit(f"opwright has no dtype for TensorFlow's {dtype.name}")
    return Binding(_TENSOR, {"dtype": ours})


def as_array(value: object, dtype: type[DType]) -> NDArray[Any]:
    """What TensorFlow gives for a tensor, as an array even if it is a scalar."""
    if dtype is _dtypes.String:
        return np.asarray(value, dtype=object)
    array = np.asarray(value)
    element = numpy_dtype(dtype)
    return array if array.dtype == element else array.view(element)


def to_array(operand: Operand[Any]) -> NDArray[Any]:
    operand._require_elements()
    if is_traced(operand):
        raise RuntimeError(
            f"{operand!r} is part of a trace, and has no value until the `tf.function` "
            "runs. Return it from the function."
        )
    return as_array(operand._value.numpy(), operand._dtype)


def is_traced(operand: Operand[Any]) -> bool:
    return bool(tf.is_symbolic_tensor(operand._value))


def describe(operand: Operand[Any]) -> str:
    tensor = operand._value
    if (
        tf.is_symbolic_tensor(tensor)
        or operand._dtype._kind == "opaque"
        or tensor.shape.num_elements() > _MOST_ELEMENTS_IN_A_REPR
    ):
        return f", shape {tensor.shape}"
    return ": " + " ".join(str(to_array(operand)).split())
