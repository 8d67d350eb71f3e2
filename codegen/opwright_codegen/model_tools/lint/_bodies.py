"""Checks how the nodes of a graph, or of a function, are named and wired."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar

from opwright_codegen.model_tools.lint._cycles import cycle_problems
from opwright_codegen.model_tools.lint._findings import Problem
from opwright_codegen.model_tools.lint._nodes import NodeChecker
from opwright_codegen.model_tools.lint._signatures import (
    Args,
    Tensors,
    accepts,
    tensors_of,
)
from opwright_codegen.registry import dtype_name, quoted
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.node_def_pb2 import NodeDef

_SEGMENT = r"[A-Za-z0-9.][A-Za-z0-9_./-]*+"
_INDEX = re.compile(r"[0-9]{1,18}")
# A function looks a reference up as text, so there "07" is not "7".
_EXACT_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
_COLOCATED_WITH = b"loc:@"


class _DanglingError(Exception):
    """A reference names no tensor. The arg says why."""


class _Body(ABC):
    """Nodes that refer to each other. Graphs and functions spell references differently."""

    _NAME: ClassVar[re.Pattern[str]]

    def __init__(
        self,
        nodes: Sequence[NodeDef],
        checker: NodeChecker,
        placeholders: frozenset[str] = frozenset(),
        parameters: Collection[str] = (),
    ) -> None:
        self._nodes = nodes
        self._parameters = parameters
        self._checked = [checker.check(node, placeholders) for node in nodes]
        self._index: dict[str, int] = {}
        for index, node in enumerate(nodes):
            self._index.setdefault(node.name, index)

    def node_problems(self) -> Iterator[tuple[int, Problem]]:
        """Each problem with the index of its node, in the nodes' order."""
        cycles = cycle_problems(self._nodes, self._index)
        for index, node in enumerate(self._nodes):
            checked = self._checked[index]
            for problem in (
                *self._name_problems(node.name, index),
                *checked.problems,
                *self._input_problems(node.input, checked.inputs),
                *self._colocation_problems(node),
                *cycles.get(index, ()),
            ):
                yield index, problem

    @abstractmethod
    def _resolve(self, reference: str) -> Tensors:
        """The tensors that a data input names. Raises `_DanglingError` for none."""

    def _colocation_problems(self, node: NodeDef) -> Iterator[Problem]:
        return iter(())

    def _outputs_of(self, name: str) -> Args | None:
        if name not in self._index:
            raise _DanglingError(f"there is no node {name!r}")
        return self._checked[self._index[name]].outputs

    def _name_problems(self, name: str, index: int) -> Iterator[Problem]:
        if not self._NAME.fullmatch(name):
            rule = (
                "start with a letter, a digit or '.', then use those, '_', '-' or '/'"
            )
            yield Problem("bad-name", f"this is not a valid node name: {rule}")
        if self._index[name] != index:
            yield Problem("bad-name", "an earlier node has the same name")
        elif name in self._parameters:
            yield Problem("bad-name", "an input of the function has the same name")

    def _input_problems(
        self, references: Sequence[str], wanted: Args | None
    ) -> Iterator[Problem]:
        given: list[tuple[str, Tensors]] = []
        after_control = False
        for reference in references:
            if reference.startswith("^"):
                after_control = True
                name = reference[1:]
                if name not in self._index and name not in self._parameters:
                    message = f"the control input {reference!r} names no node"
                    yield Problem("dangling-input", message)
                continue
            if after_control:
                message = f"the data input {reference!r} comes after a control input"
                yield Problem("input-order", message)
            try:
                given.append((reference, self._resolve(reference)))
            except _DanglingError as error:
                message = f"the input {reference!r} dangles: {error}"
                yield Problem("dangling-input", message)
                given.append((reference, Tensors("", 1)))
        if wanted:
            yield from _fit_problems(given, wanted)


class GraphBody(_Body):
    """Its references are `node` and `node:index`."""

    _NAME = re.compile(rf"{_SEGMENT}(?:>{_SEGMENT})*")

    def why_no_tensor(self, reference: str) -> str:
        """Why a reference names no tensor of the graph, or "" if it names one."""
        try:
            self._resolve(reference)
        except _DanglingError as error:
            return str(error)
        return ""

    def _resolve(self, reference: str) -> Tensors:
        name, colon, digits = reference.rpartition(":")
        if not colon or not _INDEX.fullmatch(digits):
            name, digits = reference, "0"
        outputs = self._outputs_of(name)
        if outputs and (place := outputs.at(int(digits))):
            return place[0].item(place[1])
        if outputs and outputs.total is not None:
            raise _DanglingError(f"that node has {_count(outputs.total, 'output')}")
        return Tensors("", 1)

    def _colocation_problems(self, node: NodeDef) -> Iterator[Problem]:
        if "_class" not in node.attr:
            return
        groups = node.attr["_class"]
        if groups.WhichOneof("value") not in (None, "list"):
            message = "the attr '_class' is not a list of strings"
            yield Problem("bad-attr", message, "_class")
        for group in groups.list.s:
            name = group.removeprefix(_COLOCATED_WITH).decode(errors="replace")
            if group.startswith(_COLOCATED_WITH) and name not in self._index:
                message = f"it is colocated with {name!r}, but there is no such node"
                yield Problem("dangling-name", message, "_class")


class FunctionBody(_Body):
    """Its references are `input`, `input:index`, `node:output` and `node:output:index`."""

    _NAME = re.compile(rf"_*+{_SEGMENT}(?:>_*+{_SEGMENT})*|_++[A-Za-z0-9_./-]*")

    def __init__(self, function: FunctionDef, checker: NodeChecker) -> None:
        signature = function.signature
        self._function = function
        self._inputs = Args(tensors_of(signature.input_arg, {})).by_name
        placeholders = frozenset(attr.name for attr in signature.attr)
        super().__init__(function.node_def, checker, placeholders, self._inputs)

    def result_problems(self) -> Iterator[Problem]:
        function = self._function
        for output in tensors_of(function.signature.output_arg, {}):
            about = f"the output {quoted(output.name)}"
            if output.name not in function.ret:
                yield Problem("bad-function", f"nothing is returned for {about}")
                continue
            reference = function.ret[output.name]
            try:
                given = [(reference, self._resolve(reference))]
            except _DanglingError as error:
                message = f"{about} returns {reference!r}, but {error}"
                yield Problem("dangling-name", message)
                continue
            for misfit in _fit_problems(given, Args([output]), "output"):
                yield Problem("bad-function", misfit.message)
        for name in sorted({*function.signature.control_output, *function.control_ret}):
            if function.control_ret.get(name) not in self._index:
                message = f"the control output {quoted(name)} names no node"
                yield Problem("dangling-name", message)

    def _resolve(self, reference: str) -> Tensors:
        name, *rest = reference.split(":", 3)
        if name in self._inputs:
            tensors = self._inputs[name]
        else:
            outputs = self._outputs_of(name)
            if not rest or _INDEX.fullmatch(rest[0]):
                raise _DanglingError("a function names a tensor as node:output:index")
            output = rest.pop(0)
            if outputs and output not in outputs.by_name:
                raise _DanglingError(f"that node has no output {quoted(output)}")
            tensors = outputs.by_name[output] if outputs else Tensors(output, None)
        if not rest:
            return tensors
        if len(rest) > 1 or not _EXACT_INDEX.fullmatch(rest[0]):
            raise _DanglingError(f"{quoted(':'.join(rest))} is not an index")
        if tensors.length is not None and int(rest[0]) >= tensors.length:
            size = _count(tensors.length, "tensor")
            raise _DanglingError(f"{quoted(tensors.name)} has {size}")
        return tensors.item(int(rest[0]))


def _fit_problems(
    given: Sequence[tuple[str, Tensors]], wanted: Args, noun: str = "input"
) -> Iterator[Problem]:
    lengths = [each.length for _, each in given if each.length is not None]
    if len(lengths) == len(given) and wanted.total not in (None, sum(lengths)):
        needed = _count(wanted.total or 0, f"{noun} tensor")
        yield Problem("input-count", f"it needs {needed}, but has {sum(lengths)}")
        return  # Which tensor was meant for which arg is anyone's guess.
    position = 0
    for reference, tensors in given:
        place = wanted.at(position)
        if place is None or tensors.length is None:
            return
        arg, start = place
        distinct = max(len(tensors.dtypes), len(arg.dtypes))
        for index in range(min(tensors.length, distinct)):
            want, have = arg.dtype(start + index), tensors.dtype(index)
            if want and have and not accepts(want, have):
                yield Problem(
                    "input-dtype",
                    f"the {noun} {quoted(arg.name)} needs {dtype_name(want)},"
                    f" but {reference!r} is {dtype_name(have)}",
                )
                break
        position += tensors.length


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
