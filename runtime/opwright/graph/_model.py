"""What makes a graph a model: its signatures, and the state that it starts with.

It knows nodes by name alone, so it passes from one graph to another.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

from opwright._formats import node_of

if TYPE_CHECKING:
    from opwright._formats import Asset, Checkpoint, FileError, Stored
    from opwright_proto.meta_graph_pb2 import MetaGraphDef, SignatureDef, TensorInfo

_T = TypeVar("_T")


@dataclass(frozen=True)
class Source:
    """The rest of a stored model, which only an export and its own saver use.

    Attributes:
        meta_graph: All of it but its graph.
        keyed: The variables and tables whose keys in the checkpoint are known.
        has_opaque_state: Whether the checkpoint holds what only its saver can restore.
        others: The file's other graphs.
        files: By their paths in the folder, those that no node is known to read.
        unread: Tells of a field of its text that our schemas lack.
        as_loaded: The model before anything was added. None once it has been edited.
    """

    meta_graph: MetaGraphDef
    checkpoint: Checkpoint | FileError | None
    keyed: frozenset[str]
    has_opaque_state: bool
    others: tuple[MetaGraphDef, ...]
    files: Mapping[str, Asset]
    unread: str
    as_loaded: Model | None


@dataclass
class Model:
    """A session or a loader fills in `weights` and `tables`, and then runs `steps`.

    Attributes:
        weights: The value in a checkpoint, for each variable that has one.
        tables: The same for the keys and values of mutable tables.
        assets: For a node that is fed a path while the steps run, the file.
        steps: In order: initializers, and the init ops of loaded models.
        initializers: For a variable with no weight, the node that first assigns it.
            That is a step, or a part of an init op.
        trainable: Where it is known. Otherwise variables of floats are.
        asset_holders: Variables that only hold an asset's path, and so count as none.
        is_loaded: Whether nodes came from elsewhere, with the devices of that machine.
    """

    signatures: dict[str, SignatureDef] = field(default_factory=dict)
    weights: dict[str, Stored] = field(default_factory=dict)
    tables: dict[str, tuple[Stored, Stored]] = field(default_factory=dict)
    assets: dict[str, Asset] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    initializers: dict[str, str] = field(default_factory=dict)
    trainable: dict[str, bool] = field(default_factory=dict)
    asset_holders: set[str] = field(default_factory=set)
    is_loaded: bool = False
    source: Source | None = None

    def absorb(self, other: Model, names: Mapping[str, str]) -> None:
        """Takes on the state of another graph's nodes, which have these names here."""

        def renamed(items: Mapping[str, _T]) -> dict[str, _T]:
            return {names[name]: x for name, x in items.items() if name in names}

        self.weights |= renamed(other.weights)
        self.tables |= renamed(other.tables)
        self.assets |= renamed(other.assets)
        self.trainable |= renamed(other.trainable)
        self.asset_holders |= {names[x] for x in other.asset_holders if x in names}
        for variable, initializer in renamed(other.initializers).items():
            if initializer in names:
                self.initializers[variable] = names[initializer]
        self.steps += [names[step] for step in other.steps if step in names]
        self.is_loaded |= other.is_loaded

    def kept(self, nodes: Container[str]) -> Model:
        """The model of a graph with only these nodes, and the signatures that it has."""
        model = Model(source=self.source)
        model.absorb(self, {name: name for name in self._names() if name in nodes})
        for key, signature in self.signatures.items():
            if all(node_of(name) in nodes for name in tensor_names(signature)):
                model.signatures[key] = signature
        return model

    def mark_edited(self) -> None:
        """An export may no longer keep what describes the loaded nodes as they were."""
        self.source = self.source and replace(self.source, as_loaded=None)

    def forget(self, variable: str) -> None:
        """The node is no longer a variable."""
        self.weights.pop(variable, None)
        self.trainable.pop(variable, None)
        self.initializers.pop(variable, None)

    def redirect(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
        """Makes copies of the signatures that use other tensors, all spelt as "x:0"."""
        for key, signature in self.signatures.items():
            copy = self.signatures[key] = type(signature)()
            copy.CopyFrom(signature)
            for side, tensors in (copy.inputs, inputs), (copy.outputs, outputs):
                for holder, name in places(side.values()):
                    old = getattr(holder, name)
                    new = tensors.get(old if ":" in old else f"{old}:0", old)
                    setattr(holder, name, new)

    def _names(self) -> set[str]:
        return {
            *(*self.weights, *self.tables, *self.assets, *self.steps, *self.trainable),
            *(*self.initializers, *self.initializers.values(), *self.asset_holders),
        }


def tensor_names(signature: SignatureDef) -> list[str]:
    """Those of its inputs and outputs, and of their parts."""
    infos = [*signature.inputs.values(), *signature.outputs.values()]
    return [getattr(holder, name) for holder, name in places(infos)]


def places(
    tensors: Iterable[TensorInfo],
) -> Iterator[tuple[TensorInfo | TensorInfo.CooSparse, str]]:
    """Each message that names a tensor, with the field in which it does."""
    infos = [*tensors]
    for info in infos:
        infos += info.composite_tensor.components
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                yield info.coo_sparse, f"{part}_tensor_name"
        elif info.name:
            yield info, "name"
