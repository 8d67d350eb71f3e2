"""Every use of TensorFlow's private API. The rest of this package keeps to the public.

`_requirement` vets these names, and `make test-old-tensorflows` runs them on old releases.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from types import ModuleType, SimpleNamespace
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.core.framework import function_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.autograph.core import config, config_lib
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager import context, core, execute
from tensorflow.python.framework import (
    c_api_util,
    composite_tensor,
    composite_tensor_gradient,
    kernels,
    op_callbacks,
    op_def_registry,
    ops,
    type_spec,
)
from tensorflow.python.ops import handle_data_util, resource_variable_ops
from tensorflow.python.saved_model import nested_structure_coder

from opwright._calls._build import Plan
from opwright._formats import node_of
from opwright._ir._environment import ANONYMOUS, Environment
from opwright._ir._results import new_operation, result_of_run
from opwright._ir._scope import Scope
from opwright._schema._binding import group

_fast_path = pywrap_tfe.TFE_Py_FastPathExecute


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


def flat(results: Any) -> list[Any]:
    """What the fast path returned, as a list of tensors."""
    if isinstance(results, list | tuple):
        return [tensor for item in results for tensor in flat(item)]
    return [] if results is None else [results]


def shortcut(
    plan: Plan, constants: dict[int, Any], attrs: tuple[Any, ...], eager: Environment
) -> Callable[..., Any]:
    """`apply` and `run_eagerly` with the least Python: the one way around `apply`.

    Its parts are not functions of their own, since each call shows in a small op's time.
    """
    binding = plan.binding
    op_name, sizes = binding.spec.name, binding.input_sizes
    has_one_output = binding.output_sizes == (None,)
    others = {*constants, *plan.foreign}
    is_unary, is_binary = (
        sizes == (None,) * n and not others and not attrs for n in (1, 2)
    )
    count = sum(1 if size is None else size for size in sizes)
    operands = [index for index in range(count) if index not in others]
    literals = [*constants.items()]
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
                value = _fast_path(current, op_name, None, x._value, y._value)
            elif is_unary:
                value = _fast_path(current, op_name, None, inputs[0]._value)
            else:
                tensors = [*inputs]
                for index in operands:
                    tensors[index] = tensors[index]._value
                for index, tensor in literals:
                    tensors[index] = tensor
                if has_lists:
                    tensors = group(tensors, sizes)
                value = _fast_path(current, op_name, None, *tensors, *attrs)
        except core._NotOkStatusException as status:
            raise core._status_to_exception(status) from None
        except core._FallbackException:
            return None  # It has run nothing: an input belongs to a trace.
        if has_one_output:
            return result_of_run(op_class, binding, scope, name, value)
        op = new_operation(op_class, binding, scope, name)
        return op_class._result(op, flat(value))

    context.context()  # Sets `context._context`.
    return run


def flat_element_specs(dataset: Any) -> list[Any]:
    """A `TensorSpec` for each tensor that a `tf.data.Dataset` puts in an element."""
    return [*map(tf.TensorSpec, dataset._flat_shapes, dataset._flat_types)]


def data_type_of(value: Any) -> int | None:
    """The `DataType` of a tensor or variable that the fast path takes as it is."""
    if type(value) is ops.EagerTensor:
        return value._datatype_enum()  # type: ignore[no-any-return]
    is_variable = type(value) is resource_variable_ops.ResourceVariable
    return value.dtype.as_datatype_enum if is_variable else None


def is_recording(tensors: Sequence[Any]) -> bool:
    """Whether a gradient tape would record an op on these tensors."""
    return bool(pywrap_tfe.TFE_Py_TapeSetPossibleGradientTypes(tensors))


def counted_variable_handle(dtype: Any, shape: Any, name: str) -> Any:
    """A handle whose variable is freed with the last copy of that handle."""
    handle = tf.raw_ops.VarHandleOp(
        dtype=dtype, shape=shape, shared_name=ANONYMOUS, name=name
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


def announce(
    traced: Any, protos: Mapping[str, Any], attrs: tuple[Any, ...]
) -> list[Any]:
    """Tells op callbacks and gradient tapes of an op that was added to a trace.

    Returns:
        Its outputs, or what a callback gave in their place.
    """
    outputs = traced.outputs
    if op_callbacks.should_invoke_op_callbacks():
        seen = tuple(traced.inputs), protos, tuple(outputs)
        replaced = op_callbacks.invoke_op_callbacks(
            traced.type, *seen, op_name=traced.name, graph=traced.graph
        )
        outputs = outputs if replaced is None else replaced
    if outputs and execute.must_record_gradient():
        execute.record_gradient(traced.type, traced.inputs, attrs, outputs)
    return list(outputs)


def registered_op_def(op_name: str) -> Any:
    """TensorFlow's own `OpDef`, or None."""
    return op_def_registry.get(op_name)


def has_kernel(op_name: str) -> bool:
    """Whether any device has one, for any dtype."""
    return bool(kernels.get_registered_kernels_for_op(op_name).kernel)


def has_gradient(op_name: str) -> bool:
    """Whether a gradient is registered for the op, or the mark that it has none."""
    return op_name in ops._gradient_registry.list()


def load_library(path: str) -> None:
    """Unlike `tf.load_op_library` it writes no wrappers, which fail on some names."""
    pywrap_tf_session.TF_DeleteLibraryHandle(pywrap_tf_session.TF_LoadLibrary(path))


def has_eager_function(name: str) -> bool:
    return bool(context.context().has_function(name))


def add_eager_function(serialized: bytes) -> None:
    context.context().add_function_def(function_pb2.FunctionDef.FromString(serialized))


def remove_eager_functions(names: Sequence[str]) -> None:
    for name in names:
        context.context().remove_function(name)


def call_eager_function(name: str, tensors: list[Any], outputs: int) -> list[Any]:
    current = context.context()
    options = current.function_call_options
    attrs = "executor_type", "", "config_proto", options.config_proto_serialized
    return flat(execute.execute(name, outputs, tensors, attrs, current))


def has_function(graph: Any, name: str) -> bool:
    return bool(graph._is_function(name))


def import_nodes(
    graph: Any,
    graph_def: bytes,
    tensors: Mapping[str, Any],
    controls: Mapping[str, Any],
) -> list[Any]:
    """Adds all of these nodes and functions, or none, and gives the new operations.

    Args:
        tensors: For each input that is in the graph already, its tensor.
        controls: For each control input that is, its operation.
    """
    api, scoped = pywrap_tf_session, c_api_util.ScopedTFImportGraphDefOptions()
    options = scoped.options
    # A node may be placed with one that no run has needed yet.
    api.TF_ImportGraphDefOptionsSetValidateColocationConstraints(options, False)
    for name, tensor in tensors.items():
        source = node_of(name), tensor.value_index, tensor._as_tf_output()
        api.TF_ImportGraphDefOptionsAddInputMapping(options, *source)
    for name, op in controls.items():
        api.TF_ImportGraphDefOptionsRemapControlDependency(options, name, op._c_op)
    with graph._mutation_lock():
        with c_api_util.tf_buffer(graph_def) as data, graph._c_graph.get() as c_graph:
            results = api.TF_GraphImportGraphDefWithResults(c_graph, data, options)
        api.TF_DeleteImportGraphDefResults(results)
        return list(graph._add_new_tf_operations(compute_devices=False))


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


def process_config() -> Any:
    """The `ConfigProto` that `tf.config` has set, for a session that is given none."""
    current = context.context()
    proto = current.config
    # Unless it was asked for, an op on a device that is not there stays an error.
    proto.allow_soft_placement = bool(current._soft_device_placement)
    return proto


def place_nodes(session: Any) -> None:
    """Hands a session the new nodes of its graph, which it places at once."""
    session._extend_graph()


def run_session(
    session: Any,
    tensors: Sequence[Any],
    operations: Sequence[Any],
    fed: Mapping[Any, NDArray[Any]],
    options: bytes,
) -> list[Any]:
    """`Session.run` on checked arguments. Its own checks outlast a small model's run."""
    session._extend_graph()
    feeds = {tensor._as_tf_output(): array for tensor, array in fed.items()}
    fetches = [tensor._as_tf_output() for tensor in tensors]
    targets = [op._c_op for op in operations]
    with c_api_util.tf_buffer(options) if options else nullcontext() as buffer:
        return list(session._call_tf_sessionrun(buffer, feeds, fetches, targets, None))


def import_unwrapped(graph: Any, graph_def: bytes) -> None:
    """`import_nodes` for a graph of its own, with no Python object for each node."""
    api, scoped = pywrap_tf_session, c_api_util.ScopedTFImportGraphDefOptions()
    api.TF_ImportGraphDefOptionsSetValidateColocationConstraints(scoped.options, False)
    with c_api_util.tf_buffer(graph_def) as data, graph._c_graph.get() as c_graph:
        results = api.TF_GraphImportGraphDefWithResults(c_graph, data, scoped.options)
    api.TF_DeleteImportGraphDefResults(results)


def with_outputs(op: Any, outputs: Sequence[Any]) -> Any:
    """Stands for an operation in `import_nodes` and `run_session`, but has these outputs."""
    return SimpleNamespace(name=op.name, outputs=outputs, _c_op=op._c_op)
