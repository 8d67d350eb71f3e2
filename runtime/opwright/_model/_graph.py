"""The public `Graph`. Each of its methods hands over to the module that does the work."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypeVar

from google.protobuf.message import DecodeError, Message

from opwright._formats import local_path
from opwright._ir import _size
from opwright._ir._function import Function
from opwright._ir._library import GeneratedPackage
from opwright._ir._loading import load_graph
from opwright._ir._operand import Operand
from opwright._ir._scope import ControlDependency, Scope
from opwright._ir._writing import write_graph
from opwright._model._base import ModelGraph
from opwright._model._signature import Signature
from opwright._schema._errors import ArgumentError, brief
from opwright_proto.graph_pb2 import GraphDef

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._model._variable import Variable
    from opwright._schema._literal_types import TensorLike

_OperandT = TypeVar("_OperandT", bound=Operand[Any])
_VariableT = TypeVar("_VariableT", bound="Variable[Any] | str")


class _HasScope(Protocol):
    @property
    def scope(self) -> Scope: ...


class Graph(ModelGraph):
    """An environment that records ops as nodes. It infers shapes, and needs no TensorFlow.

    Args:
        producer: The GraphDef version to claim. TensorFlow refuses an op that was
            removed at or before it.
        strict: Whether shapes that cannot fit raise an `ArgumentError`, and add
            nothing. With False they give a `ShapeWarning`, which is for rebuilding
            someone else's graph.
    """

    @classmethod
    def from_graph_def(
        cls, graph_def: Message | bytes, *packages: GeneratedPackage
    ) -> Self:
        """Returns a graph that starts with a copy of a `GraphDef`'s nodes and functions.

        Args:
            graph_def: Our message, TensorFlow's message, or the bytes of either.
            packages: The generated packages that have the graph's ops, such as the module `opwright_tf`.
        """
        if not isinstance(graph_def, bytes):
            if (
                getattr(getattr(graph_def, "DESCRIPTOR", None), "name", "")
                != "GraphDef"
            ):
                raise ArgumentError(f"Expected a GraphDef, but got {brief(graph_def)}.")
            graph_def = _size.serialize(graph_def)
        try:
            message = GraphDef.FromString(graph_def)
        except DecodeError:
            raise ValueError("The bytes are truncated, or no GraphDef.") from None
        graph = cls._for_loading(packages)
        load_graph(graph, message, len(graph_def))
        graph._note_loaded()
        return graph

    @classmethod
    def _for_loading(cls, packages: Sequence[GeneratedPackage]) -> Self:
        for package in packages:
            if not hasattr(package, "op_class"):
                raise ArgumentError(
                    "Expected a generated package, such as the module opwright_tf, "
                    f"but got {brief(package)}."
                )
        graph = cls()
        graph._library.add_packages(packages)
        graph._state.is_loaded = True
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
            packages: The generated packages that have the graph's ops, such as the module `opwright_tf`.
            tags: Which graph of a SavedModel. By default its only one, or "serve".
            checkpoint: The prefix of the checkpoint with its weights. By default a
                SavedModel's own, or the one that has the prefix of a `.meta` file.

        Raises:
            ValueError: If the file is cut short, or holds no such graph.
        """
        from opwright._model._loading import load

        graph = cls._for_loading(packages)
        load(graph, local_path(path), tags, checkpoint)
        return graph

    @property
    def signatures(self) -> Mapping[str, Signature]:
        """The signatures of a loaded model, by name. A graph that was built has none.

        A sparse or ragged value `x` comes as its parts, such as `x.values`.
        """
        from opwright._model._contents import signatures

        return signatures(self)

    def signature(self, name: str = "serving_default") -> Signature:
        """Returns the signature with this name. Raises `KeyError` if there is none."""
        return self.signatures[name]

    @property
    def variables(self) -> Mapping[str, Variable[Any]]:
        """The resource variables, loaded or built, by the names of their nodes."""
        from opwright._model._contents import variables

        return variables(self)

    @property
    def functions(self) -> Mapping[str, tuple[Function, ...]]:
        """The saved functions of a TensorFlow 2 model, by attribute path, as "encoder.embed".

        Each is a tuple with a `Function` for each signature that it was traced for, in the
        order in which `opwright inspect` lists them. `ops.call` takes one.
        """
        from opwright._model._contents import functions

        return functions(self)

    def weights(self) -> Mapping[str, NDArray[Any]]:
        """Returns each variable's value in the checkpoint, or its constant initial value, by name.

        A value is read when it is asked for. Old reference variables are here too.
        """
        from opwright._model._contents import weights

        return weights(self)

    def freeze(self, *, values: Mapping[_VariableT, TensorLike] | None = None) -> Graph:
        """Returns a new graph, with constants from `weights()` in place of the variables.

        The nodes that write a variable go, with all that depend on them.

        Args:
            values: As for `export`.

        Raises:
            ArgumentError: If a session has changed state that `values` does not settle.
            ValueError: If a variable has no known value, or is written by a signature or
                by an output that `prune` was asked to keep.
        """
        from opwright._model.passes._freeze import freeze

        return freeze(self, values)

    def prune(
        self, *keep: ControlDependency, signatures: Collection[str] = ()
    ) -> Graph:
        """Returns a new graph with only what these operands, operations and signatures need.

        The nodes that fill their variables and tables stay too. Nodes keep their names.
        """
        from opwright._model.passes._prune import prune

        return prune(self, keep, signatures)

    def replace(
        self, replacements: Mapping[_OperandT, Operand[Any] | TensorLike]
    ) -> Graph:
        """Returns a new graph, in which the readers of each key read its value instead.

        A value is an operand of this graph, or a literal. The nodes that compute the value
        go on reading the key, so `{x: x * 2}` works.

        Raises:
            ArgumentError: If the nodes after a key cannot take its value's shape, or a
                gradient was built for the key's shape or value.
        """
        from opwright._model.passes._replace import replace

        return replace(self, replacements)

    def inline(self) -> Graph:
        """Returns a new graph, with the body of each call in place of that call.

        A node `n` of the call `c` is named `c/n`, and `c` still gives the call's results.
        A branch whose condition is constant is replaced by the side that it takes. Stateful
        ops keep their order. A call that XLA compiles stays, and so does a recursive one.
        """
        from opwright._model.passes._inline import inline

        return inline(self)

    def copy_into(
        self,
        ops: _HasScope,
        inputs: Mapping[_OperandT, Operand[Any] | TensorLike],
        outputs: Iterable[Operand[Any]],
        *,
        values: Mapping[_VariableT, TensorLike] | None = None,
    ) -> tuple[Operand[Any], ...]:
        """Builds what `outputs` need in the scope of `ops`, and returns their copies.

        Each copy gets its own variables, weights, tables and assets.

        Args:
            inputs: For operands of this graph, what the copy is to read in their place.
            values: As for `export`.
        """
        from opwright._model.passes._copy import copy_into

        return copy_into(self, ops, inputs, outputs, values)

    def to_graph_def(self) -> GraphDef:
        """Returns a new `GraphDef` with the graph's nodes and functions.

        Raises:
            ValueError: If the message would be over protobuf's limit of 2 GiB.
        """
        graph_def = GraphDef()
        write_graph(self, graph_def)
        return graph_def

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the `GraphDef` in one step: as text to a `.pbtxt`, else as binary."""
        from opwright._model._loading import save

        save(self, local_path(path))

    def export(
        self,
        path: str | PathLike[str],
        signatures: Mapping[str, Signature],
        *,
        values: Mapping[_VariableT, TensorLike] | None = None,
        on_load: ControlDependency = (),
        tags: Collection[str] | None = None,
        weights: Literal["graph", "checkpoint"] = "checkpoint",
    ) -> None:
        """Writes a SavedModel. If that fails, an earlier export there stays whole.

        It holds what its signatures and its start need, and what a loaded model came with.

        Args:
            path: The folder.
            signatures: By name; loaders look for "serving_default" first. They add
                to those of a loaded SavedModel.
            values: By variable or by name, what variables and tables hold in place of
                their stored or initial values, as `session.values()` gives it. Once a
                session has changed them, `{}` says that the stored ones are meant.
            on_load: Operations to run once after that, such as one that fills a table.
            tags: By default those of a loaded SavedModel, or "serve".
            weights: With "graph" the model is frozen, and has no checkpoint.

        Raises:
            ArgumentError: If the model could not serve, or a session has changed state
                that `values` does not settle. Export `session.snapshot()` then.
            FileExistsError: If the folder holds a model that we did not write.
        """
        from opwright._model._export import export

        export(self, local_path(path), signatures, values, on_load, tags, weights)
