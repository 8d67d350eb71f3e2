"""Turns a call's arguments into what its `OpDef` asks for, or says why they do not fit."""

# It runs on Python 3.9.
# ruff: noqa: B905

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from . import _types

tf: Any = _types.tf


class Arguments:
    """One call.

    Attributes:
        inputs: A tensor, or a list of them, for each input of the op.
        attrs: The value of each attr that was given.
        inferred: The value of each attr that follows from the inputs.
    """

    def __init__(
        self,
        op_def: Any,
        labels: Mapping[str, str],
        inputs: Sequence[Any],
        attrs: Mapping[str, Any],
    ) -> None:
        self._op_def, self._labels = op_def, labels
        self._attr_defs = {attr.name: attr for attr in op_def.attr}
        self.inputs: list[Any] = []
        self.attrs: dict[str, Any] = {}
        self.inferred: dict[str, Any] = {}
        for name, value in attrs.items():
            with self._about(name):
                self.attrs[name] = checked_attr(self._attr_defs[name], value)
        pairs = list(zip(op_def.input_arg, inputs))
        # Tensors settle the dtypes, wherever they stand. Other values follow them.
        for arg, value in pairs:
            with self._about(arg.name):
                for item in _items(arg, value):
                    if arg.type_attr and tf.is_tensor(item):
                        self._infer(arg.type_attr, tf.as_dtype(item.dtype).base_dtype)
        for arg, value in pairs:
            with self._about(arg.name):
                self.inputs.append(self._input(arg, _items(arg, value)))

    def protos(self) -> dict[str, Any]:
        """Every attr, as an `AttrValue`."""
        values = {**self.attrs, **self.inferred}
        return {name: _proto(self._attr_defs[name], values[name]) for name in values}

    def length(self, arg: Any) -> int | None:
        """How many tensors an output has, if it is a list."""
        values = {**self.attrs, **self.inferred}
        if arg.type_list_attr:
            return len(values[arg.type_list_attr])
        return int(values[arg.number_attr]) if arg.number_attr else None

    @contextmanager
    def _about(self, name: str) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            label = self._labels.get(name, name)
            raise kind(f"{self._op_def.name}, argument '{label}': {error}") from None

    def _infer(self, name: str, value: Any) -> None:
        value = checked_attr(self._attr_defs[name], value)
        earlier = self.inferred.setdefault(name, value)
        if earlier != value:
            kind = ValueError if isinstance(value, int) else TypeError
            raise kind(
                f"an earlier input makes {name} {_spell(earlier)}, "
                f"but this makes it {_spell(value)}"
            )

    def _input(self, arg: Any, items: Sequence[Any]) -> Any:
        if arg.type_list_attr:
            known = self.inferred.get(arg.type_list_attr, ())
            dtypes = known if len(known) == len(items) else [None] * len(items)
            tensors = [_tensor(arg, item, dtype) for item, dtype in zip(items, dtypes)]
            self._infer(arg.type_list_attr, [x.dtype.base_dtype for x in tensors])
            return tensors
        if arg.type_attr and arg.type_attr not in self.inferred:
            items = self._settle_dtype(arg, items)
        dtype = self.inferred[arg.type_attr] if arg.type_attr else tf.as_dtype(arg.type)
        tensors = [_tensor(arg, item, dtype) for item in items]
        if not arg.number_attr:
            return tensors[0]
        self._infer(arg.number_attr, len(tensors))
        return tensors

    def _settle_dtype(self, arg: Any, items: Sequence[Any]) -> Sequence[Any]:
        """Takes the first value's own dtype if that is listed, and else tries the default."""
        attr = self._attr_defs[arg.type_attr]
        default = attr.default_value.type
        if not items:
            if not default:
                raise ValueError("an empty list shows no dtype")
            self._infer(attr.name, default)
            return items
        first = tf.convert_to_tensor(items[0], name=arg.name)
        if (
            default
            and first.dtype.as_datatype_enum not in attr.allowed_values.list.type
        ):
            hint = tf.as_dtype(default)
            first = tf.convert_to_tensor(items[0], dtype_hint=hint, name=arg.name)
        self._infer(attr.name, first.dtype)
        return [first, *items[1:]]


def checked_attr(attr: Any, value: Any) -> Any:
    """An attr's value in its plain form. None stands for its default."""
    kind, is_list = _kind(attr)
    if value is None and attr.HasField("default_value"):
        default = attr.default_value
        value = getattr(default.list if is_list else default, _FIELDS[kind])
    if is_list and (isinstance(value, (str, bytes)) or not hasattr(value, "__iter__")):
        raise TypeError(f"it must be a list, but got {value!r}")
    items = [_CHECKS[kind](item) for item in (value if is_list else [value])]
    if attr.has_minimum and (len(items) if is_list else items[0]) < attr.minimum:
        what = "have a length of" if is_list else "be"
        raise ValueError(f"{attr.name} must {what} at least {attr.minimum}")
    if kind in ("type", "string") and attr.HasField("allowed_values"):
        allowed = getattr(attr.allowed_values.list, _FIELDS[kind])
        for item in items:
            if (item.as_datatype_enum if kind == "type" else item) not in allowed:
                choices = _spell([_CHECKS[kind](each) for each in allowed])
                error = TypeError if kind == "type" else ValueError
                raise error(f"it must be one of {choices}, but got {_spell(item)}")
    return items if is_list else items[0]


def _kind(attr: Any) -> tuple[str, bool]:
    is_list = attr.type.startswith("list(")
    return attr.type[5:-1] if is_list else attr.type, is_list


def _items(arg: Any, value: Any) -> Any:
    if not (arg.number_attr or arg.type_list_attr):
        return [value]
    return _expect((list, tuple), "a list of tensors", value)


def _tensor(arg: Any, value: Any, dtype: Any) -> Any:
    if not arg.is_ref:
        return tf.convert_to_tensor(value, dtype, name=arg.name)
    if not tf.is_tensor(value) or value.dtype == value.dtype.base_dtype:
        raise TypeError("it must be a reference variable of TensorFlow 1")
    return value.op.outputs[0] if isinstance(value, tf.Variable) else value


def _proto(attr: Any, value: Any) -> Any:
    kind, is_list = _kind(attr)
    items = [_encoded(kind, item) for item in (value if is_list else [value])]
    if is_list:
        return tf.compat.v1.AttrValue(list={_FIELDS[kind]: items})
    return tf.compat.v1.AttrValue(**{_FIELDS[kind]: items[0]})


def _encoded(kind: str, item: Any) -> Any:
    if kind == "type":
        return item.as_datatype_enum
    if kind == "func":
        if hasattr(item, "add_to_graph"):
            item.add_to_graph(tf.compat.v1.get_default_graph())
        return tf.compat.v1.NameAttrList(name=item.name)
    return item.as_proto() if kind == "shape" else item


def _spell(value: Any) -> str:
    if type(value) in (list, tuple):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, bytes):
        return repr(value)[1:]
    return str(value.name if isinstance(value, tf.DType) else value)


def _expect(kinds: Any, what: str, value: Any) -> Any:
    if not isinstance(value, kinds):
        raise TypeError(f"it must be {what}, but got {type(value).__name__}")
    return value


def _tensor_proto(value: Any) -> Any:
    return tf.make_tensor_proto(value.numpy() if tf.is_tensor(value) else value)


def _function(value: Any) -> Any:
    if not hasattr(value, "add_to_graph"):
        what = "a concrete function, from `get_concrete_function`"
        _expect(tf.compat.v1.NameAttrList, what, value)
    return value


_FIELDS = {
    "string": "s",
    "int": "i",
    "float": "f",
    "bool": "b",
    "type": "type",
    "shape": "shape",
    "tensor": "tensor",
    "func": "func",
}
_CHECKS: dict[str, Callable[[Any], Any]] = {
    "string": lambda x: tf.compat.as_bytes(_expect((str, bytes), "a string", x)),
    "int": operator.index,
    "float": lambda x: float(_expect(numbers.Real, "a number", x)),
    "bool": lambda x: _expect(bool, "a bool", x),
    "type": lambda x: tf.as_dtype(x).base_dtype,
    "shape": tf.TensorShape,
    "tensor": _tensor_proto,
    "func": _function,
}
