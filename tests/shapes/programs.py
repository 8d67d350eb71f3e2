"""Random programs that compute with shapes, lists, calls, branches and loops.

A step takes two of the tensors so far, and gives more. It is kept if it runs eagerly
with Python's own control flow, whose results are the truth for the same steps in a graph.
"""

from typing import NamedTuple

import tensorflow as tf

import opwright as ow

_MOST_ELEMENTS = 3000
_MOST_AXES = 5
_ANY = -1  # As an element shape, an unknown rank.
F = ow.Float32


def _size(ops, x, axis):
    return ops.shape(x)[axis]


def _kept(ops, x):
    """Some of the elements, whose number only a run tells."""
    flat = ops.reshape(x, [-1])
    return ops.gather(flat, ops.where(ops.range(0, ops.size(x), 1) % 3 > 0)[:, 0], 0)


def _list(ops, x):
    return ops.tensor_list_from_tensor(x, ops.shape(x)[1:])


STEPS = {
    "add": lambda o, x, y, n: x + y,
    "join": lambda o, x, y, n: o.concat([x, y], n - 1),
    "double": lambda o, x, y, n: o.concat([x, x], n - 1),
    "stack": lambda o, x, y, n: o.stack([x, y], axis=n - 1),
    "gram": lambda o, x, y, n: o.linalg.mat_mul(x, y, transpose_b=True),
    "turn": lambda o, x, y, n: o.linalg.transpose(x, o.range(0, o.rank(x), 1)[::-1]),
    "sum": lambda o, x, y, n: o.sum(x, n - 1, keep_dims=n == 2),
    "rows": lambda o, x, y, n: o.reshape(x, o.stack([_size(o, y, n - 1), -1])),
    "fold": lambda o, x, y, n: o.reshape(x, o.stack([-1, _size(o, x, -1) // (n + 1)])),
    "merge": lambda o, x, y, n: o.reshape(
        x, o.concat([o.stack([o.prod(o.shape(x)[:2], 0)]), o.shape(x)[2:]], 0)
    ),
    "like": lambda o, x, y, n: o.reshape(x, o.shape(y)),
    "fill": lambda o, x, y, n: o.zeros(
        o.stack([_size(o, x, 0) * n + _size(o, y, 0), _size(o, y, -1)])
    ),
    "less": lambda o, x, y, n: o.zeros(o.stack([_size(o, x, 0) - _size(o, y, n - 1)])),
    "most": lambda o, x, y, n: o.zeros(o.math.maximum(o.shape(x), o.shape(y))),
    "tile": lambda o, x, y, n: o.tile(x, o.fill(o.shape(o.shape(x)), _size(o, y, 0))),
    "cut": lambda o, x, y, n: x[n : _size(o, y, 0)],
    "index": lambda o, x, y, n: x[..., n - 1, None],
    "block": lambda o, x, y, n: o.slice(x, o.shape(x) * 0, o.shape(y)),
    "half": lambda o, x, y, n: o.split(n - 1, x, 2)[1],
    "spread": lambda o, x, y, n: o.broadcast_to(x, o.shape(y)),
    "squeeze": lambda o, x, y, n: o.squeeze(x),
    "kept": lambda o, x, y, n: _kept(o, x),
    "count": lambda o, x, y, n: o.dtypes.cast(o.range(n, o.size(x), 1), F),
    "item": lambda o, x, y, n: o.tensor_list_get_item(
        o.tensor_list_set_item(o.tensor_list_from_tensor(x, _ANY), 0, y), n, _ANY, F
    ),
    "push": lambda o, x, y, n: o.tensor_list_stack(
        o.tensor_list_push_back(_list(o, x), y), _ANY, F
    ),
    "pop": lambda o, x, y, n: o.tensor_list_stack(
        o.tensor_list_pop_back(_list(o, x), _ANY, F)[0], _ANY, F
    ),
}
FORMS = ("call", "twice", "cond", "loop", "collect")


class Step(NamedTuple):
    """`first` and `second` count back among the tensors. A form has two `bodies`."""

    name: str
    first: int
    second: int
    number: int
    bodies: tuple = ()


def interpret(ops, steps, tensors, count):
    """All tensors, old and new.

    Args:
        count: Gives an operand for a number, which only a run tells. With None, the
            tensors are eager and control flow is Python's.
    """
    tensors = list(tensors)
    for step in steps:
        x, y = (tensors[-1 - place % len(tensors)] for place in step[1:3])
        if step.bodies:
            tensors += _form(ops, step, x, y, tensors, count)
        else:
            tensors.append(STEPS[step.name](ops, x, y, step.number))
        for tensor in tensors[-2:] if count is None else ():
            if (
                tensor.numpy().size > _MOST_ELEMENTS
                or max(tensor.shape, default=0) > _MOST_ELEMENTS
                or len(tensor.shape) > _MOST_AXES
            ):
                raise OverflowError
    return tensors


def _form(ops, step, x, y, outer, count):
    def body(index):
        return lambda o, a, b: tuple(
            interpret(o, step.bodies[index], [*outer, a, b], count)[-2:]
        )

    if step.name in ("call", "twice"):
        function = None if count is None else ops.function(body(0), [F, F])

        def call(*pair):
            return ops.call(function, *pair) if function else body(0)(ops, *pair)

        return call(x, y) if step.name == "call" else (*call(x, y), *call(y, x))
    if step.name == "cond":
        if count is None:
            # Both run, since a branch that could never run may warn.
            return [body(index)(ops, x, y) for index in (0, 1)][step.number > 0]
        branches = (lambda o, index=index: body(index)(o, x, y) for index in (1, 0))
        return ops.cond(count(step.number) > 0, *branches)

    def once(o, n, a, b, items):
        a, b = body(0)(o, a, b)
        return n + 1, a, b, o.tensor_list_push_back(items, b)

    items = ops.tensor_list_push_back(ops.empty_tensor_list(_ANY, -1, F), y)
    values = (0, x, y, items)
    if count is None:
        once(ops, *values)
        for _ in range(step.number):
            values = once(ops, *values)
    else:
        values = ops.while_loop(
            lambda _, n, *rest: n < count(step.number), once, values
        )
    if step.name == "loop":
        return *values[1:3], ops.tensor_list_pop_back(values[3], _ANY, F)[1]
    return values[1], ops.tensor_list_stack(values[3], _ANY, F)


def draw(ops, rng, tensors, length, depth):
    """Steps that run on these eager tensors."""
    steps = []
    for _ in range(8 * length):
        first, second = (rng.choice([0, 0, 1, 1, 2, 3, 5]) for _ in range(2))
        step = Step(rng.choice([*STEPS]), first, second, rng.randrange(3))
        if depth and rng.random() < 0.2:
            inner = [
                *tensors,
                *(tensors[-1 - place % len(tensors)] for place in step[1:3]),
            ]
            bodies = tuple(draw(ops, rng, inner, 2, depth - 1) for _ in range(2))
            step = step._replace(name=rng.choice(FORMS), bodies=bodies)
        try:
            tensors = interpret(ops, [step], tensors, None)
        except (tf.errors.OpError, OverflowError):
            continue
        steps.append(step)
        if len(steps) == length:
            break
    return tuple(steps)
