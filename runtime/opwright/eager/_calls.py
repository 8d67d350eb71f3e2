"""Turns a binding into a function that runs its op, or traces it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias

import tensorflow as tf

from opwright._calls._apply import apply
from opwright._calls._build import Plan
from opwright._calls._resources import for_running, needs_name, passes_handles
from opwright._ir import _serde
from opwright._ir._environment import ANONYMOUS, Environment
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._results import FlatOutputs
from opwright._schema._binding import Binding, group
from opwright._schema._errors import ArgumentError
from opwright._schema._shapes import UNKNOWN_RANK, Shape
from opwright._schema._spec import AttrSpec
from opwright.eager import _adapter, _control_flow, _registration, _resources
from opwright.eager._errors import advising
from opwright_proto.node_def_pb2 import NodeDef

Run: TypeAlias = Callable[[Operation, Sequence[Operand[Any]]], Sequence[Any]]


def prepare(binding: Binding) -> Run:
    """What `Eager` calls for each use of the binding that takes no shortcut."""
    if binding.spec.name == "Const":
        return _constant(binding)
    if binding.spec.makes_resource:
        name = binding.attrs["shared_name"]
        if binding.spec.name == "VarHandleOp" and name in (b"", ANONYMOUS.encode()):
            return _new_variable
        if not name:
            return _new_resource
    return _run_control_flow if _control_flow.applies_to(binding) else _Call(binding)


def shortcut(plan: Plan, call: Run, eager: Environment) -> Callable[..., Any]:
    """What `build` calls in place of `apply`, for a plan that has been applied before."""
    if not isinstance(call, _Call) or plan.binding.spec.has_heavy_attrs:
        return lambda *arguments: None
    # No tape can watch a literal, so its tensor may serve every call.
    with tf.init_scope(), tf.device("/device:CPU:0"):
        constants = {
            index: _adapter.eager_tensor(
                c.binding.attrs["value"].to_array(), c._dtype.enum
            )
            for index, c in plan.constants
        }
    run = _adapter.shortcut(plan, constants, call.stated, eager)
    if passes_handles(plan.binding):
        return lambda *arguments: None if _resources.OWNERS else run(*arguments)
    return run


def _run_control_flow(op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
    if not tf.executing_eagerly():
        return _Call(op._binding)(op, inputs)
    with _device(op):
        return _control_flow.run(op, _eager_tensors(op, inputs))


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
            return _Call(op._binding)(op, inputs)
        if not op._scope._device:
            return (_adapter.eager_tensor(array, dtype.enum),)
        with _device(op):
            return (_adapter.eager_tensor(array, dtype.enum),)

    return run


def _new_variable(op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
    """The handle of a variable with no shared name, which is freed with its last handle."""
    attrs = op._binding.attrs
    dtype, shape = tf.as_dtype(attrs["dtype"].enum), _shape(attrs["shape"])
    with _device(op):
        return (_adapter.counted_variable_handle(dtype, shape, op.name),)


def _new_resource(op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
    binding, is_ours_to_free = for_running(op)
    if is_ours_to_free and tf.executing_eagerly():
        _registration.load_library(binding.spec)
        with _device(op), advising(op):
            return _resources.make(op, binding, _eager_tensors(op, inputs))
    if is_ours_to_free and not needs_name(binding.spec):
        return _Call(op._binding)(op, inputs)  # A traced node has its own kernel.
    made = apply(FlatOutputs, binding, op._scope, inputs, op._name)
    vars(op)["_traced"] = vars(made.op).get("_traced")
    return [output._value for output in made]


class _Call:
    """All that is the same from one use of a binding to the next."""

    def __init__(self, binding: Binding) -> None:
        spec = binding.spec
        if spec.has_refs:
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
        values = {a.name: _attr_value(a, binding.attrs[a.name]) for a in self._attrs}
        self._tape_attrs = tuple(x for item in values.items() for x in item)
        stated = [item for item in values.items() if item[0] not in spec.inferred]
        self.stated = tuple(x for item in stated for x in item)
        self._needs_graph = any(_needs_graph(a, binding) for a in self._attrs)

    def __call__(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        with _device(op), advising(op):
            if not tf.executing_eagerly():
                return self._trace(op, [operand._value for operand in inputs])
            tensors = _eager_tensors(op, inputs)
            if self._needs_graph:
                return self._run_as_function(op, tensors)
            _registration.add_to_context(self._functions)
            arguments = [*group(tensors, op._binding.input_sizes), *self.stated]
            return _adapter.flat(_adapter.run_eagerly(op.type, arguments))

    def _run_as_function(self, op: Operation, tensors: list[Any]) -> Sequence[Any]:
        traced = tf.function(lambda *xs: self._trace(op, list(xs)), autograph=False)
        # A concrete function is a graph even under `tf.config.run_functions_eagerly`.
        results: Sequence[Any] = traced.get_concrete_function(*tensors)(*tensors)
        del vars(op)["_traced"]
        return results

    def _trace(self, op: Operation, tensors: list[Any]) -> Sequence[Any]:
        graph = tf.compat.v1.get_default_graph()
        # A dependency that ran eagerly is done, and TensorFlow orders outer traces.
        traced = (vars(control).get("_traced") for control in op.control_inputs)
        with graph.control_dependencies([c for c in traced if c and c.graph is graph]):
            # Whether a tape will see the trace is not known yet.
            if _control_flow.needs_tensorflows_form(op._binding):
                outputs = _control_flow.trace(op, tensors)
                added = outputs[0].op
            else:
                added, outputs = self._add_node(graph, op, tensors)
        vars(op)["_traced"] = added
        return outputs

    def _add_node(
        self, graph: Any, op: Operation, tensors: list[Any]
    ) -> tuple[Any, list[Any]]:
        # A trace finds the callees of its functions in the context.
        _registration.add_to_context(self._functions)
        _registration.add_to_graph(graph, self._functions)
        node = NodeDef()
        _serde.write_binding(op._binding, node)
        protos = tf.compat.v1.NodeDef.FromString(node.SerializeToString()).attr
        attrs = {attr.name: protos[attr.name] for attr in self._attrs}
        inputs = [tf.convert_to_tensor(tensor) for tensor in tensors]
        added = graph.create_op(op.type, inputs, name=op.name, attrs=attrs)
        return added, _adapter.announce(added, attrs, self._tape_attrs)


def _device(op: Operation) -> Any:
    return tf.device(op.device) if op.device else nullcontext()


def _eager_tensors(op: Operation, inputs: Sequence[Operand[Any]]) -> list[Any]:
    for operand in inputs:
        if tf.is_symbolic_tensor(operand._value):
            raise ArgumentError(
                f"{op._binding.spec}: {operand!r} belongs to the trace of a `tf.function`, "
                "and has no value outside it. Return it from the function."
            )
    return [operand._value for operand in inputs]


def _known_attrs(binding: Binding) -> list[AttrSpec]:
    """The attrs that this TensorFlow has. It would ignore the others in silence."""
    spec = binding.spec
    op_def = _adapter.registered_op_def(spec.name)
    if op_def is None:
        message = (
            f"{spec} is not registered in TensorFlow {tf.__version__}. "
            "If it comes from an op library, load that first."
        )
        if spec.implementation:
            message += f" Or write its function, {spec.implementation}."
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
