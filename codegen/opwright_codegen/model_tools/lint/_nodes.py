"""Checks each node by itself: its op, its attrs and its device."""

from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from opwright._formats import is_importable_device
from opwright._schema import Misfit, arrays, header
from opwright_codegen.model_tools.lint._findings import Problem
from opwright_codegen.model_tools.lint._runtime import Runtime, removal_problems
from opwright_codegen.model_tools.lint._signatures import Args, tensors_of
from opwright_codegen.registry import ATTR_TYPES, dtype_name, quoted, value_faults
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.op_def_pb2 import OpDef

_MOST_TENSORS = 2**31 - 1  # TensorFlow counts a node's tensors in an int32.


class CheckedNode(NamedTuple):
    """Inputs and outputs are None where the op is unknown."""

    problems: tuple[Problem, ...]
    inputs: Args | None = None
    outputs: Args | None = None


class NodeChecker:
    """Checks the nodes of one graph and of its functions."""

    def __init__(self, graph: GraphDef, runtime: Runtime) -> None:
        self._runtime = runtime
        self._producer = graph.versions.producer
        self._functions = {
            function.signature.name: function.signature
            for function in graph.library.function
        }
        self._verdicts: dict[Hashable, CheckedNode] = {}

    def check(self, node: NodeDef, placeholders: frozenset[str]) -> CheckedNode:
        """`placeholders` are the attrs of the function that the node is in."""
        # Most nodes are alike but for their wiring, their shapes and their constants.
        attrs = node.attr
        values = [
            (name, _identity(attrs[name])) for name in attrs if name != "_output_shapes"
        ]
        key = (node.op, node.device, placeholders, frozenset(values))
        checked = self._verdicts.get(key) or self._check(node, placeholders)
        if not checked.problems:
            self._verdicts[key] = checked
        for name, identity in values:
            if identity is None and (problem := _tensor_problem(node, name)):
                checked = checked._replace(problems=(*checked.problems, problem))
        return checked

    def _check(self, node: NodeDef, placeholders: Collection[str]) -> CheckedNode:
        problems = []
        if not is_importable_device(node.device):
            message = f"{quoted(node.device)} is not a device, such as /device:CPU:0"
            problems.append(Problem("bad-device", message))
        op = self._functions.get(node.op) or self._runtime.ops.get(node.op)
        declared = {attr.name: attr for attr in op.attr} if op else {}
        values: dict[str, AttrValue] = {}
        for name in sorted(node.attr):
            value = node.attr[name]
            if name.startswith("_") and name not in declared:
                continue
            problems += self._reference_problems(name, value, placeholders)
            if name not in declared:
                if op:
                    problems.append(self._runtime.missing_attr(node.op, name, value))
            elif value.placeholder:
                continue
            elif faults := [*_value_problems(value, declared[name])]:
                problems += faults
            else:
                values[name] = value
        if op is None:
            return CheckedNode((self._runtime.missing_op(node.op), *problems))
        for name, attr in declared.items():
            if name in node.attr:
                continue
            if attr.HasField("default_value"):
                values[name] = attr.default_value
            else:
                message = f"the attr {quoted(name)} is missing, and has no default"
                problems.append(Problem("missing-attr", message, name))
        problems += removal_problems(op, self._producer)
        outputs = Args(tensors_of(op.output_arg, values))
        if (outputs.total or 0) > _MOST_TENSORS:
            message = f"the attrs ask for {outputs.total} outputs, which is too many"
            problems.append(Problem("bad-attr", message))
        inputs = Args(tensors_of(op.input_arg, values))
        return CheckedNode(tuple(problems), inputs, outputs)

    def _reference_problems(
        self, name: str, value: AttrValue, placeholders: Collection[str]
    ) -> Iterator[Problem]:
        """The placeholders and functions that a value names, at any depth."""
        kind = value.WhichOneof("value")
        if kind == "placeholder" and value.placeholder not in placeholders:
            yield Problem(
                "bad-attr",
                f"the attr {quoted(name)} stands for {quoted(value.placeholder)},"
                " which is no attr of a function around the node",
                name,
            )
        if kind not in ("func", "list"):
            return
        for func in [value.func] if kind == "func" else value.list.func:
            if not self._is_callable(func.name):
                yield Problem(
                    "missing-function",
                    f"the attr {quoted(name)} names the function {func.name!r},"
                    " which the model lacks",
                    name,
                )
            for key in sorted(func.attr):
                yield from self._reference_problems(name, func.attr[key], placeholders)

    def _is_callable(self, name: str) -> bool:
        # Ops whose function is optional take the empty name for none.
        return not name or name in self._functions or name in self._runtime.ops


def _identity(value: AttrValue) -> bytes | None:
    """What decides a value's shared verdict. Each tensor is checked by itself."""
    return None if value.HasField("tensor") else value.SerializeToString()


def _tensor_problem(node: NodeDef, name: str) -> Problem | None:
    tensor = node.attr[name].tensor
    try:
        header(tensor)
        if tensor.tensor_content:
            arrays.decode(tensor)
    except Misfit as misfit:
        return Problem("bad-attr", f"in the attr {quoted(name)}, {misfit}", name)
    return None


def _value_problems(value: AttrValue, attr: OpDef.AttrDef) -> Iterator[Problem]:
    for fault, _ in value_faults(value, attr):
        message = f"in the attr {quoted(attr.name)} ({attr.type}), {fault}"
        if fault.endswith("allowed values"):
            message += f": {_allowed(attr)}"
        yield Problem("bad-attr", message, attr.name)


def _allowed(attr: OpDef.AttrDef) -> str:
    field, _ = ATTR_TYPES[attr.type]
    if field == "type":
        return ", ".join(map(dtype_name, attr.allowed_values.list.type))
    return ", ".join(repr(each)[1:] for each in attr.allowed_values.list.s)
