"""The environment that records ops as the nodes of a graph."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self

from google.protobuf.message import DecodeError, Message

from opwright._core._environment import Environment
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._schema import _origin
from opwright._schema._errors import ArgumentError, brief
from opwright.graph import _size
from opwright.graph._nodes import write_node
from opwright.graph._signature import Signature
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef

if TYPE_CHECKING:
    from opwright._core._scope import ControlDependency
    from opwright._ops._variable import Variable
    from opwright._schema._literal_types import TensorLike
    from opwright.graph._loaded import Package
    from opwright_proto.meta_graph_pb2 import MetaGraphDef

# TensorFlow 2.22's GraphDef version. It decides how some old attrs are read.
PRODUCER = 2474


class Graph(Environment):
    """Records ops as nodes. It needs no TensorFlow, and so infers no shapes.

    Args:
        producer: The GraphDef version to claim. TensorFlow refuses an op that was
            removed at or before it.
    """

    _keeps_operands = True

    def __init__(self, *, producer: int = PRODUCER) -> None:
        # What was loaded, or else only the version. New nodes are written after it.
        self._base = GraphDef(versions={"producer": producer})
        self._operations: dict[str, Operation] = {}
        self._suffixes: dict[str, Iterator[int]] = {}
        self._functions: dict[str, FunctionDef] = {}
        self._variables: list[Variable[Any]] = []
        # The operations that give variables their initial values, in order.
        self._initializers: list[Operation] = []
        # The rest of a loaded SavedModel.
        self._meta_graph: MetaGraphDef | None = None
        self._folder: Path | None = None

    @classmethod
    def from_graph_def(cls, graph_def: Message | bytes, *packages: Package) -> Self:
        """A graph that starts with a copy of these nodes and functions.

        Args:
            graph_def: Ours, TensorFlow's, or its bytes.
            packages: Where to find its ops, such as the module `opwright_tf`.
        """
        from opwright.graph._loaded import load_nodes

        if not isinstance(graph_def, bytes):
            if (
                getattr(getattr(graph_def, "DESCRIPTOR", None), "name", "")
                != "GraphDef"
            ):
                raise ArgumentError(f"Expected a GraphDef, but got {brief(graph_def)}.")
            graph_def = _size.serialize(graph_def)
        for package in packages:
            if not hasattr(package, "op_class"):
                raise ArgumentError(
                    "Expected a generated package, such as the module opwright_tf, "
                    f"but got {brief(package)}."
                )
        graph = cls()
        try:
            graph._base = GraphDef.FromString(graph_def)
        except DecodeError:
            raise ValueError("The bytes are truncated, or no GraphDef.") from None
        graph._operations = load_nodes(graph, graph._base, packages)
        return graph

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        *packages: Package,
        tags: Collection[str] | None = None,
    ) -> Self:
        """Reads a `GraphDef`, binary or text, a `.meta` file, or a SavedModel's graph.

        Args:
            path: The file, or the SavedModel's folder.
            packages: Where to find its ops, such as the module `opwright_tf`.
            tags: Which graph of a SavedModel. By default its only one, or "serve".

        Raises:
            ValueError: If the file is cut short, or holds no such graph.
        """
        from opwright._models._files import read_graph
        from opwright._models._startup import init_op_name

        path = Path(path)
        graph_def, meta_graph = read_graph(path, tags)
        graph = cls.from_graph_def(graph_def, *packages)
        if meta_graph is not None:
            meta_graph.ClearField("graph_def")
            graph._meta_graph = meta_graph
            graph._folder = (path if path.is_dir() else path.parent).resolve()
            needs_files = meta_graph.HasField("saver_def") or meta_graph.asset_file_def
            if not needs_files and (name := init_op_name(meta_graph)):
                graph._initializers.append(graph.operation(name))
        return graph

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
        node, colon, index = name.partition(":")
        outputs = self.operation(node).outputs
        index = index if colon else "0"
        if not index.isdecimal() or int(index) >= len(outputs):
            raise KeyError(
                f"{name!r} is none of the {len(outputs)} outputs of its node."
            )
        return outputs[int(index)]

    def signature(self, name: str = "serving_default") -> Signature:
        """A signature of the SavedModel that this graph was loaded from."""
        known = self._meta_graph.signature_def if self._meta_graph else {}
        if name not in known:
            raise KeyError(
                f"The graph has no signature {name!r}, only {sorted(known)}."
            )
        inputs, outputs = (
            {key: self.operand(infos[key].name) for key in sorted(infos)}
            for infos in (known[name].inputs, known[name].outputs)
        )
        return Signature(inputs, outputs)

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
        from opwright._models._files import write_graph

        write_graph(self.to_graph_def(), Path(path))

    def export(
        self,
        path: str | PathLike[str],
        signatures: Mapping[str, Signature],
        *,
        values: Mapping[Variable[Any], TensorLike] | None = None,
        on_load: ControlDependency = (),
        tags: Collection[str] | None = None,
    ) -> None:
        """Writes a SavedModel. If that fails, an earlier export there stays whole.

        Args:
            path: The folder.
            signatures: By name; loaders look for "serving_default" first. They add
                to those of a loaded SavedModel.
            values: What variables start with in place of their initial values, such
                as what a session has trained.
            on_load: Operations to run once after that, such as one that fills a table.
            tags: By default those of a loaded SavedModel, or "serve".

        Raises:
            FileExistsError: If the folder holds a model that we did not write.
        """
        from opwright._models._export import export

        export(self, Path(path), signatures, values or {}, on_load, tags)

    def _write(self, graph_def: GraphDef) -> None:
        base = self._base
        operations = self.operations[len(base.node) :]
        loaded = {function.signature.name for function in base.library.function}
        functions = [f for name, f in [*self._functions.items()] if name not in loaded]
        other_bytes = sum(message.ByteSize() for message in (base, *functions))
        is_near_limit = _size.check_nodes(operations, other_bytes)
        graph_def.CopyFrom(base)
        add_node = graph_def.node.add
        for op in operations:
            write_node(op, add_node())
        if functions:
            graph_def.library.function.extend(functions)
        if is_near_limit:
            _size.serialize(graph_def)

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        for dependency in op._scope._control_inputs:
            if dependency._scope._environment is not self:
                raise ArgumentError(
                    f"{op._binding.spec}: the control dependency {dependency!r} "
                    "is not in this graph."
                )
        for function in op._binding.functions:
            self._functions.update(function._definitions)
        op._origin = _origin.capture(3)
        op._name = self._claim_name(op)
        op._inputs = inputs
        return (None,) * len(op._binding.output_dtypes)

    def _claim_name(self, op: Operation) -> str:
        name = wanted = op._wanted_name()
        # Both steps are atomic, so threads that share a graph get distinct names.
        while self._operations.setdefault(name, op) is not op:
            if wanted not in self._suffixes:
                self._suffixes[wanted] = itertools.count(1)
            name = f"{wanted}_{next(self._suffixes[wanted])}"
        return name

    def _numpy(self, operand: Operand[Any]) -> NoReturn:
        raise RuntimeError(
            f"{operand!r} is in a graph, and has no value until the graph runs. "
            "Fetch it with opwright.Session, or build on opwright.Eager()."
        )

    def _shape(self, operand: Operand[Any]) -> NoReturn:
        raise RuntimeError(
            f"{operand!r} is in a graph, which infers no shapes. "
            "`ops.shape` gives its shape as an operand."
        )

    def _truth(self, operand: Operand[Any]) -> NoReturn:
        raise TypeError(
            f"{operand!r} is in a graph, so Python cannot tell whether it is true. "
            "Use `ops.cond` or `ops.select` for `if`, and & | ~ for `and`, `or`, `not`."
        )

    def __repr__(self) -> str:
        return f"<Graph of {len(self._operations)} nodes>"
