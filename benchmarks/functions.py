"""The functions of `--target tensorflow` against `tf.raw_ops`, eagerly and in a trace."""

import sys
from collections.abc import Callable
from importlib import import_module
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

import tensorflow as tf

from benchmarks.harness import at_most, interleave, process

LIMIT = 1.15
CALLS = {
    "two tensors": ("math.add(x, x)", "AddV2(x=x, y=x)"),
    "a tensor and a float": ("math.mul(x, 2.0)", "Mul(x=x, y=2.0)"),
    "a variable": ("math.mul(x, v)", "Mul(x=x, y=v)"),
    "a Python list": ("reshape(x, [4])", "Reshape(tensor=x, shape=[4])"),
    "a list of tensors": ("concat([x, x], 0)", "ConcatV2(values=[x, x], axis=0)"),
    "options": (
        "linalg.mat_mul(x, x, transpose_a=True)",
        "MatMul(a=x, b=x, transpose_a=True)",
    ),
    "a shape": ("ensure_shape(x, [None, 2])", "EnsureShape(input=x, shape=[None, 2])"),
    "two outputs": ("nn.top_k(x, 1)", "TopKV2(input=x, k=1)"),
}


def generated_package(folder: str) -> Any:
    flags = ["--target=tensorflow", "--ops=tensorflow", "--api=opwright", "--no-format"]
    command = [sys.executable, "-m", "opwright_codegen", "generate", *flags]
    process(*command, "--package=typed_raw", f"--out={folder}")
    sys.path.insert(0, folder)
    return import_module("typed_raw")


def compare(
    work: str, time: Callable[[str], float], ours: str, theirs: str, rounds: int
) -> None:
    rivals = {
        "ours": lambda: [time(f"ours.{ours}")],
        "theirs": lambda: [time(f"tf.raw_ops.{theirs}")],
    }
    interleave(rivals, 1)
    (our_times,), (their_times,) = interleave(rivals, rounds).values()
    at_most(f"{work}, against tf.raw_ops", our_times, their_times, LIMIT)


def main() -> None:
    with TemporaryDirectory() as folder:
        names = {"ours": generated_package(folder), "tf": tf, "v": tf.Variable(2.0)}

    def each(call: str, x: Any, number: int) -> float:
        return timeit(call, number=number, globals={**names, "x": x}) / number

    def eager(call: str) -> float:
        return each(call, tf.ones([2, 2]), 100)

    def taped(call: str) -> float:
        with tf.GradientTape() as tape:
            tape.watch(x := tf.ones([2, 2]))
            return each(call, x, 100)

    def traced(call: str) -> float:
        times = []
        function = tf.function(
            lambda x: times.append(each(call, x, 10)), autograph=False
        )
        function.get_concrete_function(tf.TensorSpec([2, 2]))
        return times[0]

    for what, calls in CALLS.items():
        compare(f"An eager function with {what}", eager, *calls, rounds=201)
    compare("A function under a tape", taped, *CALLS["two tensors"], rounds=201)
    for what in "two tensors", "options":
        compare(f"Tracing a function with {what}", traced, *CALLS[what], rounds=41)


if __name__ == "__main__":
    main()
