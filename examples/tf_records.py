"""Reads reviews from TFRecord files, and prints shuffled, padded batches of word ids.

Run it as `python tf_records.py FILE...`.
"""

import sys

import opwright as ow
from opwright_data import AUTOTUNE, Dataset, Feature, parse_example
from opwright_tf import Ops

FEATURES = Feature("words", ow.String, [None]), Feature("stars", ow.Int64, default=3)


def encode(
    ops: Ops, words: ow.Operand[ow.String], stars: ow.Operand[ow.Int64]
) -> tuple[ow.Operand[ow.Int64], ow.Operand[ow.Float32]]:
    ids = ops.strings.to_hash_bucket_fast(ops.strings.lower(words), 1000) + 1
    return ids, ops.dtypes.cast(stars > 3, ow.Float32)


def main(files: list[str]) -> None:
    batches = (
        Dataset.tf_records(Ops(ow.Eager()), files)
        .map(lambda ops, record: parse_example(ops, record, *FEATURES))
        .shuffle(1000, seed=7)
        .map(encode, num_parallel_calls=AUTOTUNE)
        .padded_batch(4)
        .prefetch(AUTOTUNE)
    )
    for ids, labels in batches:
        print(ids.numpy().tolist(), labels.numpy().tolist())


if __name__ == "__main__":
    main(sys.argv[1:])
