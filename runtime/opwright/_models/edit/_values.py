"""Rewrites the nodes that take a variable to take its value, through any calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from opwright._formats import Reference, node_of
from opwright._models.edit._draft import fresh
from opwright._schema import walk
from opwright.graph._body import LoadedFunction
from opwright.graph._graph import Graph
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.types_pb2 import DT_BOOL, DT_INT32, DT_RESOURCE, DataType

# A variable's name, or in a function the position of a parameter.
Origin: TypeAlias = str | int


class Value(NamedTuple):
    """A tensor that was a variable's handle or reference, and is now its value."""

    dtype: DataType
    origins: frozenset[Origin]
    is_ref: bool = False


class _Special(NamedTuple):
    """A function that takes values for some handles, and what it does with them."""

    name: str
    results: dict[int, Value]
    held: frozenset[Origin]


_MOST_NESTED_CALLS = 100
# For each op that reads a handle: the op for a value, and that one's attr for the dtype.
_READS = {
    "ReadVariableOp": ("Identity", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
    "VariableShape": ("Shape", "T"),
}
_TESTS = ("VarIsInitializedOp", "IsVariableInitialized")
# How many outputs hand the input on. Each op has a twin for references, such as RefEnter.
_FORWARDS = {"Identity": 1, "Enter": 1, "Exit": 1, "NextIteration": 1, "Merge": 1}
_FORWARDS |= {"Switch": 2}
# For each op that calls: its inputs before the arguments, and its attrs with the functions.
_CALLS = {
    **dict.fromkeys(["PartitionedCall", "StatefulPartitionedCall"], (0, ["f"])),
    **dict.fromkeys(["If", "StatelessIf"], (1, ["then_branch", "else_branch"])),
    **dict.fromkeys(["Case", "StatelessCase"], (1, ["branches"])),
    **dict.fromkeys(["While", "StatelessWhile"], (0, ["cond", "body"])),
}
_STALE_ATTRS = (
    "_output_shapes",
    "_handle_dtypes",
    "_handle_shapes",
    "_read_only_resource_inputs",
)


class Library:
    """Adds to a graph the functions that take values."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._names = graph, {*graph._functions}
        self._made: dict[object, _Special | None] = {}
        self._depth = 0

    def definition(self, name: str) -> FunctionDef | None:
        function = self._graph._function(name)
        return function._definition if function else None

    def special(self, name: str, given: Mapping[int, Value]) -> _Special | None:
        """None for a function that is missing, generic, recursive or nested too deep."""
        key = name, *((position, value.dtype) for position, value in given.items())
        if key not in self._made:
            self._made[key] = None
            original = self.definition(name)
            args = original.signature.input_arg if original else ()
            if self._depth < _MOST_NESTED_CALLS and all(
                position < len(args) and args[position].type == DT_RESOURCE
                for position in given
            ):
                self._depth += 1
                self._made[key] = self._make(name, given)
                self._depth -= 1
        return self._made[key]

    def _make(self, name: str, given: Mapping[int, Value]) -> _Special:
        function = self._graph._functions[name].to_function_def()
        signature = function.signature
        signature.name = fresh(f"{name}_frozen", self._names)
        for stale in "_input_shapes", "api_implements":
            function.attr.pop(stale, None)
        values = {}
        for position, value in given.items():
            arg = signature.input_arg[position]
            _retype(arg, value)
            values[arg.name, 0] = Value(value.dtype, frozenset([position]))
            function.arg_attr.pop(position, None)
            function.resource_arg_unique_id.pop(position, None)
        body = Body({x.name: x for x in function.node_def}, values, self)
        changed = {node.name: node for node in body.rewrite()}
        nodes = [*{**body.nodes, **changed}.values()]
        results = {}
        for index, arg in enumerate(signature.output_arg):
            if result := body.value(function.ret[arg.name]):
                results[index] = result
                _retype(arg, result)
            function.ret[arg.name] = body.respelt(function.ret[arg.name])
        for node in nodes:
            node.input[:] = [*map(body.respelt, node.input)]
        function.ClearField("node_def")
        function.node_def.extend(nodes)
        self._graph._functions[signature.name] = LoadedFunction(function, self._graph)
        return _Special(signature.name, results, frozenset().union(*body.held.values()))


class Body:
    """The nodes of a graph or a function, which it leaves as they are.

    Args:
        values: By node and output, the tensors that have become values.
        may_write: Whether a graph's node may write to a reference at this input.

    Attributes:
        held: The nodes that write a variable, or need it for more than its value.
    """

    def __init__(
        self,
        nodes: Mapping[str, NodeDef],
        values: dict[tuple[str, int], Value],
        library: Library,
        may_write: Callable[[str, int], bool] | None = None,
    ) -> None:
        self.nodes, self._values, self._library = nodes, values, library
        self.held: dict[str, frozenset[Origin]] = {}
        self._may_write = may_write
        self._names = {*nodes, *(name for name, _ in values)}
        self._new: list[NodeDef] = []
        # The nodes whose only output is now named "output".
        self._respelt: set[str] = set()

    def rewrite(self) -> list[NodeDef]:
        """The nodes that change, and new ones."""

        # From the variables on, so that a loop's Merge comes before the rest of it.
        readers: dict[str, list[str]] = {}
        for name, node in self.nodes.items():
            for source in map(node_of, node.input):
                readers.setdefault(source, []).append(name)
        starts = [name for name, _ in self._values]
        for name in reversed(walk(starts, lambda name: readers.get(name, ()))):
            inputs = self.nodes[name].input if name in self.nodes else ()
            given = {n: x for n, text in enumerate(inputs) if (x := self.value(text))}
            if given and (held := self._rewrite(self.nodes[name], given)):
                self.held[name] = held
        return self._new

    def value(self, text: str) -> Value | None:
        name, position, output, is_control = Reference.parse(text)
        index = (position or 0) + (output == "output_true")
        if output and (node := self.nodes.get(name)):
            function = self._library.definition(node.op)
            for at, arg in enumerate(function.signature.output_arg if function else ()):
                index = at if arg.name == output else index
        return None if is_control else self._values.get((name, index))

    def respelt(self, text: str) -> str:
        reference = Reference.parse(text)
        is_stale = reference.output and reference.node in self._respelt
        return str(reference._replace(output="output")) if is_stale else text

    def _rewrite(self, old: NodeDef, given: dict[int, Value]) -> frozenset[Origin]:
        """Gives the variables that the node cannot do without."""
        origins = frozenset().union(*(value.origins for value in given.values()))
        node, first = NodeDef(), next(iter(given.values()))
        node.CopyFrom(old)
        if first.is_ref and node.op.removeprefix("Ref") not in (*_TESTS, *_FORWARDS):
            writes = self._may_write
            used = (x for n, x in given.items() if not writes or writes(node.name, n))
            return frozenset().union(*(value.origins for value in used))
        if first.is_ref and node.op in _FORWARDS:
            return frozenset()  # It read the reference's value before, too.
        node.ClearField("experimental_type")
        for stale in _STALE_ATTRS:
            node.attr.pop(stale, None)
        held: frozenset[Origin] | None = frozenset()
        if node.op in _READS:
            self._read(node, first)
        elif node.op in _TESTS:
            self._always_true(node, first)
        elif node.op == "DisableCopyOnRead":
            node.op, node.input[0] = "NoOp", f"^{node_of(node.input[0])}"
        elif node.op == "IdentityN":
            for position, value in given.items():
                node.attr["T"].list.type[position] = value.dtype
                self._values[node.name, position] = value
        elif (op := node.op.removeprefix("Ref")) in _FORWARDS:
            if op == "Merge" and not first.is_ref and len(given) < node.attr["N"].i:
                return origins
            node.op, node.attr["T"].type = op, first.dtype
            for index in range(_FORWARDS[op]):
                self._values[node.name, index] = first._replace(origins=origins)
        else:
            held = self._call(node, given)
        if held is None or held:
            return held or origins
        self._new.append(node)
        return frozenset()

    def _read(self, node: NodeDef, value: Value) -> None:
        node.op, dtype_attr = _READS[node.op]
        for stale in "dtype", "validate_indices":
            node.attr.pop(stale, None)
        node.attr[dtype_attr].type = value.dtype
        self._respelt.add(node.name)
        if node.op == "GatherV2":
            node.attr["Taxis"].type = DT_INT32
            node.attr["batch_dims"].i += 0
            axis = self._beside(node, "axis", "Const")
            axis.attr["dtype"].type = axis.attr["value"].tensor.dtype = DT_INT32
            axis.attr["value"].tensor.int_val.append(node.attr["batch_dims"].i)
            # In an old-style loop, that puts it in the right frame.
            if (indices := node_of(node.input[1])) in self.nodes:
                axis.input.append(f"^{indices}")
            suffix = "" if self._may_write else ":output:0"
            node.input.insert(2, axis.name + suffix)

    def _always_true(self, node: NodeDef, value: Value) -> None:
        # It waits for the value, so that it stays in the branch or loop where it was.
        gate = self._beside(node, "value", "Identity")
        gate.input.append(node.input[0])
        gate.attr["T"].type = value.dtype
        node.op, node.input[0] = "Const", f"^{gate.name}"
        node.attr["dtype"].type = node.attr["value"].tensor.dtype = DT_BOOL
        node.attr["value"].tensor.bool_val.append(True)
        self._respelt.add(node.name)

    def _beside(self, node: NodeDef, label: str, op: str) -> NodeDef:
        name = fresh(f"{node.name}/{label}", self._names)
        self._new.append(NodeDef(name=name, op=op, device=node.device))
        return self._new[-1]

    def _call(self, node: NodeDef, given: dict[int, Value]) -> frozenset[Origin] | None:
        """The variables that its functions cannot do without, or None for all."""
        skipped, attrs = _CALLS.get(node.op, (0, []))
        values = [node.attr[name] for name in attrs]
        callees = [f for x in values for f in (x.list.func or [x.func])]
        arguments = {position - skipped: x for position, x in given.items()}
        if min(arguments) < 0:
            return None
        names: Sequence[str] = [callee.name for callee in callees] or [node.op]
        found = [self._library.special(name, arguments) for name in names]
        specials = [special for special in found if special]
        if len(specials) < len(found):
            return None

        def outer(origins: frozenset[Origin]) -> frozenset[Origin]:
            return frozenset().union(*(arguments[int(n)].origins for n in origins))

        if held := frozenset().union(*(special.held for special in specials)):
            return outer(held)
        is_loop = "body" in attrs
        outcomes = [x.results for x in (specials[1:] if is_loop else specials)]
        dtypes = [{n: x.dtype for n, x in each.items()} for each in outcomes]
        if is_loop:
            dtypes.append({n: x.dtype for n, x in arguments.items()})
        if any(each != dtypes[0] for each in dtypes):
            return (
                None  # An output is now a value on some paths and a handle on others.
            )
        for index, dtype in dtypes[0].items():
            origins = frozenset().union(*(each[index].origins for each in outcomes))
            self._values[node.name, index] = Value(dtype, outer(origins))
        if not callees:
            node.op = specials[0].name
            return frozenset()
        for callee, special in zip(callees, specials, strict=True):
            callee.name = special.name
        for position, value in arguments.items():
            node.attr["T" if is_loop else "Tin"].list.type[position] = value.dtype
        shapes = (
            node.attr["output_shapes"].list.shape
            if "output_shapes" in node.attr
            else []
        )
        for index, dtype in dtypes[0].items():
            node.attr["T" if is_loop else "Tout"].list.type[index] = dtype
            for shape in shapes[index : index + 1]:
                shape.Clear()
                shape.unknown_rank = True
        return frozenset()


def _retype(arg: OpDef.ArgDef, value: Value) -> None:
    arg.CopyFrom(OpDef.ArgDef(name=arg.name, type=value.dtype))
