"""The tensors that a node takes and gives, once its attrs are known.

What cannot be known is None, so that one fault does not echo through its neighbours.
"""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from opwright_codegen.registry import REF_OFFSET
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.op_def_pb2 import OpDef


class Tensors(NamedTuple):
    """The tensors of one arg. A length is never spelt out, since it may be huge.

    Attributes:
        dtypes: One for each tensor, or one for all, or none if they are unknown.
    """

    name: str
    length: int | None
    dtypes: tuple[int, ...] = ()

    def dtype(self, index: int) -> int | None:
        return self.dtypes[index % len(self.dtypes)] if self.dtypes else None

    def item(self, index: int) -> "Tensors":
        dtype = self.dtype(index)
        return Tensors(self.name, 1, () if dtype is None else (dtype,))


class Args:
    """All inputs, or all outputs, by name and by position."""

    def __init__(self, args: Iterable[Tensors]) -> None:
        self._args = tuple(args)
        self.by_name = {arg.name: arg for arg in self._args}
        self._starts = [0]
        self.total: int | None = None
        for arg in self._args:
            if arg.length is None:
                return
            self._starts.append(self._starts[-1] + arg.length)
        self.total = self._starts[-1]

    def at(self, position: int) -> tuple[Tensors, int] | None:
        """The arg that holds a position, and the index in it, if that is known."""
        if position >= self._starts[-1]:
            return None
        index = bisect_right(self._starts, position) - 1
        return self._args[index], position - self._starts[index]


def tensors_of(
    args: Iterable[OpDef.ArgDef], values: Mapping[str, AttrValue]
) -> tuple[Tensors, ...]:
    """Applies the attr values that are valid to the args of an op or a function."""
    return tuple(_tensors(arg, values) for arg in args)


def accepts(wanted: int, given: int) -> bool:
    """A ref may feed a plain input, but not the reverse."""
    return given in (wanted, wanted + REF_OFFSET)


def _tensors(arg: OpDef.ArgDef, values: Mapping[str, AttrValue]) -> Tensors:
    length: int | None = 1
    dtypes: tuple[int, ...] = (arg.type,) if arg.type else ()
    if arg.type_attr in values:
        dtypes = (values[arg.type_attr].type,)
    if arg.type_list_attr in values:
        dtypes = tuple(values[arg.type_list_attr].list.type)
        length = len(dtypes)
    elif arg.number_attr in values:
        length = max(values[arg.number_attr].i, 0)
    elif arg.type_list_attr or arg.number_attr:
        length = None
    if arg.is_ref:
        dtypes = tuple(dtype + REF_OFFSET for dtype in dtypes)
    return Tensors(arg.name, length, dtypes)
