"""Fills in the shapes that a model's signatures lack."""

from collections.abc import Callable, Sequence
from typing import Any

from opwright._formats import node_of
from opwright_codegen.model_tools._model import Model
from opwright_codegen.registry import Registry
from opwright_proto.graph_pb2 import GraphDef

_PLACEHOLDERS = ("Placeholder", "PlaceholderWithDefault")


def fill_in(
    model: Model, graphs: Sequence[dict[str, Any]], registry: Callable[[], Registry]
) -> None:
    """Changes the outputs in the facts of each graph, and marks those as `inferred`."""
    lacking = [*map(_lacking, model.graphs, graphs)]
    if not any(lacking):
        return
    from opwright_codegen.model_tools.lint import lint, surveys

    ops = registry()
    found = surveys(model, ops, lint(model, ops))
    for outputs, survey in zip(lacking, found, strict=True):
        for output in outputs:
            inferred = survey and survey.shape(output["tensor"])
            if isinstance(inferred, tuple):
                shape = _filled(output["shape"], inferred)
                if shape != output["shape"]:
                    output.update(shape=shape, inferred=True)


def _lacking(graph: GraphDef, facts: dict[str, Any]) -> list[dict[str, Any]]:
    placeholders = {node.name for node in graph.node if node.op in _PLACEHOLDERS}
    return [
        output
        for signature in facts["signatures"].values()
        # Feeding any other node may undo what was inferred from it.
        if all(
            node_of(x["tensor"]) in placeholders for x in signature["inputs"].values()
        )
        for output in signature["outputs"].values()
        # An unknown batch is usual, and not worth the time that inference takes.
        if output["shape"] is None or None in output["shape"][1:]
    ]


def _filled(
    stated: list[int | None] | None, inferred: tuple[int | None, ...]
) -> list[int | None]:
    if stated is None or len(stated) != len(inferred):
        return [*inferred] if stated is None else stated
    return [b if a is None else a for a, b in zip(stated, inferred, strict=True)]
