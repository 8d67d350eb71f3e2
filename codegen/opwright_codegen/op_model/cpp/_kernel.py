"""A kernel for the CPU that does all but compute."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from opwright._inference import without_equations
from opwright._schema import kind_of
from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.op_model._libraries import is_stock
from opwright_codegen.op_model.cpp._registration import (
    Registration,
    is_registered,
    registrations,
)
from opwright_codegen.op_model.cpp._shape_function import (
    ShapeFunction,
    copied_inputs,
    is_list,
    settled_outputs,
    shape_function,
)
from opwright_codegen.op_model.cpp._spelling import Identifiers, position
from opwright_codegen.registry import Entry, dtype_name, quoted
from opwright_proto.op_def_pb2 import OpDef

# Each combination of dtypes is compiled by itself. One attr's dtypes always fit.
_MOST_INSTANTIATIONS = 48
_ATTR_TYPES = {
    "string": "std::string",
    "int": "int64_t",
    "float": "float",
    "bool": "bool",
    "type": "tf::DataType",
    "shape": "tf::PartialTensorShape",
    "tensor": "tf::Tensor",
    "func": "tf::NameAttrList",
}
# Any other dtype has a type of its own name in TensorFlow's namespace.
_ELEMENT_TYPES = {
    **{name: name for name in ("float", "double", "bool")},
    **{f"{u}int{n}": f"{u}int{n}_t" for u in ("", "u") for n in (8, 16, 32, 64)},
    "half": "Eigen::half",
    "string": "tf::tstring",
    "resource": "tf::ResourceHandle",
    "variant": "tf::Variant",
}
_TEMPLATE_NAMES = ("context", "i", "shape", "shapes", "tensor", "registration_")


@dataclass(frozen=True)
class Member:
    """The member of the kernel's class that holds an attr."""

    attr: str
    variable: str
    type: str


@dataclass(frozen=True)
class Argument:
    """An input or an output.

    Attributes:
        index: An expression for the index of its first tensor.
    """

    name: str
    variable: str
    index: str
    is_list: bool
    is_ref: bool


@dataclass(frozen=True)
class Allocation:
    """Where an output comes from. With none of the three, the author must say.

    Attributes:
        like: The variable of the input whose shape it has.
        is_inferred: Whether the shape function gives its shape.
        forwarded: For a ref, the index of the input that it passes on.
    """

    output: Argument
    like: str = ""
    is_inferred: bool = False
    forwarded: str = ""


@dataclass(frozen=True)
class Kernel:
    """One scaffold.

    Attributes:
        parameters: The class's type parameters, by the name of their attr.
        instantiations: The C++ types of those, for each kernel that is registered.
        untyped: The other attrs that give an arg its dtype. One kernel takes all of theirs.
        rule: The op's shape rule, if any, without its equations.
        runs_shapes: Whether each call runs the shape function, to check and to allocate.
        registration: The REGISTER_OP, if this file has to hold it.
        own_shapes: The shape function, if the one that is registered is not the rule's.
    """

    name: str
    class_name: str
    parameters: dict[str, str]
    instantiations: list[tuple[str, ...]]
    untyped: list[str]
    members: list[Member]
    inputs: list[Argument]
    allocations: list[Allocation]
    rule: str
    runs_shapes: bool
    registration: Registration | None
    own_shapes: ShapeFunction | None


def kernel_of(entry: Entry, *, has_cpp: bool) -> Kernel:
    """The scaffold of an op, in a project that has the setting `cpp` or not."""
    op, rule = entry.op_def, without_equations(entry.shape_rule)
    if is_stock(entry):
        message = f"op {quoted(op.name)} is TensorFlow's own"
        raise InputError(Diagnostic(message, entry.location, "name an op of yours"))
    ours = None if is_registered(entry) else registrations([entry])[0]
    shapes = shape_function(op, rule)
    runs_shapes = bool(shapes.branches) and copied_inputs(op, rule) is None
    identifiers = Identifiers(_TEMPLATE_NAMES)
    inputs = _arguments(op.input_arg, identifiers)
    outputs = _arguments(op.output_arg, identifiers)
    typing = {x.type_attr or x.type_list_attr for x in (*op.input_arg, *op.output_arg)}
    dtypes = _template_dtypes([attr for attr in op.attr if attr.name in typing])
    others = [attr for attr in op.attr if attr.name not in dtypes]
    return Kernel(
        name=op.name,
        class_name=f"{op.name.replace('>', '')}Op",
        parameters={name: identifiers.type_parameter(name) for name in dtypes},
        instantiations=[*product(*dtypes.values())],
        untyped=[attr.name for attr in others if attr.name in typing],
        members=[_member(attr, identifiers) for attr in others],
        inputs=inputs,
        allocations=[*_allocations(op, rule, runs_shapes, inputs, outputs)],
        rule=rule,
        runs_shapes=runs_shapes,
        registration=None if has_cpp else ours,
        own_shapes=shapes if runs_shapes and ours is None else None,
    )


def _arguments(
    args: Sequence[OpDef.ArgDef], identifiers: Identifiers
) -> list[Argument]:
    arguments: list[Argument] = []
    for arg in args:
        index = position(
            f"{x.variable}.size()" if x.is_list else "1" for x in arguments
        )
        variable = identifiers.variable(arg.name)
        arguments.append(Argument(arg.name, variable, index, is_list(arg), arg.is_ref))
    return arguments


def _template_dtypes(attrs: Sequence[OpDef.AttrDef]) -> dict[str, list[str]]:
    """The C++ types of each attr that becomes a type parameter, in the op's order."""
    chosen: dict[str, list[str]] = {}
    for attr in attrs:
        names = dict.fromkeys(map(dtype_name, attr.allowed_values.list.type))
        count = prod(map(len, chosen.values())) * len(names)
        if attr.type == "type" and 0 < count <= _MOST_INSTANTIATIONS:
            chosen[attr.name] = [_ELEMENT_TYPES.get(x, f"tf::{x}") for x in names]
    return chosen


def _member(attr: OpDef.AttrDef, identifiers: Identifiers) -> Member:
    kind, holds_list = kind_of(attr.type)
    held = f"std::vector<{_ATTR_TYPES[kind]}>" if holds_list else _ATTR_TYPES[kind]
    return Member(attr.name, identifiers.variable(f"{attr.name}_"), held)


def _allocations(
    op: OpDef,
    rule: str,
    runs_shapes: bool,
    inputs: Sequence[Argument],
    outputs: Sequence[Argument],
) -> Iterator[Allocation]:
    copied = copied_inputs(op, rule) if rule else None
    settled = settled_outputs(op, rule) if runs_shapes else [False] * len(outputs)
    refs = [
        ((arg.type, arg.type_attr), each.index)
        for arg, each in zip(op.input_arg, inputs, strict=True)
        if each.is_ref and not each.is_list
    ]
    for place, (arg, output) in enumerate(zip(op.output_arg, outputs, strict=True)):
        if output.is_ref:
            alike = [i for dtype, i in refs if dtype == (arg.type, arg.type_attr)]
            is_clear = len(alike) == 1 and not output.is_list
            yield Allocation(output, forwarded=alike[0] if is_clear else "")
        elif copied:
            yield Allocation(output, like=inputs[copied[place]].variable)
        else:
            yield Allocation(output, is_inferred=settled[place])
