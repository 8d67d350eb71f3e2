"""What the template lays out for an op's module."""

from collections.abc import Mapping, Sequence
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
    renamed,
)
from opwright_codegen.op_model._implementations import implementation_arguments
from opwright_codegen.op_model._libraries import library_calls
from opwright_codegen.op_model._names import pascal_case
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import Op, Result
from opwright_codegen.op_model._quoting import literal_pairs
from opwright_codegen.op_model._signatures import Signatures, class_parameters
from opwright_codegen.registry import format_op, handle_kinds, without_prose

_OP_DEF_WIDTH = 84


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
    """One op's module.

    Attributes:
        own_name: How the module refers to the op's class.
        spec_texts, spec_dicts: The keywords of `OpSpec` that take a string or a dict.
    """

    op: Op
    ns: Namespace
    own_name: str
    op_def_text: str
    spec_texts: Mapping[str, str]
    spec_dicts: Mapping[str, Mapping[str, str]]
    cpu_kernels: Sequence[Mapping[str, str]] | None
    libraries: Sequence[str]
    implementation: tuple[str, Sequence[str]] | None
    bases: Sequence[str]
    docstring: str
    options_docstring: str
    factory: Function
    options: Sequence[Option]
    options_by_graph_name: Mapping[str, str]
    outputs: Sequence[Output]
    fields_classes: Sequence[FieldsClass]


def op_module(op: Op, docstrings: Docstrings, package_folder: Path) -> OpModule:
    class_name = op.home.class_name
    members = [attr.shortcut for attr in op.options] + [x.name for x in op.outputs]
    ns = Namespace(
        [class_name, "Options", "_SPEC", *members, *parameter_names(op)],
        root="." * (len(op.home.group) + 1),
    )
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
            docstring=docstrings.member(
                f"The output `{arg.name}`."
                if op.outputs[1:]
                else "The op's only output."
            ),
        )
        for index, arg in enumerate(op.outputs)
    ]
    overloads, signature = signatures.all()
    kernels = cpu_kernels(op)
    return OpModule(
        op=op,
        ns=ns,
        own_name=own_name,
        op_def_text=format_op(without_prose(op.entry.op_def), _OP_DEF_WIDTH),
        spec_texts=_spec_texts(op, kernels == []),
        spec_dicts=_spec_dicts(op),
        cpu_kernels=None if kernels is None else [*map(literal_pairs, kernels)],
        libraries=library_calls(op, package_folder.joinpath(*op.home.group), ns),
        implementation=implementation_arguments(op, ns),
        bases=_bases(op, ns, outputs),
        docstring=docstrings.op_class,
        options_docstring=docstrings.member(
            "Optional attrs; each setter returns a copy."
        ),
        factory=Function(
            name="create",
            overloads=overloads,
            signature=signature,
            docstring=docstrings.member("Builds the op in `scope`."),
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
                docstrings.member(f"Sets `{attr.name}`."),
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


def _spec_texts(op: Op, has_no_cpu_kernel: bool) -> dict[str, str]:
    texts = {
        "path": op.home.class_path,
        "deprecation": op.deprecation,
        "shape": op.shape_rule,
        "without_kernel": without_cpu_kernel(op) if has_no_cpu_kernel else "",
    }
    return {keyword: text for keyword, text in texts.items() if text}


def _spec_dicts(op: Op) -> dict[str, dict[str, str]]:
    dicts = {
        "names": renamed((*op.inputs, *op.attrs)),
        "defaults": op.changed_defaults,
        "handles": handle_kinds(op.entry),
    }
    return {keyword: literal_pairs(pairs) for keyword, pairs in dicts.items() if pairs}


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
