"""Writes checkpoints, a tensor at a time."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from opwright._formats._atomic import replacing_files
from opwright._formats._checkpoints import VERSION, Checkpoint, shard_file
from opwright._formats._paths import local_path
from opwright._formats._sorted_table import masked_crc, varint, write_table
from opwright._schema._dtypes import DType
from opwright._schema._errors import Misfit, blaming, brief
from opwright._schema._literals import Literal
from opwright_proto.tensor_bundle_pb2 import BundleEntryProto, BundleHeaderProto

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._schema._literal_types import TensorLike


def write_checkpoint(
    prefix: str | PathLike[str], arrays: Mapping[str, TensorLike]
) -> None:
    """Writes a checkpoint that TensorFlow reads. An earlier one is replaced as a whole.

    Args:
        prefix: Its files' path, short of `.index` and `.data-00000-of-00001`.
        arrays: By key. Each has the dtype that `ops.constant` would give it.
    """
    path = local_path(prefix)
    with blaming("write_checkpoint", "prefix"):
        if path.is_dir() or str(prefix).endswith("/"):
            raise Misfit(f"it is a folder; give a prefix, such as {path / 'a'}")
    index = Path(f"{path}.index")
    with blaming("write_checkpoint", "arrays"):
        if not isinstance(arrays, Mapping):
            raise Misfit(f"it must map keys to arrays, but got {brief(arrays)}")
        with (
            replacing_files(index.parent, index.name) as draft,
            CheckpointWriter(draft / path.name) as writer,
        ):
            for key in arrays:
                if isinstance(arrays, Checkpoint):
                    writer.copy(arrays, key)
                    continue
                try:
                    literal = Literal(arrays[key])
                    dtype = literal.natural_dtype
                    writer.add(key, literal.to_array(dtype), dtype)
                except Misfit as misfit:
                    raise Misfit(f"for {brief(key)}, {misfit}") from None


class CheckpointWriter:
    """Writes one shard, and at the end of its `with` block the index. Not atomic."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        header = BundleHeaderProto(num_shards=1, version={"producer": VERSION})
        self._rows = {b"": header.SerializeToString()}

    def __enter__(self) -> Self:
        self._prefix.parent.mkdir(parents=True, exist_ok=True)
        self._data = shard_file(self._prefix, 0, 1).open("wb")
        return self

    def __exit__(self, *exception: object) -> None:
        self._data.close()
        Path(f"{self._prefix}.index").write_bytes(write_table(self._rows))

    def add(self, key: str, array: NDArray[Any], dtype: type[DType]) -> None:
        """Adds an array whose NumPy dtype is already that of `dtype`."""
        shape = {"dim": [{"size": size} for size in array.shape]}
        entry = BundleEntryProto(dtype=dtype.enum, shape=shape)
        if not array.dtype.hasobject:
            data = array.ravel().view("uint8").data
            entry.crc32c = masked_crc(data)
            self._append(key, entry, data)
            return
        lengths = [*map(len, array.ravel())]
        if max(lengths, default=0) >= 2**32:
            raise Misfit("a string is over the limit of 4 GiB")
        packed = struct.pack(f"<{len(lengths)}I", *lengths)
        rest = b"".join([struct.pack("<I", masked_crc(packed)), *array.ravel()])
        entry.crc32c = masked_crc(packed, rest)
        self._append(key, entry, b"".join(map(varint, lengths)), rest)

    def copy(self, source: Checkpoint, key: str) -> None:
        """Adds another checkpoint's tensor, in one piece."""
        dtype = source.entry(key).dtype
        if dtype._kind == "opaque":
            self._append(key, *source.opaque_bytes(key))
        else:
            self.add(key, source[key], dtype)

    def _append(
        self, key: str, entry: BundleEntryProto, *parts: bytes | bytearray | memoryview
    ) -> None:
        if not isinstance(key, str) or key[:1] in ("", "\0"):
            raise Misfit("a key is a string that is not empty, and starts with no NUL")
        entry.shard_id, entry.offset = 0, self._data.tell()
        entry.size = sum(map(self._data.write, parts))
        self._rows[key.encode(errors="surrogateescape")] = entry.SerializeToString()
