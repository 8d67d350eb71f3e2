"""The kinds of handles, which ApiDefs give to resource and variant args."""

from opwright_codegen.registry._entries import Entry
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.types_pb2 import DT_RESOURCE, DT_VARIANT

ANY_KIND = "Any"


def handle_dtypes(op: OpDef, arg: OpDef.ArgDef) -> frozenset[int]:
    """The dtypes that an arg may have, if each is resource or variant. Else empty."""
    dtypes = frozenset([arg.type])
    for attr in op.attr if not arg.type else ():
        if attr.name in (arg.type_attr, arg.type_list_attr):
            dtypes = frozenset(attr.allowed_values.list.type)
    return dtypes if dtypes <= {DT_RESOURCE, DT_VARIANT} else frozenset()


def handle_args(op: OpDef) -> dict[str, frozenset[int]]:
    """The `handle_dtypes` of each input and output that is a handle, by its name."""
    args = (*op.input_arg, *op.output_arg)
    return {arg.name: dtypes for arg in args if (dtypes := handle_dtypes(op, arg))}


def handle_kinds(entry: Entry) -> dict[str, str]:
    """The kind of each input and output that has one, by the OpDef's names."""
    args = (*entry.api_def.in_arg, *entry.api_def.out_arg)
    return {arg.name: arg.handle for arg in args if arg.handle not in ("", ANY_KIND)}
