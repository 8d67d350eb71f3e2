"""Components' types reach the end of a pipeline, on all four checkers."""

import pytest

from tests.support import checkers

RIGHT = """
from pathlib import Path
from typing import Any, assert_type

import numpy as np

import opwright as ow
from opwright_data import AUTOTUNE, Dataset, Feature, Iterator, parse_example
from opwright_tf import Ops

Ints = ow.Operand[ow.Int64]
Floats = ow.Operand[ow.Float32]
Text = ow.Operand[ow.String]

ops = Ops(ow.Eager())
ints, floats, text = ops.constant([1], ow.Int64), ops.constant([1.0]), ops.constant(["a"])
numbers, lines = Dataset.range(ops, 9), Dataset.text_lines(ops, [Path("a"), "b"])
pairs = Dataset.from_tensor_slices(ops, (floats, text))
ID, NAME = Feature("id", ow.Int64), Feature("name", ow.String, [None], "")

def halve(ops: Ops, x: Floats) -> Floats:
    return x / 2.0

def five(ops: Ops, a: Ints, b: Text, c: Ints, d: Text, e: Ints) -> Text:
    return b

def swap(ops: Ops, x: Floats, name: Text) -> tuple[Text, Floats]:
    return name, x

assert_type(numbers, Dataset[Ints])
assert_type(lines, Dataset[Text])
assert_type(pairs, Dataset[Floats, Text])
assert_type(Dataset.range(ops, 1, 9, 2, output_type=ow.Float32), Dataset[Floats])
assert_type(Dataset.from_tensor_slices(ops, ints), Dataset[Ints])
assert_type(Dataset.from_tensor_slices(ops, (np.arange(3), text)), Dataset[ow.Operand[Any], Text])
assert_type(Dataset.tf_records(ops, Path("a"), "GZIP"), Dataset[Text])
assert_type(Dataset.fixed_length_records(ops, text, 3), Dataset[Text])
assert_type(Dataset.csv(ops, "a", (ow.Int64, floats, ow.String), header=True), Dataset[Ints, Floats, Text])
assert_type(Dataset.from_handle(ops, numbers.handle, (ow.Int64,)), Dataset[Ints])
assert_type(Dataset.zip(pairs, numbers), Dataset[Floats, Text, Ints])
assert_type(Dataset.zip(numbers, pairs), Dataset[Ints, Floats, Text])
assert_type(Dataset.zip(numbers, lines, numbers), Dataset[Ints, Text, Ints])
assert_type(pairs.map(swap, AUTOTUNE), Dataset[Text, Floats])
assert_type(pairs.map(lambda ops, x, name: x).map(halve), Dataset[Floats])
assert_type(numbers.map(lambda ops, n: (n * 2, ops.dtypes.as_string(n))), Dataset[Ints, Text])
assert_type(pairs.filter(lambda ops, x, name: x > 0.5), Dataset[Floats, Text])
assert_type(lines.flat_map(lambda ops, file: Dataset.tf_records(ops, file)), Dataset[Text])
assert_type(numbers.interleave(lambda ops, n: pairs.take(n), 2), Dataset[Floats, Text])
assert_type(pairs.shuffle(9).repeat().take(3).skip(1).batch(2).prefetch(1), Dataset[Floats, Text])
assert_type(pairs.padded_batch(2, ([], []), (0.5, None)), Dataset[Floats, Text])
assert_type(lines.map(lambda ops, x: parse_example(ops, x, ID, NAME)), Dataset[Ints, Text])
assert_type(pairs.iterator(), Iterator[Floats, Text])
assert_type(pairs.iterator().get_next(), tuple[Floats, Text])
for element in pairs:
    assert_type(element, tuple[Floats, Text])

# What has no static types passes.
Dataset.from_tensor_slices(ops, (ints, text, ints, text, ints)).map(five)
Dataset.from_tensor_slices(ops, [[1.0], [2.0]]).map(halve)
Dataset.csv(ops, "a", [0.0, ""]).map(swap)
Dataset.from_handle(ops, ops.data.unbatch_dataset(pairs.handle)).map(swap)
known: Dataset[Floats, Text] = Dataset.from_handle(ops, pairs.handle)
lines.map(lambda ops, x: parse_example(ops, x, ID, NAME, ID, NAME, ID)).map(five)
"""
WRONG = """
numbers.map(halve)
numbers.map(swap)
pairs.map(halve)
pairs.batch(2).map(swap).map(swap)
numbers.map(lambda ops, n: n / 2.0)
lines.map(lambda ops, line: ops.math.sin(line))
lines.map(lambda ops, line: halve(ops, line))
numbers.map(lambda n: n)
numbers.map(lambda ops, n: 3)
numbers.filter(lambda ops, n: n)
numbers.flat_map(lambda ops, n: n)
numbers.flat_map(lambda ops, n: Dataset.text_lines(ops, n))
numbers.interleave(lambda ops, n: lines).map(halve)
numbers.batch(floats)
(only,) = pairs.iterator().get_next()
halve(ops, next(iter(numbers))[0])
halve(ops, parse_example(ops, text, ID)[0])
parse_example(ops, ints, ID)
Feature("a", ow.Int32)
Dataset.zip(numbers, lines).map(swap)
Dataset.csv(ops, "a", (ow.Int64,)).map(halve)
Dataset.csv(ops, "a", (ow.Int64,), heading=True)
Dataset.tf_records(ops, "a", "gzip")
Dataset.from_handle(ops, ints)
Dataset.from_handle(ops, ops.data.optional_none())
ops.lookup_table_size(numbers.iterator().handle)
Dataset.range(ops, 3, output_type=ow.String)
"""
# The lines that a checker gets wrong. One that it starts to get right fails the test.
EXCEPTIONS = {
    # It passes over the bound of a call that is all of a lambda, as in `ops.function`.
    "pyright": ["ops.math.sin(line)"],
    # It gives no types to the parameters of these lambdas, and takes any keyword.
    "ty": [
        *("lambda ops, x, name: x)", "lambda ops, file:", "pairs.take(n)"),
        *("n / 2.0", "ops.math.sin(line)", "heading="),
    ],
}


@pytest.mark.parametrize("checker", checkers.CHECKERS)
def test_only_the_mistakes_are_flagged(checker, tmp_path):
    lines = (RIGHT + WRONG).splitlines()
    (tmp_path / "program.py").write_text("\n".join(lines))
    found = {
        lines[n - 1]: x for (_, n), x in checkers.errors(checker, tmp_path).items()
    }
    wrong = WRONG.strip().splitlines()
    known = EXCEPTIONS.get(checker, ())
    expected = {line for line in lines if any(part in line for part in known)}
    assert found.keys() ^ {*wrong} == expected, found
