"""`examples/tf_records.py` in tf.data."""

import sys

import tensorflow as tf

FEATURES = {
    "words": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    "stars": tf.io.FixedLenFeature([], tf.int64, default_value=3),
}


def encode(review: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    ids = tf.strings.to_hash_bucket_fast(tf.strings.lower(review["words"]), 1000) + 1
    return ids, tf.cast(review["stars"] > 3, tf.float32)


def main(files: list[str]) -> None:
    batches = (
        tf.data.TFRecordDataset(files)
        .map(lambda record: tf.io.parse_single_example(record, FEATURES))
        .shuffle(1000, seed=7)
        .map(encode, num_parallel_calls=tf.data.AUTOTUNE)
        .padded_batch(4)
        .prefetch(tf.data.AUTOTUNE)
    )
    for ids, labels in batches:
        print(ids.numpy().tolist(), labels.numpy().tolist())


if __name__ == "__main__":
    main(sys.argv[1:])
