"""The static type of each input, attr and output."""

from collections.abc import Collection, Mapping
from functools import cache

from opwright._schema import ALL_DTYPES, ArgSpec, AttrSpec, DType, as_text
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import Op
from opwright_codegen.op_model._quoting import python_literal

# From a type attr's name to what stands for its dtype: a TypeVar, a dtype or Any.
Elements = Mapping[str, str]

_NUMBER_LITERALS = (
    ("complex", "ComplexLike"),
    ("float", "FloatLike"),
    ("int", "IntLike"),
    ("quantized", "IntLike"),
    ("bool", "BoolLike"),
)


def allowed_dtypes(op: Op, arg: ArgSpec) -> tuple[type[DType], ...]:
    if arg.dtype:
        return (arg.dtype,)
    allowed = op.spec.attrs[arg.type_attr or arg.type_list_attr].allowed
    return ALL_DTYPES if allowed is None else allowed


@cache
def literal_aliases(dtypes: Collection[type[DType]]) -> tuple[str, ...]:
    """The kinds of Python value that can become one of these dtypes."""
    kinds = {dtype._kind for dtype in dtypes}
    if {"complex", "string"} <= kinds:
        return ("TensorLike",)
    widest = [alias for kind, alias in _NUMBER_LITERALS if kind in kinds][:1]
    return (*widest, "StringLike") if "string" in kinds else (*widest,)


def takes_literals(op: Op, arg: ArgSpec) -> bool:
    return not arg.is_ref and bool(literal_aliases(allowed_dtypes(op, arg)))


def input_type(
    ns: Namespace,
    op: Op,
    arg: ArgSpec,
    elements: Elements,
    *,
    operands: bool = True,
    literals: bool = True,
) -> str:
    members = []
    if operands:
        if arg.type_list_attr:
            dtypes = _any_of(ns, op.spec.attrs[arg.type_list_attr])
        else:
            dtypes = [_element(ns, arg, elements)]
        members += [_operand(ns, arg, dtype) for dtype in dtypes]
    if literals and not arg.is_ref:
        members += [ns[alias] for alias in literal_aliases(allowed_dtypes(op, arg))]
    union = " | ".join(members)
    return f"{ns['Sequence']}[{union}]" if arg.is_list else union


def built_arg_type(ns: Namespace, arg: ArgSpec, elements: Elements) -> str:
    """An output, or an input as it is read back."""
    operand = _operand(ns, arg, _element(ns, arg, elements))
    return f"{ns['tuple']}[{operand}, ...]" if arg.is_list else operand


def attr_type(ns: Namespace, attr: AttrSpec, elements: Elements) -> str:
    """What a caller may pass."""
    if attr.kind == "type" and attr.is_list:
        item = " | ".join(f"{ns['DTypeOf']}[{dtype}]" for dtype in _any_of(ns, attr))
    elif attr.kind == "shape":
        item = ns["ShapeLike"]
    elif attr.kind == "tensor":
        item = ns["TensorValue"]
    else:
        item = _attr_item(ns, attr, elements)
    return f"{ns['Sequence']}[{item}]" if attr.is_list else item


def built_attr_type(ns: Namespace, attr: AttrSpec, elements: Elements) -> str:
    """An attr as it is read back."""
    if attr.kind == "shape":
        item = ns["Shape"]
    elif attr.kind == "tensor":
        item = ns["Array"]
    else:
        item = _attr_item(ns, attr, elements)
    return f"{ns['tuple']}[{item}, ...]" if attr.is_list else item


def _attr_item(ns: Namespace, attr: AttrSpec, elements: Elements) -> str:
    if attr.kind == "type":
        return f"{ns['DTypeOf']}[{elements.get(attr.name) or ns['Any']}]"
    if attr.kind == "func":
        return ns["FunctionLike"]
    if attr.kind != "string":
        return ns[attr.kind]
    if attr.allowed is None:
        return f"{ns['str']} | {ns['bytes']}"
    choices = ", ".join(python_literal(as_text(value)) for value in attr.allowed)
    return f"{ns['Literal']}[{choices}]" if choices else ns["Never"]


def _operand(ns: Namespace, arg: ArgSpec, dtype: str) -> str:
    kind = f", {ns.kind(arg.handle)}" if arg.handle else ""
    return f"{ns['Operand']}[{dtype}{kind}]"


def _element(ns: Namespace, arg: ArgSpec, elements: Elements) -> str:
    if arg.dtype:
        return ns[repr(arg.dtype)]
    return elements.get(arg.type_attr) or ns["Any"]


def _any_of(ns: Namespace, attr: AttrSpec) -> list[str]:
    if attr.allowed is None:
        return [ns["Any"]]
    return [ns[repr(dtype)] for dtype in attr.allowed] or [ns["Never"]]
