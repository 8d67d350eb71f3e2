"""The base of every op's `Options`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from opwright._schema._spec import OpSpec


class OpOptions:
    """Values for an op's optional attrs. Immutable: a setter returns a new object."""

    __slots__ = ("_values",)

    _spec: ClassVar[OpSpec]
    _values: Mapping[str, Any]

    def __init__(self, values: Mapping[str, object]) -> None:
        self._set({}, values)

    def _with(self, name: str, value: object) -> Self:
        options = object.__new__(type(self))
        options._set(self._values, {name: value})
        return options

    def _set(self, checked: Mapping[str, Any], changes: Mapping[str, object]) -> None:
        values = {name: v for name, v in checked.items() if name not in changes}
        for name, value in changes.items():
            if value is not None:
                values[name] = self._spec.check_attr(name, value)
        object.__setattr__(self, "_values", values)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Options are immutable; `.{name}(value)` gives new ones.")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._values == self._values

    def __hash__(self) -> int:
        return hash((type(self), frozenset(self._values)))

    def __reduce__(self) -> tuple[object, ...]:
        # Copying and pickling would otherwise set attributes.
        return _restore, (type(self), self._values)

    def __repr__(self) -> str:
        values = ", ".join(
            f"{attr.label}={attr.for_reading(self._values[name])!r}"
            for name, attr in self._spec.attrs.items()
            if name in self._values
        )
        return f"{type(self).__qualname__}({values})"


def _restore(options_class: type[OpOptions], values: Mapping[str, Any]) -> OpOptions:
    options = object.__new__(options_class)
    options._set(values, {})
    return options
