"""Reads images in CIFAR-10's binary format, and prints each batch's labels and brightness.

Run it as `python fixed_length_records.py FILE...`.
"""

import sys

import opwright as ow
from opwright_data import Dataset
from opwright_tf import Ops


def decode(
    ops: Ops, record: ow.Operand[ow.String]
) -> tuple[ow.Operand[ow.Float32], ow.Operand[ow.UInt8]]:
    """A record is a label's byte, and then a plane of 32 by 32 bytes for each colour."""
    data = ops.io.decode_raw(record, ow.UInt8)
    image = ops.linalg.transpose(ops.reshape(data[1:], [3, 32, 32]), [1, 2, 0])
    return ops.dtypes.cast(image, ow.Float32) / 255.0, data[0]


def main(files: list[str]) -> None:
    records = Dataset.fixed_length_records(Ops(ow.Eager()), files, 1 + 3 * 32 * 32)
    for images, labels in records.map(decode).batch(4):
        print(labels.numpy().tolist(), images.numpy().mean((1, 2)).tolist())


if __name__ == "__main__":
    main(sys.argv[1:])
