"""The values of a model, in its checkpoint or in memory, and what their variables declare."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from opwright._formats import Checkpoint, FileError
from opwright._formats._slices import parse_spec
from opwright._formats._sorted_table import Damaged
from opwright._ir._operation import Operation
from opwright._ir._versions import SCALAR_PLACEHOLDERS_SINCE
from opwright._schema import _shapes
from opwright._schema._dtypes import DType

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Key(NamedTuple):
    """A tensor that `RestoreV2` reads. `spec` is empty, or spells a slice of it."""

    name: str
    spec: str = ""


class Declared(NamedTuple):
    """What a variable or a placeholder says that it holds. A dtype that we lack is None."""

    dtype: type[DType] | None
    shape: _shapes.Shape

    @classmethod
    def by(cls, op: Operation) -> Declared:
        try:
            dtype, shape = op._attr("dtype", "type"), op._attr("shape", "shape")
        except ValueError:
            return cls(None, _shapes.UNKNOWN_RANK)
        # The oldest ops could not tell a scalar from an unknown shape.
        is_old = op.type == "Variable" or (
            op.type == "Placeholder"
            and op._graph._header.versions.producer < SCALAR_PLACEHOLDERS_SINCE
        )
        is_unknown = shape is None or (shape == () and is_old)
        return cls(dtype, _shapes.UNKNOWN_RANK if is_unknown else shape)

    def holds(self, dtype: type[DType], shape: tuple[int, ...]) -> bool:
        return dtype is self.dtype and _shapes.fits(shape, self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} of shape {self.shape}"


@dataclass(frozen=True)
class Stored:
    """A value in a checkpoint. If that could not be opened, reading it says why."""

    checkpoint: Checkpoint | FileError
    key: Key
    declared: Declared | None = None

    def opened(self) -> Checkpoint:
        """The checkpoint, once it is known to have the key. Else raises `FileError`."""
        if isinstance(self.checkpoint, FileError):
            raise self.checkpoint.again()
        if self.key.name not in self.checkpoint:
            problem = f"the checkpoint lacks the key {self.key.name!r}"
            raise FileError(self.checkpoint.index.path, problem, "use the model's own")
        return self.checkpoint

    def check(self) -> Checkpoint:
        """Raises `FileError` if it is missing, or does not fit its variable."""
        checkpoint = self.opened()
        dtype, shape, _ = checkpoint.entry(self.key.name)
        if self.key.spec:
            with suppress(Damaged):  # Reading it says so.
                shape = tuple(map(len, parse_spec(self.key.spec)[1]))
        if self.declared and not self.declared.holds(dtype, shape):
            found = Declared(dtype, shape)
            problem = f"{self.key.name!r} is {found}, but its variable {self.declared}"
            raise MisfitWeightError(
                checkpoint.index.path, problem, "use the model's own"
            )
        return checkpoint

    def read(self) -> NDArray[Any]:
        """Raises `FileError` as `check` does, or if it is corrupt."""
        return self.check().read(*self.key)

    view = read

    @property
    def dtype(self) -> type[DType]:
        return self.opened().entry(self.key.name).dtype


@dataclass(frozen=True, eq=False)
class Held:
    """A value in memory, which graphs share and nothing changes."""

    array: NDArray[Any]
    dtype: type[DType]

    def read(self) -> NDArray[Any]:
        """An array that is the caller's own."""
        return self.array.copy()

    def view(self) -> NDArray[Any]:
        """An array that the caller only reads."""
        return self.array


Value: TypeAlias = Stored | Held
# By node: one value for a variable, and for a table its keys and its values.
Values: TypeAlias = Mapping[str, Sequence[Value]]


def table_keys(name: str) -> tuple[str, str]:
    """The keys of a table's two values, in a checkpoint and in `session.values()`."""
    return f"{name}-keys", f"{name}-values"


class MisfitWeightError(FileError):
    """A checkpoint is sound, but its tensor is not what the variable holds."""
