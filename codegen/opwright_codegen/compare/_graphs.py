"""TensorFlow's rules for a change after which old graphs still load and mean the same."""

import math
from collections.abc import Iterator, Mapping, Sequence

from opwright._formats import PRODUCER
from opwright._schema import Misfit, arrays
from opwright_codegen.compare._changes import (
    DEPRECATION,
    INPUTS,
    OUTPUTS,
    Break,
    attr_subject,
)
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.tensor_pb2 import TensorProto

# A few bytes can describe a huge tensor. Past this size, only equal bytes are equal.
_MOST_DECODED_ELEMENTS = 2**24

_Attrs = Mapping[str, OpDef.AttrDef]
# An arg as a graph sees it: its length attr, then a dtype or the attr that holds one.
_Slot = tuple[str, int | str]


def graph_breaks(old: OpDef, new: OpDef) -> Iterator[Break]:
    """Why graphs saved with `old` would not work with `new`. Both must be valid."""
    old_attrs = {attr.name: attr for attr in old.attr}
    new_attrs = {attr.name: attr for attr in new.attr}
    defaulted = {}
    for name, attr in old_attrs.items():
        for reason in _attr_breaks(attr, new_attrs.get(name)):
            yield Break(attr_subject(name), reason)
    for name, attr in new_attrs.items():
        if name in old_attrs:
            continue
        if attr.HasField("default_value"):
            defaulted[name] = attr
        else:
            yield Break(attr_subject(name), "the new attr has no default")
    for reason in _arg_breaks(old.input_arg, new.input_arg, defaulted, INPUTS):
        yield Break(INPUTS, reason)
    for reason in _arg_breaks(old.output_arg, new.output_arg, defaulted, OUTPUTS):
        yield Break(OUTPUTS, reason)
    if (version := first_refused_version(new)) < first_refused_version(old):
        yield Break(DEPRECATION, f"TensorFlow refuses those of version {version} on")


def first_refused_version(op: OpDef) -> float:
    """The lowest graph version, up to ours, that cannot hold the op; or infinity."""
    is_removed = op.HasField("deprecation") and op.deprecation.version <= PRODUCER
    return op.deprecation.version if is_removed else math.inf


def same_value(old: AttrValue, new: AttrValue) -> bool:
    if old.SerializeToString(deterministic=True) == new.SerializeToString(
        deterministic=True
    ):
        return True
    if old.HasField("tensor") and new.HasField("tensor"):
        return _same_tensor(old.tensor, new.tensor)
    if old.HasField("func") and new.HasField("func"):
        return (
            old.func.name == new.func.name
            and set(old.func.attr) == set(new.func.attr)
            and all(
                same_value(old.func.attr[k], new.func.attr[k]) for k in old.func.attr
            )
        )
    return False


def narrowings(old: OpDef.AttrDef, new: OpDef.AttrDef) -> Iterator[str]:
    """Why a value that suited the old attr may not suit the new one."""
    if old.type != new.type:
        yield f"it no longer takes a value of type {old.type}"
        return
    if new.HasField("allowed_values"):
        before, after = old.allowed_values.list, new.allowed_values.list
        if not (
            old.HasField("allowed_values")
            and set(before.type) <= set(after.type)
            and set(before.s) <= set(after.s)
        ):
            yield "it allows fewer values"
    if new.has_minimum and (not old.has_minimum or new.minimum > old.minimum):
        yield "its minimum is higher"


def _attr_breaks(old: OpDef.AttrDef, new: OpDef.AttrDef | None) -> Iterator[str]:
    if new is None:
        yield "old nodes may set the attr"
        return
    yield from narrowings(old, new)
    if old.HasField("default_value") and not (
        new.HasField("default_value")
        and same_value(old.default_value, new.default_value)
    ):
        yield "nodes that leave it out rely on the old default"


def _arg_breaks(
    old: Sequence[OpDef.ArgDef],
    new: Sequence[OpDef.ArgDef],
    defaulted: _Attrs,
    subject: str,
) -> Iterator[str]:
    before = list(_slots(old, {}, len(old)))
    after = list(_slots(new, defaulted, len(old) + 1))
    if [slot for slot, _ in before] != [slot for slot, _ in after]:
        yield f"the {subject} differ in number, order or type"
        return
    for (_, was), (_, now) in zip(before, after, strict=True):
        if subject == INPUTS and now.is_ref and not was.is_ref:
            yield f"{was.name} now needs a ref"
        if subject == OUTPUTS and was.is_ref and not now.is_ref:
            yield f"{was.name} is no longer a ref"
        if subject == OUTPUTS and was.name != now.name:
            yield f"function bodies refer to {was.name} by name"


def _slots(
    args: Sequence[OpDef.ArgDef], defaulted: _Attrs, most_repeats: int
) -> Iterator[tuple[_Slot, OpDef.ArgDef]]:
    """Flattens args as an old graph gets them: with the new attrs at their defaults."""
    for arg in args:
        if arg.type_list_attr in defaulted:
            for dtype in defaulted[arg.type_list_attr].default_value.list.type:
                yield ("", dtype), arg
            continue
        kind = arg.type or arg.type_attr or arg.type_list_attr
        if arg.type_attr in defaulted:
            kind = defaulted[arg.type_attr].default_value.type
        if arg.number_attr in defaulted:
            count = defaulted[arg.number_attr].default_value.i
            yield from [(("", kind), arg)] * min(count, most_repeats)
        else:
            yield (arg.number_attr, kind), arg


def _same_tensor(old: TensorProto, new: TensorProto) -> bool:
    shape = [dim.size for dim in old.tensor_shape.dim]
    if (
        old.dtype != new.dtype
        or shape != [dim.size for dim in new.tensor_shape.dim]
        or math.prod(shape) > _MOST_DECODED_ELEMENTS
    ):
        return False
    try:
        before, after = arrays.decode(old), arrays.decode(new)
    except (Misfit, ValueError):
        return False
    if before.dtype.hasobject:
        return bool((before == after).all())
    return before.tobytes() == after.tobytes()
