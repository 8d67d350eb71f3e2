"""The functions of the ops in `test_running.py`."""

from opwright import Float32, Int32

SEEN = {}
# What the op `Anything` returns.
RESULT = [None]


def clamp(ops, x, *, limit):
    return ops.math.minimum(ops.math.maximum(x, -limit), limit)


def pairs(ops, x):
    return ops.reshape(x, ops.concat([ops.shape(x)[:-1], [-1, 2]], 0))


def moments(ops, x):
    mean = ops.math.mean(x, 0)
    return mean, ops.math.mean((x - mean) * (x - mean), 0), ops.size(x)


def blend(ops, weight, values, *, N):
    return [value * weight for value in values], ops.constant(N)


def bump(ops, handle):
    ops.assign_add_variable_op(handle, 1.0)
    ops.assign_variable_op(handle, ops.read_variable_op(handle, Float32) * 2.0)


def positive(ops, x):
    ops.assert_that(ops.reduce_all(x > 0.0, 0), ["not positive"])
    return x


def nonzero(ops, x):
    return ops.dtypes.cast(ops.where(x != 0.0)[:, 0], Int32)


def lambda_(ops, in_, **attrs):
    SEEN.update(attrs)
    return in_


def anything(ops, x, *, N):
    return RESULT[0](ops, x, N=N)


def swap(ops, ref):
    return ref


def taught(ops, x):
    return x * 2.0


def taught_late(ops, x):
    return x * 2.0


def narrow(ops, x):
    return x
