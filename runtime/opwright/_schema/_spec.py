"""An op's description, in the form that checks a call quickly."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from google.protobuf import text_format

from opwright._schema import _attr_values, _dtypes
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError, Misfit, brief, one_of
from opwright._schema.libraries import Library
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.op_def_pb2 import OpDef

if TYPE_CHECKING:
    from opwright._schema._binding import Binding
    from opwright._schema.implementations import Implementation

# The ops whose libraries are still to be loaded, and held against them.
AWAITING_LIBRARIES: set[OpSpec] = set()


@dataclass(frozen=True, slots=True)
class ArgSpec:
    """An input or output.

    Attributes:
        label: Its name in Python.
        handle: The kind of a resource or a variant, such as "Table"; empty for any.
    """

    name: str
    label: str
    dtype: type[DType] | None
    type_attr: str
    number_attr: str
    type_list_attr: str
    is_list: bool
    is_ref: bool
    handle: str = ""

    @classmethod
    def of(cls, arg: OpDef.ArgDef, label: str, handle: str = "") -> ArgSpec:
        return cls(
            name=arg.name,
            label=label,
            dtype=_dtypes.BY_ENUM.get(arg.type),
            type_attr=arg.type_attr,
            number_attr=arg.number_attr,
            type_list_attr=arg.type_list_attr,
            is_list=bool(arg.number_attr or arg.type_list_attr),
            is_ref=arg.is_ref,
            handle=handle,
        )


@dataclass(frozen=True, slots=True)
class AttrSpec:
    """An attr. `kind` is that of its elements; a required one has the default None."""

    name: str
    label: str
    kind: str
    is_list: bool
    default: Any
    allowed: tuple[Any, ...] | None
    minimum: int | None

    @classmethod
    def of(cls, attr: OpDef.AttrDef, label: str, default: AttrValue | None) -> AttrSpec:
        kind, is_list = _attr_values.kind_of(attr.type)
        if default is None and attr.HasField("default_value"):
            default = attr.default_value
        allowed = None
        if attr.HasField("allowed_values") and kind in ("type", "string"):
            values = _attr_values.read(kind, True, attr.allowed_values)
            is_type = kind == "type"
            allowed = _dtypes.in_order(values) if is_type else (*dict.fromkeys(values),)
        return cls(
            name=attr.name,
            label=label,
            kind=kind,
            is_list=is_list,
            default=default and _attr_values.read(kind, is_list, default),
            allowed=allowed,
            minimum=attr.minimum if attr.has_minimum else None,
        )

    def check(self, value: Any) -> Any:
        """The value in its checked form, or a `Misfit`."""
        check = _attr_values.CHECKS[self.kind]
        if not self.is_list:
            value = check(value)
            if self.minimum is not None and value < self.minimum:
                raise Misfit(f"it must be at least {self.minimum}, but got {value}")
            if self.allowed is not None:
                self.check_allowed(value)
            return value
        if not _attr_values.is_list(value):
            raise Misfit(f"it must be a list({self.kind}), but got {brief(value)}")
        items = tuple(map(check, value))
        self.check_length(len(items))
        for item in items:
            self.check_allowed(item)
        return items

    def for_reading(self, value: Any) -> Any:
        """A checked value in the form that a caller would pass."""

        def convert(item: Any) -> Any:
            if self.kind == "tensor":
                return item.to_array()
            return _attr_values.as_text(item) if self.kind == "string" else item

        return tuple(map(convert, value)) if self.is_list else convert(value)

    def check_length(self, length: int) -> None:
        if self.minimum is not None and length < self.minimum:
            raise Misfit(f"its length must be at least {self.minimum}, but is {length}")

    def check_allowed(self, item: Any) -> None:
        if self.allowed is not None and item not in self.allowed:
            choices = one_of(map(_spell, self.allowed)) if self.allowed else "empty"
            raise Misfit(f"it must be {choices}, but got {_spell(item)}")


def _spell(item: object) -> str:
    return brief(item).removeprefix("b") if isinstance(item, bytes) else str(item)


class OpSpec:
    """What the runtime knows about an op.

    Args:
        op_def: The OpDef, or its text format.
        path: The class's place in its package, such as "nn.TopK", for messages.
        names: The Python names that differ from the OpDef's.
        defaults: The defaults that an ApiDef changed, as `AttrValue` text.
        handles: The kind of each input and output that has one, by the OpDef's names.
        deprecation: What to use instead, if the op is deprecated.
        libraries: What to load before the op runs. It must register this very op.
        library: The `nearby` of the one library, in packages of format 1. Those run
            with any op that takes their arguments.
        shape: The op's shape rule, which is parsed when it is first needed.
        cpu_kernels: For each, the dtypes and families that it takes for some type attrs.
            None if any call has a kernel, or nobody knows. Only errors use it.
        without_kernel: What to do instead, if there is no CPU kernel at all.
        implementation: Where its Python function is, if it has one. An op with no
            library is that function.
    """

    # Changes a user's call where TensorFlow's meaning of it would be a trap.
    guard: Callable[..., Any] | None = None
    _gradient_source = ""

    def __init__(
        self,
        op_def: str | OpDef,
        *,
        path: str = "",
        names: Mapping[str, str] | None = None,
        defaults: Mapping[str, str] | None = None,
        handles: Mapping[str, str] | None = None,
        deprecation: str = "",
        libraries: Sequence[Library] = (),
        library: tuple[str, str] | None = None,
        shape: str = "",
        cpu_kernels: Sequence[Mapping[str, str]] | None = None,
        without_kernel: str = "",
        implementation: Implementation | None = None,
    ) -> None:
        if isinstance(op_def, str):
            op_def = text_format.Parse(op_def, OpDef())
        labels, kinds = names or {}, handles or {}
        changed = {
            name: text_format.Parse(text, AttrValue())
            for name, text in (defaults or {}).items()
        }
        self.op_def = op_def
        self.name = op_def.name
        self.path = path or op_def.name
        self.deprecation = deprecation
        self.shape_rule = shape
        self.cpu_kernels = cpu_kernels
        self.without_kernel = without_kernel
        self.implementation = implementation
        self.has_warned = False
        self.libraries = [Library(library)] if library else libraries
        self.must_match_library = not library
        self.inputs, self.outputs = (
            tuple(
                ArgSpec.of(arg, labels.get(arg.name, arg.name), kinds.get(arg.name, ""))
                for arg in args
            )
            for args in (op_def.input_arg, op_def.output_arg)
        )
        self.attrs = {
            attr.name: AttrSpec.of(
                attr, labels.get(attr.name, attr.name), changed.get(attr.name)
            )
            for attr in op_def.attr
        }
        self.inferred = frozenset(
            name
            for arg in self.inputs
            for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)
            if name
        )
        self.has_plain_inputs = not any(a.is_list or a.is_ref for a in self.inputs)
        self.has_kinds = any(arg.handle for arg in (*self.inputs, *self.outputs))
        # Whether a call's checks, or its literals' dtypes, depend on what its handles hold.
        self.reads_handles = "|" in shape or any(arg.handle for arg in self.inputs)
        self.takes_plain_tensors = self.has_plain_inputs and not self.reads_handles
        self.has_refs = any(arg.is_ref for arg in (*self.inputs, *self.outputs))
        self.makes_resource = "shared_name" in self.attrs and any(
            arg.dtype is _dtypes.Resource for arg in self.outputs
        )
        # The attr by which its nodes share a state, or the frame of an old-style loop.
        self.sharing_attr = next(
            (x for x in ("shared_name", "frame_name") if x in self.attrs), ""
        )
        self.attr_kinds = frozenset(attr.kind for attr in self.attrs.values())
        # Whether its rule looks into its functions, as that of a dataset's `map` does.
        self.applies_functions = "func" in self.attr_kinds and "|" in shape
        self.has_heavy_attrs = not self.attr_kinds.isdisjoint(("tensor", "func"))
        # What calls with the same dtypes and attrs share, and those that are yet more alike.
        self.bindings: dict[Hashable, Binding] = {}
        self.plans: dict[Hashable, Any] = {}
        if self.libraries:
            AWAITING_LIBRARIES.add(self)

    def __str__(self) -> str:
        is_renamed = self.path.rpartition(".")[2] != self.name
        return f"{self.path} ({self.name})" if is_renamed else self.path

    def take_gradient_from(self, source: Literal["function", "rule"]) -> None:
        """Refuses a user's gradient rule for an op that is its function, in either order."""
        if self._gradient_source not in ("", source):
            raise ArgumentError(
                f"{self} is its function {self.implementation}, whose ops give its "
                "gradient, so a gradient rule would never be used. Remove the rule. "
                "In the function, `ops.stop_gradient` can shape the gradient."
            )
        self._gradient_source = source

    def error(self, label: str, problem: object) -> ArgumentError:
        return ArgumentError(f"{self}, argument '{label}': {problem}.")

    def check_attr(self, name: str, value: object) -> Any:
        attr = self.attrs[name]
        try:
            return attr.check(value)
        except Misfit as misfit:
            raise self.error(attr.label, misfit) from None
