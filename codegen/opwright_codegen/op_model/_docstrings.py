"""An op's docstrings: the registry's prose, and the facts that follow from its OpDef."""

import textwrap
from collections.abc import Container, Iterable
from functools import cached_property
from typing import Any

from opwright._schema import AttrSpec, DType, as_text, one_of
from opwright_codegen.op_model._devices import gradient_sentence, where_it_runs
from opwright_codegen.op_model._namespace import union_members
from opwright_codegen.op_model._op import Arg, Attr, Op, Result, Role
from opwright_codegen.op_model._prose import (
    INDENT,
    WIDTH,
    item,
    paragraphs,
    section,
    sentences,
    split_example,
    wrap,
)
from opwright_codegen.op_model._quoting import python_literal
from opwright_codegen.op_model._shapes import shapes_text
from opwright_codegen.registry import shortest_float32

_ONE_LINE = WIDTH - len(INDENT) - 2 * len('"""')  # In a method of `Options`.
_KINDS = {
    "string": ("A string", "strings"),
    "int": ("An int", "ints"),
    "float": ("A float", "floats"),
    "bool": ("A bool", "bools"),
    "type": ("A dtype", "dtypes"),
    "shape": ("A shape", "shapes"),
    "tensor": ("A constant tensor", "constant tensors"),
    "func": ("A function", "functions"),
}


class Docstrings:
    """Google-style docstrings for one op, without quotes or a margin.

    Its class and its method say everything. The class's members point to the class.
    """

    def __init__(self, op: Op) -> None:
        self._op = op

    @property
    def op_class(self) -> str:
        arguments = [*self._positional, *self._output_types, *self._options]
        return self._whole(arguments, section("Attributes", self._outputs))

    @property
    def facade(self) -> str:
        op = self._op
        arguments = [*self._positional]
        if op.options:
            text = f"`{op.home.class_name}.Options`. Later ones win, then keywords."
            arguments.append(item("*options", text))
        arguments += [*self._output_types, *self._options]
        arguments.append(item("name", "The node's name."))
        return self._whole(arguments, self._returns)

    def member(self, text: str) -> str:
        """For a member of the class: `text`, and where to read on."""
        line = f"{text} See `{self._op.home.class_name}`."
        return line if len(line) <= _ONE_LINE else f"{text} See the op's class."

    def _whole(self, arguments: list[str], results: str) -> str:
        intro, example = self._prose
        return paragraphs(intro, section("Args", arguments), results, example)

    @cached_property
    def _prose(self) -> tuple[str, str]:
        op = self._op
        description, example = split_example(op.description)
        facts = [f"Graph op: `{op.graph_name}`."]
        if op.entry.op_def.is_stateful:
            facts.append("It is stateful, so equal calls are never merged.")
        intro = paragraphs(
            wrap(op.summary or f"Builds the op `{op.graph_name}`.", first=3),
            op.deprecation and wrap(f"Deprecated. {op.deprecation}"),
            wrap(description),
            wrap(shapes_text(op)),
            wrap(sentences(*facts, self._running())),
        )
        examples = [textwrap.indent(example, INDENT)] if example else []
        return intro, section("Example", examples)

    def _running(self) -> str:
        return sentences(where_it_runs(self._op), gradient_sentence(self._op))

    @cached_property
    def _positional(self) -> list[str]:
        inputs = [item(arg.name, self._arg_text(arg)) for arg in self._op.inputs]
        return inputs + _attr_items(self._op.required, self._op.implied)

    @cached_property
    def _output_types(self) -> list[str]:
        return _attr_items(self._op.output_types)

    @cached_property
    def _options(self) -> list[str]:
        return _attr_items(self._op.options)

    @cached_property
    def _outputs(self) -> list[str]:
        return [item(arg.name, self._arg_text(arg)) for arg in self._op.outputs]

    @cached_property
    def _returns(self) -> str:
        if self._op.result is Result.OPERATION:
            text = (
                "The operation, to run as a target or to use as a control dependency."
            )
            return section("Returns", [INDENT + text])
        return section("Returns", self._outputs)

    def _arg_text(self, arg: Arg) -> str:
        facts = [self._length_fact(arg), self._dtype_fact(arg)]
        if arg.spec.handle:
            facts.append(f"Kind: {arg.spec.handle}.")
        if arg.spec.is_ref:
            facts.append("A ref.")
        return sentences(arg.description, *facts)

    def _source(self, attr_name: str, arg: Arg) -> tuple[Attr, Arg | None]:
        """An attr, and the input that it follows from, unless that is `arg` itself."""
        attr = next(attr for attr in self._op.attrs if attr.spec.name == attr_name)
        for other in self._op.inputs:
            spec = other.spec
            if attr_name in (spec.type_attr, spec.number_attr, spec.type_list_attr):
                return attr, None if other is arg else other
        return attr, None

    def _length_fact(self, arg: Arg) -> str:
        if not arg.spec.is_list:
            return ""
        attr, source = self._source(
            arg.spec.number_attr or arg.spec.type_list_attr, arg
        )
        if source:
            return f"A list as long as `{source.name}`."
        if attr.role is Role.INFERRED:
            minimum = attr.spec.minimum
            return f"A list of at least {minimum}." if minimum else "A list."
        return f"A list of length `{attr.name}`." if arg.spec.number_attr else "A list."

    def _dtype_fact(self, arg: Arg) -> str:
        if arg.spec.dtype:
            return f"{arg.spec.dtype}."
        attr, source = self._source(arg.spec.type_attr or arg.spec.type_list_attr, arg)
        noun = "dtypes" if arg.spec.type_list_attr else "dtype"
        if source:
            return f"The {noun} of `{source.name}`."
        if attr.role is not Role.INFERRED:
            return f"The {noun} in `{attr.name}`."
        allowed = attr.spec.allowed
        return f"{_dtype_set(allowed)}." if allowed else f"Any {noun}."


def _attr_items(attrs: Iterable[Attr], implied: Container[Attr] = ()) -> list[str]:
    note = "Default: what follows from the other arguments."
    return [
        item(x.name, sentences(x.description, attr_facts(x), note * (x in implied)))
        for x in attrs
    ]


def attr_facts(attr: Attr) -> str:
    """What follows an attr's description: its kind, its limits and its default."""
    spec = attr.spec
    singular, plural = _KINDS[spec.kind]
    kind = f"A list of {plural}" if spec.is_list else singular
    plain = kind
    if spec.is_list and spec.minimum:
        kind = f"A list of {spec.minimum} or more {plural}"
    elif not spec.is_list and spec.minimum is not None:
        kind += f", at least {spec.minimum}"
    if spec.allowed and spec.kind == "type":
        kind += f": {_dtype_set(spec.allowed)}"
    elif spec.allowed:
        kind += f": {one_of(_spell(spec, x) for x in spec.allowed)}"
    default = "" if spec.default is None else f"Default: {_default(spec)}."
    # Beside a description, the signature's annotation is enough.
    is_said = kind != plain or not attr.description
    return sentences(f"{kind}." if is_said else "", default)


def _dtype_set(dtypes: Iterable[type[DType]]) -> str:
    return one_of(union_members(frozenset(dtypes)))


def _default(attr: AttrSpec) -> str:
    if attr.is_list:
        return f"[{', '.join(_spell(attr, x) for x in attr.default)}]"
    return _spell(attr, attr.default)


def _spell(attr: AttrSpec, value: Any) -> str:
    if attr.kind == "float":
        return shortest_float32(value)
    if attr.kind == "tensor":
        return repr(value).strip("<>")
    if attr.kind == "func":
        return python_literal(value.name) if value.name else "none"
    return python_literal(as_text(value) if attr.kind == "string" else value)
