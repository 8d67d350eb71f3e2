"""The one record of what makes a graph a model: its signatures and its state.

It knows nodes by name alone, so it passes from one graph to another.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

from opwright._formats import SPARSE_PARTS, node_of
from opwright._model._changes import Changes
from opwright_proto.meta_graph_pb2 import MetaGraphDef, SignatureDef, TensorInfo

if TYPE_CHECKING:
    from opwright._formats import Asset, Checkpoint, FileError
    from opwright._model._objects import SavedFunction
    from opwright._model._stored import Key, Value, Values

_T = TypeVar("_T")


@dataclass
class ModelState:
    """A session or a loader fills in `weights` and `tables`, and then runs `steps`."""

    signatures: dict[str, SignatureDef] = field(default_factory=dict)
    # A TensorFlow 2 model's functions, by attribute path.
    functions: dict[str, tuple[SavedFunction, ...]] = field(default_factory=dict)
    # The nodes that `prune` was asked to keep. A later pass may not lose them.
    outputs: list[str] = field(default_factory=list)

    # The stored value, for each variable that has one.
    weights: dict[str, Value] = field(default_factory=dict)
    # The same for the keys and the values of each table.
    tables: dict[str, tuple[Value, Value]] = field(default_factory=dict)
    # For each node that is fed a path, the file.
    assets: dict[str, Asset] = field(default_factory=dict)
    # Variables that only hold an asset's path, and so do not count as variables.
    asset_variables: set[str] = field(default_factory=set)
    # What runs at the start, in order: initializers, and the init ops of loaded models.
    steps: list[str] = field(default_factory=list)
    # For a variable with no weight, the step or part of an init op that first assigns it.
    # For an iterator, the step that starts it or gives it its position.
    initializers: dict[str, str] = field(default_factory=dict)
    # Whether to train a variable, where that is known. Otherwise one of floats is trained.
    trainable: dict[str, bool] = field(default_factory=dict)
    # What sessions have changed, so that the values above may not be the ones meant.
    changes: Changes = field(default_factory=Changes)
    # Whether nodes came from a file, with the devices of another machine.
    is_loaded: bool = False
    # Whether a decompiled module has built nodes, whose shared names another must avoid.
    is_decompiled: bool = False

    # The rest describes the files that the graph was loaded from.
    # All of the stored model but its graph.
    meta_graph: MetaGraphDef = field(default_factory=MetaGraphDef)
    # None if the model has none, or else the reason why it cannot be opened.
    checkpoint: Checkpoint | FileError | None = None
    # For each variable and table, its keys in that checkpoint, if they are known.
    keys: Mapping[str, tuple[Key, ...]] = field(default_factory=dict)
    # The nodes that the model came with. There are none once the graph is edited.
    loaded: frozenset[str] = frozenset()
    # The keys that only the model's own saver can restore.
    opaque_keys: frozenset[str] = frozenset()
    # The file's other graphs, and the names of the functions that came with this one.
    other_graphs: tuple[MetaGraphDef, ...] = ()
    stored_functions: frozenset[str] = frozenset()
    # By path in the folder, the files that no node is known to read.
    files: Mapping[str, Asset] = field(default_factory=dict)
    # Tells of a field of the model's text that our schemas lack.
    unread: str = ""
    # `outline()` from before anything was added. It is None once the graph is edited.
    outline_as_loaded: object = None

    @property
    def saver_names(self) -> tuple[str, str, str]:
        """What a loaded model's saver runs to restore, fetches to save, and feeds a path."""
        saver = self.meta_graph.saver_def
        return saver.restore_op_name, saver.save_tensor_name, saver.filename_tensor_name

    @property
    def init_ops(self) -> list[str]:
        """The steps that are no initializers."""
        initializers = {*self.initializers.values()}
        return [step for step in self.steps if step not in initializers]

    def values(self) -> Values:
        """The stored values of the variables and the tables."""
        return {**{name: (x,) for name, x in self.weights.items()}, **self.tables}

    def store(self, values: Values) -> None:
        for name, (first, *rest) in values.items():
            if rest:
                self.tables[name] = first, rest[0]
            else:
                self.weights[name] = first

    def outline(self) -> object:
        """Is equal for two records with the same signatures, steps and stored values."""
        return dict(self.signatures), [*self.steps], {*self.weights}, {*self.tables}

    def absorb(self, other: ModelState, names: Mapping[str, str]) -> None:
        """Takes on the state of another graph's nodes, which have these names here."""

        def renamed(items: Mapping[str, _T]) -> dict[str, _T]:
            return {names[name]: x for name, x in items.items() if name in names}

        self.weights |= renamed(other.weights)
        self.tables |= renamed(other.tables)
        self.assets |= renamed(other.assets)
        self.trainable |= renamed(other.trainable)
        self.asset_variables |= {names[x] for x in other.asset_variables if x in names}
        for variable, initializer in renamed(other.initializers).items():
            if initializer in names:
                self.initializers[variable] = names[initializer]
        self.steps += [names[step] for step in other.steps if step in names]
        self.is_loaded |= other.is_loaded

    def kept(self, nodes: Container[str]) -> ModelState:
        """The record for a graph with only these nodes. What needs another is left out."""

        def has(names: Iterable[str]) -> bool:
            return all(node_of(name) in nodes for name in names if name)

        state = replace(
            self,
            signatures={
                k: x for k, x in self.signatures.items() if has(tensor_names(x))
            },
            functions={
                path: traces
                for path, traces in self.functions.items()
                if all(has(trace.captures) for trace in traces)
            },
            outputs=[name for name in self.outputs if name in nodes],
            weights={},
            tables={},
            assets={},
            asset_variables=set(),
            steps=[],
            initializers={},
            trainable={},
        )
        state.absorb(self, {name: name for name in self._names() if name in nodes})
        return state

    def forget(self, variable: str) -> None:
        """Notes that a node is no longer a variable."""
        self.weights.pop(variable, None)
        self.trainable.pop(variable, None)
        self.initializers.pop(variable, None)

    def redirect(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
        """Makes signatures and functions use other tensors, whose names are all like "x:0".

        Args:
            inputs: New names for the inputs of signatures.
            outputs: New names for their outputs, and for what functions capture.
        """
        for key, signature in self.signatures.items():
            copy = self.signatures[key] = type(signature)()
            copy.CopyFrom(signature)
            for side, tensors in (copy.inputs, inputs), (copy.outputs, outputs):
                for message, name in places(side.values()):
                    old = getattr(message, name)
                    setattr(message, name, tensors.get(with_position(old), old))
        for path, traces in self.functions.items() if outputs else ():
            self.functions[path] = tuple(
                replace(
                    x, captures=tuple(outputs.get(name, name) for name in x.captures)
                )
                for x in traces
            )

    def _names(self) -> set[str]:
        return {
            *(*self.weights, *self.tables, *self.assets, *self.steps, *self.trainable),
            *(*self.initializers, *self.initializers.values(), *self.asset_variables),
        }


def with_position(tensor: str) -> str:
    """A tensor's name with its position, as in "x:0" for "x"."""
    return tensor if ":" in tensor else f"{tensor}:0"


def tensor_names(signature: SignatureDef) -> list[str]:
    """The names of a signature's input and output tensors, with the parts of sparse ones."""
    infos = [*signature.inputs.values(), *signature.outputs.values()]
    return [getattr(message, name) for message, name in places(infos)]


def places(
    tensors: Iterable[TensorInfo],
) -> Iterator[tuple[TensorInfo | TensorInfo.CooSparse, str]]:
    """Each message that names a tensor, with the field in which it does."""
    infos = [*tensors]
    for info in infos:
        infos += info.composite_tensor.components
        if info.HasField("coo_sparse"):
            for part in SPARSE_PARTS:
                yield info.coo_sparse, f"{part}_tensor_name"
        elif info.name:
            yield info, "name"
