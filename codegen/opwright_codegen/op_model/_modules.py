"""What the template lays out for an op's module."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opwright_codegen.op_model import _annotations
from opwright_codegen.op_model._devices import cpu_kernels, without_cpu_kernel
from opwright_codegen.op_model._docstrings import Docstrings
from opwright_codegen.op_model._functions import (
    Function,
    by_graph_name,
    input_list,
    parameter_names,
)
from opwright_codegen.op_model._libraries import libraries_source
from opwright_codegen.op_model._names import pascal_case
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import Op, Result
from opwright_codegen.op_model._quoting import python_literal
from opwright_codegen.op_model._signatures import Signatures, class_parameters
from opwright_codegen.registry import format_op, without_prose

_TEXT_TOKEN = re.compile(r'(?:\w+: )?(?:"(?:\\.|[^"\\])*"|[^ "])+')


@dataclass(frozen=True)
class Option:
    name: str
    shortcut: str
    graph_name: str
    annotation: str
    docstring: str

    @property
    def keyword(self) -> str:
        return f"{self.name}: {self.annotation} | None = None"


@dataclass(frozen=True)
class Output:
    name: str
    annotation: str
    value: str
    docstring: str


@dataclass(frozen=True)
class FieldsClass:
    """Types an op's inputs, or its attrs, as they are read back."""

    property_name: str
    name: str
    type_arguments: str
    fields: Mapping[str, str]


@dataclass(frozen=True)
class OpModule:
    op: Op
    ns: Namespace
    own_name: str
    op_def_text: str
    spec_keywords: Mapping[str, str]
    bases: Sequence[str]
    docstrings: Docstrings
    factory: Function
    options: Sequence[Option]
    options_by_graph_name: Mapping[str, str]
    outputs: Sequence[Output]
    fields_classes: Sequence[FieldsClass]


def op_module(op: Op, docstrings: Docstrings, package_folder: Path) -> OpModule:
    class_name = op.home.class_name
    members = [attr.shortcut for attr in op.options] + [x.name for x in op.outputs]
    ns = Namespace([class_name, "Options", "_SPEC", *members, *parameter_names(op)])
    # An arg or a member that is named like the class hides it.
    is_hidden = class_name in (*members, *parameter_names(op), "Options")
    own_name = _through_its_group(op, ns) if is_hidden else class_name
    signatures = Signatures(op, ns, own_name, is_facade=False)
    elements = {
        attr: ns.type_var(f"_{pascal_case(output)}T", None)
        for attr, output in class_parameters(op).items()
    }
    outputs = [
        Output(
            name=arg.name,
            annotation=_annotations.built_arg_type(ns, arg.spec, elements),
            value=f"self[{index}]" if op.result is Result.TUPLE else "self",
            docstring=docstrings.output(arg),
        )
        for index, arg in enumerate(op.outputs)
    ]
    overloads, signature = signatures.all()
    return OpModule(
        op=op,
        ns=ns,
        own_name=own_name,
        op_def_text=_wrapped(format_op(without_prose(op.entry.op_def))),
        spec_keywords=_spec_keywords(op, ns, package_folder),
        bases=_bases(op, ns, outputs),
        docstrings=docstrings,
        factory=Function(
            name="create",
            overloads=overloads,
            signature=signature,
            docstring=docstrings.factory,
            arguments=[own_name, "scope"],
            inputs=input_list(op),
            attrs=by_graph_name(op.required + op.output_types),
            keywords=["options=options"] if op.options else [],
            deprecation=op.deprecation,
        ),
        options=[
            Option(
                attr.name,
                attr.shortcut,
                attr.spec.name,
                _annotations.attr_type(ns, attr.spec, signatures.type_vars),
                docstrings.option(attr),
            )
            for attr in op.options
        ],
        options_by_graph_name=by_graph_name(op.options),
        outputs=outputs,
        fields_classes=_fields_classes(op, ns, elements),
    )


def _through_its_group(op: Op, ns: Namespace) -> str:
    """Another name for the op's class. mypy does not look into an alias of a tuple."""
    *parents, group = op.home.group
    package = "." * (len(op.home.group) + 1) + ".".join(parents)
    return f"{ns.use(package, group, f'_{group}')}.{op.home.class_name}"


def _dict(pairs: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{python_literal(k)}: {v}" for k, v in pairs) + "}"


def _spec_keywords(op: Op, ns: Namespace, package_folder: Path) -> dict[str, str]:
    keywords = {"path": python_literal(op.home.class_path)}
    labels = {arg.spec.name: arg.name for arg in op.inputs}
    labels.update((attr.spec.name, attr.name) for attr in op.attrs)
    names = {name: label for name, label in labels.items() if label != name}
    for keyword, texts in (("names", names), ("defaults", op.changed_defaults)):
        if texts:
            keywords[keyword] = _dict((k, python_literal(v)) for k, v in texts.items())
    if op.deprecation:
        keywords["deprecation"] = python_literal(op.deprecation)
    if op.shape_rule:
        keywords["shape"] = _in_pieces(op.shape_rule)
    if (kernels := cpu_kernels(op)) is not None:
        each = (_dict((k, python_literal(v)) for k, v in x.items()) for x in kernels)
        keywords["cpu_kernels"] = f"[{', '.join(each)}]"
        if not kernels and (advice := without_cpu_kernel(op)):
            keywords["without_kernel"] = _in_pieces(advice, 66)
    if op.entry.libraries:
        folder = package_folder.joinpath(*op.home.group)
        keywords["libraries"] = libraries_source(op, folder, ns["Library"])
    return keywords


def _in_pieces(rule: str, width: int = 76) -> str:
    """A rule, or a sentence, as string literals that each fit a line."""
    pieces = textwrap.wrap(
        rule,
        width,
        drop_whitespace=False,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n    ".join(map(python_literal, pieces))


def _bases(op: Op, ns: Namespace, outputs: Sequence[Output]) -> list[str]:
    base = ns[op.result.value]
    if op.result is Result.OPERAND:
        return [outputs[0].annotation.replace(ns["Operand"], base, 1)]
    if op.result is Result.TUPLE:
        return [base, f"{ns['tuple']}[{', '.join(x.annotation for x in outputs)}]"]
    return [base, *(output.annotation for output in outputs)]


def _fields_classes(
    op: Op, ns: Namespace, elements: Mapping[str, str]
) -> list[FieldsClass]:
    inputs = {
        x.name: _annotations.built_arg_type(ns, x.spec, elements) for x in op.inputs
    }
    attrs = {
        x.name: _annotations.built_attr_type(ns, x.spec, elements) for x in op.attrs
    }
    in_inputs = {arg.type_attr for arg in op.spec.inputs}
    classes = []
    for name, fields, used in (
        ("inputs", inputs, in_inputs),
        ("attrs", attrs, elements),
    ):
        if fields:
            arguments = ", ".join(var for attr, var in elements.items() if attr in used)
            class_name = ns.define(f"_{name.title()}")
            classes.append(
                FieldsClass(name, class_name, arguments and f"[{arguments}]", fields)
            )
    return classes


def _wrapped(op_def_text: str, width: int = 84) -> str:
    """Breaks the long lines of an OpDef's text, never inside a string."""
    lines = []
    for line in op_def_text.strip("\n").split("\n"):
        if len(line) <= width:
            lines.append(line)
            continue
        first, *tokens = _TEXT_TOKEN.findall(line)
        lines.append(first)
        for token in tokens:
            if len(lines[-1]) + 1 + len(token) > width:
                lines.append("   ")
            lines[-1] += f" {token}"
    return "\n".join(lines)
