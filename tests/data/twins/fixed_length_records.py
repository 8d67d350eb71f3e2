"""`examples/fixed_length_records.py` in tf.data."""

import sys

import tensorflow as tf


def decode(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    data = tf.io.decode_raw(record, tf.uint8)
    image = tf.transpose(tf.reshape(data[1:], [3, 32, 32]), [1, 2, 0])
    return tf.cast(image, tf.float32) / 255.0, data[0]


def main(files: list[str]) -> None:
    records = tf.data.FixedLengthRecordDataset(files, 1 + 3 * 32 * 32)
    for images, labels in records.map(decode).batch(4):
        print(labels.numpy().tolist(), images.numpy().mean((1, 2)).tolist())


if __name__ == "__main__":
    main(sys.argv[1:])
