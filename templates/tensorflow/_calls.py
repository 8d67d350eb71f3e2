"""The ways to make one call: eagerly, as a node of a graph, or by a Python function."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from . import _types
from ._arguments import Arguments, Parameters
from ._implementations import Implementation
from ._private import (
    Failure,
    NeedsConversion,
    autograph_status,
    context,
    convert,
    execute,
    has_callbacks,
    invoke_callbacks,
    is_recording,
    public_error,
    record_gradient,
)

tf: Any = _types.tf
flattened = chain.from_iterable


def convert_and_run(
    parameters: Parameters,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None,
) -> Any:
    op_name = parameters.op_name
    if parameters.has_references:
        raise RuntimeError(
            f"{op_name} takes or gives a reference, which exists only in a graph."
        )
    call = Arguments(parameters, inputs, attrs)
    if "tensor" in parameters.kinds:  # Only a node can carry a tensor in an attr.
        return _run_as_function(parameters, call, name)
    current = context()
    current.ensure_initialized()
    try:
        return execute(
            current, op_name, name, *call.inputs, *flattened(call.attrs.items())
        )
    except Failure as failure:
        raise public_error(failure) from None
    except NeedsConversion as error:
        raise TypeError(
            f"{op_name} cannot run eagerly on these arguments. A tensor from a graph, "
            "or from the trace of a `tf.function`, has no value outside it."
        ) from error


def _run_as_function(parameters: Parameters, call: Arguments, name: str | None) -> Any:
    def body(*inputs: Any) -> Any:
        outputs = add_node(parameters, inputs, call.attrs, name)
        return outputs if parameters.outputs else None

    # A concrete function is a graph even under `tf.config.run_functions_eagerly`.
    traced = tf.function(body, autograph=False).get_concrete_function(*call.inputs)
    return traced(*call.inputs)


def add_node(
    parameters: Parameters,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None,
) -> Any:
    op_name, graph = parameters.op_name, tf.compat.v1.get_default_graph()
    if own := _other_graph(inputs, graph):
        with own.as_default():
            return add_node(parameters, inputs, attrs, name)
    with graph.name_scope(name or op_name) as scope:
        call = Arguments(parameters, inputs, attrs)
        tensors = tf.nest.flatten(call.inputs)
        if not graph.building_function:  # This refuses an eager tensor, and says why.
            tensors = [tf.convert_to_tensor(tensor) for tensor in tensors]
        protos = call.protos()
        node = graph.create_op(op_name, tensors, name=scope, attrs=protos)
        outputs = node.outputs
        if has_callbacks():
            seen = tuple(node.inputs), protos, tuple(outputs)
            replaced = invoke_callbacks(op_name, *seen, op_name=node.name, graph=graph)
            outputs = outputs if replaced is None else list(replaced)
    if not parameters.outputs:
        return node
    if is_recording():
        values = tuple(flattened((x, node.get_attr(x)) for x in parameters.attrs))
        record_gradient(op_name, node.inputs, values, outputs)
    return call.grouped(outputs)


def call_function(
    implementation: Implementation,
    parameters: Parameters,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None,
) -> Any:
    op_name, graph = parameters.op_name, tf.compat.v1.get_default_graph()
    is_eager = tf.executing_eagerly()
    if not is_eager and (own := _other_graph(inputs, graph)):
        with own.as_default():
            return call_function(implementation, parameters, inputs, attrs, name)

    def by_label(values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            parameters.labels.get(key, key): parameters.attrs[key].as_passed(value)
            for key, value in values.items()
        }

    with tf.name_scope(name or op_name):
        call = Arguments(parameters, inputs, attrs)
        keywords = by_label(call.attrs), by_label(call.inferred)
        result = implementation.call(op_name, (), call.inputs, *keywords, _converted)
        outputs = [(arg.name, call.dtypes(arg)) for arg in parameters.outputs]
        tensors = implementation.results(op_name, result, outputs, _dtype_of)
        if outputs:
            return call.grouped([tf.convert_to_tensor(x) for x in tensors])
        if is_eager:
            return None
        return result if isinstance(result, tf.Operation) else tf.no_op()


def _converted(function: Any) -> Any:
    """Applies AutoGraph where it would reach a function that the caller called itself."""
    if tf.executing_eagerly():
        return function
    return convert(function, autograph_status(), convert_by_default=False)


def _dtype_of(value: Any) -> Any:
    is_dense = isinstance(value, (tf.Tensor, tf.Variable))
    return value.dtype.base_dtype if is_dense else None


def _other_graph(inputs: Sequence[Any], default: Any) -> Any:
    """The inputs' graph, if the call belongs there and not in the default one."""
    if default.building_function:  # A function captures the tensors of other graphs.
        return None
    for value in tf.nest.flatten(list(inputs)):
        if tf.is_symbolic_tensor(value) or isinstance(value, tf.Variable):
            own = getattr(value, "graph", default)
            return None if own is default else own
    return None
