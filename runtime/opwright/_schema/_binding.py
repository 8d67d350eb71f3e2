"""Infers an op's attrs and output dtypes from its input dtypes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from opwright._schema import _attr_values, _origin
from opwright._schema._attr_values import FunctionValue
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError, Misfit
from opwright._schema._spec import ArgSpec, OpSpec

# For each input arg: its dtype, or a tuple of them if it is a list.
InputDTypes: TypeAlias = Sequence[Any]

_T = TypeVar("_T")

_MOST_KEPT_PER_OP = 256
_MOST_TENSORS_PER_ARG = 2**20


class Binding:
    """An op with a checked value for every attr. Calls that agree share one.

    Attributes:
        input_sizes: For each input arg its length, or None if it is no list.
        output_sizes: The same for the outputs.
        output_dtypes: One for each output tensor.
        prepared: Whatever an environment works out once for this binding, by its class.
    """

    def __init__(self, spec: OpSpec, attrs: Mapping[str, Any]) -> None:
        self.spec = spec
        self.attrs = attrs
        self.input_sizes = tuple(self._size(arg) for arg in spec.inputs)
        self.output_sizes = tuple(self._size(arg) for arg in spec.outputs)
        self.output_dtypes = tuple(d for arg in spec.outputs for d in self.dtypes(arg))
        self.prepared: dict[type, Any] = {}

    def dtypes(self, arg: ArgSpec) -> tuple[type[DType], ...]:
        """One for each tensor of an arg."""
        if arg.type_list_attr:
            return tuple(self.attrs[arg.type_list_attr])
        count: int = self.attrs[arg.number_attr] if arg.number_attr else 1
        if not 0 <= count <= _MOST_TENSORS_PER_ARG:
            raise Misfit(
                f"'{arg.label}' would be a list of {count:,} tensors, and the limit is "
                f"{_MOST_TENSORS_PER_ARG:,}"
            )
        return (arg.dtype or self.attrs[arg.type_attr],) * count

    def _size(self, arg: ArgSpec) -> int | None:
        return len(self.dtypes(arg)) if arg.is_list else None

    def output_at(self, index: int) -> tuple[ArgSpec, int]:
        """The arg that holds an output tensor, and the tensor's place in it."""
        for arg, size in zip(self.spec.outputs, self.output_sizes, strict=True):
            count = 1 if size is None else size
            if index < count:
                return arg, index
            index -= count
        raise IndexError(index)

    @cached_property
    def functions(self) -> tuple[Any, ...]:
        return tuple(f for f in self.values_of("func") if isinstance(f, FunctionValue))

    @cached_property
    def gives_handles(self) -> bool:
        """Whether an output is a resource or a variant."""
        return any(dtype._kind == "opaque" for dtype in self.output_dtypes)

    @cached_property
    def has_handles(self) -> bool:
        """Whether an input or an output is a resource or a variant."""
        taken = (dtype for arg in self.spec.inputs for dtype in self.dtypes(arg))
        return self.gives_handles or any(dtype._kind == "opaque" for dtype in taken)

    def changed(self, **attrs: Any) -> Binding:
        """The same op with other checked values for some attrs."""
        return Binding(self.spec, {**self.attrs, **attrs})

    def values_of(self, kind: str) -> list[Any]:
        return [
            item
            for name, attr in self.spec.attrs.items()
            if attr.kind == kind
            for item in (self.attrs[name] if attr.is_list else [self.attrs[name]])
        ]

    def readable_attrs(self) -> dict[str, Any]:
        """The attrs by their Python names, in the form that a caller would pass."""
        return {
            attr.label: attr.for_reading(self.attrs[name])
            for name, attr in self.spec.attrs.items()
        }

    def write_attrs(self, protos: Any) -> None:
        """Fills a protobuf map from names to `AttrValue`."""
        for name, attr in self.spec.attrs.items():
            _attr_values.write(attr.kind, attr.is_list, self.attrs[name], protos[name])

    @cached_property
    def size(self) -> int:
        """How many bytes the tensors and strings among the attrs take, at least."""
        size = sum(map(len, self.values_of("string")))
        return size + sum(tensor.byte_size for tensor in self.values_of("tensor"))

    @cached_property
    def input_count(self) -> int:
        """The number of input tensors."""
        return sum(1 if size is None else size for size in self.input_sizes)


class WithSharedName(Binding):
    """`Binding.changed` for one attr, quick enough for each variable of a large model."""

    def __init__(self, binding: Binding, shared_name: bytes) -> None:
        self.spec = binding.spec
        self.attrs = {**binding.attrs, "shared_name": shared_name}
        self.input_sizes = binding.input_sizes
        self.output_sizes = binding.output_sizes
        self.output_dtypes = binding.output_dtypes
        self.prepared = {}
        self.size = binding.size - len(binding.attrs["shared_name"]) + len(shared_name)
        self.original = binding


def group(flat: Sequence[_T], sizes: Sequence[int | None]) -> list[Any]:
    """An item for each arg: a tuple where the arg is a list."""
    grouped: list[Any] = []
    start = 0
    for size in sizes:
        if size is None:
            grouped.append(flat[start])
            start += 1
        else:
            grouped.append(tuple(flat[start : start + size]))
            start += size
    return grouped


def attrs_key(spec: OpSpec, given: Mapping[str, Any]) -> tuple[Any, ...] | None:
    """Equal for equal checked attrs. None where keeping them would pin their memory."""
    if spec.has_heavy_attrs:
        return None
    # Only their text tells 0.0 from -0.0.
    return (repr(given),) if "float" in spec.attr_kinds else (*given.items(),)


def keep(cache: dict[Hashable, _T], key: Hashable, value: _T) -> _T:
    if len(cache) >= _MOST_KEPT_PER_OP:
        cache.clear()
    cache[key] = value
    return value


def shared_binding(spec: OpSpec, attrs: Mapping[str, Any]) -> Binding:
    """The binding with these checked values of all attrs. Equal nodes get the same one."""
    if (values := attrs_key(spec, attrs)) is None:
        return Binding(spec, attrs)
    key = Binding, *values
    return spec.bindings.get(key) or keep(spec.bindings, key, Binding(spec, attrs))


def bind(spec: OpSpec, dtypes: InputDTypes, given: Mapping[str, Any]) -> Binding:
    """The binding for these input dtypes and checked attrs, or an `ArgumentError`."""
    attrs = attrs_key(spec, given) if given else ()
    if attrs is None:
        return _infer(spec, dtypes, given)
    key = (*dtypes, *attrs)
    return spec.bindings.get(key) or keep(
        spec.bindings, key, _infer(spec, dtypes, given)
    )


def _infer(spec: OpSpec, dtypes: InputDTypes, given: Mapping[str, Any]) -> Binding:
    inference = _Inference(spec)
    for arg, dtype in zip(spec.inputs, dtypes, strict=True):
        try:
            inference.take(arg, dtype)
        except Misfit as misfit:
            raise spec.error(arg.label, misfit) from None
    known = {**given, **inference.values}
    attrs = {name: known.get(name, attr.default) for name, attr in spec.attrs.items()}
    for name, value in attrs.items():
        if value is None and name in spec.inferred:
            arg = next(arg for arg in spec.inputs if arg.type_attr == name)
            raise spec.error(arg.label, "an empty list does not tell the op its dtype")
        if value is None:
            raise spec.error(spec.attrs[name].label, "it has no default, but got None")
    if spec.deprecation and not spec.has_warned:
        _origin.warn(f"{spec} is deprecated. {spec.deprecation}", DeprecationWarning)
        spec.has_warned = True
    try:
        return Binding(spec, attrs)
    except Misfit as misfit:
        raise ArgumentError(f"{spec}: {misfit}.") from None


class _Inference:
    """Collects the attrs that follow from the inputs, and where each came from."""

    def __init__(self, spec: OpSpec) -> None:
        self._attrs = spec.attrs
        self._sources: dict[str, str] = {}
        self.values: dict[str, Any] = {}

    def take(self, arg: ArgSpec, dtypes: Any) -> None:
        if arg.type_list_attr:
            self._attrs[arg.type_list_attr].check(dtypes)
            self._settle(arg.type_list_attr, dtypes, arg.label, "dtypes")
        elif arg.number_attr:
            self._attrs[arg.number_attr].check_length(len(dtypes))
            self._settle(arg.number_attr, len(dtypes), arg.label, "length")
            for index, dtype in enumerate(dtypes):
                self._take_tensor(arg, dtype, f"{arg.label}[{index}]")
        else:
            self._take_tensor(arg, dtypes, arg.label)

    def _take_tensor(self, arg: ArgSpec, dtype: type[DType], label: str) -> None:
        try:
            if arg.type_attr:
                self._settle(arg.type_attr, dtype, label, "dtype")
                self._attrs[arg.type_attr].check_allowed(dtype)
            elif dtype is not arg.dtype:
                raise Misfit(f"it must be {arg.dtype}, but got {dtype}")
        except Misfit as misfit:
            raise Misfit(f"{misfit}. `ops.dtypes.cast` converts numbers") from None

    def _settle(self, name: str, value: object, label: str, what: str) -> None:
        settled = self.values.setdefault(name, value)
        source = self._sources.setdefault(name, label)
        if settled != value:
            subject = f"'{label}'" if label.endswith("]") else "it"
            raise Misfit(
                f"{subject} must have the {what} of '{source}', {settled}, "
                f"but has {value}"
            )
