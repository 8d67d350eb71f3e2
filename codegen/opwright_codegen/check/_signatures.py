"""Holds a wrapper's parameters against its registry entry."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from opwright_codegen.check._samples import inferred_attrs
from opwright_codegen.op_model import Op


class Parameters:
    """The parameters that an entry calls for. Only their spelling is the model's.

    Attributes:
        names: From the OpDef's names of inputs and attrs to Python's.
        inputs, required, optional, output_types, options: The OpDef's names, in order.
    """

    def __init__(self, op: Op) -> None:
        op_def, api_def = op.entry.op_def, op.entry.api_def
        self.names = {item.spec.name: item.name for item in op.inputs}
        self.names.update((item.spec.name, item.name) for item in op.attrs)
        inferred = inferred_attrs(op_def)
        asked = [attr for attr in api_def.attr if attr.name not in inferred]
        optional = [attr.name for attr in asked if attr.HasField("default_value")]
        deciding = {arg.type_attr for arg in op_def.output_arg}
        self.inputs = list(api_def.arg_order)
        self.required = [attr.name for attr in asked if attr.name not in optional]
        self.optional = optional
        self._with_default = [attr.spec.name for attr in op.from_first_implied]
        self.output_types = [name for name in optional if name in deciding]
        self.options = [name for name in optional if name not in deciding]

    def of_factory(self) -> list[str]:
        return ["scope", *self._positional(), *self._keywords(self.output_types)]

    def of_method(self) -> list[str]:
        keywords = self._keywords(self.output_types + self.options)
        return [*self._positional(), *keywords, "name=None"]

    def of_options(self) -> list[str]:
        return self._keywords(self.options)

    def _positional(self) -> list[str]:
        names = [
            self.names[name] + "=None" * (name in self._with_default)
            for name in self.inputs + self.required
        ]
        return [*names, "*options"] if self.options else names

    def _keywords(self, names: list[str]) -> list[str]:
        return [f"{self.names[name]}=None" for name in names]


def signature_faults(
    what: str, function: Callable[..., Any], expected: list[str]
) -> Iterator[str]:
    found = [_spell(p) for p in inspect.signature(function).parameters.values()]
    if found != expected:
        yield (
            f"{what} takes ({', '.join(found)}), "
            f"but the registry calls for ({', '.join(expected)})"
        )


def _spell(parameter: inspect.Parameter) -> str:
    if parameter.kind is parameter.VAR_POSITIONAL:
        return f"*{parameter.name}"
    if parameter.default is parameter.empty:
        is_keyword = parameter.kind is parameter.KEYWORD_ONLY
        return parameter.name + ("=<required>" if is_keyword else "")
    return f"{parameter.name}={parameter.default!r}"
