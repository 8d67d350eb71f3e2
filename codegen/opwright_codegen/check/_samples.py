"""Made-up arguments that an op's OpDef allows, worked out from the OpDef alone."""

from dataclasses import dataclass
from typing import Any

import opwright as ow
from opwright._schema import DTYPES_BY_ENUM, FIELDS, OpSpec, kind_of, read_attr
from opwright.wrapper import OneOutput, build
from opwright_codegen.registry import Entry
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.types_pb2 import DT_FLOAT

_LONGEST_LIST = 10_000


class _Source(OneOutput[Any]):
    """Stands for any op's output. Being a ref, it may feed every kind of input."""

    _spec = OpSpec("""
        name: "VariableV2"
        output_arg { name: "ref" type_attr: "dtype" is_ref: true }
        attr { name: "dtype" type: "type" }
        """)


class NoSampleError(Exception):
    """No call can be made up for the op."""


@dataclass(frozen=True)
class Sample:
    """A call, and the node that it must build. Keys are the OpDef's names.

    Attributes:
        input_dtypes: For each input arg, the `DataType` of each of its tensors.
        arguments: What to pass for the attrs that are passed.
        attrs: Every attr of the node.
        output_dtypes: For each output arg, the `DataType` of each of its tensors.
    """

    input_dtypes: dict[str, list[int]]
    arguments: dict[str, Any]
    attrs: dict[str, AttrValue]
    output_dtypes: dict[str, list[int]]


def sample(entry: Entry, *, with_options: bool) -> Sample:
    """A call with the required attrs, and if asked, other values for the optional."""
    op = entry.op_def
    inferred = inferred_attrs(op)
    attrs, arguments = {}, {}
    for attr, api in zip(op.attr, entry.api_def.attr, strict=True):
        default = api.default_value if api.HasField("default_value") else None
        if default is not None and attr.name not in inferred and not with_options:
            attrs[attr.name] = default
            continue
        attrs[attr.name] = _made_up(op, attr, default)
        if attr.name not in inferred:
            arguments[attr.name] = _as_argument(attr, attrs[attr.name])
    inputs, outputs = (
        {arg.name: _arg_dtypes(arg, attrs) for arg in args}
        for args in (op.input_arg, op.output_arg)
    )
    return Sample(inputs, arguments, attrs, outputs)


def inferred_attrs(op: OpDef) -> set[str]:
    names = ((a.type_attr, a.number_attr, a.type_list_attr) for a in op.input_arg)
    return {name for three in names for name in three if name}


def is_list(arg: OpDef.ArgDef) -> bool:
    return bool(arg.number_attr or arg.type_list_attr)


def operand(scope: ow.Scope, data_type: int) -> ow.Operand[Any]:
    attrs = {"dtype": DTYPES_BY_ENUM[data_type]}
    result: ow.Operand[Any] = build(_Source, scope, attrs=attrs)
    return result


def normalized(attr: OpDef.AttrDef, value: AttrValue) -> bytes:
    """Equal for equal values: an empty list has two encodings, and NaN is not NaN."""
    if attr.type.startswith("list(") and not value.list.ListFields():
        return b""
    return value.SerializeToString(deterministic=True)


def _made_up(op: OpDef, attr: OpDef.AttrDef, default: AttrValue | None) -> AttrValue:
    """A valid value; where there is a choice, not the default, so that it shows."""
    kind, is_list_attr = kind_of(attr.type)
    field = FIELDS[kind]
    counts = any(a.number_attr == attr.name for a in (*op.input_arg, *op.output_arg))
    if (counts or is_list_attr) and attr.minimum > _LONGEST_LIST:
        raise NoSampleError
    by_kind: dict[str, list[Any]] = {
        "string": [b"a", b"b"],
        "int": [max(attr.minimum, 2), min(max(attr.minimum, 2) + 1, 2**63 - 1)],
        "float": [0.5, 0.25],
        "bool": [True, False],
        "type": [DT_FLOAT, ow.Int64.enum],
        "shape": [{"dim": [{"size": 2}]}],
        "tensor": [{"dtype": DT_FLOAT, "tensor_shape": {}, "float_val": [1.0]}],
        "func": [{"name": "f"}],
    }
    choices = by_kind[kind]
    if attr.HasField("allowed_values") and kind in ("type", "string"):
        choices = list(getattr(attr.allowed_values.list, field))
    if not choices:
        raise NoSampleError
    if is_list_attr:
        items = [choices[n % len(choices)] for n in range(max(attr.minimum, 2))]
        return AttrValue(list=AttrValue.ListValue(**{field: items}))
    values = [AttrValue(**{field: choice}) for choice in choices[:2]]
    return values[-1] if values[0] == default else values[0]


def _as_argument(attr: OpDef.AttrDef, value: AttrValue) -> Any:
    return read_attr(*kind_of(attr.type), value)


def _arg_dtypes(arg: OpDef.ArgDef, attrs: dict[str, AttrValue]) -> list[int]:
    if arg.type_list_attr:
        return list(attrs[arg.type_list_attr].list.type)
    count = attrs[arg.number_attr].i if arg.number_attr else 1
    if count > _LONGEST_LIST:
        raise NoSampleError
    return [arg.type or attrs[arg.type_attr].type] * count
