"""What a docstring says about an op's shapes."""

from functools import lru_cache

from opwright._inference import parse, without_equations
from opwright_codegen.op_model._op import Attr, Op, Role
from opwright_codegen.op_model._shape_phrases import Name
from opwright_codegen.op_model._shape_sentences import rule_sentences
from opwright_codegen.registry import handle_args


def shapes_text(op: Op) -> str:
    """The op's shape rule in words and patterns, with Python's names. It may be empty."""
    rule = without_equations(op.shape_rule)  # Equations have no wording.
    if not rule:
        return ""
    # Ops share a paragraph if they agree in the names that it could show or clash with.
    names = [
        (x.spec.name, Name(x.name, x.spec.is_list))
        for x in op.inputs
        if x.spec.name in rule or x.name in rule or len(x.name) < 3
    ]
    names += [
        (x.spec.name, _attr_name(op, x))
        for x in op.attrs
        if x.spec.name in rule or x.name in rule or len(x.name) < 3
    ]
    is_named = len(op.outputs) > 1
    handles = handle_args(op.entry.op_def)
    outputs = [
        Name(
            x.name if is_named else "", x.spec.is_list, is_handle=x.spec.name in handles
        )
        for x in op.outputs
    ]
    return _paragraph(rule, tuple(names), tuple(outputs))


def _attr_name(op: Op, attr: Attr) -> Name:
    spec, code = attr.spec, attr.name
    if attr.role is Role.INFERRED:
        lists = [x.name for x in op.inputs if x.spec.number_attr == spec.name]
        code = f"len({lists[0]})" if lists else ""
    packs = spec.kind == "string" and (not spec.allowed or "VECT" in str(spec.allowed))
    # A list of integers is one shape.
    return Name(code, spec.is_list and spec.kind == "shape", True, packs)


@lru_cache(maxsize=4096)
def _paragraph(
    rule: str,
    names: tuple[tuple[str, Name], ...],
    outputs: tuple[Name, ...],
) -> str:
    return rule_sentences(parse(rule), dict(names), outputs)
