"""Reads TensorFlow's checkpoints: an index, and the shards of data that it points to."""

from __future__ import annotations

import glob
import math
import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from google.protobuf.message import DecodeError

from opwright._formats import _slices
from opwright._formats._atomic import locked, readable
from opwright._formats._errors import FileError, MissingFileError, first_format_error
from opwright._formats._latest import latest_checkpoint
from opwright._formats._paths import local_path
from opwright._formats._pinned import PinnedFile, make_room
from opwright._formats._sorted_table import (
    MAGIC,
    Damaged,
    masked_crc,
    read_table,
    read_varints,
)
from opwright._schema import DTYPES_BY_ENUM, DType
from opwright_proto.tensor_bundle_pb2 import BundleEntryProto, BundleHeaderProto

if TYPE_CHECKING:
    from numpy.typing import NDArray

VERSION = 1

_MOST_TRIES = 20
_MOST_SHARDS = 99_999  # Their names have five digits.
_MOST_INDEX_BYTES = 2**30
_MOST_AXES = 32  # NumPy's limit, before its release 2.
_AGAIN = "copy or save the checkpoint again"


class Entry(NamedTuple):
    """What the index says of a tensor. `size` is in bytes."""

    dtype: type[DType]
    shape: tuple[int, ...]
    size: int


def read_checkpoint(prefix: str | PathLike[str]) -> Mapping[str, NDArray[Any]]:
    """Returns a checkpoint's arrays by key. Each is read and checked when it is asked for.

    Args:
        prefix: Its files' path, short of `.index` and `.data-00000-of-00001`. Or a
            folder, for the latest checkpoint that its file `checkpoint` names.

    Raises:
        ValueError: If a file is missing, truncated or corrupt; for a file of data, once
            an array in it is asked for.
    """
    return Checkpoint(prefix)


def index_file(prefix: str | PathLike[str]) -> Path:
    """The index of a prefix. One that names the index itself is taken for its prefix."""
    file = Path(f"{os.fspath(prefix)}.index")
    if not file.exists() and Path(prefix).suffix == ".index":
        file = Path(prefix)
    return readable(file)


def shard_file(prefix: Path, number: int, count: int) -> Path:
    return Path(f"{prefix}.data-{number:05}-of-{count:05}")


class Checkpoint(Mapping[str, "NDArray[Any]"]):
    """The files as they were when it was opened, whatever replaces them later."""

    def __init__(self, prefix: str | PathLike[str]) -> None:
        make_room()
        given = local_path(prefix)
        for _ in range(_MOST_TRIES):
            if self._open(given):
                break
        else:
            problem = "the checkpoint changed each time that it was opened"
            raise FileError(given, problem, "read it when nothing writes it")
        # The keys of slices start with a zero.
        self._keys = {
            key.decode(errors="surrogateescape"): key for key in self._rows if key[0]
        }

    def _open(self, given: Path) -> bool:
        """Returns whether the files belong together, and no writer came between them."""
        prefix = (latest_checkpoint(given) if _is_folder(given) else None) or given
        self.index = PinnedFile(index_file(prefix))
        if self.index.is_missing:
            with locked(self.index.path.parent):  # This waits for a writer.
                is_back = self.index.path.is_file()
            if is_back or index_file(prefix).is_file():
                return False
            raise _no_index(prefix)
        self.prefix = Path(str(self.index.path).removesuffix(".index"))
        self.index.refuse_pointer()
        with self._blaming_index():
            if self.index.size > _MOST_INDEX_BYTES:
                raise Damaged("it is over the limit of 1 GiB")
            self._rows = read_table(bytes(self.index.read(0, self.index.size)))
            count = _shard_count(self._rows.pop(b"", None))
        self._shards = [
            PinnedFile(shard_file(self.prefix, number, count))
            for number in range(count)
        ]
        # A writer takes the index away before it moves a shard.
        return self.index.is_in_place()

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> NDArray[Any]:
        return self.read(key)

    def __repr__(self) -> str:
        return f"<Checkpoint {str(self.prefix)!r} of {len(self)} arrays>"

    def readable_prefix(self) -> Path:
        """For TensorFlow to read. Raises `FileError` if the files have changed."""
        for file in (self.index, *self._shards):
            file.require_unchanged()
        return self.prefix

    def entry(self, key: str) -> Entry:
        with self._blaming_index(key):
            proto, entry = self._entry(self._keys[key])
            parts = self._parts(key, proto, entry)
        return entry._replace(size=sum(part.size for _, part in parts))

    def read(self, key: str, spec: str = "") -> NDArray[Any]:
        """A new array: the whole tensor, or the slice that a restore op's `spec` gives."""
        with self._blaming_index(key):
            proto, entry = self._entry(self._keys[key])
            if entry.dtype._kind == "opaque":
                problem = f"{key!r} is a {entry.dtype.name}, which has no NumPy form"
                raise FileError(self.index.path, problem, "restore it with TensorFlow")
            wanted = tuple(map(range, entry.shape))
            if spec:
                shape, wanted = _slices.parse_spec(spec)
                if shape != entry.shape:
                    problem = f"{key!r} has the shape {entry.shape}, and not {shape}"
                    raise FileError(self.index.path, problem, "use the model's own")
            return self._assemble(key, entry, self._parts(key, proto, entry), wanted)

    def opaque_bytes(self, key: str) -> tuple[BundleEntryProto, bytearray]:
        """A tensor that only TensorFlow can read or check, to be written as it is."""
        with self._blaming_index(key):
            proto, _ = self._entry(self._keys[key])
            return proto, self._shard(proto).read(proto.offset, proto.size)

    def _entry(self, key: bytes) -> tuple[BundleEntryProto, Entry]:
        if key not in self._rows:
            raise Damaged("a slice has no entry")
        proto = BundleEntryProto.FromString(self._rows[key])
        shape = tuple(dim.size for dim in proto.shape.dim)
        if proto.dtype not in DTYPES_BY_ENUM:
            raise Damaged(f"no dtype has the number {proto.dtype}")
        if min(proto.offset, proto.size, *shape) < 0 or proto.shape.unknown_rank:
            raise Damaged("a size is negative or unknown")
        if len(shape) > _MOST_AXES or math.prod(filter(None, shape)) >= 2**58:
            raise Damaged("a shape is too large")
        return proto, Entry(DTYPES_BY_ENUM[proto.dtype], shape, proto.size)

    def _parts(
        self, key: str, proto: BundleEntryProto, whole: Entry
    ) -> list[tuple[_slices.Region, BundleEntryProto]]:
        if not proto.slices:
            return [(tuple(map(range, whole.shape)), proto)]
        parts = []
        for each in proto.slices:
            region = _slices.region_of(each, whole.shape)
            part, entry = self._entry(_slices.slice_key(self._keys[key], each))
            if (entry.dtype, entry.shape) != (whole.dtype, tuple(map(len, region))):
                raise Damaged("a slice does not fit its tensor")
            parts.append((region, part))
        return parts

    def _assemble(
        self,
        key: str,
        entry: Entry,
        parts: list[tuple[_slices.Region, BundleEntryProto]],
        wanted: _slices.Region,
    ) -> NDArray[Any]:
        import numpy as np

        from opwright._schema.arrays import numpy_dtype

        element = numpy_dtype(entry.dtype)
        for region, part in parts:
            if region == wanted:
                return self._array(key, part, element)
        shared = [(_slices.overlap(r, wanted), r, part) for r, part in parts]
        shared = [each for each in shared if _slices.size_of(each[0])]
        # Nothing is allocated until the files are known to hold that much.
        stored = sum(self._checked_size(part, element) for _, _, part in shared)
        shards = {self._shard(part) for _, _, part in shared}
        covered = sum(_slices.size_of(common) for common, _, _ in shared)
        if covered != _slices.size_of(wanted) or stored > sum(x.size for x in shards):
            raise Damaged("its slices do not make up the tensor")
        array = np.empty([*map(len, wanted)], element)
        is_filled = np.zeros(array.shape, bool)
        for common, region, part in shared:
            values = self._array(key, part, element)[_slices.within(common, region)]
            array[_slices.within(common, wanted)] = values
            is_filled[_slices.within(common, wanted)] = True
        if not is_filled.all():
            raise Damaged("its slices overlap")
        return array

    def _array(self, key: str, proto: BundleEntryProto, element: Any) -> NDArray[Any]:
        import numpy as np

        shape, shard = [dim.size for dim in proto.shape.dim], self._shard(proto)
        data = np.empty(self._checked_size(proto, element), np.uint8)
        shard.read_into(data.data, proto.offset)
        if element.hasobject:
            strings, crc = _strings(data.tobytes(), math.prod(shape))
            flat = np.array(strings, object)
        else:
            flat, crc = data.view(element), masked_crc(data.data)
        if crc != proto.crc32c:
            shard.refuse_pointer()
            problem = f"the file is corrupt: {key!r} fails its checksum"
            raise FileError(shard.path, problem, _AGAIN)
        return flat.reshape(shape)

    def _checked_size(self, proto: BundleEntryProto, element: Any) -> int:
        count = math.prod(dim.size for dim in proto.shape.dim)
        if element.hasobject:
            fits = count <= proto.size
        else:
            fits = count * element.itemsize == proto.size
        if not fits:
            raise Damaged("a size does not fit its shape")
        self._shard(proto).require(proto.offset + proto.size)
        return proto.size

    def _shard(self, proto: BundleEntryProto) -> PinnedFile:
        if not 0 <= proto.shard_id < len(self._shards):
            raise Damaged(f"there is no shard {proto.shard_id}")
        return self._shards[proto.shard_id]

    @contextmanager
    def _blaming_index(self, key: str | None = None) -> Iterator[None]:
        try:
            yield
        except (Damaged, DecodeError) as error:
            cause = error if isinstance(error, Damaged) else "an entry is corrupt"
            what = "the index" if key is None else repr(key)
            problem = f"{what} cannot be read: {cause}"
            raise FileError(self.index.path, problem, _AGAIN) from None


def _is_folder(prefix: Path) -> bool:
    return prefix.is_dir() and not index_file(prefix).exists()


def _no_index(prefix: Path) -> FileError:
    """Says what lies at a prefix, or near it, in place of an index."""
    for file in [prefix, *prefix.parent.glob(f"{glob.escape(prefix.name)}-00000-of-*")]:
        if (old := PinnedFile(file)).is_missing or old.size < len(MAGIC):
            continue
        if old.read(old.size - len(MAGIC), len(MAGIC)) == MAGIC:
            return first_format_error(file)
    folder = prefix if prefix.is_dir() else prefix.parent
    near = sorted([*folder.glob("*.index"), *folder.glob("variables/*.index")])
    hints = [str(file.with_suffix("")) for file in near[-3:]]
    if (latest := latest_checkpoint(folder)) and index_file(latest).is_file():
        hints = [str(latest)]
    fix = "give the path of a checkpoint's files, short of `.index`"
    return MissingFileError(
        index_file(prefix),
        "the checkpoint's index is missing",
        f"did you mean {' or '.join(hints)}?" if hints else fix,
    )


def _shard_count(row: bytes | None) -> int:
    if row is None:
        raise Damaged("it has no header")
    header = BundleHeaderProto.FromString(row)
    if header.endianness != BundleHeaderProto.LITTLE:
        raise Damaged("it was written on a big-endian machine")
    if header.version.min_consumer > VERSION or VERSION in header.version.bad_consumers:
        raise Damaged("it is of a later version of the format")
    if not 0 <= header.num_shards <= _MOST_SHARDS:
        raise Damaged(f"it claims {header.num_shards} shards")
    return header.num_shards


def _strings(data: bytes, count: int) -> tuple[list[bytes], int | None]:
    """The strings and their checksum, which is None if the lengths do not add up."""
    try:
        lengths, start = read_varints(data, 0, count)
    except Damaged:
        return [], None
    position = start + 4
    if position + sum(lengths) != len(data) or max(lengths, default=0) >= 2**32:
        return [], None
    crc = masked_crc(struct.pack(f"<{count}I", *lengths), memoryview(data)[start:])
    return [data[position : (position := position + n)] for n in lengths], crc
