"""Calls, branches and loops in the forms that TensorFlow can differentiate.

Its gradients expect the nodes that `tf.function`, `tf.cond` and `tf.while_loop` write,
such as a loop whose first value is a counter. So ours are written again with those.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import tensorflow as tf

from opwright._core._function import Function
from opwright._schema._binding import Binding
from opwright.eager import _adapter, _registration


def applies_to(binding: Binding) -> bool:
    """Whether the op is one of these, and gives something that has a gradient."""
    kinds = {dtype._kind for dtype in binding.output_dtypes}
    return (
        binding.spec.name in _FORMS
        and not kinds.isdisjoint(("float", "complex"))
        and all(isinstance(f, Function) for f in binding._values_of("func"))
    )


def as_function(binding: Binding) -> Any:
    """A `tf.function` of the op's input tensors. Its functions must be registered."""
    attrs = binding.spec.attrs.items()
    names = tuple((n, binding.attrs[n].name) for n, a in attrs if a.kind == "func")
    return _as_function(binding.spec.name, names)


@lru_cache(maxsize=64)
def _as_function(op_name: str, names: tuple[tuple[str, str], ...]) -> Any:
    form = partial(_FORMS[op_name], dict(names))
    return tf.function(lambda *xs: form(xs), autograph=False, reduce_retracing=True)


def _call(functions: Mapping[str, str], inputs: Sequence[Any]) -> list[Any]:
    return _inline(functions["f"], inputs)


def _branch(functions: Mapping[str, str], inputs: Sequence[Any]) -> list[Any]:
    pred, *rest = inputs
    results: list[Any] = tf.compat.v1.cond(
        _truth(pred),
        partial(_inline, functions["then_branch"], rest),
        partial(_inline, functions["else_branch"], rest),
        strict=True,
    )
    return results


def _loop(functions: Mapping[str, str], inputs: Sequence[Any]) -> list[Any]:
    # What the body hands on untouched stays outside, and so keeps its shape.
    body = _adapter.eager_function(functions["body"])
    args = zip(body.signature.input_arg, body.signature.output_arg, strict=True)
    moving = [i for i, (arg, out) in enumerate(args) if body.ret[out.name] != arg.name]

    def merged(values: Sequence[Any]) -> list[Any]:
        by_index = dict(zip(moving, values, strict=True))
        return [by_index.get(index, x) for index, x in enumerate(inputs)]

    def step(values: Sequence[Any]) -> list[list[Any]]:
        results = _inline(functions["body"], merged(values))
        return [[results[index] for index in moving]]

    (values,) = tf.while_loop(
        lambda values: _truth(*_inline(functions["cond"], merged(values))),
        step,
        [[inputs[index] for index in moving]],
        shape_invariants=[[tf.TensorShape(None)] * len(moving)],
    )
    return merged(values)


def _truth(tensor: Any) -> Any:
    is_plain = tensor.dtype == tf.bool and tensor.shape.rank in (0, None)
    return tensor if is_plain else tf.raw_ops.ToBool(input=tensor)


def _inline(name: str, inputs: Sequence[Any]) -> list[Any]:
    """Adds a function's nodes to the trace, which keeps stateful ones in order."""
    graph = tf.compat.v1.get_default_graph()
    function = _adapter.eager_function(name)
    args = zip(function.signature.input_arg, inputs, strict=True)
    tensors = {arg.name: tensor for arg, tensor in args}
    added: dict[str, list[Any]] = {}
    for node in function.node_def:
        sources = [tensors[x] for x in node.input if not x.startswith("^")]
        controls = [c for x in node.input if x[0] == "^" for c in added.get(x[1:], ())]
        with graph.control_dependencies(controls), graph.device(node.device):
            if node.op in _FORMS:
                functions = {key: value.func.name for key, value in node.attr.items()}
                outputs = added[node.name] = _FORMS[node.op](functions, sources)
            else:
                _registration.add_to_graph(graph, _callees(node))
                attrs = dict(node.attr)
                op = graph.create_op(node.op, sources, name=node.name, attrs=attrs)
                outputs, added[node.name] = op.outputs, [op]
        tensors.update(zip(_output_names(node), outputs, strict=True))
    return [tensors[function.ret[arg.name]] for arg in function.signature.output_arg]


def _callees(node: Any) -> Iterator[Any]:
    for value in node.attr.values():
        for callee in [value.func] if value.HasField("func") else value.list.func:
            function = _adapter.eager_function(callee.name)
            for inner in function.node_def:
                yield from _callees(inner)
            yield function


def _output_names(node: Any) -> Iterator[str]:
    for arg in _adapter.registered_op_def(node.op).output_arg:
        count = node.attr[arg.number_attr].i if arg.number_attr else 1
        if arg.type_list_attr:
            count = len(node.attr[arg.type_list_attr].list.type)
        yield from (f"{node.name}:{arg.name}:{index}" for index in range(count))


_FORMS = {
    "PartitionedCall": _call,
    "StatefulPartitionedCall": _call,
    "If": _branch,
    "StatelessIf": _branch,
    "While": _loop,
    "StatelessWhile": _loop,
}
