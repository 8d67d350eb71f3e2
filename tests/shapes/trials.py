"""An op with real inputs: to run on TensorFlow's kernel, and to change at random."""

import uuid
from typing import NamedTuple

import numpy as np
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright._schema import Misfit, group, read_attr
from opwright._schema._binding import Binding
from tests.eager.test_differential import apply_raw_op, as_array
from tests.support import op_cases

_OPAQUE = (tf.resource, tf.variant)


class Stored(NamedTuple):
    """A variable that holds this array."""

    array: np.ndarray


class Trial(NamedTuple):
    """Each input is an array, a `Stored`, or a resource or variant of TensorFlow's."""

    binding: Binding
    inputs: tuple

    def __str__(self):
        return f"{[*map(_spell, self.inputs)]} {changed_attrs(self.binding)}"


def changed_attrs(binding):
    return {
        name: value
        for name, value in binding.attrs.items()
        if value != binding.spec.attrs[name].default
        and binding.spec.attrs[name].kind != "type"
    }


def _spell(item):
    if isinstance(item, Stored):
        return f"@{item.array.shape}"
    is_few = isinstance(item, np.ndarray) and item.dtype.kind == "i" and item.size < 9
    return f"={item.tolist()}" if is_few and item.size else str(tuple(item.shape))


def array_of(item):
    """An input's array, or None if it has none."""
    if isinstance(item, Stored):
        return item.array
    return item if isinstance(item, np.ndarray) else None


def trial_of(case):
    graph = ow.Graph()
    op_cases.build(case.call, opwright_tf.Ops(graph).scope)
    node = [node for node in graph.to_graph_def().node if node.op == case.op][-1]
    spec = opwright_tf.op_class(case.op)._spec
    attrs = {
        n: read_attr(a.kind, a.is_list, node.attr[n]) for n, a in spec.attrs.items()
    }
    binding = Binding(spec, attrs)
    stored, found = {}, []

    def apply(op, inputs, attrs, after):
        if op == case.op:
            found[:] = [
                stored.get(id(item)) or _as_input(item, dtype)
                for arg in spec.inputs
                for item, dtype in zip(
                    inputs[arg.name] if arg.is_list else [inputs[arg.name]],
                    binding.dtypes(arg),
                    strict=True,
                )
            ]
        result = apply_raw_op(op, inputs, attrs, after)
        if op == "AssignVariableOp":
            stored[id(inputs["resource"])] = Stored(np.asarray(inputs["value"]))
        elif op == "Identity" and id(inputs["input"]) in stored:
            stored[id(result)] = stored[id(inputs["input"])]
        return result

    op_cases.evaluate(case.call, apply)
    return Trial(binding, tuple(found))


def _as_input(item, dtype):
    tensor = tf.convert_to_tensor(item, tf.as_dtype(dtype.enum))
    return tensor if tensor.dtype in _OPAQUE else as_array(tensor)


def run(trial):
    """The kernel's output tensors, or None if it refuses."""
    binding, spec = trial.binding, trial.binding.spec
    grouped = group([*map(_tensor, trial.inputs)], binding.input_sizes)
    inputs = {
        arg.name: list(item) if arg.is_list else item
        for arg, item in zip(spec.inputs, grouped, strict=True)
    }
    attrs = {
        name: _for_python(spec.attrs[name].for_reading(value))
        for name, value in binding.attrs.items()
        if name not in spec.inferred
    }
    try:
        result = apply_raw_op(spec.name, inputs, attrs, ())
    except (tf.errors.OpError, ValueError, UnicodeDecodeError):
        return None
    return tf.nest.flatten(result) if binding.output_dtypes else []


def _for_python(value):
    if isinstance(value, tuple):
        return [*map(_for_python, value)]
    return None if value is ow.UNKNOWN_RANK else value


def _tensor(item):
    if not isinstance(item, Stored):
        return item
    value = tf.constant(item.array)
    handle = tf.raw_ops.VarHandleOp(
        dtype=value.dtype, shape=value.shape, shared_name=uuid.uuid4().hex
    )
    tf.raw_ops.AssignVariableOp(resource=handle, value=value)
    return handle


def reshaped(item, shape):
    """An input like this one, in another shape."""
    array = array_of(item)
    filler = (
        np.full(1, b"", object) if array.dtype == object else np.zeros(1, array.dtype)
    )
    result = np.resize(array if array.size else filler, shape)
    return Stored(result) if isinstance(item, Stored) else result


def changed(trial, rng):
    """The trial with one thing changed: often so that the kernel still takes it."""
    places = [i for i, item in enumerate(trial.inputs) if array_of(item) is not None]
    if not places or rng.random() < 0.2:
        return trial._replace(binding=_other_attr(trial.binding, rng))
    inputs, place = list(trial.inputs), rng.choice(places)
    change = rng.choice([_one_shape, _equal_shapes, _one_size_everywhere, _one_number])
    change(inputs, place, places, rng)
    return trial._replace(inputs=tuple(inputs))


def _other_shape(shape, rng):
    axis, size = rng.randrange(len(shape) + 1), rng.choice([0, 1, 1, 1, 2, 3, 5])
    return rng.choice(
        [
            (*shape[:axis], size, *shape[axis + 1 :]),
            (*shape[:axis], size, *shape[axis:]),
            (*shape[:axis], *shape[axis + 1 :]),
            (size, *shape),
            shape[1:],
            (),
        ]
    )[:6]


def _one_shape(inputs, place, places, rng):
    shape = _other_shape(array_of(inputs[place]).shape, rng)
    inputs[place] = reshaped(inputs[place], shape)


def _equal_shapes(inputs, place, places, rng):
    before = array_of(inputs[place]).shape
    after = _other_shape(before, rng)
    for i in places:
        if array_of(inputs[i]).shape == before:
            inputs[i] = reshaped(inputs[i], after)


def _one_size_everywhere(inputs, place, places, rng):
    before = rng.choice(array_of(inputs[place]).shape or (1,))
    after, in_values = rng.choice([0, 1, 2, 3, 4, 6, 7]), rng.random() < 0.5
    for i in places:
        array = array_of(inputs[i])
        if in_values and array.dtype.kind == "i" and array is inputs[i]:
            inputs[i] = np.where(array == before, after, array).astype(array.dtype)
        else:
            shape = [after if size == before else size for size in array.shape]
            inputs[i] = reshaped(inputs[i], shape)


def _one_number(inputs, place, places, rng):
    usable = [i for i in places if isinstance(inputs[i], np.ndarray) and inputs[i].size]
    numeric = [i for i in usable if inputs[i].dtype.kind == "i"]
    numeric += [i for i in usable if inputs[i].dtype.kind == "f" and not inputs[i].ndim]
    if numeric:
        array = inputs[place := rng.choice(numeric)].copy()
        array.flat[rng.randrange(array.size)] = _number(rng)
        inputs[place] = array


def _number(rng):
    return rng.choice([-2, -1, -1, 0, 0, 1, 1, 2, 2, 3, 4, 5, 7])


def _other_attr(binding, rng):
    spec = binding.spec
    free = [
        attr
        for name, attr in spec.attrs.items()
        if name not in spec.inferred
        and (
            attr.kind in ("int", "bool", "shape")
            or (attr.kind == "string" and attr.allowed)
        )
    ]
    if not free:
        return binding
    attr = rng.choice(free)

    def other(item):
        if attr.kind == "shape":
            return _other_shape(item if isinstance(item, tuple) else (), rng)
        if attr.kind == "bool":
            return not item
        return rng.choice(attr.allowed) if attr.allowed else _number(rng)

    value = binding.attrs[attr.name]
    if attr.is_list and value:
        place = rng.randrange(len(value))
        value = (*value[:place], other(value[place]), *value[place + 1 :])
    elif attr.is_list:
        value = tuple(other(None) for _ in range(rng.choice([1, 2, 8])))
    else:
        value = other(value)
    try:
        return Binding(spec, {**binding.attrs, attr.name: attr.check(value)})
    except Misfit:
        return binding
