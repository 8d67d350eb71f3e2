"""LevelDB's table of sorted keys, which is the form of a checkpoint's index.

Blocks of rows come first, then a block that lists them, then a footer that points to
that. A row holds only what its key does not share with the one before it.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping

import google_crc32c

MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_BLOCK_BYTES = 2**16
# The public builds compress no block, but some published models have ones that are.
_SNAPPY = 1
# A table's keys may be this many times its size. Real ones are about twice it.
_MOST_EXPANSION = 256


class Damaged(Exception):
    """Says what is wrong with some bytes. The catcher adds the file."""


def masked_crc(*parts: bytes | bytearray | memoryview) -> int:
    """The checksum as it is stored, so that a CRC of data with CRCs in it stays sound."""
    crc = 0
    for part in parts:
        # Older releases of the library take only `bytes`, so it gets small copies.
        view = memoryview(part)
        for start in range(0, len(view), 2**18):
            crc = google_crc32c.extend(crc, bytes(view[start : start + 2**18]))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def varint(number: int) -> bytes:
    groups = bytearray()
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])


def read_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """So many numbers, and the position after them."""
    numbers: list[int] = []
    number = shift = 0
    while len(numbers) < count:
        if position >= len(data) or shift > 63:
            raise Damaged("a number in it has no end")
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    return numbers, position


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(MAGIC):
        raise Damaged("it is truncated, or no checkpoint's index")
    (_, _, offset, size), _ = read_varints(data[-_FOOTER_BYTES:], 0, 4)
    rows: dict[bytes, bytes] = {}
    last_key, last_end = None, 0
    for _, place in _rows(_block(data, offset, size)):
        (offset, size), _ = read_varints(place, 0, 2)
        if offset < last_end:
            raise Damaged("its blocks overlap")
        last_end = offset + size
        for key, value in _rows(_block(data, offset, size)):
            if last_key is not None and key <= last_key:
                raise Damaged("its keys are out of order")
            rows[last_key := key] = value
    return rows


def write_table(rows: Mapping[bytes, bytes]) -> bytes:
    data = bytearray()

    def add_block(block_rows: Iterable[tuple[bytes, bytes]]) -> bytes:
        # No row shares a prefix, so a reader may start at any of them.
        block, starts = bytearray(), []
        for key, value in block_rows:
            starts.append(len(block))
            block += b"\0" + varint(len(key)) + varint(len(value)) + key + value
        starts = starts or [0]
        block += struct.pack(f"<{len(starts) + 1}I", *starts, len(starts))
        place = varint(len(data)) + varint(len(block))
        data.extend(block + struct.pack("<BI", 0, masked_crc(block, b"\0")))
        return place

    places = [(batch[-1][0], add_block(batch)) for batch in _batches(rows)]
    footer = add_block([]) + add_block(places)
    return bytes(data) + footer.ljust(_FOOTER_BYTES - len(MAGIC), b"\0") + MAGIC


def _batches(rows: Mapping[bytes, bytes]) -> Iterator[list[tuple[bytes, bytes]]]:
    batch, size = [], 0
    for key in sorted(rows):
        batch.append((key, rows[key]))
        size += len(key) + len(rows[key])
        if size >= _BLOCK_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _block(data: bytes, offset: int, size: int) -> bytes:
    if size < 4 or offset + size + 5 > len(data):
        raise Damaged("a block lies outside it")
    compression, crc = struct.unpack_from("<BI", data, offset + size)
    if masked_crc(memoryview(data)[offset : offset + size + 1]) != crc:
        raise Damaged("a block fails its checksum")
    block = data[offset : offset + size]
    if compression > _SNAPPY:
        raise Damaged("a block is compressed, in a way that TensorFlow does not read")
    return _unsnappy(block) if compression else block


def _unsnappy(data: bytes) -> bytes:
    """Snappy's format is runs of bytes, and copies of what came before."""
    damaged = Damaged("a compressed block is corrupt")
    (size,), position = read_varints(data, 0, 1)
    plain = bytearray()
    while position < len(data):
        length, kind = divmod(data[position], 4)
        width = (max(length - 59, 0), 1, 2, 4)[kind]
        number = int.from_bytes(data[position + 1 : position + 1 + width], "little")
        position += 1 + width
        if kind == 0:
            start, position = position, position + (number if width else length) + 1
            plain += data[start:position]
            continue
        if kind == 1:
            number, length = (length >> 3) << 8 | number, (length & 7) + 3
        if not 0 < number <= len(plain):
            raise damaged
        # A copy that is longer than its distance repeats itself.
        start = len(plain) - number
        plain += (plain[start : start + length + 1] * (length // number + 1))[
            : length + 1
        ]
    if position != len(data) or len(plain) != size:
        raise damaged
    return bytes(plain)


def _rows(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 - 4 * int.from_bytes(block[-4:], "little")
    if end < 0:
        raise Damaged("a block is too short for its rows")
    key, position, allowance = b"", 0, _MOST_EXPANSION * len(block)
    while position < end:
        (shared, own, size), start = read_varints(block, position, 3)
        position = start + own + size
        allowance -= shared
        if shared > len(key) or position > end or allowance < 0:
            raise Damaged("a row does not fit its block")
        key = key[:shared] + block[start : start + own]
        yield key, block[start + own : position]
