"""A fluent builder of one input or output."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Self, cast

from opwright_codegen._diagnostics import Diagnostic
from opwright_codegen.registry._dtypes import DTYPES_BY_NAME
from opwright_codegen.registry._faults import Fault, did_you_mean, quoted
from opwright_codegen.registry._rules import arg_faults
from opwright_codegen.registry._specs import OpDefError, parse_arg
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.types_pb2 import DT_INVALID, DT_RESOURCE, DataType

if TYPE_CHECKING:
    from opwright import DType


class ArgDefBuilder:
    """Builds an `OpDef.ArgDef`. Each setter changes the builder and returns it.

    An arg needs a name and exactly one of `type`, `type_attr` and `type_list_attr`.
    """

    def __init__(self, name: str = "") -> None:
        self._arg = OpDef.ArgDef(name=name)
        self._is_spec = False

    @classmethod
    def from_spec(cls, spec: str) -> Self:
        """Reads a spec of REGISTER_OP, such as "values: N * T" or "ref: Ref(T)".

        An attr's name goes to `type_attr`. The op that takes the arg moves it to
        `type_list_attr` if the attr is a list.

        Raises:
            OpDefError: If the spec is malformed.
        """
        builder = cls().merge_from(parse_arg(spec))
        builder._is_spec = True
        return builder

    @property
    def name(self) -> str:
        """The arg's name."""
        return self._arg.name

    def set_name(self, name: str) -> Self:
        """Sets the arg's name."""
        self._arg.name = name
        return self

    def clear_name(self) -> Self:
        """Unsets the arg's name."""
        return self.set_name("")

    @property
    def description(self) -> str:
        """The text that documents the arg."""
        return self._arg.description

    def set_description(self, description: str) -> Self:
        """Sets the text that documents the arg."""
        self._arg.description = description
        return self

    def clear_description(self) -> Self:
        """Unsets the arg's description."""
        return self.set_description("")

    @property
    def type(self) -> int:
        """The fixed dtype's `DataType` number, or 0."""
        return self._arg.type

    def set_type(self, dtype: DTypeLike) -> Self:
        """Fixes the dtype, given as `opwright.Float32`, "float32" or `DT_FLOAT`."""
        self._arg.type = _dtype_number(dtype)
        return self

    def clear_type(self) -> Self:
        """Unsets the arg's fixed dtype."""
        return self.set_type(DT_INVALID)

    @property
    def type_attr(self) -> str:
        """The `type` attr that gives the dtype."""
        return self._arg.type_attr

    def set_type_attr(self, name: str) -> Self:
        """Takes the dtype from this `type` attr."""
        self._arg.type_attr = name
        return self

    def clear_type_attr(self) -> Self:
        """Unsets the arg's `type_attr`."""
        return self.set_type_attr("")

    @property
    def number_attr(self) -> str:
        """The `int` attr that makes the arg a list, and gives its length."""
        return self._arg.number_attr

    def set_number_attr(self, name: str) -> Self:
        """Makes the arg a list, whose length is this `int` attr's value."""
        self._arg.number_attr = name
        return self

    def clear_number_attr(self) -> Self:
        """Unsets the arg's `number_attr`."""
        return self.set_number_attr("")

    @property
    def type_list_attr(self) -> str:
        """The `list(type)` attr that makes the arg a list, and gives its dtypes."""
        return self._arg.type_list_attr

    def set_type_list_attr(self, name: str) -> Self:
        """Makes the arg a list, whose dtypes come from this `list(type)` attr."""
        self._arg.type_list_attr = name
        return self

    def clear_type_list_attr(self) -> Self:
        """Unsets the arg's `type_list_attr`."""
        return self.set_type_list_attr("")

    @property
    def is_ref(self) -> bool:
        """Whether the arg is a reference, as TensorFlow 1's variables are."""
        return self._arg.is_ref

    def set_is_ref(self, is_ref: bool = True) -> Self:
        """Sets whether the arg is a reference."""
        self._arg.is_ref = is_ref
        return self

    def clear_is_ref(self) -> Self:
        """Unsets the arg's `is_ref` flag."""
        return self.set_is_ref(False)

    def clone(self) -> Self:
        """Returns a builder with the same fields, which changes apart from this one."""
        return deepcopy(self)

    def merge_from(self, other: ArgDefBuilder | OpDef.ArgDef) -> Self:
        """Takes each field that `other` has set."""
        if isinstance(other, ArgDefBuilder):
            self._is_spec |= other._is_spec
            other = other._arg
        # As bytes, so that TensorFlow's own message class will do too.
        self._arg.MergeFromString(other.SerializeToString())
        return self

    def build(self) -> OpDef.ArgDef:
        """Returns the arg as a new `ArgDef`.

        Raises:
            OpDefError: With each rule that the arg breaks, as far as it shows without its op.
        """
        nameless = [] if self.name else [Fault((), "it has no name", "call set_name")]
        raise_faults([*nameless, *arg_faults(self._arg)], f"arg {quoted(self.name)}: ")
        return deepcopy(self._arg)

    def _within(self, op: OpDef, attrs: Mapping[str, OpDef.AttrDef]) -> OpDef.ArgDef:
        """The arg for `op`. A spec also changes `op` in the ways that REGISTER_OP implies."""
        arg = deepcopy(self._arg)
        if not self._is_spec:
            return arg
        if arg.type_attr in attrs and attrs[arg.type_attr].type == "list(type)":
            arg.type_list_attr, arg.type_attr = arg.type_attr, ""
        length = attrs.get(arg.number_attr or arg.type_list_attr)
        if length is not None and not length.has_minimum:
            length.has_minimum, length.minimum = True, 1
        if arg.type == DT_RESOURCE:
            op.is_stateful = True
        return arg


if TYPE_CHECKING:
    DTypeLike = type[DType] | str | int


def raise_faults(faults: Iterable[Fault], prefix: str = "") -> None:
    if errors := [
        Diagnostic(prefix + fault.message, fix=fault.fix) for fault in faults
    ]:
        raise OpDefError(*errors)


def _dtype_number(dtype: DTypeLike) -> DataType:
    if isinstance(dtype, int):
        return cast(DataType, dtype)
    if not isinstance(dtype, str):
        return dtype.enum
    if dtype not in DTYPES_BY_NAME:
        fix = did_you_mean(dtype, DTYPES_BY_NAME, "to name an attr, call set_type_attr")
        raise OpDefError(Diagnostic(f"{quoted(dtype)} is not a dtype", fix=fix))
    return DTYPES_BY_NAME[dtype]
