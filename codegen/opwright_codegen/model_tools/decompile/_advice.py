"""Tells the user what of a model is not in its decompiled module."""

from collections.abc import Collection

from opwright._formats import Checkpoint
from opwright._model._survey import Survey
from opwright_codegen._diagnostics import spelt_out
from opwright_codegen.model_tools._model import Model


def what_stays_behind(model: Model, tags: Collection[str] | None) -> str:
    """A line for the weights and one for the start-up, where the model has them."""
    graph, meta_graph = model.select(tags)
    state = Survey.of_model(model, graph, meta_graph).state
    lines = []
    if state.weights or state.tables:
        found = state.checkpoint
        prefix = repr(str(found.prefix)) if isinstance(found, Checkpoint) else "PREFIX"
        lines += [
            "The model's weights are not in the module. To give them to the graph that "
            "it builds:",
            '    graph.save("rebuilt.pb")',
            f'    graph = opwright.Graph.load("rebuilt.pb", opwright_tf, checkpoint={prefix})',
        ]
    # TensorFlow writes an init op even where it has nothing to do.
    if steps := [x.name for x in graph.node if x.input and x.name in state.steps]:
        assets = ", with the paths of its assets as feeds" if state.assets else ""
        names = ", ".join(map(repr, steps))
        lines.append(f"Nothing starts the rebuilt model. Run {names} first{assets}.")
    return "".join(f"{spelt_out(line)}\n" for line in lines)
