"""TensorFlow's rules for a valid OpDef, and ours that every part has a name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opwright._schema import FIELDS
from opwright_codegen.registry._dtypes import (
    DTYPE_NAMES,
    DTYPES_BY_NAME,
    PLAIN_DTYPES,
    dtype_name,
)
from opwright_codegen.registry._faults import Fault, did_you_mean, quoted
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.op_def_pb2 import OpDef

# Each attr type, with the field of its elements and whether it is a list.
ATTR_TYPES = {kind: (field, False) for kind, field in FIELDS.items()} | {
    f"list({kind})": (field, True) for kind, field in FIELDS.items()
}

_OP_NAME = re.compile(r"[A-Z][A-Za-z0-9_]*(?:>[A-Z][A-Za-z0-9_]*)*")
_ATTR_TYPE_FOR = {
    "type_attr": "type",
    "type_list_attr": "list(type)",
    "number_attr": "int",
}


def op_faults(op: OpDef) -> Iterator[Fault]:
    """Every rule that an op breaks."""
    for path, message, fix in _op_faults(op):
        yield Fault(path, f"op {quoted(op.name)}: {message}", fix)


def arg_faults(arg: OpDef.ArgDef) -> Iterator[Fault]:
    """The rules that an arg breaks, whatever its op."""
    if bool(arg.type) + bool(arg.type_attr) + bool(arg.type_list_attr) != 1:
        yield Fault(
            (),
            "it needs exactly one of type, type_attr and type_list_attr",
            'give it either a dtype (type: DT_FLOAT) or an attr (type_attr: "T")',
        )
    if arg.number_attr and arg.type_list_attr:
        yield Fault(
            ("number_attr",),
            "number_attr excludes type_list_attr",
            "drop number_attr: the list of types sets the length",
        )
    if arg.type and arg.type not in PLAIN_DTYPES:
        yield Fault(("type",), *_bad_dtype(arg.type))


def value_faults(value: AttrValue, attr: OpDef.AttrDef) -> Iterator[tuple[str, str]]:
    """Why a value does not suit an attr, as messages with their fixes."""
    if attr.type not in ATTR_TYPES:
        return
    field, is_list = ATTR_TYPES[attr.type]
    if wrong_kind := _kind_fault(value, field, is_list):
        yield wrong_kind
        return
    elements = elements_of(value, attr.type)
    if attr.has_minimum and is_list and len(elements) < attr.minimum:
        yield (
            f"the length {len(elements)} is below the minimum of {attr.minimum}",
            "lengthen the list, or lower the minimum",
        )
    if attr.has_minimum and attr.type == "int" and value.i < attr.minimum:
        yield (
            f"{value.i} is below the minimum of {attr.minimum}",
            "raise the value, or lower the minimum",
        )
    if not attr.HasField("allowed_values"):
        return
    if field not in ("s", "type"):
        yield (
            f"TensorFlow cannot hold a value of type {attr.type} against allowed_values",
            "drop allowed_values, which is for types and strings",
        )
        return
    allowed = set(getattr(attr.allowed_values.list, field))
    for element in elements:
        if element not in allowed:
            shown = dtype_name(element) if field == "type" else repr(element)[1:]
            yield f"{shown} is not among the allowed values", "allow it, or use another"
            return


def elements_of(value: AttrValue, attr_type: str) -> Sequence[Any]:
    """The items of a list, or a scalar alone."""
    field, is_list = ATTR_TYPES[attr_type]
    return getattr(value.list, field) if is_list else [getattr(value, field)]


def _op_faults(op: OpDef) -> Iterator[Fault]:
    if not op.name.startswith("_") and not _OP_NAME.fullmatch(op.name):
        yield Fault(
            ("name",),
            "this is not a valid op name",
            "start with a capital, then use letters, digits and _, as in ZeroOut or Lab>Twice",
        )
    attrs = {attr.name: attr for attr in op.attr}
    seen: dict[str, str] = {}
    for field, noun in (
        ("attr", "attr"),
        ("input_arg", "input"),
        ("output_arg", "output"),
    ):
        for index, part in enumerate(getattr(op, field)):
            name = part.name
            if field == "attr":
                faults = [*_attr_faults(part)]
            else:
                faults = [*arg_faults(part), *_reference_faults(part, attrs)]
            if not name:
                faults.append(Fault((), "it has no name", 'add name: "..."'))
            elif name in seen:
                taken = f"an {seen[name]} has the same name"
                fix = "rename one: inputs, outputs and attrs share their names"
                faults.append(Fault(("name",), taken, fix))
            seen.setdefault(name, noun)
            for path, message, fix in faults:
                yield Fault(
                    (field, index, *path), f"{noun} {quoted(name)}: {message}", fix
                )


def _attr_faults(attr: OpDef.AttrDef) -> Iterator[Fault]:
    if attr.name in DTYPES_BY_NAME:
        yield Fault(("name",), "an attr may not be named like a dtype", "rename it")
    if attr.type not in ATTR_TYPES:
        kinds = f"use one of {', '.join(FIELDS)}, or list(...) of one"
        yield Fault(
            ("type",),
            f"{quoted(attr.type)} is not an attr type",
            did_you_mean(attr.type, ATTR_TYPES, kinds),
        )
        return
    field, is_list = ATTR_TYPES[attr.type]
    if not attr.has_minimum:
        if attr.minimum:
            yield Fault(
                ("minimum",), "minimum needs has_minimum", "add has_minimum: true"
            )
    elif not is_list and attr.type != "int":
        yield Fault(
            ("has_minimum",), "only an int or a list can have a minimum", "drop it"
        )
    elif is_list and attr.minimum < 0:
        yield Fault(
            ("minimum",), "a list's least length cannot be negative", "use 0 or more"
        )
    if attr.HasField("allowed_values") and (
        wrong_kind := _kind_fault(attr.allowed_values, field, is_list=True)
    ):
        message, fix = wrong_kind
        yield Fault(("allowed_values",), f"in allowed_values, {message}", fix)
    elif attr.HasField("default_value"):
        for message, fix in value_faults(attr.default_value, attr):
            yield Fault(("default_value",), f"in the default, {message}", fix)


def _reference_faults(
    arg: OpDef.ArgDef, attrs: Mapping[str, OpDef.AttrDef]
) -> Iterator[Fault]:
    for field, attr_type in _ATTR_TYPE_FOR.items():
        name = getattr(arg, field)
        if not name:
            continue
        attr = attrs.get(name)
        if attr is None:
            # The search is bounded, so that a huge op with many faults stays linear.
            near = attrs if len(attrs) <= 100 else ()
            declare = f"declare an attr {quoted(name)} of type {attr_type}"
            yield Fault(
                (field,),
                f"there is no attr {quoted(name)}",
                did_you_mean(name, near, declare),
            )
        elif attr.type != attr_type:
            if attr.type in ATTR_TYPES:
                yield Fault(
                    (field,),
                    f"{field} needs an attr of type {attr_type}, but {quoted(name)} is {attr.type}",
                    f"name another attr, or make this one {attr_type}",
                )
        elif field == "number_attr" and (not attr.has_minimum or attr.minimum < 0):
            yield Fault(
                (field,),
                f"the length attr {quoted(name)} needs a minimum of 0 or more",
                "add has_minimum: true minimum: 1 to the attr",
            )


def _kind_fault(value: AttrValue, field: str, is_list: bool) -> tuple[str, str] | None:
    held = value.WhichOneof("value")
    if is_list:
        fits = held in (None, "list") and all(
            each.name == field for each, _ in value.list.ListFields()
        )
    else:
        fits = held == field
    if not fits:
        form = f"{field} {{ ... }}" if field in ("shape", "tensor", "func") else None
        if is_list:
            form = f"list {{ {form or f'{field}: [...]'} }}"
        return (
            "the value is of the wrong kind",
            f"write {{ {form or f'{field}: ...'} }}",
        )
    if field == "type":
        for dtype in value.list.type if is_list else [value.type]:
            if dtype not in PLAIN_DTYPES:
                return _bad_dtype(dtype)
    return None


def _bad_dtype(dtype: int) -> tuple[str, str]:
    if dtype in DTYPE_NAMES:
        fix = "use the plain dtype, with is_ref: true on the arg"
        return f"{dtype_name(dtype)} is a ref dtype", fix
    return f"{dtype_name(dtype)} is not a dtype", "use one such as DT_FLOAT"
