"""Finds things among the Python objects of a TensorFlow 2 model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from opwright_proto.object_graph_pb2 import SavedObject, SavedObjectGraph

_ATTRIBUTES = ".ATTRIBUTES"
_SLOT = "/.OPTIMIZER_SLOT/"


class Objects:
    """An index of a `SavedObjectGraph`, whose objects are known by their positions."""

    def __init__(self, graph: SavedObjectGraph) -> None:
        self._nodes = graph.nodes
        # A checkpoint's key spells "." in a name as "..", and "/" as ".S".
        self._children = {
            (parent, x.local_name.replace(".", "..").replace("/", ".S")): x.node_id
            for parent, node in enumerate(graph.nodes)
            for x in node.children
        }

    def get(self, position: int) -> SavedObject:
        """The object at a position, or an empty one if there is none."""
        return (
            self._nodes[position] if 0 <= position < len(self._nodes) else SavedObject()
        )

    def owner_of(self, key: str) -> int:
        """The position of the variable or table that has a key of the checkpoint, or -1."""
        path, is_slot, rest = key.partition(_ATTRIBUTES)[0].partition(_SLOT)
        if not is_slot:
            return self._at(path)
        optimizer, _, name = rest.rstrip("/").rpartition("/")
        slots = self.get(self._at(optimizer)).slot_variables
        wanted = self._at(path), name
        found = (
            x for x in slots if (x.original_variable_node_id, x.slot_name) == wanted
        )
        return next((slot.slot_variable_node_id for slot in found), -1)

    def is_trainable(self, key: str) -> bool:
        """Whether the variable with this key is to be trained. An optimizer's slot is not."""
        position = self.owner_of(key)
        is_frozen = _SLOT in key or position in self._frozen
        return not is_frozen and self.get(position).variable.trainable

    @cached_property
    def _frozen(self) -> set[int]:
        """What a model leaves out of its own list. Freezing a layer shows only there."""
        frozen = set()
        for parent in range(len(self._nodes)):
            if (trained := self._listed(parent, "trainable_variables")) is not None:
                own = (
                    self._listed(parent, "variables")
                    if parent
                    else range(len(self._nodes))
                )
                frozen |= {*(own or ())} - trained
        return frozen

    def _listed(self, parent: int, name: str) -> set[int] | None:
        """The items of an object's list, or None if it has no such attribute."""
        if (parent, name) not in self._children:
            return None
        return {x.node_id for x in self.get(self._children[parent, name]).children}

    def functions(self) -> Iterator[tuple[str, SavedObject]]:
        """Each function with its attribute path, but for those of signatures and tables."""
        pending, seen = [("", 0)], {0}
        for prefix, position in pending:
            for child in self.get(position).children:
                node, path = self.get(child.node_id), prefix + child.local_name
                if node.WhichOneof("kind") in ("function", "bare_concrete_function"):
                    yield path, node
                elif (
                    node.HasField("user_object")
                    and node.user_object.identifier != "signature_map"
                    and child.node_id not in seen
                ):
                    seen.add(child.node_id)
                    pending.append((f"{path}.", child.node_id))

    def _at(self, path: str) -> int:
        found = 0
        for name in filter(None, path.split("/")):
            found = self._children.get((found, name), -1)
        return found
