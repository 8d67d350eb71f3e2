"""Turns a call's arguments into what its `OpDef` asks for, or says why they do not fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from . import _types
from ._attrs import Attr, expect, spell

tf: Any = _types.tf
_Tensor = tf.Tensor
# `tf.is_tensor` is slow to rule these out.
_LITERALS = frozenset([bool, int, float, str, bytes, list, tuple])


class Arg:
    """An `ArgDef`, read once."""

    def __init__(self, arg_def: Any) -> None:
        self.name: str = arg_def.name
        self.dtype: Any = tf.as_dtype(arg_def.type) if arg_def.type else None
        self.type_attr: str = arg_def.type_attr
        self.number_attr: str = arg_def.number_attr
        self.type_list_attr: str = arg_def.type_list_attr
        self.is_list = bool(self.number_attr or self.type_list_attr)
        self.is_ref: bool = arg_def.is_ref


class Parameters:
    """What an op takes and gives.

    Args:
        labels: The parameters' names that differ from the op's.
    """

    def __init__(self, op_def: Any, labels: Mapping[str, str]) -> None:
        self.op_name: str = op_def.name
        self.labels = labels
        self.inputs = [Arg(arg) for arg in op_def.input_arg]
        self.outputs = [Arg(arg) for arg in op_def.output_arg]
        self.attrs: dict[str, Attr] = {attr.name: Attr(attr) for attr in op_def.attr}
        self.has_references = any(arg.is_ref for arg in self.inputs + self.outputs)
        self.kinds = {attr.kind for attr in self.attrs.values()}
        self._input_labels = [labels.get(arg.name, arg.name) for arg in self.inputs]

    def by_label(
        self, inputs: Sequence[Any], attrs: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The arguments under their parameters' names."""
        named = {label: inputs[i] for i, label in enumerate(self._input_labels)}
        for name, value in attrs.items():
            named[self.labels.get(name, name)] = value
        return named


class Arguments:
    """One call.

    Attributes:
        inputs: A tensor, or a list of them, for each input of the op.
        attrs: The value of each attr that was given.
        inferred: The value of each attr that follows from the inputs.
    """

    def __init__(
        self, parameters: Parameters, inputs: Sequence[Any], attrs: Mapping[str, Any]
    ) -> None:
        self._attrs, self._outputs = parameters.attrs, parameters.outputs
        self.inputs: list[Any] = list(inputs)
        self.attrs: dict[str, Any] = {}
        self.inferred: dict[str, Any] = {}
        name = ""
        try:
            for name, value in attrs.items():
                self.attrs[name] = self._attrs[name].checked(value)
            # Tensors settle the dtypes, wherever they stand. Other values follow them.
            for index, arg in enumerate(parameters.inputs):
                name, value = arg.name, inputs[index]
                if arg.is_list:
                    expect((list, tuple), "a list of tensors", value)
                if arg.type_attr and arg.is_list:
                    self.inputs[index] = [self._settle(arg, item) for item in value]
                elif arg.type_attr and type(value) not in _LITERALS:
                    self.inputs[index] = self._settle(arg, value)
            for index, arg in enumerate(parameters.inputs):
                name = arg.name
                convert = self._list if arg.is_list else self._item
                self.inputs[index] = convert(arg, self.inputs[index])
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            label = parameters.labels.get(name, name)
            raise kind(f"{parameters.op_name}, argument '{label}': {error}") from None

    def protos(self) -> dict[str, Any]:
        """Every attr, as an `AttrValue`."""
        values = {**self.attrs, **self.inferred}
        return {name: self._attrs[name].proto(values[name]) for name in values}

    def grouped(self, tensors: Sequence[Any]) -> Any:
        """The outputs' tensors as an eager call gives them: one output, or a list."""
        rest = iter(tensors)
        outputs = [
            list(islice(rest, self._length(arg))) if arg.is_list else next(rest)
            for arg in self._outputs
        ]
        return outputs if len(outputs) > 1 else outputs[0]

    def dtypes(self, arg: Arg) -> Any:
        """An output's dtype, or for a list the dtype of each tensor."""
        values = {**self.attrs, **self.inferred}
        if arg.type_list_attr:
            return list(values[arg.type_list_attr])
        dtype = values.get(arg.type_attr, arg.dtype)
        return [dtype] * self._length(arg) if arg.is_list else dtype

    def _length(self, arg: Arg) -> int:
        values = {**self.attrs, **self.inferred}
        if arg.type_list_attr:
            return len(values[arg.type_list_attr])
        return int(values[arg.number_attr])

    def _settle(self, arg: Arg, value: Any) -> Any:
        """Infers the input's type attr from a value that has a dtype of TensorFlow's."""
        if not isinstance(value, _Tensor):
            if type(value) in _LITERALS or not tf.is_tensor(value):
                return value
            # Under mixed precision, a variable is read in another dtype than its own.
            value = _tensor(arg, value, None)
        self._infer(arg.type_attr, value.dtype)
        return value

    def _infer(self, name: str, value: Any) -> None:
        earlier = self.inferred.get(name)
        if earlier is value:
            return
        value = self._attrs[name].checked(value)
        if earlier is None:
            self.inferred[name] = value
        elif earlier != value:
            kind = ValueError if isinstance(value, int) else TypeError
            raise kind(
                f"an earlier input makes {name} {spell(earlier)}, "
                f"but this makes it {spell(value)}"
            )

    def _list(self, arg: Arg, value: Any) -> Any:
        if arg.type_list_attr:
            known = self.inferred.get(arg.type_list_attr, ())
            dtypes = known if len(known) == len(value) else [None] * len(value)
            tensors = [_tensor(arg, item, dtypes[i]) for i, item in enumerate(value)]
            self._infer(arg.type_list_attr, [x.dtype for x in tensors])
            return tensors
        self._infer(arg.number_attr, len(value))
        if not value and arg.type_attr and arg.type_attr not in self.inferred:
            if self._attrs[arg.type_attr].default is None:
                raise ValueError("an empty list shows no dtype")
            self._infer(arg.type_attr, self._attrs[arg.type_attr].default)
        return [self._item(arg, item) for item in value]

    def _item(self, arg: Arg, value: Any) -> Any:
        dtype = self.inferred.get(arg.type_attr, arg.dtype)
        tensor = _tensor(arg, value, dtype)
        if dtype is None:
            # A value keeps its own dtype if that is listed, and else tries the default.
            attr = self._attrs[arg.type_attr]
            if attr.default is not None and tensor.dtype not in attr.allowed:
                hint = tf.as_dtype(attr.default)
                tensor = tf.convert_to_tensor(value, dtype_hint=hint, name=arg.name)
            self._infer(attr.name, tensor.dtype)
        return tensor


def _tensor(arg: Arg, value: Any, dtype: Any) -> Any:
    if arg.is_ref:
        if not tf.is_tensor(value) or value.dtype == value.dtype.base_dtype:
            raise TypeError("it must be a reference variable of TensorFlow 1")
        return value.op.outputs[0] if isinstance(value, tf.Variable) else value
    if isinstance(value, _Tensor) and value.dtype is dtype:
        return value
    return tf.convert_to_tensor(value, dtype, name=arg.name)
