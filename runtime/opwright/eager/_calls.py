"""Turns a binding into a function that runs its op, or traces it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias

import tensorflow as tf

from opwright._calls import _builtin_ops
from opwright._calls._build import Shortcut
from opwright._core._environment import Environment
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._schema._binding import Binding, group
from opwright._schema._errors import ArgumentError
from opwright._schema._shapes import UNKNOWN_RANK, Shape
from opwright._schema._spec import AttrSpec
from opwright.eager import _adapter, _differentiable, _registration
from opwright_proto.node_def_pb2 import NodeDef

Run: TypeAlias = Callable[[Operation, Sequence[Operand[Any]]], Sequence[Any]]


def prepare(binding: Binding, eager: Environment) -> Run:
    """What `Eager` calls for each use of the binding that takes no shortcut."""
    spec = binding.spec
    if spec.name == "Const":
        return _constant(binding)
    if spec is _builtin_ops.get("VarHandleOp")._spec:
        return _new_variable
    call = _Call(binding)
    is_shared = spec.attr_kinds.isdisjoint(("tensor", "func"))
    if is_shared and binding.output_sizes == (None,):
        binding.prepared[Shortcut] = _adapter.shortcut(binding, call.stated, eager)
    return call.run


def _constant(binding: Binding) -> Run:
    """Const, for which TensorFlow has no eager kernel."""
    value, dtype = binding.attrs["value"], binding.attrs["dtype"]
    if value.dtype is not dtype:
        problem = f"it must be {value.dtype} like 'value', but got {dtype}"
        raise binding.spec.error("dtype", problem)
    array = value.to_array()

    # Each use gets a tensor of its own, since a gradient tape goes by identity.
    def run(op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        if not tf.executing_eagerly():
            return _Call(op._binding).run(op, inputs)
        if op._scope._control_inputs:
            _check_control_inputs(op)
        if not op._scope._device:
            return (_adapter.eager_tensor(array, dtype.enum),)
        with _device(op):
            return (_adapter.eager_tensor(array, dtype.enum),)

    return run


def _new_variable(op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
    """The handle of an `ops.variable`, which is freed with the handle's last use.

    It drops the unique shared name, since TensorFlow keeps a kernel for each for ever.
    """
    attrs = op._binding.attrs
    dtype, shape = tf.as_dtype(attrs["dtype"].enum), _shape(attrs["shape"])
    with _device(op):
        return (_adapter.counted_variable_handle(dtype, shape, op.name),)


class _Call:
    """All that is the same from one use of a binding to the next."""

    def __init__(self, binding: Binding) -> None:
        spec = binding.spec
        if any(arg.is_ref for arg in (*spec.inputs, *spec.outputs)):
            raise ArgumentError(
                f"{spec} takes or gives a reference, which exists only in a graph. "
                "Build it on opwright.Graph(), and run that with opwright.Session."
            )
        _registration.load_library(spec)
        self._attrs = _known_attrs(binding)
        self._functions = [
            definition
            for function in binding.functions
            for definition in function._definitions.values()
        ]
        _registration.add_to_context(self._functions)
        values = {a.name: _attr_value(a, binding.attrs[a.name]) for a in self._attrs}
        self._tape_attrs = tuple(x for item in values.items() for x in item)
        stated = [item for item in values.items() if item[0] not in spec.inferred]
        self.stated = tuple(x for item in stated for x in item)
        self._is_control_flow = _differentiable.applies_to(binding)
        self._needs_graph = any(_needs_graph(a, binding) for a in self._attrs)

    def run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        binding, tensors = op._binding, [operand._value for operand in inputs]
        _check_control_inputs(op)
        with _device(op):
            if not tf.executing_eagerly():
                return self._trace(op, tensors)
            if any(map(tf.is_symbolic_tensor, tensors)):
                raise _left_its_trace(op, inputs)
            if self._is_control_flow and _adapter.is_recording(tensors):
                return list(_differentiable.as_function(binding)(*tensors))
            if self._needs_graph:
                return self._run_as_function(op, tensors)
            arguments = [*group(tensors, binding.input_sizes), *self.stated]
            results = _adapter.run_eagerly(binding.spec.name, arguments)
        return _flat(results) if binding.output_dtypes else ()

    def _run_as_function(self, op: Operation, tensors: list[Any]) -> Sequence[Any]:
        traced = tf.function(lambda *xs: self._trace(op, list(xs)), autograph=False)
        results: Sequence[Any] = traced(*tensors)
        del vars(op)["_traced"]
        return results

    def _trace(self, op: Operation, tensors: list[Any]) -> Sequence[Any]:
        graph = tf.compat.v1.get_default_graph()
        # A dependency that ran eagerly is done, and TensorFlow orders outer traces.
        traced = (vars(control).get("_traced") for control in op.control_inputs)
        with graph.control_dependencies([c for c in traced if c and c.graph is graph]):
            if self._is_control_flow:
                # Whether a tape will see the trace is not known yet.
                with tf.name_scope(op.name):
                    outputs = list(_differentiable.as_function(op._binding)(*tensors))
                added = outputs[0].op
            else:
                added = self._add_node(graph, op, tensors)
                outputs = list(added.outputs)
        vars(op)["_traced"] = added
        return outputs

    def _add_node(self, graph: Any, op: Operation, tensors: list[Any]) -> Any:
        _registration.add_to_graph(graph, self._functions)
        node = NodeDef()
        op._binding.write_node(node)
        protos = tf.compat.v1.NodeDef.FromString(node.SerializeToString()).attr
        attrs = {attr.name: protos[attr.name] for attr in self._attrs}
        inputs = [tf.convert_to_tensor(tensor) for tensor in tensors]
        added = graph.create_op(op.type, inputs, name=op.name, attrs=attrs)
        _adapter.record_gradient(added, self._tape_attrs)
        return added


def _flat(results: Any) -> list[Any]:
    if isinstance(results, list | tuple):
        return [tensor for item in results for tensor in _flat(item)]
    return [results]


def _device(op: Operation) -> Any:
    return tf.device(op.device) if op.device else nullcontext()


def _check_control_inputs(op: Operation) -> None:
    for control in op.control_inputs:
        if control._scope._environment is not op._scope._environment:
            raise ArgumentError(
                f"{op._binding.spec}: the control dependency {control!r} "
                "did not run eagerly."
            )


def _left_its_trace(op: Operation, inputs: Sequence[Operand[Any]]) -> ArgumentError:
    stray = next(x for x in inputs if tf.is_symbolic_tensor(x._value))
    return ArgumentError(
        f"{op._binding.spec}: {stray!r} belongs to the trace of a `tf.function`, and "
        "has no value outside it. Return it from the function."
    )


def _known_attrs(binding: Binding) -> list[AttrSpec]:
    """The attrs that this TensorFlow has. It would ignore the others in silence."""
    spec = binding.spec
    op_def = _adapter.registered_op_def(spec.name)
    if op_def is None:
        message = (
            f"{spec} is not registered in TensorFlow {tf.__version__}. "
            "If it comes from an op library, load that first."
        )
        raise tf.errors.NotFoundError(None, None, message)
    known = {attr.name for attr in op_def.attr}
    for name, attr in spec.attrs.items():
        if name not in known and binding.attrs[name] != attr.default:
            problem = f"TensorFlow {tf.__version__} has only its default"
            raise spec.error(attr.label, problem)
    return [attr for name, attr in spec.attrs.items() if name in known]


def _needs_graph(attr: AttrSpec, binding: Binding) -> bool:
    """Whether the value is one that only a node can carry, and no eager call."""
    value = binding.attrs[attr.name]
    items = value if attr.is_list else (value,)
    if attr.kind == "func":
        return any(getattr(function, "attr", None) for function in items)
    return attr.kind == "tensor" and bool(items)


def _attr_value(attr: AttrSpec, value: Any) -> Any:
    """A checked value in the form that eager calls and gradient functions read."""

    def convert(item: Any) -> Any:
        if attr.kind == "type":
            return item.enum
        if attr.kind == "shape":
            return _shape(item)
        return item.name if attr.kind == "func" else item

    return [convert(item) for item in value] if attr.is_list else convert(value)


def _shape(shape: Shape) -> Any:
    # A bare None would stand for the attr's default.
    return tf.TensorShape(None if shape is UNKNOWN_RANK else shape)
