"""What the template lays out for a function's module."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opwright._schema import libraries
from opwright_codegen.op_model._functions import (
    by_graph_name,
    input_list,
    parameter_names,
    renamed,
)
from opwright_codegen.op_model._implementations import implementation_arguments
from opwright_codegen.op_model._libraries import library_calls
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import Endpoint, Op, Result
from opwright_codegen.op_model._quoting import literal_pairs
from opwright_codegen.op_model.tensorflow import _spelling
from opwright_codegen.op_model.tensorflow._docstrings import FunctionDocstrings
from opwright_codegen.registry import format_op, without_prose

_TEXT_WIDTH = 84


@dataclass(frozen=True)
class FunctionModule:
    """One function.

    Attributes:
        op_dicts: The keywords of `Op` that take a dict.
        implementation: The class that finds the op's function, and its arguments.
        op_def_text: What that function is held to, where TensorFlow may lack the op.
        outputs: The fields of the named tuple `returns`; empty if it is no such tuple.
        inputs, attrs: What the body passes on, in the OpDef's order and names.
    """

    ns: Namespace
    name: str
    graph_name: str
    exported: Sequence[str]
    signature_text: str
    op_dicts: Mapping[str, Mapping[str, str]]
    libraries: Sequence[str]
    implementation: tuple[str, list[str]] | None
    op_def_text: str
    parameters: Sequence[str]
    returns: str
    docstring: str
    deprecation: str
    outputs: Mapping[str, str]
    outputs_docstring: str
    inputs: Sequence[str]
    attrs: Mapping[str, str]


def function_module(op: Op, endpoint: Endpoint, package_folder: Path) -> FunctionModule:
    name, is_tuple = endpoint.method_name, op.result is Result.TUPLE
    own = [outputs_class(endpoint), name] if is_tuple else [name]
    fields = op.outputs if is_tuple else ()
    taken = [*own, "_OP", *parameter_names(op), *(arg.name for arg in fields)]
    ns = _spelling.FunctionNamespace(taken, len(endpoint.group))
    return FunctionModule(
        ns=ns,
        name=name,
        graph_name=op.graph_name,
        exported=own,
        signature_text=_signature_text(op),
        op_dicts=_op_dicts(op),
        libraries=library_calls(op, package_folder.joinpath(*endpoint.group), ns),
        implementation=implementation_arguments(op, ns),
        op_def_text=_op_def_text(op),
        parameters=_parameters(op, ns),
        returns=_returns(op, endpoint, ns),
        docstring=FunctionDocstrings(op).function,
        deprecation=op.deprecation_at(endpoint),
        outputs={arg.name: _spelling.output_type(ns, arg.spec) for arg in fields},
        outputs_docstring=f"The outputs of `{name}`, which describes them.",
        inputs=input_list(op),
        attrs=by_graph_name(op.required + op.optional),
    )


def outputs_class(endpoint: Endpoint) -> str:
    return f"{endpoint.class_name}Outputs"


def _parameters(op: Op, ns: Namespace) -> list[str]:
    """Those of TensorFlow's own wrapper, which its callers and dispatch handlers repeat."""
    return [
        *(f"{x.name}: {_spelling.input_type(ns, op, x.spec)}" for x in op.inputs),
        *(f"{x.name}: {_spelling.attr_type(ns, x.spec)}" for x in op.required),
        *(
            f"{x.name}: {_spelling.attr_type(ns, x.spec)}"
            f" = {_spelling.default_value(ns, x.spec)}"
            for x in op.optional
        ),
        f"name: {ns['str']} | None = None",
    ]


def _returns(op: Op, endpoint: Endpoint, ns: Namespace) -> str:
    if op.result is Result.TUPLE:
        return outputs_class(endpoint)
    if op.result is Result.OPERATION:
        return f"{ns['tf']}.Operation | None"
    return _spelling.output_type(ns, op.outputs[0].spec)


def _signature_text(op: Op) -> str:
    wrapper = textwrap.TextWrapper(
        _TEXT_WIDTH,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    lines = libraries.signature(op.entry.op_def)
    return "".join(f"\n{wrapper.fill(line)}" for line in lines)


def _op_def_text(op: Op) -> str:
    if op.implementation is None:
        return ""
    return "\n" + format_op(without_prose(op.entry.op_def), _TEXT_WIDTH)


def _op_dicts(op: Op) -> dict[str, dict[str, str]]:
    asked = op.required + op.optional
    # An op's function may ask for an inferred attr by its name.
    named = op.attrs if op.implementation else asked
    defaults = {
        attr.name: attr.default_value.SerializeToString(deterministic=True)
        for attr in op.entry.api_def.attr
        if attr.name in op.changed_defaults
    }
    dicts = {
        "labels": literal_pairs(renamed([*op.inputs, *named])),
        "defaults": literal_pairs(defaults),
    }
    return {keyword: pairs for keyword, pairs in dicts.items() if pairs}
