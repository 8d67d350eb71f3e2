"""An op's docstrings: the registry's prose, and the facts that follow from its OpDef."""

import re
import textwrap
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any

from opwright._schema import AttrSpec, DType, as_text, one_of
from opwright_codegen.op_model._devices import gradient_sentence, where_it_runs
from opwright_codegen.op_model._namespace import union_members
from opwright_codegen.op_model._op import Arg, Attr, Op, Result, Role
from opwright_codegen.op_model._quoting import python_literal
from opwright_codegen.op_model._shapes import shapes_line
from opwright_codegen.registry import shortest_float32

_WIDTH = 80  # Black's 88 columns, less a method body's indent.
_INDENT = "    "
_EXAMPLE = re.compile(r"^>>> ", re.MULTILINE)
_SENTENCE_GAP = re.compile(r"(?<=[.?!])\s+(?=[A-Z`])|\n\n")
# A break inside a short string, such as a default, would change what it says.
_STRING = re.compile(r'(?<!\w)"(?:\\.|[^"\\]){0,60}"')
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
    """Google-style docstrings for one op, without quotes or a margin."""

    def __init__(self, op: Op) -> None:
        self._op = op

    @property
    def op_class(self) -> str:
        arguments = [*self._positional, *self._output_types, *self._options]
        return self._whole(arguments, _section("Attributes", self._outputs))

    @property
    def factory(self) -> str:
        options = ", ".join(f"`{attr.name}`" for attr in self._op.options)
        arguments = [_item("scope", "Where to build the op."), *self._positional]
        if options:
            arguments.append(_item("*options", f"Set {options}. Later ones win."))
        return self._whole([*arguments, *self._output_types], self._returns)

    @property
    def facade(self) -> str:
        op = self._op
        arguments = [*self._positional]
        if op.options:
            text = f"`{op.home.class_name}.Options`. Later ones win, then keywords."
            arguments.append(_item("*options", text))
        arguments += [*self._output_types, *self._options]
        arguments.append(_item("name", "The node's name."))
        return self._whole(arguments, self._returns)

    @property
    def options(self) -> str:
        intro = "The optional attrs. A setter returns new options."
        return f"{intro}\n\n{_section('Args', self._options)}"

    def option(self, attr: Attr) -> str:
        """For an option's setter and shortcut."""
        return _wrap(_attr_text(attr, f"Sets `{attr.name}`."), 76, first=3)

    def output(self, arg: Arg) -> str:
        return _wrap(self._arg_text(arg), _WIDTH, first=3)

    def _whole(self, arguments: list[str], results: str) -> str:
        intro, example = self._prose
        sections = (intro, _section("Args", arguments), results, example)
        return "\n\n".join(filter(None, sections))

    @cached_property
    def _prose(self) -> tuple[str, str]:
        op = self._op
        description = op.entry.api_def.description.strip("\n")
        description, example = _split_example(description)
        facts = [f"Graph op: `{op.graph_name}`."]
        if op.entry.op_def.is_stateful:
            facts.append("It is stateful, so equal calls are never merged.")
        paragraphs = [
            _wrap(op.summary or f"Builds a `{op.graph_name}` op.", _WIDTH, first=3),
            op.deprecation and _wrap(f"Deprecated. {op.deprecation}", _WIDTH),
            _wrap(description, _WIDTH),
            shapes_line(op, _WIDTH),
            _wrap(self._running(), _WIDTH),
            _wrap(" ".join(facts), _WIDTH),
        ]
        examples = [textwrap.indent(example, _INDENT)] if example else []
        return "\n\n".join(filter(None, paragraphs)), _section("Example", examples)

    def _running(self) -> str:
        return _join(where_it_runs(self._op), gradient_sentence(self._op))

    @cached_property
    def _positional(self) -> list[str]:
        inputs = [_item(arg.name, self._arg_text(arg)) for arg in self._op.inputs]
        return inputs + _attr_items(self._op.required)

    @cached_property
    def _output_types(self) -> list[str]:
        return _attr_items(self._op.output_types)

    @cached_property
    def _options(self) -> list[str]:
        return _attr_items(self._op.options)

    @cached_property
    def _outputs(self) -> list[str]:
        return [_item(arg.name, self._arg_text(arg)) for arg in self._op.outputs]

    @cached_property
    def _returns(self) -> str:
        if self._op.result is Result.OPERATION:
            text = (
                "The operation, to run as a target or to use as a control dependency."
            )
            return _section("Returns", [_INDENT + text])
        return _section("Returns", self._outputs)

    def _arg_text(self, arg: Arg) -> str:
        facts = [self._length_fact(arg), self._dtype_fact(arg)]
        if arg.spec.is_ref:
            facts.append("A reference to a variable's storage.")
        return _join(arg.description, *facts)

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


def _split_example(description: str) -> tuple[str, str]:
    """A doctest that ends the description becomes its example, with its lead-in."""
    prose, _, last = f"\n\n{description}".rpartition("\n\n")
    match = _EXAMPLE.search(last)
    if match is None or "```" in last:
        return description, ""
    prose = f"{prose}\n\n{last[: match.start()]}".strip("\n")
    example = last[match.start() :]
    if not prose.endswith(":"):
        return prose, example
    start = max((gap.end() for gap in _SENTENCE_GAP.finditer(prose)), default=0)
    lead_in = _wrap(" ".join(prose[start:].split()), _WIDTH - len(_INDENT))
    return prose[:start].rstrip(), f"{lead_in}\n\n{example}"


def _attr_items(attrs: Iterable[Attr]) -> list[str]:
    return [_item(attr.name, _attr_text(attr)) for attr in attrs]


def _attr_text(attr: Attr, lead: str = "") -> str:
    spec = attr.spec
    singular, plural = _KINDS[spec.kind]
    kind = f"A list of {plural}" if spec.is_list else singular
    if spec.is_list and spec.minimum:
        kind = f"A list of {spec.minimum} or more {plural}"
    elif not spec.is_list and spec.minimum is not None:
        kind += f", at least {spec.minimum}"
    if spec.allowed and spec.kind == "type":
        kind += f": {_dtype_set(spec.allowed)}"
    elif spec.allowed:
        kind += f": {one_of(_spell(spec, item) for item in spec.allowed)}"
    default = "" if spec.default is None else f"Default: {_default(spec)}."
    return _join(attr.description or lead, f"{kind}.", default)


def _dtype_set(dtypes: Iterable[type[DType]]) -> str:
    return one_of(union_members(frozenset(dtypes)))


def _default(attr: AttrSpec) -> str:
    if attr.is_list:
        return f"[{', '.join(_spell(attr, item) for item in attr.default)}]"
    return _spell(attr, attr.default)


def _spell(attr: AttrSpec, item: Any) -> str:
    if attr.kind == "float":
        return shortest_float32(item)
    if attr.kind == "tensor":
        return repr(item).strip("<>")
    if attr.kind == "func":
        return python_literal(item.name) if item.name else "none"
    return python_literal(as_text(item) if attr.kind == "string" else item)


def _join(*sentences: str) -> str:
    return " ".join(filter(None, map(str.strip, sentences)))


def _section(title: str, items: list[str]) -> str:
    return "\n".join([f"{title}:", *items]) if items else ""


def _item(name: str, text: str) -> str:
    first, *rest = _wrap(f"{name}: {text}", _WIDTH - 8, first=-4).split("\n")
    return "\n".join([_INDENT + first, *(line and 2 * _INDENT + line for line in rest)])


def _solid(string: re.Match[str]) -> str:
    return string[0].replace(" ", "_")


@cache
def _wrap(text: str, width: int, first: int = 0) -> str:
    """Breaks long lines at spaces. The first line starts `first` columns further in."""
    lines: list[str] = []
    is_code = False
    for line in text.split("\n"):
        line = line.rstrip(" ")
        is_code ^= line.startswith("```")
        may_break = not is_code and not line.startswith((" ", ">>> ", "... "))
        while may_break and len(line) > (room := width - (0 if lines else first)):
            solid = _STRING.sub(_solid, line) if '"' in line else line
            cut = solid.rfind(" ", 1, room + 1)
            if cut < 0 and (cut := solid.find(" ", room)) < 0:
                break
            if line.count("`", 0, cut) % 2:  # Code moves down whole, where it can.
                before = line.rfind(" ", 1, line.rfind("`", 0, cut))
                if before > 0 and line.count("`", 0, before) % 2 == 0:
                    cut = before
            lines.append(line[:cut].rstrip(" "))
            line = line[cut:].lstrip(" ")
        lines.append(line)
    return "\n".join(lines)
