"""A stored model as the commands see it, which only read it and must take a damaged one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from opwright._formats import ModelFile
from opwright._ir._graph import BaseGraph
from opwright._ir._library import GeneratedPackage
from opwright._ir._loading import load_graph
from opwright._model._base import ModelGraph
from opwright._model._reading import read_state
from opwright._model._state import ModelState
from opwright._model._stored import Declared, Stored
from opwright._schema._shapes import UNKNOWN_RANK, Shape
from opwright._schema._spec import OpSpec
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef


class SpecPackage:
    """Stands for a generated package, given a function from an op's name to its description."""

    def __init__(self, spec_of: Callable[[str], OpSpec]) -> None:
        self._spec_of = spec_of

    def op_class(self, name: str, /) -> Any:
        return type(name, (), {"_spec": self._spec_of(name)})


class Survey:
    """A graph that shares the nodes of a message, so that a large model is not copied.

    Args:
        package: Has the ops whose shapes and outputs are asked for.
    """

    def __init__(
        self, graph_def: GraphDef, package: GeneratedPackage | None = None
    ) -> None:
        self.graph = ModelGraph()
        self.graph._library.add_packages([package] if package else [])
        with suppress(ValueError):  # `lint` reports a name that is used twice.
            load_graph(self.graph, graph_def)

    @classmethod
    def of_model(
        cls, file: ModelFile, graph_def: GraphDef, meta_graph: MetaGraphDef | None
    ) -> Survey:
        """A survey with the model's state. It opens the model's other files."""
        survey = cls(graph_def)
        read_state(survey.graph, file, meta_graph or MetaGraphDef())
        return survey

    @property
    def state(self) -> ModelState:
        return self.graph._state

    def weights(self) -> dict[str, Stored]:
        """Where the checkpoint has each variable's value, by name."""
        return {k: x for k, x in self.state.weights.items() if isinstance(x, Stored)}

    def variables(self) -> dict[str, Declared]:
        """The dtype and the shape of each variable, by name."""
        return self._declared(self.state.trainable)

    def placeholders(self) -> dict[str, Declared]:
        """The dtype and the shape of each placeholder, by name."""
        return self._declared(
            op.name for op in self.graph.operations if op.type == "Placeholder"
        )

    def _declared(self, names: Iterable[str]) -> dict[str, Declared]:
        known = {name: stored.declared for name, stored in self.weights().items()}
        return {x: known.get(x) or Declared.by(self.graph.operation(x)) for x in names}

    def shape(self, tensor: str) -> Shape:
        """The shape of a tensor such as "x:0". It is unknown if the node cannot be decoded."""
        try:
            return self.graph.operand(tensor).static_shape
        except (KeyError, ValueError):
            return UNKNOWN_RANK

    def mismatches(self) -> Iterator[tuple[str | None, str, str, bool]]:
        """Wherever shapes or handles cannot fit: the function (or None), the node, the
        problem, and whether it is one with a handle.

        A function is checked by itself, and again with each call's arguments.
        """
        from opwright._inference import HandleMismatch
        from opwright._ir._shapes import mismatches

        bodies: dict[str | None, BaseGraph] = {None: self.graph}
        for name, function in self.graph._library.functions.items():
            with suppress(ValueError):
                bodies[name] = function._body
        for owner, body in bodies.items():
            for op, text in mismatches(body):
                yield owner, op.name, text, isinstance(op._mismatch, HandleMismatch)
