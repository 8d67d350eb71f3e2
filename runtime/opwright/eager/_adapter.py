"""Every use of TensorFlow's private API. The rest of this package keeps to the public.

`make test-oldest-tensorflow` holds it against the oldest release that we support.
"""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.framework import function_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.autograph.core import config, config_lib
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager import context, core, execute
from tensorflow.python.framework import (
    composite_tensor,
    composite_tensor_gradient,
    op_def_registry,
    ops,
    type_spec,
)
from tensorflow.python.ops import handle_data_util
from tensorflow.python.saved_model import nested_structure_coder

from opwright._calls._build import Shortcut
from opwright._core._environment import Environment
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._schema._binding import Binding, group

_new = object.__new__
_fast_path = pywrap_tfe.TFE_Py_FastPathExecute
_ANONYMOUS = context.anonymous_name()


def run_eagerly(op_name: str, arguments: Sequence[Any]) -> Any:
    """Runs an op by the fast path, which also records it on any gradient tape.

    Args:
        op_name: A registered op with no reference args.
        arguments: An eager tensor, or a tuple of them, for each input arg. Then names
            and values in turn, for every attr that the inputs do not imply.

    Returns:
        An item for each output arg, or the item itself where there is one.
    """
    current = context.context()
    current.ensure_initialized()
    try:
        return _fast_path(current, op_name, None, *arguments)
    except core._NotOkStatusException as status:
        raise core._status_to_exception(status) from None


def shortcut(binding: Binding, attrs: tuple[Any, ...], eager: Environment) -> Shortcut:
    """`run_eagerly` and its result with the least Python, for ops with one output.

    Its parts are not functions of their own, since each call shows in a small op's time.
    """
    op_name, (dtype,) = binding.spec.name, binding.output_dtypes
    sizes = binding.input_sizes
    is_unary, is_binary = (sizes == (None,) * n and not attrs for n in (1, 2))
    has_lists = not binding.spec.has_plain_inputs

    def run(
        op_class: Any, scope: Scope, inputs: Sequence[Any], name: str | None
    ) -> Any:
        current = context._context
        if (
            scope._environment is not eager
            or scope._device
            or scope._control_inputs
            or not current._thread_local_data.is_eager
        ):
            return None
        try:
            if is_binary:
                x, y = inputs
                tensor = _fast_path(current, op_name, None, x._value, y._value)
            elif is_unary:
                tensor = _fast_path(current, op_name, None, inputs[0]._value)
            else:
                tensors = [operand._value for operand in inputs]
                if has_lists:
                    tensors = group(tensors, sizes)
                tensor = _fast_path(current, op_name, None, *tensors, *attrs)
        except core._NotOkStatusException as status:
            raise core._status_to_exception(status) from None
        except core._FallbackException:
            return None
        op = Operation()
        op._binding = binding
        op._scope = scope
        op._name = name
        result = _new(op_class)
        result.op = op
        result.dtype = dtype
        result._index = 0
        result._value = tensor
        result._environment = eager
        return result

    context.context()  # Sets `context._context`.
    return run


def is_recording(tensors: Sequence[Any]) -> bool:
    """Whether a gradient tape would record an op on these tensors."""
    return bool(pywrap_tfe.TFE_Py_TapeSetPossibleGradientTypes(tensors))


def counted_variable_handle(dtype: Any, shape: Any, name: str) -> Any:
    """A handle whose variable is freed with the last copy of that handle."""
    handle = tf.raw_ops.VarHandleOp(
        dtype=dtype, shape=shape, shared_name=_ANONYMOUS, name=name
    )
    # Traces and gradients read a variable's dtype and shape from its handle.
    data = handle_data_util.create_handle_data(shape, dtype)
    handle_data_util.set_handle_data(handle, data)
    return handle


def eager_tensor(array: NDArray[Any], dtype_enum: int) -> Any:
    """A tensor that may share the array's memory, so the array must never change."""
    current = context.context()
    current.ensure_initialized()
    return ops.EagerTensor(array, current.device_name, dtype_enum)


def record_gradient(traced: Any, attrs: tuple[Any, ...]) -> None:
    """Tells gradient tapes of an op that was added to a trace."""
    if traced.outputs and execute.must_record_gradient():
        execute.record_gradient(traced.type, traced.inputs, attrs, traced.outputs)


def registered_op_def(op_name: str) -> Any:
    """TensorFlow's own `OpDef`, or None."""
    return op_def_registry.get(op_name)


def load_library(path: str) -> None:
    """Unlike `tf.load_op_library` it writes no wrappers, which fail on some names."""
    pywrap_tf_session.TF_DeleteLibraryHandle(pywrap_tf_session.TF_LoadLibrary(path))


def has_eager_function(name: str) -> bool:
    return bool(context.context().has_function(name))


def add_eager_function(serialized: bytes) -> None:
    context.context().add_function_def(function_pb2.FunctionDef.FromString(serialized))


def eager_function(name: str) -> Any:
    return context.context().get_function_def(name)


def has_function(graph: Any, name: str) -> bool:
    return bool(graph._is_function(name))


def add_node(graph: Any, node: Any, inputs: list[Any], controls: list[Any]) -> Any:
    """Adds a node under its very name, where importing it might choose another."""
    with graph._mutation_lock():
        return ops.Operation.from_node_def(
            node, graph, inputs=inputs, control_inputs=controls
        )


def keep_autograph_out(is_ours: Callable[[ModuleType], bool]) -> None:
    """Stops `tf.function` from rewriting the source of these modules."""

    class Rule:
        def get_action(self, module: ModuleType) -> Any:
            action = config_lib.Action
            return action.DO_NOT_CONVERT if is_ours(module) else action.NONE

    config.CONVERSION_RULES = (Rule(), *config.CONVERSION_RULES)


def make_composite(
    cls: Any, unwrap: Callable[[Any], Any], wrap: Callable[[Any], Any]
) -> None:
    """Makes TensorFlow see through objects of `cls` to the one tensor in each.

    Gradient tapes, `tf.function`, `tf.nest` and control flow then take them, and hand
    them back.
    """

    class OperandSpec(type_spec.BatchableTypeSpec):  # type: ignore[misc]
        value_type = cls

        def __init__(self, shape: Any, dtype: Any) -> None:
            self.shape, self.dtype = tf.TensorShape(shape), dtype

        def _serialize(self) -> tuple[Any, Any]:
            return self.shape, self.dtype

        @property
        def _component_specs(self) -> Any:
            return tf.TensorSpec(self.shape, self.dtype)

        def _to_components(self, value: Any) -> Any:
            return unwrap(value) if isinstance(value, cls) else value

        def _from_components(self, tensor: Any) -> Any:
            return wrap(tensor)

        def _batch(self, size: int | None) -> Any:
            return OperandSpec(tf.TensorShape([size]) + self.shape, self.dtype)

        def _unbatch(self) -> Any:
            return OperandSpec(self.shape[1:], self.dtype)

    class Gradient(composite_tensor_gradient.CompositeTensorGradient):  # type: ignore[misc]
        def get_gradient_components(self, value: Any) -> Any:
            return unwrap(value)

        def replace_gradient_components(self, value: Any, gradient: Any) -> Any:
            return wrap(tf.convert_to_tensor(gradient))

    class Codec:
        """Saves an operand as a plain tensor, so that a model loads without us."""

        def can_encode(self, value: Any) -> bool:
            return isinstance(value, OperandSpec)

        def do_encode(self, value: Any, encode: Callable[[Any], Any]) -> Any:
            return encode(value._component_specs)

        def can_decode(self, value: Any) -> bool:
            return False

        do_decode = None

    def spec_of(value: Any) -> Any:
        tensor = unwrap(value)
        return OperandSpec(tensor.shape, tensor.dtype)

    base = composite_tensor.CompositeTensor
    cls._type_spec = property(spec_of)
    cls._shape_invariant_to_type_spec = lambda self, shape: OperandSpec(
        shape, unwrap(self).dtype
    )
    cls._convert_variables_to_tensors = base._convert_variables_to_tensors
    cls.__tf_tracing_type__ = base.__tf_tracing_type__
    cls.__composite_gradient__ = Gradient()
    base.register(cls)
    nested_structure_coder.register_codec(Codec())
