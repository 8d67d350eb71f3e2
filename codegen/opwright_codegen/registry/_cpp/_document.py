"""Builds the ops of a C++ file, and keeps the place of each call."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from opwright_codegen._diagnostics import Diagnostic, Location
from opwright_codegen.registry._cpp._chains import Call, Chain, Refusal, chains_of
from opwright_codegen.registry._cpp._files import DUMP, suspect_headers
from opwright_codegen.registry._cpp._lexer import Token, string_value
from opwright_codegen.registry._documents import Document, Lines
from opwright_codegen.registry._faults import FieldPath, did_you_mean, quoted
from opwright_codegen.registry._literals import LiteralError, read_integer
from opwright_codegen.registry._op_builder import OpDefBuilder
from opwright_codegen.registry._specs import OpDefError
from opwright_proto.op_def_pb2 import OpList


class _Method(NamedTuple):
    apply: Callable[..., object]  # Takes the builder, and then the arguments' values.
    parameters: tuple[str, ...] = ()  # The kind of each one's tokens.
    field: str = ""  # The repeated field of the OpDef that it adds to.
    is_single: bool = False  # TensorFlow refuses a second call.


_TEXT = ("string",)
_METHODS = {
    "Input": _Method(OpDefBuilder.add_input, _TEXT, "input_arg"),
    "Output": _Method(OpDefBuilder.add_output, _TEXT, "output_arg"),
    "Attr": _Method(OpDefBuilder.add_attr, _TEXT, "attr"),
    "ControlOutput": _Method(OpDefBuilder.add_control_output, _TEXT, "control_output"),
    "Doc": _Method(OpDefBuilder.set_doc, _TEXT, is_single=True),
    "Deprecated": _Method(
        OpDefBuilder.set_deprecated, ("number", "string"), is_single=True
    ),
    "SetIsCommutative": _Method(OpDefBuilder.set_is_commutative),
    "SetIsAggregate": _Method(OpDefBuilder.set_is_aggregate),
    "SetIsStateful": _Method(OpDefBuilder.set_is_stateful),
    "SetDoNotOptimize": _Method(OpDefBuilder.set_is_stateful),
    "SetAllowsUninitializedInput": _Method(OpDefBuilder.set_allows_uninitialized_input),
    "SetIsDistributedCommunication": _Method(
        OpDefBuilder.set_is_distributed_communication
    ),
}
# TensorFlow keeps these functions beside the OpDef, which they do not change.
_CALLBACKS = frozenset(["SetShapeFn", "SetForwardTypeFn", "SetReverseTypeFn"])


class CppDocument(Document[OpList]):
    """The ops that could be read. Each other one has an error in `syntax_errors`."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name, OpList())
        self._lines = Lines(name, text)
        self._offsets: dict[FieldPath, int] = {}
        self._errors: list[Diagnostic] = []
        conditional = []
        for item in chains_of(text):
            if isinstance(item, Refusal):
                self._refuse(item)
            elif item.condition:  # Only the file's end shows whether it is a guard.
                conditional.append(item)
            else:
                self._add(item)
        for chain in conditional:
            self._add(chain)
        if not self.message.op and not self._errors:
            fix = f"name the file that defines the ops; if a macro does, {DUMP}"
            place = Location(name)
            self._errors.append(Diagnostic("the file has no REGISTER_OP", place, fix))

    def locate(self, path: FieldPath) -> Location:
        while path and path not in self._offsets:
            path = path[:-1]
        return self._lines.locate(self._offsets[path]) if path else Location(self.name)

    def syntax_errors(self) -> list[Diagnostic]:
        return self._errors

    def _refuse(self, refusal: Refusal, prefix: str = "") -> None:
        place = self._lines.locate(refusal.offset)
        self._errors.append(Diagnostic(prefix + refusal.message, place, refusal.fix))

    def _add(self, chain: Chain) -> None:
        definition = _Definition(chain)
        refusals = [*chain.refusals, *definition.refusals]
        if chain.condition and not chain.condition.is_guard:
            directive = chain.condition.directive
            line = self._lines.locate(directive.offset).line
            message = f"it is defined under the {directive.text} of line {line}"
            refusals.insert(0, Refusal(chain.start.offset, message))
        prefix = f"op {quoted(definition.name)}: " if definition.name else "an op: "
        for refusal in refusals:
            self._refuse(refusal, prefix)
        if refusals:
            return
        op, doc_faults = definition.builder._unchecked()
        for _, message, fix in doc_faults:
            self._refuse(Refusal(definition.offsets["Doc",], message, fix))
        index = len(self.message.op)
        self.message.op.append(op)
        for path, offset in definition.offsets.items():
            self._offsets["op", index, *path] = offset


class _Definition:
    """A chain's calls, made on a builder."""

    def __init__(self, chain: Chain) -> None:
        self.name = ""
        self.builder = OpDefBuilder()
        self.offsets: dict[FieldPath, int] = {(): chain.start.offset}
        self.refusals: list[Refusal] = []
        self._counts: Counter[str] = Counter()
        for call in chain.calls:
            try:
                self._apply(call, is_macro=call.name is chain.start)
            except LiteralError as error:
                self.refusals.append(Refusal(call.name.offset, *error.args))
            except OpDefError as error:
                spec = quoted(string_value(call.arguments))
                self.refusals += [
                    Refusal(call.name.offset, f"in {spec}, {each.message}", each.fix)
                    for each in error.diagnostics
                ]

    def _apply(self, call: Call, *, is_macro: bool) -> None:
        name, offset = call.name.text, call.name.offset
        if is_macro:
            self.name = str(*_values(call, _TEXT))
            self.builder.set_name(self.name)
        elif method := _METHODS.get(name):
            count = self._counts[name]
            self._counts[name] += 1
            if count and method.is_single:
                raise LiteralError(f"{name} is called twice", "keep one call")
            self.offsets[(method.field, count) if method.field else (name,)] = offset
            method.apply(self.builder, *_values(call, method.parameters))
        elif name == "SetTypeConstructor":
            raise LiteralError(f"{name} changes the OpDef by running code", DUMP)
        elif name not in _CALLBACKS:
            guess = did_you_mean(name, [*_METHODS, *_CALLBACKS], "")
            fix = f"{guess} If not, {DUMP}" if guess else DUMP
            raise LiteralError(f"{quoted(name)} is not a known method", fix)


def header_errors(source: Path, sources: Collection[Path]) -> Iterator[Diagnostic]:
    """An error for each included file that defines ops, and is not among `sources`."""
    for path, text, included_at in suspect_headers(source):
        if path not in sources and any(chains_of(text)):
            message = f"the included file {path.name} defines ops, or a macro for them"
            fix = "name that file as a source too, or dump the compiled library"
            yield Diagnostic(message, included_at, fix)


def _values(call: Call, parameters: tuple[str, ...]) -> list[str | int]:
    arguments: list[list[Token]] = [[]] if call.arguments else []
    for token in call.arguments:
        if token.text == ",":
            arguments.append([])
        elif token.kind in ("string", "number"):
            arguments[-1].append(token)
        else:
            message = f"{quoted(token.text)}, in {call.name.text}(...), is no literal"
            raise LiteralError(message, DUMP)
    kinds = [{token.kind for token in argument} for argument in arguments]
    if kinds != [{kind} for kind in parameters]:
        wanted = " and ".join(f"a {kind}" for kind in parameters) or "no argument"
        raise LiteralError(f"{call.name.text} takes {wanted}", "correct the call")
    return [
        string_value(argument) if kind == "string" else _integer_value(argument)
        for argument, kind in zip(arguments, parameters, strict=True)
    ]


def _integer_value(tokens: list[Token]) -> int:
    digits = " ".join(token.text for token in tokens).replace("'", "").rstrip("uUlL")
    return read_integer(-(2**31), 2**31, digits)
