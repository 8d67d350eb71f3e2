"""A stored model's state: its variables and tables, and the files that fill them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from opwright._formats import _meta_graphs
from opwright._formats._assignments import (
    ASSIGN_OPS,
    IMPORT_OPS,
    VARIABLE_OPS,
    Assignments,
    Key,
)
from opwright._formats._checkpoints import Checkpoint, index_file
from opwright._formats._errors import FileError
from opwright._formats._model_files import ModelFile
from opwright._formats._pinned import Asset
from opwright._formats._slices import parse_spec
from opwright._formats._sorted_table import Damaged
from opwright._schema import DTYPES_BY_ENUM, DType, _shapes
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.saved_model_pb2 import SavedModel

if TYPE_CHECKING:
    from numpy.typing import NDArray

WEIGHTS_PREFIX = "variables/variables"

_OBJECTS_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


class Declared(NamedTuple):
    """What a variable or a placeholder says that it holds. A dtype that we lack is None."""

    dtype: type[DType] | None
    shape: _shapes.Shape

    @classmethod
    def by(cls, node: NodeDef, producer: int) -> Declared:
        attrs = {key: node.attr.get(key, AttrValue()) for key in ("dtype", "shape")}
        shape = _shapes.read(attrs["shape"].shape)
        # The oldest ops could not tell a scalar from an unknown shape.
        is_old = node.op == "Variable" or (node.op == "Placeholder" and producer < 22)
        if shape == () and (is_old or "shape" not in node.attr):
            shape = _shapes.UNKNOWN_RANK
        return cls(DTYPES_BY_ENUM.get(attrs["dtype"].type), shape)

    def holds(self, dtype: type[DType], shape: tuple[int, ...]) -> bool:
        return dtype is self.dtype and _shapes.fits(shape, self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} of shape {self.shape}"


@dataclass(frozen=True)
class Stored:
    """A value in a checkpoint. If that could not be opened, reading it says why."""

    checkpoint: Checkpoint | FileError
    key: Key
    declared: Declared | None = None

    def opened(self) -> Checkpoint:
        """The checkpoint, once it is known to have the key. Else raises `FileError`."""
        if isinstance(self.checkpoint, FileError):
            raise self.checkpoint.again()
        if self.key.name not in self.checkpoint:
            problem = f"the checkpoint lacks the key {self.key.name!r}"
            raise FileError(self.checkpoint.index.path, problem, "use the model's own")
        return self.checkpoint

    def check(self) -> Checkpoint:
        """Raises `FileError` if it is missing, or does not fit its variable."""
        checkpoint = self.opened()
        dtype, shape, _ = checkpoint.entry(self.key.name)
        if self.key.spec:
            with suppress(Damaged):  # Reading it says so.
                shape = tuple(map(len, parse_spec(self.key.spec)[1]))
        if self.declared and not self.declared.holds(dtype, shape):
            found = Declared(dtype, shape)
            problem = f"{self.key.name!r} is {found}, but its variable {self.declared}"
            raise MisfitWeightError(
                checkpoint.index.path, problem, "use the model's own"
            )
        return checkpoint

    def read(self) -> NDArray[Any]:
        """Raises `FileError` as `check` does, or if it is corrupt."""
        return self.check().read(*self.key)


class MisfitWeightError(FileError):
    """A checkpoint is sound, but its tensor is not what the variable holds."""


class State:
    """Opens the files of one graph. Every mapping is by the name of a node.

    Args:
        prefix: The checkpoint, if it is not the one that lies with the model.

    Attributes:
        checkpoint: None if the graph has none, or the reason why it cannot be opened.
        variables: All but those that only hold an asset's path.
        tables: The keys and the values of each table that is in the checkpoint.
        opaque_keys: What the saver restores in another way, which only it can.
        restored: Every variable that the saver assigns, in whichever way.
    """

    def __init__(
        self,
        model: ModelFile,
        graph: GraphDef,
        meta_graph: MetaGraphDef | None,
        prefix: str | PathLike[str] | None = None,
    ) -> None:
        meta_graph = meta_graph or MetaGraphDef()
        folder = model.path.parent if isinstance(model.message, SavedModel) else None
        self.checkpoint = _checkpoint(model, meta_graph, prefix)
        self.assets = dict(_assets(meta_graph, folder)) if folder else {}
        self.weights: dict[str, Stored] = {}
        self.tables: dict[str, tuple[Stored, Stored]] = {}
        self.opaque_keys: set[str] = set()
        self.restored: set[str] = set()

        found = Assignments(graph)
        self.init_ops = _meta_graphs.init_op_names(meta_graph, folder is not None)
        self.asset_holders = {
            each.target: each.values[0]
            for each in found.made_by(found.needed_by(self.init_ops))
            if each.values and each.op in ASSIGN_OPS and each.values[0] in self.assets
        }
        self.variables = {
            name: Declared.by(node, graph.versions.producer)
            for name, node in found.nodes.items()
            if node.op in VARIABLE_OPS and name not in self.asset_holders
        }
        if self.checkpoint is not None:
            self._follow_saver(
                found, meta_graph.saver_def.restore_op_name, self.checkpoint
            )
        keys = {name: stored.key.name for name, stored in self.weights.items()}
        self._trainable = _meta_graphs.trainable_names(meta_graph, keys)

    def is_trainable(self, name: str) -> bool:
        """Where the model does not say, every variable of floats is."""
        if self._trainable is not None:
            return name in self._trainable
        dtype = self.variables[name].dtype
        return dtype is not None and dtype._kind in ("float", "complex")

    def _follow_saver(
        self, found: Assignments, restore_op: str, checkpoint: Checkpoint | FileError
    ) -> None:
        names = found.needed_by([restore_op]) if restore_op else [*found.nodes]
        unused = found.keys_read_by(names)
        for op, target, values in found.made_by(names):
            keys = [value for value in values if isinstance(value, Key)]
            if restore_op and op in ASSIGN_OPS and target in self.variables:
                self.restored.add(target)
            if not isinstance(target, str) or len(keys) != len(values):
                continue
            if op in ASSIGN_OPS and len(keys) == 1 and target in self.variables:
                dtype = self.variables[target].dtype
                if dtype is None or dtype._kind == "opaque":
                    continue
                stored = Stored(checkpoint, keys[0], self.variables[target])
                self.weights.setdefault(target, stored)
                unused -= {*keys}
            elif op in IMPORT_OPS and len(keys) == 2:
                self.tables[target] = Stored(checkpoint, keys[0]), Stored(
                    checkpoint, keys[1]
                )
                unused -= {*keys}
        if restore_op:
            self.opaque_keys = {key.name for key in unused if key.name != _OBJECTS_KEY}
        elif isinstance(checkpoint, Checkpoint):
            # With no saver to follow, the keys are the names, as a new saver's would be.
            for name, declared in self.variables.items():
                is_named = (
                    name in self.weights and self.weights[name].key.name in checkpoint
                )
                if name in checkpoint and not is_named:
                    self.weights[name] = Stored(checkpoint, Key(name), declared)


def _assets(meta_graph: MetaGraphDef, folder: Path) -> Iterator[tuple[str, Asset]]:
    names = _meta_graphs.asset_names(meta_graph)
    assets = {name: Asset(folder / "assets", name) for name in {*names.values()}}
    return ((node, assets[name]) for node, name in names.items())


def _checkpoint(
    model: ModelFile, meta_graph: MetaGraphDef, prefix: str | PathLike[str] | None
) -> Checkpoint | FileError | None:
    if prefix is not None:
        return Checkpoint(prefix)
    has_saver = bool(meta_graph.saver_def.restore_op_name)
    if isinstance(model.message, SavedModel) and has_saver:
        prefix = model.path.parent / WEIGHTS_PREFIX
    elif isinstance(model.message, MetaGraphDef):
        prefix = str(model.path).removesuffix(".meta")
        if not has_saver and not index_file(prefix).exists():
            return None
    else:
        return None
    try:
        return Checkpoint(prefix)
    except FileError as error:
        # The graph is of use without it, so only what needs a weight fails.
        return error.with_traceback(None)
