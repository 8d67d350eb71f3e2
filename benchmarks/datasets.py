"""Iterating eagerly over a `Dataset`, against the same pipeline in tf.data."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tensorflow as tf

import opwright as ow
from benchmarks.harness import at_most, interleave
from opwright_data import Dataset, Feature, parse_example
from opwright_tf import Ops

NUMBERS, RECORDS = 2000, 8192

ops = Ops(ow.Eager())


def compare(work: str, ours: Iterable[Any], theirs: Iterable[Any]) -> None:
    """Prints the time of a whole pass, once the two are seen to agree."""
    for a, b in zip(ours, theirs, strict=True):
        for x, y in zip(a, tf.nest.flatten(b), strict=True):
            np.testing.assert_array_equal(x.numpy(), y.numpy())

    def timer(data: Iterable[Any]) -> Callable[[], list[float]]:
        def run() -> list[float]:
            start = time.perf_counter()
            for _ in data:
                pass
            return [time.perf_counter() - start]

        return run

    times = interleave({"ours": timer(ours), "theirs": timer(theirs)}, rounds=11)
    at_most(work, times["ours"][0], times["theirs"][0], 1.1)


def small_elements() -> None:
    compare(
        f"Iterating over {NUMBERS:,} numbers",
        Dataset.range(ops, NUMBERS),
        tf.data.Dataset.range(NUMBERS),
    )
    compare(
        f"Iterating over {NUMBERS:,} mapped pairs",
        Dataset.range(ops, NUMBERS).map(lambda ops, n: (n, n * 2)),
        tf.data.Dataset.range(NUMBERS).map(lambda n: (n, n * 2)),
    )


def parsed_batches(path: str) -> None:
    random = np.random.default_rng(0)
    with tf.io.TFRecordWriter(path) as writer:
        for length in random.integers(1, 50, RECORDS):
            example = tf.train.Example()
            feature = example.features.feature
            feature["ids"].int64_list.value.extend(random.integers(0, 9999, length))
            feature["vector"].float_list.value.extend(random.random(64))
            writer.write(example.SerializeToString())
    ours = Feature("ids", ow.Int64, [None]), Feature("vector", ow.Float32, [64])
    theirs = {
        "ids": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
        "vector": tf.io.FixedLenFeature([64], tf.float32),
    }
    compare(
        f"Parsing, shuffling and padding {RECORDS:,} records",
        Dataset.tf_records(ops, path)
        .map(lambda ops, record: parse_example(ops, record, *ours))
        .shuffle(1000, seed=1)
        .padded_batch(32),
        tf.data.TFRecordDataset(path)
        .map(lambda record: tf.io.parse_single_example(record, theirs))
        .shuffle(1000, seed=1)
        .padded_batch(32),
    )


if __name__ == "__main__":
    small_elements()
    with TemporaryDirectory() as folder:
        parsed_batches(str(Path(folder, "records")))
