"""An op as a use of TensorFlow's macro REGISTER_OP."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import text_format

from opwright._inference import without_equations
from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.op_model._libraries import is_stock
from opwright_codegen.op_model.cpp._shape_function import ShapeFunction, shape_function
from opwright_codegen.op_model.cpp._spelling import literal
from opwright_codegen.registry import (
    ATTR_TYPES,
    Entry,
    Registry,
    arg_spec,
    attr_spec,
    is_cpp,
    quoted,
)
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.types_pb2 import DT_RESOURCE

_FLAGS = {
    "is_commutative": "SetIsCommutative",
    "is_aggregate": "SetIsAggregate",
    "is_stateful": "SetIsStateful",
    "allows_uninitialized_input": "SetAllowsUninitializedInput",
    "is_distributed_communication": "SetIsDistributedCommunication",
}
_ARG_NAME = re.compile(r"[a-z][a-z0-9_]*")
_ATTR_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
# TensorFlow takes such a line for the start of an arg's or an attr's text.
_ITEM_START = re.compile(rf"^(?={_ATTR_NAME.pattern}[ \t\r\f\v]*:)", re.MULTILINE)


@dataclass(frozen=True)
class Registration:
    """One REGISTER_OP.

    Attributes:
        calls: Each call on the macro that states the signature, with its arguments.
        full_types: For each arg that has a full type, its accessor and the type's text.
        doc: The argument of `Doc`; empty if the op has no docs.
    """

    name: str
    calls: tuple[str, ...]
    full_types: tuple[tuple[str, str], ...]
    shapes: ShapeFunction
    doc: str


def registrations_of(registry: Registry) -> list[Registration]:
    """A registration for each op that nothing else registers, with a wrapper or not.

    Raises:
        InputError: If there is no such op, or the macro cannot state one.
    """
    entries = [x for x in registry.entries.values() if not is_registered(x)]
    if not entries:
        message = "cpp has no op to register: each is TensorFlow's own, or comes from a library or from C++"
        fix = "add your OpDefs with --ops, or drop the setting cpp"
        raise InputError(Diagnostic(message, fix=fix))
    return registrations(entries)


def is_registered(entry: Entry) -> bool:
    """Whether TensorFlow, a library or the user's C++ registers the op. Twice is fatal."""
    source = Path(entry.location.path)
    return is_stock(entry) or entry.library is not None or is_cpp(source)


def registrations(entries: Sequence[Entry]) -> list[Registration]:
    stock_names = _bundled.op_names()
    faults = []
    for entry in entries:
        name, found = entry.op_def.name, [*obstacles(entry.op_def)]
        if name in stock_names:
            fix = f"rename it, or keep TensorFlow's ops in a file named {_bundled.TENSORFLOW_OPS.name}"
            found.append(("TensorFlow has an op of this name", fix))
        subject = f"REGISTER_OP cannot state op {quoted(name)}"
        faults += [Diagnostic(f"{subject}: {x}", entry.location, f) for x, f in found]
    if faults:
        raise InputError(*faults)
    return [_registration(x.op_def, without_equations(x.shape_rule)) for x in entries]


def obstacles(op: OpDef) -> Iterator[tuple[str, str]]:
    """Each reason why the macro cannot give this very OpDef, with a fix."""
    args = [*op.input_arg, *op.output_arg]
    for arg in args:
        name = quoted(arg.name)
        if not _ARG_NAME.fullmatch(arg.name):
            yield f"the arg {name} has a name that it does not take", "start with a-z, then use a-z, 0-9 and _"
        if arg.handle_data:
            yield f"the arg {name} has handle_data", "remove it"
    if not op.is_stateful and any(arg.type == DT_RESOURCE for arg in args):
        yield "it makes every op with a resource arg stateful", "add is_stateful: true"
    if op.control_output:
        yield "the op has a control_output, which is for functions", "remove it"
    type_lists = {arg.type_list_attr for arg in args}
    for attr in op.attr:
        name, (field, _) = quoted(attr.name), ATTR_TYPES[attr.type]
        if not _ATTR_NAME.fullmatch(attr.name):
            yield f"the attr {name} has a name that it does not take", "start with a letter, then use letters, digits and _"
        if attr.name in type_lists and not attr.has_minimum:
            yield f"it gives a minimum to the attr {name}, an arg's list of types", "add has_minimum: true to the attr, with minimum: 0 or more"
        if attr.HasField("allowed_values") and not (
            field in ("s", "type") and getattr(attr.allowed_values.list, field)
        ):
            yield f"the allowed_values of the attr {name} list no dtype or string", "remove them"


def _registration(op: OpDef, rule: str) -> Registration:
    calls = [
        *(f"Input({literal(arg_spec(arg))})" for arg in op.input_arg),
        *(f"Output({literal(arg_spec(arg))})" for arg in op.output_arg),
        *(f"Attr({literal(attr_spec(attr))})" for attr in op.attr),
        *(f"{call}()" for field, call in _FLAGS.items() if getattr(op, field)),
    ]
    if op.HasField("deprecation"):
        version, explanation = op.deprecation.version, op.deprecation.explanation
        calls.append(f"Deprecated({version}, {literal(explanation)})")
    full_types = tuple(
        (
            f"mutable_{field}({index})",
            literal(
                text_format.MessageToString(
                    arg.experimental_full_type, as_one_line=True
                )
            ),
        )
        for field in ("input_arg", "output_arg")
        for index, arg in enumerate(getattr(op, field))
        if arg.HasField("experimental_full_type")
    )
    doc = _doc(op)
    shapes = shape_function(op, rule)
    return Registration(op.name, tuple(calls), full_types, shapes, doc and literal(doc))


def _doc(op: OpDef) -> str:
    """The text for `Doc`: a line of summary, the description, and `name: text` items."""
    parts: list[OpDef.ArgDef | OpDef.AttrDef] = [
        *op.input_arg,
        *op.output_arg,
        *op.attr,
    ]
    items = [
        f"{part.name}: " + re.sub(r"\n(?=.)", "\n  ", part.description)
        for part in parts
        if part.description
    ]
    body = [*filter(None, [_ITEM_START.sub(" ", op.description), "\n".join(items)])]
    summary = op.summary.replace("\n", " ")
    if body and not summary.strip():
        summary = op.name  # Or the next line would be taken for the summary.
    # tf.load_op_library runs Python that has this text in a docstring, unescaped.
    return re.sub('""(?=")', '"" ', "\n\n".join([summary, *body]))
