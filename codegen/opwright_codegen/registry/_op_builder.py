"""A fluent builder of one op."""

from copy import deepcopy
from typing import Self, TypeAlias

from opwright_codegen._diagnostics import Diagnostic
from opwright_codegen.registry._arg_builder import ArgDefBuilder, raise_faults
from opwright_codegen.registry._faults import Fault, did_you_mean, quoted
from opwright_codegen.registry._format import format_ops
from opwright_codegen.registry._rules import op_faults
from opwright_codegen.registry._specs import OpDefError, parse_attr, parse_doc
from opwright_proto.op_def_pb2 import OpDef

ArgLike: TypeAlias = str | ArgDefBuilder | OpDef.ArgDef


class OpDefBuilder:
    """Builds an `OpDef`. Each method but `build` and `to_text` returns a builder.

    An arg is a spec string of REGISTER_OP, an `ArgDefBuilder` or a message, and is copied
    when given. One that is already there is picked by its index or name. A malformed spec
    raises `OpDefError` at once; all else is checked by `build`, so order does not matter.
    """

    def __init__(self, name: str = "") -> None:
        self._op = OpDef(name=name)  # Everything but the args and the doc.
        self._inputs: list[ArgDefBuilder] = []
        self._outputs: list[ArgDefBuilder] = []
        self._doc: str | None = None

    def set_name(self, name: str) -> Self:
        """Sets the op's name."""
        self._op.name = name
        return self

    def add_input(self, arg: ArgLike) -> Self:
        """Adds an input after the others, from a spec such as "x: T", a builder or a message."""
        return self.insert_input(len(self._inputs), arg)

    def insert_input(self, index: int, arg: ArgLike) -> Self:
        """Adds an input at a position among the others."""
        self._inputs.insert(index, _as_builder(arg))
        return self

    def replace_input(self, which: int | str, arg: ArgLike) -> Self:
        """Puts another input in the place of one."""
        self._inputs[_find(which, self._inputs, "input")] = _as_builder(arg)
        return self

    def remove_input(self, which: int | str) -> Self:
        """Removes an input."""
        del self._inputs[_find(which, self._inputs, "input")]
        return self

    def add_output(self, arg: ArgLike) -> Self:
        """Adds an output after the others, from a spec such as "x: T", a builder or a message."""
        return self.insert_output(len(self._outputs), arg)

    def insert_output(self, index: int, arg: ArgLike) -> Self:
        """Adds an output at a position among the others."""
        self._outputs.insert(index, _as_builder(arg))
        return self

    def replace_output(self, which: int | str, arg: ArgLike) -> Self:
        """Puts another output in the place of one."""
        self._outputs[_find(which, self._outputs, "output")] = _as_builder(arg)
        return self

    def remove_output(self, which: int | str) -> Self:
        """Removes an output."""
        del self._outputs[_find(which, self._outputs, "output")]
        return self

    def add_attr(self, attr: str | OpDef.AttrDef, description: str = "") -> Self:
        """Adds an attr, from a spec such as "T: {float, int32} = DT_FLOAT" or a message."""
        given = parse_attr(attr) if isinstance(attr, str) else attr
        added = self._op.attr.add()
        added.MergeFromString(given.SerializeToString())
        added.description = description or added.description
        return self

    def remove_attr(self, which: int | str) -> Self:
        """Removes an attr."""
        del self._op.attr[_find(which, list(self._op.attr), "attr")]
        return self

    def add_control_output(self, name: str) -> Self:
        """Adds a control output with this name."""
        self._op.control_output.append(name)
        return self

    def set_summary(self, summary: str) -> Self:
        """Sets the line that says what the op does."""
        self._op.summary = summary
        return self

    def set_description(self, description: str) -> Self:
        """Sets the text that documents the op after its summary."""
        self._op.description = description
        return self

    def set_doc(self, doc: str) -> Self:
        """Documents the op as `.Doc` does: a summary, a description, then `name: text`."""
        self._doc = doc
        return self

    def set_deprecated(self, version: int, explanation: str) -> Self:
        """Bars the op from graphs produced at GraphDef `version` or later."""
        self._op.deprecation.version = version
        self._op.deprecation.explanation = explanation
        return self

    def set_is_stateful(self, value: bool = True) -> Self:
        """Sets whether the op has state or effects, so that TensorFlow never folds or merges it."""
        self._op.is_stateful = value
        return self

    def set_is_commutative(self, value: bool = True) -> Self:
        """Sets whether the two inputs may be swapped."""
        self._op.is_commutative = value
        return self

    def set_is_aggregate(self, value: bool = True) -> Self:
        """Sets whether the op combines two or more inputs, in any order and grouping."""
        self._op.is_aggregate = value
        return self

    def set_allows_uninitialized_input(self, value: bool = True) -> Self:
        """Sets whether an input may be a reference that has no value yet."""
        self._op.allows_uninitialized_input = value
        return self

    def set_is_distributed_communication(self, value: bool = True) -> Self:
        """Sets whether the op sends or receives between processes."""
        self._op.is_distributed_communication = value
        return self

    def clone(self) -> Self:
        """Returns a builder with the same fields, which changes apart from this one."""
        return deepcopy(self)

    def merge_from(self, op: OpDef) -> Self:
        """Takes each field that `op` has set, and appends its args and attrs."""
        self._op.MergeFromString(op.SerializeToString())
        self._inputs += map(_as_builder, self._op.input_arg)
        self._outputs += map(_as_builder, self._op.output_arg)
        del self._op.input_arg[:], self._op.output_arg[:]
        return self

    def build(self) -> OpDef:
        """Returns the op as a new `OpDef`.

        Raises:
            OpDefError: With every rule that the op breaks.
        """
        op, doc_faults = self._unchecked()
        raise_faults([*op_faults(op), *doc_faults])
        return op

    def _unchecked(self) -> tuple[OpDef, list[Fault]]:
        """The op, which may break rules, and the faults of its doc."""
        op = deepcopy(self._op)
        attrs = {attr.name: attr for attr in op.attr}
        op.input_arg.extend([arg._within(op, attrs) for arg in self._inputs])
        op.output_arg.extend([arg._within(op, attrs) for arg in self._outputs])
        return op, [] if self._doc is None else _document(op, self._doc)

    def to_text(self) -> str:
        """Returns the built op as an entry of a registry file."""
        return format_ops([self.build()])


def _as_builder(arg: ArgLike) -> ArgDefBuilder:
    if isinstance(arg, str):
        return ArgDefBuilder.from_spec(arg)
    return ArgDefBuilder().merge_from(arg)


def _find(
    which: int | str, parts: list[ArgDefBuilder] | list[OpDef.AttrDef], noun: str
) -> int:
    names = [part.name for part in parts]
    if isinstance(which, str) and which in names:
        return names.index(which)
    if isinstance(which, int) and -len(names) <= which < len(names):
        return which
    fix = did_you_mean(str(which), names, f"its {noun}s are {names}")
    raise OpDefError(Diagnostic(f"the op has no {noun} {which!r}", fix=fix))


def _document(op: OpDef, doc: str) -> list[Fault]:
    op.summary, op.description, items = parse_doc(doc)
    parts: list[OpDef.ArgDef | OpDef.AttrDef] = [
        *op.attr,
        *op.output_arg,
        *op.input_arg,
    ]
    by_name = {part.name: part for part in parts}
    faults = []
    for name, text in items:
        if name in by_name:
            by_name[name].description = text
        else:
            message = f"op {quoted(op.name)}: the doc describes {quoted(name)}, which is no input, output or attr"
            fix = did_you_mean(name, by_name, "indent the line if it is prose")
            faults.append(Fault((), message, fix))
    return faults
