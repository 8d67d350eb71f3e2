"""Checks an attr's value, and puts it in the form that a node takes."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any

from . import _types

tf: Any = _types.tf


class Attr:
    """An `AttrDef`, read once, since reading a message is slow.

    Attributes:
        allowed: The dtypes or strings that it may hold; empty if it may hold any.
        default: None if it has none.
    """

    def __init__(self, attr_def: Any) -> None:
        self.name: str = attr_def.name
        self.is_list: bool = attr_def.type.startswith("list(")
        self.kind: str = attr_def.type[5:-1] if self.is_list else attr_def.type
        self._field, self._check = _KINDS[self.kind]
        self._minimum = attr_def.minimum if attr_def.has_minimum else None
        allowed = getattr(attr_def.allowed_values.list, self._field)
        self.allowed: dict[Any, None] = dict.fromkeys(map(self._check, allowed))
        # A tensor's dtype is one of these very objects, and dtypes are slow to hash.
        self._allowed_ids = frozenset(() if self.is_list else map(id, self.allowed))
        self.default: Any = None
        if attr_def.HasField("default_value"):
            value = attr_def.default_value
            self.default = getattr(value.list if self.is_list else value, self._field)

    def checked(self, value: Any) -> Any:
        """A value in its plain form. None stands for the default, or else any rank."""
        if id(value) in self._allowed_ids:
            return value
        value = self.default if value is None else value
        if not self.is_list:
            item = self._checked_item(value)
            if self._minimum is not None and item < self._minimum:
                raise ValueError(f"{self.name} must be at least {self._minimum}")
            return item
        if isinstance(value, (str, bytes)) or not hasattr(value, "__len__"):
            raise TypeError(f"it must be a list, but got {value!r}")
        items = [self._checked_item(item) for item in value]
        if self._minimum is not None and len(items) < self._minimum:
            problem = f"{self.name} must have a length of at least {self._minimum}"
            raise ValueError(problem)
        return items

    def proto(self, value: Any) -> Any:
        """A checked value as an `AttrValue`."""
        if self.is_list:
            return _AttrValue(list={self._field: [self._encoded(x) for x in value]})
        return _AttrValue(**{self._field: self._encoded(value)})

    def as_passed(self, value: Any) -> Any:
        """A checked value in the form that a caller passes."""
        convert = _AS_PASSED.get(self.kind, lambda item: item)
        return list(map(convert, value)) if self.is_list else convert(value)

    def _checked_item(self, value: Any) -> Any:
        item = self._check(value)
        if self.allowed and item not in self.allowed:
            error = TypeError if self.kind == "type" else ValueError
            choices = spell(list(self.allowed))
            raise error(f"it must be one of {choices}, but got {spell(item)}")
        return item

    def _encoded(self, item: Any) -> Any:
        if self.kind == "type":
            return item.as_datatype_enum
        if self.kind == "func" and hasattr(item, "add_to_graph"):
            item.add_to_graph(tf.compat.v1.get_default_graph())
            return tf.compat.v1.NameAttrList(name=item.name)
        return item.as_proto() if self.kind == "shape" else item


def spell(value: Any) -> str:
    """A checked value, for a message."""
    if type(value) in (list, tuple):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, bytes):
        return repr(value)[1:]
    return str(value.name if isinstance(value, tf.DType) else value)


def expect(kinds: Any, what: str, value: Any) -> Any:
    if not isinstance(value, kinds):
        raise TypeError(f"it must be {what}, but got {type(value).__name__}")
    return value


def _dtype(value: Any) -> Any:
    return (value if type(value) is tf.DType else tf.as_dtype(value)).base_dtype


def _tensor_proto(value: Any) -> Any:
    return tf.make_tensor_proto(value.numpy() if tf.is_tensor(value) else value)


def _text(value: bytes) -> str | bytes:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value


def _function(value: Any) -> Any:
    if not hasattr(value, "add_to_graph"):
        what = "a concrete function, from `get_concrete_function`"
        expect(tf.compat.v1.NameAttrList, what, value)
    return value


_AttrValue = tf.compat.v1.AttrValue
# For each kind of attr, its field of an `AttrValue` and what checks an item.
_KINDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "string": ("s", lambda x: tf.compat.as_bytes(expect((str, bytes), "a string", x))),
    "int": ("i", operator.index),
    "float": ("f", lambda x: float(expect(numbers.Real, "a number", x))),
    "bool": ("b", lambda x: expect(bool, "a bool", x)),
    "type": ("type", _dtype),
    "shape": ("shape", tf.TensorShape),
    "tensor": ("tensor", _tensor_proto),
    "func": ("func", _function),
}
_AS_PASSED: dict[str, Callable[[Any], Any]] = {
    "string": _text,
    "tensor": lambda proto: tf.constant(tf.make_ndarray(proto), proto.dtype),
}
