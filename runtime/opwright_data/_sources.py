"""The ways to begin a `Dataset`.

Python's types cannot map a tuple of dtypes to a tuple of operands, so the overloads spell
out each length up to four. Longer elements are checked at run time. Their dataset is
`Any`, since pyright and ty let no function of several parameters fit `*tuple[Any, ...]`.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    Protocol,
    TypeAlias,
    TypedDict,
    TypeVarTuple,
    Unpack,
    cast,
    overload,
)

from typing_extensions import TypeVar

from opwright import (
    DType,
    DTypeOf,
    Int64,
    Operand,
    RealNumber,
    ShapeLike,
    String,
    TensorLike,
    Variant,
    handles,
)
from opwright._schema._attr_values import is_list
from opwright._schema._dtypes import is_dtype
from opwright._schema._errors import Misfit, blaming, brief
from opwright_data import _marks
from opwright_data._handles import HandleWrapper, reported_as
from opwright_tf import Ops

if TYPE_CHECKING:
    from opwright_data._dataset import Dataset

_A = TypeVar("_A", bound=DType, default=Any)
_B = TypeVar("_B", bound=DType, default=Any)
_C = TypeVar("_C", bound=DType, default=Any)
_D = TypeVar("_D", bound=DType, default=Any)
_N = TypeVar("_N", bound=RealNumber)
_X = TypeVar("_X")
_Y = TypeVar("_Y")
_Z = TypeVar("_Z")
_Ts = TypeVarTuple("_Ts")

Int: TypeAlias = Operand[Int64] | int
_Path: TypeAlias = str | bytes | os.PathLike[str]
_Files: TypeAlias = _Path | Sequence[_Path] | Operand[String]
_Compression: TypeAlias = Literal["", "GZIP", "ZLIB"] | None
_Tensor: TypeAlias = Operand[_A] | TensorLike
_Column: TypeAlias = DTypeOf[_A] | Operand[_A] | float | str | bytes
_Shapes: TypeAlias = Sequence[ShapeLike] | None
_One: TypeAlias = "Dataset[Operand[_A]]"
_Two: TypeAlias = "Dataset[Operand[_A], Operand[_B]]"
_Three: TypeAlias = "Dataset[Operand[_A], Operand[_B], Operand[_C]]"
_Four: TypeAlias = "Dataset[Operand[_A], Operand[_B], Operand[_C], Operand[_D]]"
Many: TypeAlias = "Dataset[*tuple[Any, ...]]"

_BUFFER_BYTES = 2**18


class _TensorFlowDataset(Protocol):
    @property
    def element_spec(self) -> Any: ...


_Handle: TypeAlias = Operand[Variant, handles.Dataset] | _TensorFlowDataset


class _CsvOptions(TypedDict, total=False):
    compression_type: _Compression
    buffer_size: Int
    header: bool
    field_delim: str
    use_quote_delim: bool
    na_value: str
    select_cols: Sequence[int]
    exclude_cols: Sequence[int]


class Sources(HandleWrapper):
    """The class methods of `Dataset`."""

    @classmethod
    def _of(cls, handle: Operand[Variant, handles.Dataset]) -> Many:
        return cast("Many", cls._around(handle))

    @overload
    @classmethod
    def range(
        cls, ops: Ops, start: Int, stop: Int | None = None, step: Int = 1, /
    ) -> _One[Int64]: ...
    @overload
    @classmethod
    def range(
        cls,
        ops: Ops,
        start: Int,
        stop: Int | None = None,
        step: Int = 1,
        /,
        *,
        output_type: DTypeOf[_N],
    ) -> _One[_N]: ...
    @classmethod
    def range(
        cls,
        ops: Ops,
        start: Int,
        stop: Int | None = None,
        step: Int = 1,
        /,
        *,
        output_type: Any = Int64,
    ) -> Any:
        """The numbers of Python's `range(stop)` or `range(start, stop, step)`."""
        start, stop = (0, start) if stop is None else (start, stop)
        with reported_as("Dataset.range", output_types="output_type"):
            return cls._of(
                _checked(ops).data.range_dataset(start, stop, step, [output_type])
            )

    @overload
    @classmethod
    def from_tensor_slices(cls, ops: Ops, tensors: tuple[_Tensor[_A]]) -> _One[_A]: ...
    @overload
    @classmethod
    def from_tensor_slices(  # type: ignore[overload-overlap]
        cls, ops: Ops, tensors: tuple[_Tensor[_A], _Tensor[_B]]
    ) -> _Two[_A, _B]: ...
    @overload
    @classmethod
    def from_tensor_slices(  # type: ignore[overload-overlap]
        cls, ops: Ops, tensors: tuple[_Tensor[_A], _Tensor[_B], _Tensor[_C]]
    ) -> _Three[_A, _B, _C]: ...
    @overload
    @classmethod
    def from_tensor_slices(  # type: ignore[overload-overlap]
        cls,
        ops: Ops,
        tensors: tuple[_Tensor[_A], _Tensor[_B], _Tensor[_C], _Tensor[_D]],
    ) -> _Four[_A, _B, _C, _D]: ...
    @overload
    @classmethod
    def from_tensor_slices(cls, ops: Ops, tensors: tuple[_Tensor, ...]) -> Any: ...
    @overload
    @classmethod
    def from_tensor_slices(cls, ops: Ops, tensors: _Tensor[_A]) -> _One[_A]: ...
    @classmethod
    def from_tensor_slices(cls, ops: Ops, tensors: Any) -> Any:
        """The rows of a tensor. Each tensor of a tuple gives one component."""
        components = tensors if isinstance(tensors, tuple) else [tensors]
        with reported_as("Dataset.from_tensor_slices", components="tensors"):
            return cls._of(_checked(ops).data.tensor_slice_dataset(components))

    @classmethod
    def text_lines(
        cls,
        ops: Ops,
        filenames: _Files,
        compression_type: _Compression = None,
        buffer_size: Int = _BUFFER_BYTES,
    ) -> _One[String]:
        """The lines of text files, without their line ends or a byte order mark."""
        with reported_as("Dataset.text_lines"):
            files, compression = _paths(filenames), _compression(compression_type)
            lines: Any = cls._of(
                _checked(ops).data.text_line_dataset(files, compression, buffer_size)
            )
        # A function for each line is slow, so only a file that needs it pays.
        is_marked = _marks.first_starting_with(files, _marks.MARK)
        return cast("_One[String]", lines.map(_marks.strip) if is_marked else lines)

    @classmethod
    def tf_records(
        cls,
        ops: Ops,
        filenames: _Files,
        compression_type: _Compression = None,
        buffer_size: Int = _BUFFER_BYTES,
    ) -> _One[String]:
        """The records of TFRecord files. `parse_example` reads the usual kind."""
        with reported_as("Dataset.tf_records"):
            files, compression = _paths(filenames), _compression(compression_type)
            return cls._of(
                _checked(ops).data.tf_record_dataset_v1(files, compression, buffer_size)
            )

    @classmethod
    def fixed_length_records(
        cls,
        ops: Ops,
        filenames: _Files,
        record_bytes: Int,
        header_bytes: Int = 0,
        footer_bytes: Int = 0,
        buffer_size: Int = _BUFFER_BYTES,
        compression_type: _Compression = None,
    ) -> _One[String]:
        """Each `record_bytes` of binary files, between a file's header and its footer."""
        sizes = header_bytes, record_bytes, footer_bytes, buffer_size
        with reported_as("Dataset.fixed_length_records"):
            files, compression = _paths(filenames), _compression(compression_type)
            return cls._of(
                _checked(ops).data.fixed_length_record_dataset(
                    files, *sizes, compression
                )
            )

    @overload
    @classmethod
    def csv(
        cls,
        ops: Ops,
        filenames: _Files,
        record_defaults: tuple[_Column[_A]],
        **options: Unpack[_CsvOptions],
    ) -> _One[_A]: ...
    @overload
    @classmethod
    def csv(
        cls,
        ops: Ops,
        filenames: _Files,
        record_defaults: tuple[_Column[_A], _Column[_B]],
        **options: Unpack[_CsvOptions],
    ) -> _Two[_A, _B]: ...
    @overload
    @classmethod
    def csv(
        cls,
        ops: Ops,
        filenames: _Files,
        record_defaults: tuple[_Column[_A], _Column[_B], _Column[_C]],
        **options: Unpack[_CsvOptions],
    ) -> _Three[_A, _B, _C]: ...
    @overload
    @classmethod
    def csv(
        cls,
        ops: Ops,
        filenames: _Files,
        record_defaults: tuple[_Column[_A], _Column[_B], _Column[_C], _Column[_D]],
        **options: Unpack[_CsvOptions],
    ) -> _Four[_A, _B, _C, _D]: ...
    @overload
    @classmethod
    def csv(
        cls,
        ops: Ops,
        filenames: _Files,
        record_defaults: Sequence[_Column],
        **options: Unpack[_CsvOptions],
    ) -> Any: ...
    @classmethod
    def csv(
        cls,
        ops: Ops,
        filenames: _Files,
        record_defaults: Sequence[Any],
        *,
        compression_type: _Compression = None,
        buffer_size: Int = 2**22,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] = (),
        exclude_cols: Sequence[int] = (),
    ) -> Any:
        """The rows of CSV files, with a scalar for each column.

        Args:
            record_defaults: For each column that is read, its dtype, or else the value
                that an empty field has.
            header: Whether to skip each file's first row.
            na_value: A text that counts as an empty field.
            select_cols: The only columns to read, as rising positions.
            exclude_cols: Or the columns not to read.
        """
        with reported_as("Dataset.csv"):
            files, compression = _paths(filenames), _compression(compression_type)
            data, columns = _checked(ops).data, record_defaults
            if is_list(columns):
                columns = [ops.constant([], x) if is_dtype(x) else x for x in columns]
            _marks.refuse_in_csv(files, header, use_quote_delim)
            layout = buffer_size, header, field_delim, use_quote_delim, na_value
            return cls._of(
                data.csv_dataset(
                    files, compression, *layout, select_cols, columns, exclude_cols
                )
            )

    @overload
    @classmethod
    def zip(cls, a: Dataset[*_Ts], b: Dataset[_X], /) -> Dataset[*_Ts, _X]: ...
    @overload
    @classmethod
    def zip(cls, a: Dataset[*_Ts], b: Dataset[_X, _Y], /) -> Dataset[*_Ts, _X, _Y]: ...
    @overload
    @classmethod
    def zip(
        cls, a: Dataset[*_Ts], b: Dataset[_X, _Y, _Z], /
    ) -> Dataset[*_Ts, _X, _Y, _Z]: ...
    @overload
    @classmethod
    def zip(
        cls, a: Dataset[*_Ts], b: Dataset[_X], c: Dataset[_Y], /
    ) -> Dataset[*_Ts, _X, _Y]: ...
    @overload
    @classmethod
    def zip(cls, *datasets: Sources) -> Any: ...
    @classmethod
    def zip(cls, *datasets: Sources) -> Any:
        """Joins the components of the datasets' elements, until the shortest ends."""
        with blaming("Dataset.zip", "datasets"):
            if not datasets or not all(isinstance(x, Sources) for x in datasets):
                raise Misfit(
                    f"each argument must be a Dataset, but got {brief(datasets)}"
                )
        with reported_as("Dataset.zip", input_datasets="datasets"):
            return cls._of(
                datasets[0]._ops.data.zip_dataset([x.handle for x in datasets])
            )

    @overload
    @classmethod
    def from_handle(
        cls,
        ops: Ops,
        handle: _Handle,
        output_types: tuple[DTypeOf[_A]],
        output_shapes: _Shapes = None,
    ) -> _One[_A]: ...
    @overload
    @classmethod
    def from_handle(
        cls,
        ops: Ops,
        handle: _Handle,
        output_types: tuple[DTypeOf[_A], DTypeOf[_B]],
        output_shapes: _Shapes = None,
    ) -> _Two[_A, _B]: ...
    @overload
    @classmethod
    def from_handle(
        cls,
        ops: Ops,
        handle: _Handle,
        output_types: tuple[DTypeOf[_A], DTypeOf[_B], DTypeOf[_C]],
        output_shapes: _Shapes = None,
    ) -> _Three[_A, _B, _C]: ...
    @overload
    @classmethod
    def from_handle(
        cls,
        ops: Ops,
        handle: _Handle,
        output_types: tuple[DTypeOf[_A], DTypeOf[_B], DTypeOf[_C], DTypeOf[_D]],
        output_shapes: _Shapes = None,
    ) -> _Four[_A, _B, _C, _D]: ...
    @overload
    @classmethod
    def from_handle(
        cls,
        ops: Ops,
        handle: _Handle,
        output_types: Sequence[DTypeOf[Any]] | None = None,
        output_shapes: _Shapes = None,
    ) -> Any: ...
    @classmethod
    def from_handle(
        cls, ops: Ops, handle: Any, output_types: Any = None, output_shapes: Any = None
    ) -> Any:
        """The dataset of any op's handle or, under `Eager`, of a `tf.data.Dataset`.

        Args:
            output_types: The components' dtypes, which are checked against the handle.
                They are needed where it does not say them, as for a placeholder.
            output_shapes: Their shapes, where those are known better than the handle says.
        """
        # Taking all changes no element, and gives a handle that says what they are.
        with reported_as("Dataset.from_handle", input_dataset="handle"):
            return cls._of(
                _checked(ops).data.take_dataset(handle, -1, output_types, output_shapes)
            )


def _checked(ops: object) -> Ops:
    with blaming("Dataset", "ops"):
        if not isinstance(ops, Ops):
            raise Misfit(f"it must be an `opwright_tf.Ops`, but got {brief(ops)}")
    return ops


def _paths(files: Any) -> Any:
    if is_list(files):
        return [*map(_paths, files)]
    return os.fsencode(files) if isinstance(files, os.PathLike | str) else files


def _compression(name: _Compression) -> str:
    """Some kernels would take a name that they do not know for no compression."""
    with blaming("Dataset", "compression_type"):
        if name not in (None, "", "GZIP", "ZLIB"):
            raise Misfit(f"it must be 'GZIP', 'ZLIB' or None, but got {brief(name)}")
    return name or ""
