"""What checkers make of the helpers. An ignore that is not needed fails the check."""

# pyright: reportUnnecessaryTypeIgnoreComment=error

from typing import Any, assert_type

from opwright import Bool, Float32, Float64, Int32, Operand, Operation, String, Variable
from opwright.wrapper import BaseOps as Ops


def double(ops: Ops, x: Operand[Int32]) -> Operand[Int32]:
    return x * 2


def variables(ops: Ops, n: Operand[Int32], x: Operand[Float32]) -> None:
    assert_type(ops.variable(n), Variable[Int32])
    assert_type(ops.variable(0), Variable[Int32])
    assert_type(ops.variable([1.0, 2]), Variable[Float32])
    assert_type(ops.variable(True), Variable[Bool])
    assert_type(ops.variable("a"), Variable[String])
    assert_type(ops.variable([[1.0]], Float64), Variable[Float64])
    assert_type(ops.variable(x).read(), Operand[Float32])
    assert_type(ops.variable(x).assign_add(1.0), Operation)
    ops.variable(x).assign(n)  # type: ignore


def calls(ops: Ops, n: Operand[Int32], x: Operand[Float32]) -> None:
    assert_type(ops.call(ops.function(double), n), Operand[Int32])
    assert_type(ops.call(ops.function(double, [Int32]), 21), Operand[Int32])
    swap = ops.function(lambda _, a, b: (b, a), (Int32, Float32))
    assert_type(ops.call(swap, n, x), tuple[Operand[Float32], Operand[Int32]])
    assert_type(ops.call(swap, n, 1.0), tuple[Operand[Float32], Operand[Int32]])
    nothing = ops.function(lambda _: None, ())
    assert_type(ops.call(nothing), Operation)
    twice = ops.function(double)
    ops.call(twice, x)  # type: ignore
    ops.call(swap, x, n)  # type: ignore
    ops.function(double, (Float32,))  # type: ignore


def branches(ops: Ops, n: Operand[Int32], x: Operand[Float32]) -> None:
    assert_type(ops.cond(n > 0, lambda _: x, lambda _: -x), Operand[Float32])
    pair = ops.cond(n > 0, lambda _: (x, n), lambda ops: (ops.ones([]), n + 1))
    assert_type(pair, tuple[Operand[Float32], Operand[Int32]])
    v = ops.variable(1)
    assert_type(ops.cond(n > 0, lambda _: v.assign(n), lambda _: None), Operation)
    ops.cond(n > 0, lambda _: x, lambda _: n)  # type: ignore
    ops.cond(n > 0, lambda _: (x, n), lambda _: (n, x))  # type: ignore
    ops.cond(n, lambda _: x, lambda _: x)  # type: ignore


def loops(ops: Ops, n: Operand[Int32], x: Operand[Float32]) -> None:
    assert_type(ops.while_loop(lambda _, i: i < 9, double, n), Operand[Int32])
    pair = ops.while_loop(lambda _, i, y: i < 9, lambda _, i, y: (i + 1, y * y), (n, x))
    assert_type(pair, tuple[Operand[Int32], Operand[Float32]])
    late = ops.while_loop(lambda _, i, y: n < i, lambda _, i, y: (i, y), [0, 1.0])
    assert_type(late, tuple[Operand[Any], ...])
    ops.while_loop(lambda _, i: i < 9, double, x)  # type: ignore
    ops.while_loop(lambda _, i, y: i < 9, lambda _, i, y: (y, i), (n, x))  # type: ignore
