"""The kinds of handles, which ApiDefs give to resource and variant args."""

import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from opwright import handles
from opwright_codegen._diagnostics import Diagnostic
from opwright_codegen.registry._documents import Document
from opwright_codegen.registry._entries import Entry
from opwright_codegen.registry._faults import Fault, FieldPath, nearest, quoted
from opwright_proto.api_def_pb2 import ApiDefs
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.types_pb2 import DT_RESOURCE, DT_VARIANT

ANY_KIND = "Any"
# The dtype of each kind that `opwright.handles` defines.
STOCK_KINDS: Mapping[str, int] = {
    name: getattr(handles, name)._dtype.enum for name in handles.__all__
}

_NOUNS: Mapping[int, str] = {DT_RESOURCE: "resource", DT_VARIANT: "variant"}
_CLASS_NAME = re.compile("[A-Z][A-Za-z0-9]{0,59}")
_NEAR = 0.8  # Two swapped letters of five.

# A kind, the op that it is stated for (none in a recurring entry), and the arg.
_Statement = tuple[str, str, str]
_Place = tuple[Document[ApiDefs], FieldPath]


def _handle_dtypes(op: OpDef, arg: OpDef.ArgDef) -> frozenset[int]:
    """The dtypes that an arg may have, if each is resource or variant. Else empty."""
    dtypes = frozenset([arg.type])
    for attr in op.attr if not arg.type else ():
        if attr.name in (arg.type_attr, arg.type_list_attr):
            dtypes = frozenset(attr.allowed_values.list.type)
    return dtypes if dtypes <= _NOUNS.keys() else frozenset()


def handle_args(op: OpDef) -> dict[str, frozenset[int]]:
    """The possible dtypes of each input and output that is a handle, by its name."""
    args = (*op.input_arg, *op.output_arg)
    return {arg.name: dtypes for arg in args if (dtypes := _handle_dtypes(op, arg))}


def handle_kinds(entry: Entry) -> dict[str, str]:
    """The kind of each input and output that has one, by the OpDef's names."""
    args = (*entry.api_def.in_arg, *entry.api_def.out_arg)
    return {arg.name: arg.handle for arg in args if arg.handle not in ("", ANY_KIND)}


def kind_diagnostics(
    documents: Sequence[Document[ApiDefs]], entries: Mapping[str, Entry]
) -> Iterator[Diagnostic]:
    """The errors and warnings in the kinds, once the layers are merged into `entries`."""
    places: dict[_Statement, _Place] = {}
    for document in documents:
        for statement, path in _statements(document.message):
            places[statement] = document, path
            kind, op, arg = statement
            if not _CLASS_NAME.fullmatch(kind) or keyword.iskeyword(kind):
                yield from document.diagnose(path, [_bad_name(kind)])
            elif op in entries and _is_plain_tensor(entries[op].op_def, arg):
                message = f"{quoted(arg)} of {quoted(op)} has a kind, but is no handle"
                fix = "remove it: only an arg that must be a resource or a variant has one"
                yield from document.diagnose(path, [Fault((), message, fix)])
            elif (meant := _nearest(kind)) and meant != kind:
                message = f"the kind {quoted(kind)} is new, but close to {meant!r}"
                fix = f"write {meant!r}, or give your own kind a more distinct name"
                for each in document.diagnose(path, [Fault((), message, fix)]):
                    yield replace(each, severity="warning")
    # A recurring entry may clash on a hundred ops. The first stands for them all.
    clashes: dict[_Statement, Fault] = {}
    for (kind, op, arg), fault in _dtype_clashes(entries):
        clashes.setdefault((kind, op if (kind, op, arg) in places else "", arg), fault)
    for statement, fault in clashes.items():
        document, path = places[statement]
        yield from document.diagnose(path, [fault])


def _statements(file: ApiDefs) -> Iterator[tuple[_Statement, FieldPath]]:
    for field in "in_arg", "out_arg":
        for index, item in enumerate(getattr(file, field)):
            if item.handle:
                yield (item.handle, "", item.name), (field, index, "handle")
        for number, layer in enumerate(file.op):
            for index, item in enumerate(getattr(layer, field)):
                if item.handle:
                    path = "op", number, field, index, "handle"
                    yield (item.handle, layer.graph_op_name, item.name), path


def _is_plain_tensor(op: OpDef, name: str) -> bool:
    args = (*op.input_arg, *op.output_arg)
    return any(arg.name == name and not _handle_dtypes(op, arg) for arg in args)


def _nearest(kind: str) -> str:
    if kind in STOCK_KINDS:
        return kind
    return nearest(kind, (*STOCK_KINDS, ANY_KIND), _NEAR)


def _bad_name(kind: str) -> Fault:
    meant = _nearest(kind)
    rule = "write a capital, then up to 59 ASCII letters and digits, and no keyword"
    return Fault(
        (),
        f"the kind {quoted(kind)} is no plain class name",
        f"did you mean {meant!r}?" if meant else rule,
    )


def _dtype_clashes(entries: Mapping[str, Entry]) -> Iterator[tuple[_Statement, Fault]]:
    """Each arg whose dtype is not the one that its kind was first seen with."""
    firsts = {kind: (dtype, "TensorFlow's ops") for kind, dtype in STOCK_KINDS.items()}
    for op, entry in entries.items():
        for arg, kind in handle_kinds(entry).items():
            subject = f"{quoted(arg)} of {quoted(op)}"
            for dtype in sorted(handle_args(entry.op_def).get(arg, ())):
                first, user = firsts.setdefault(kind, (dtype, subject))
                if dtype != first:
                    message = (
                        f"the kind {quoted(kind)} is a {_NOUNS[dtype]} for {subject}, "
                        f"but a {_NOUNS[first]} for {user}"
                    )
                    fix = f"a kind has one dtype: name another kind, or {ANY_KIND!r}"
                    yield (kind, op, arg), Fault((), message, fix)
