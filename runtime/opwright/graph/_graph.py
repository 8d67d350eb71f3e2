"""The environment that records ops as the nodes of a graph."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Protocol, Self, TypeVar

from google.protobuf.message import DecodeError, Message

from opwright._calls._resources import AFTER_ITS_NODE
from opwright._calls._results import OpClass, new_operands
from opwright._core._environment import Environment
from opwright._core._function import Function
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import ControlDependency, Scope
from opwright._formats import PRODUCER, Reference, local_path
from opwright._schema import _origin
from opwright._schema._binding import Binding, WithSharedName
from opwright._schema._errors import ArgumentError, Misfit, brief
from opwright._schema._shapes import Shape
from opwright._schema._spec import OpSpec
from opwright._schema._walk import walk
from opwright.graph import _size
from opwright.graph._model import Model
from opwright.graph._nodes import (
    LoadedOperation,
    shared_names,
    without_attrs,
    write_nodes,
)
from opwright.graph._signature import Signature
from opwright.graph._undo import on_undo
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.node_def_pb2 import NodeDef

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._schema._literal_types import TensorLike
    from opwright.graph._variable import Variable

_NAMING = threading.Lock()
_OperandT = TypeVar("_OperandT", bound=Operand[Any])
_VariableT = TypeVar("_VariableT", bound="Variable[Any] | str")


class GeneratedPackage(Protocol):
    """Such as the module `opwright_tf`."""

    def op_class(self, name: str, /) -> type[OpClass]: ...


class _HasScope(Protocol):
    @property
    def scope(self) -> Scope: ...


class Graph(Environment):
    """Records ops as nodes. It needs no TensorFlow, and infers shapes by itself.

    Args:
        producer: The GraphDef version to claim. TensorFlow refuses an op that was
            removed at or before it.
        strict: Whether shapes that cannot fit raise an `ArgumentError`, and add
            nothing. With False they give a `ShapeWarning`, which is for rebuilding
            someone else's graph.
    """

    _keeps_operands = True
    _is_elsewhere = "is not in this graph"

    def __init__(self, *, producer: int = PRODUCER, strict: bool = True) -> None:
        self._is_strict = strict
        self._check = _check_shapes
        # All of its `GraphDef` but the nodes and the functions.
        self._header = GraphDef(versions={"producer": producer})
        self._operations: dict[str, Operation] = {}
        self._suffixes: dict[str, Iterator[int]] = {}
        self._functions: dict[str, Function] = {}
        # Where loaded nodes find their ops, and how large they are.
        self._packages: Sequence[GeneratedPackage] = ()
        self._specs: dict[str, OpSpec] = {}
        self._loaded_bytes = 0
        # Each node that has been changed, for sessions that hold an earlier form of it.
        self._changes: list[Operation] = []
        self._model = Model()
        self._has_decompiled_model = False
        # The one object for each variable, once it has been made or asked for.
        self._variables: dict[str, Variable[Any]] = {}

    @classmethod
    def from_graph_def(
        cls, graph_def: Message | bytes, *packages: GeneratedPackage
    ) -> Self:
        """A graph that starts with a copy of these nodes and functions.

        Args:
            graph_def: Ours, TensorFlow's, or its bytes.
            packages: Where to find its ops, such as the module `opwright_tf`.
        """
        if not isinstance(graph_def, bytes):
            if (
                getattr(getattr(graph_def, "DESCRIPTOR", None), "name", "")
                != "GraphDef"
            ):
                raise ArgumentError(f"Expected a GraphDef, but got {brief(graph_def)}.")
            graph_def = _size.serialize(graph_def)
        try:
            return cls._read(GraphDef.FromString(graph_def), packages, len(graph_def))
        except DecodeError:
            raise ValueError("The bytes are truncated, or no GraphDef.") from None

    @classmethod
    def _read(
        cls, graph_def: GraphDef, packages: Sequence[GeneratedPackage], size: int
    ) -> Self:
        """Takes a message of at most `size` bytes apart, and keeps the parts."""
        from opwright.graph._body import LoadedFunction

        for package in packages:
            if not hasattr(package, "op_class"):
                raise ArgumentError(
                    "Expected a generated package, such as the module opwright_tf, "
                    f"but got {brief(package)}."
                )
        graph = cls()
        graph._header, graph._packages, graph._loaded_bytes = graph_def, packages, size
        graph._model.is_loaded = True
        graph._load_nodes(graph_def.node)
        graph_def.ClearField("node")
        if graph_def.library.function:
            for definition in graph_def.library.function:
                graph._add_function(LoadedFunction(definition, graph))
            graph_def.library.ClearField("function")
        return graph

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        *packages: GeneratedPackage,
        tags: Collection[str] | None = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Reads a SavedModel, a `.meta` file, or a `GraphDef`, binary or text.

        Args:
            path: The file, or the SavedModel's folder.
            packages: Where to find its ops, such as the module `opwright_tf`.
            tags: Which graph of a SavedModel. By default its only one, or "serve".
            checkpoint: The prefix of the checkpoint with its weights. By default a
                SavedModel's own, or the one that has the prefix of a `.meta` file.

        Raises:
            ValueError: If the file is cut short, or holds no such graph.
        """
        from opwright._models._loading import load

        return load(cls, local_path(path), packages, tags, checkpoint)

    @property
    def operations(self) -> tuple[Operation, ...]:
        """The nodes, in the order in which they were loaded or built."""
        return tuple(self._operations.values())

    def operation(self, name: str) -> Operation:
        """The node with this name. Its `expect` gives a typed view."""
        if name not in self._operations:
            raise KeyError(f"The graph has no node named {name!r}.")
        return self._operations[name]

    def operand(self, name: str) -> Operand[Any]:
        """The output with this name, such as "x:1"; "x" is "x:0"."""
        try:
            node, position, output, is_control = Reference.parse(name)
        except ValueError as error:
            raise KeyError(*error.args) from None
        outputs = self.operation(node).outputs
        if output or is_control or (position or 0) >= len(outputs):
            raise KeyError(
                f"{name!r} is none of the {len(outputs)} outputs of its node."
            )
        return outputs[position or 0]

    @property
    def signatures(self) -> Mapping[str, Signature]:
        """Those of a loaded model. A sparse or ragged `x` has parts, as `x.values`."""
        from opwright._models._contents import signatures

        return signatures(self)

    def signature(self, name: str = "serving_default") -> Signature:
        """One of its `signatures`."""
        return self.signatures[name]

    @property
    def variables(self) -> Mapping[str, Variable[Any]]:
        """The resource variables, loaded or built, by the names of their nodes."""
        from opwright._models._contents import variables

        return variables(self)

    def weights(self) -> Mapping[str, NDArray[Any]]:
        """By name, each variable's value in the checkpoint, or its constant initial value.

        A value is read when it is asked for. Old reference variables are here too.
        """
        from opwright._models._contents import weights

        return weights(self)

    def freeze(self) -> Graph:
        """A new graph with constants in place of the variables, from `weights()`.

        The nodes that write a variable go, with all that depend on them.

        Raises:
            ValueError: If a signature writes a variable, or one has no known value.
        """
        from opwright._models.edit import freeze

        return freeze(self)

    def prune(
        self, *keep: ControlDependency, signatures: Collection[str] = ()
    ) -> Graph:
        """A new graph with only what these operands, operations and signatures need.

        What fills their variables and tables stays too. Nodes keep their names.
        """
        from opwright._models.edit import prune

        return prune(self, keep, signatures)

    def replace(self, replacements: Mapping[_OperandT, Operand[Any]]) -> Graph:
        """A new graph, in which whatever read each key reads its value instead.

        The nodes that compute the value go on reading the key, so `{x: x * 2}` works.
        A strict graph refuses a value whose shape the nodes after it cannot take.
        """
        from opwright._models.edit import replace

        return replace(self, replacements)

    def copy_into(
        self,
        ops: _HasScope,
        inputs: Mapping[_OperandT, Operand[Any] | TensorLike],
        outputs: Iterable[Operand[Any]],
    ) -> tuple[Operand[Any], ...]:
        """Builds what `outputs` need in the scope of `ops`, and returns their copies.

        Each copy gets its own variables, weights, tables and assets.

        Args:
            inputs: For operands of this graph, what the copy is to read in their place.
        """
        from opwright._models.edit import copy_into

        return copy_into(self, ops, inputs, outputs)

    def to_graph_def(self) -> GraphDef:
        """A new `GraphDef` with the nodes and functions so far.

        Raises:
            ValueError: If it would be over protobuf's limit of 2 GiB.
        """
        graph_def = GraphDef()
        self._write(graph_def)
        return graph_def

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the `GraphDef` in one step: as text to a `.pbtxt`, else as binary."""
        from opwright._models._loading import save

        save(self.to_graph_def(), local_path(path))

    def export(
        self,
        path: str | PathLike[str],
        signatures: Mapping[str, Signature],
        *,
        values: Mapping[_VariableT, TensorLike] | None = None,
        on_load: ControlDependency = (),
        tags: Collection[str] | None = None,
        weights: Literal["graph", "checkpoint"] = "graph",
    ) -> None:
        """Writes a SavedModel. If that fails, an earlier export there stays whole.

        Args:
            path: The folder.
            signatures: By name; loaders look for "serving_default" first. They add
                to those of a loaded SavedModel.
            values: By variable or by name, what variables start with in place of their
                stored or initial values, such as `session.values()`.
            on_load: Operations to run once after that, such as one that fills a table.
            tags: By default those of a loaded SavedModel, or "serve".
            weights: Where the values of built variables go. Loaded weights stay in a
                checkpoint either way.

        Raises:
            FileExistsError: If the folder holds a model that we did not write.
        """
        from opwright._models._export import export

        export(self, local_path(path), signatures, values or {}, on_load, tags, weights)

    def _write(
        self,
        graph_def: GraphDef,
        operations: Sequence[Operation] | None = None,
        omitted: Container[str] = (),
    ) -> None:
        """Writes these nodes, or all, and the functions that are not `omitted`."""
        # A function is added before its caller, so this order suits other threads.
        operations = self.operations if operations is None else operations
        functions = [
            f._definition for f in [*self._functions.values()] if f.name not in omitted
        ]
        other_bytes = max(self._loaded_bytes, sum(f.ByteSize() for f in functions))
        is_near_limit = _size.check_nodes(operations, other_bytes)
        graph_def.CopyFrom(self._header)
        write_nodes(operations, graph_def.node.add)
        for function in functions:
            graph_def.library.function.add().CopyFrom(function)
        if is_near_limit:
            _size.serialize(graph_def)

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        binding = op._binding
        for function in binding.functions:
            self._add_functions(function)
        op._origin = _origin.capture(4)
        op._inputs = inputs
        # Other threads see the node from the moment that it has its name.
        wanted = op._name = op._wanted_name()
        while self._operations.setdefault(op._name, op) is not op:
            op._name = self._next_name(wanted)
        on_undo(self._operations.pop, op._name)
        if "shared_name" in binding.attrs or "frame_name" in binding.attrs:
            key = "shared_name" if "shared_name" in binding.attrs else "frame_name"
            if binding.attrs[key] == AFTER_ITS_NODE:
                own = self._claim_shared_name(op._name.encode())
                op._binding = WithSharedName(binding, own)
            elif other := op._scope._shared_names.get(binding.attrs[key]):
                op._binding = binding.changed(**{key: other})
            self._shared_names.add(op._binding.attrs[key])
        return (None,) * len(binding.output_dtypes)

    def _change(
        self, op: Operation, binding: Binding, inputs: Sequence[Operand[Any]]
    ) -> None:
        """Gives a node other attrs and inputs. Outputs may be added, and the rest stay."""
        for function in binding.functions:
            self._add_functions(function)
        outputs = op.outputs
        on_undo(self._change_back, op, dict(vars(op)))
        if len(binding.output_dtypes) > len(outputs):
            op._extra = without_attrs(op._extra, "_output_shapes")
        op._binding, op._inputs, op._facts = binding, inputs, None
        added = new_operands(op, [None] * len(binding.output_dtypes))[len(outputs) :]
        op._outputs = outputs + added
        if isinstance(op, LoadedOperation):
            op._is_changed = True
        self._changes.append(op)

    def _change_back(self, op: Operation, fields: Mapping[str, Any]) -> None:
        vars(op).clear()
        vars(op).update(fields)
        self._changes.append(op)

    def _next_name(self, wanted: str) -> str:
        if wanted not in self._suffixes:
            self._suffixes[wanted] = itertools.count(1)
        return f"{wanted}_{next(self._suffixes[wanted])}"

    def _free_name(self, wanted: str) -> str:
        name = wanted
        while name in self._operations:
            name = self._next_name(wanted)
        return name

    def _shared_name(self, scope: Scope, name: str) -> tuple[str, str]:
        # The node's own name is the same on every run, unlike a random one.
        node = self._free_name(scope._prefix + name)
        return node.removeprefix(scope._prefix), AFTER_ITS_NODE.decode()

    def _claim_shared_name(self, wanted: bytes) -> bytes:
        with _NAMING:
            name, numbers = wanted, itertools.count(1)
            while name in self._shared_names:
                name = b"%s_%d" % (wanted, next(numbers))
            self._shared_names.add(name)
        return name

    @cached_property
    def _shared_names(self) -> set[bytes]:
        """Those in use. Nodes with the same have one variable, table or old-style loop."""
        nodes = [op._node for op in self.operations if isinstance(op, LoadedOperation)]
        nodes += [x for f in self._functions.values() for x in f._definition.node_def]
        return shared_names(nodes)

    def _function(self, name: str) -> Function | None:
        return self._functions.get(name)

    def _add_functions(self, function: Function) -> None:
        """Adds a function to the library, after those that it calls."""

        def new(functions: Iterable[Function]) -> list[Function]:
            return [f for f in functions if self._functions.get(f.name) is not f]

        for each in walk(new([function]), lambda f: new(f._callees())):
            self._add_function(each)

    def _add_function(self, function: Function) -> None:
        if function.name not in self._functions:
            on_undo(self._functions.pop, function.name)
        known = self._functions.setdefault(function.name, function)
        if known is not function and known._definition != function._definition:
            raise ArgumentError(
                f"The graph has another function named {function.name}."
            )

    def _load_nodes(self, nodes: Iterable[NodeDef]) -> None:
        for node in nodes:
            op = LoadedOperation(node, self)
            if self._operations.setdefault(op.name, op) is not op:
                raise ValueError(f"The graph has two nodes named {node.name!r}.")

    def _operands(self, reference: str) -> Sequence[Operand[Any]]:
        """What an input of a loaded node stands for."""
        return (self.operand(reference),)

    def _spec(self, op_name: str) -> OpSpec:
        if function := self._function(op_name):
            return OpSpec(function._definition.signature)
        if op_name in self._specs:
            return self._specs[op_name]
        for package in self._packages:
            with suppress(KeyError):
                spec = self._specs[op_name] = package.op_class(op_name)._spec
                return spec
        raise Misfit(
            "none of the packages that the graph was loaded with has this op. "
            "Pass one that does, such as opwright_tf or one from `opwright generate`"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        from opwright.graph._copying import copy_graph

        return copy_graph(self, self.operations)

    def _numpy(self, operand: Operand[Any]) -> NoReturn:
        raise RuntimeError(
            f"{operand!r} is in a graph, and has no value until the graph runs. "
            "Fetch it with opwright.Session, or build on opwright.Eager()."
        )

    def _static_shape(self, operand: Operand[Any]) -> Shape:
        from opwright.graph._facts import fact_of

        return fact_of(operand).static_shape

    def _why_no_value(self, operand: Operand[Any]) -> str:
        return "is in a graph"

    def __repr__(self) -> str:
        return f"<Graph of {len(self._operations)} nodes>"


def _check_shapes(graph: Graph, op: Operation, inputs: Sequence[Any]) -> None:
    # Inference loads with the first node, so that importing us does not wait for it.
    from opwright.graph._shapes import check

    graph._check = check
    check(graph, op, inputs)
