"""Checks the files that lie with a model: its checkpoint and its assets."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from opwright._formats import Checkpoint, FileError
from opwright._model._serving import unfilled
from opwright._model._state import ModelState
from opwright._model._stored import Key, MisfitWeightError, Stored
from opwright._model._survey import Survey
from opwright_codegen.model_tools._model import Model
from opwright_codegen.model_tools.lint._findings import Finding, Kind, Problem


def file_findings(model: Model) -> Iterator[Finding]:
    """Reads every weight, one at a time, since only that checks it."""
    for index, meta_graph in enumerate(model.meta_graphs):
        graph = meta_graph.graph_def
        survey = Survey.of_model(model, graph, meta_graph)
        position = {node.name: number for number, node in enumerate(graph.node)}
        for name, problem in [*_problems(survey.state), *_unfilled(survey)]:
            yield Finding(problem, index, node=position.get(name))


def _unfilled(survey: Survey) -> Iterator[tuple[str, Problem]]:
    with suppress(ValueError):  # Other checks report a damaged graph.
        for each in unfilled(survey.graph):
            yield each.names[0], Problem("unfilled-state", str(each))


def _problems(state: ModelState) -> Iterator[tuple[str, Problem]]:
    for name, asset in state.assets.items():
        try:
            asset.check()
        except FileError as error:
            yield name, _problem("bad-asset", error)
    if isinstance(state.checkpoint, FileError):
        yield "", _problem("bad-checkpoint", state.checkpoint)
        return
    stored = state.values()
    values = [(name, x) for name in sorted(stored) for x in stored[name]]
    reads: list[tuple[str, Callable[[], object]]] = [(k, x.read) for k, x in values]
    if (checkpoint := state.checkpoint) is not None:
        others = {*checkpoint, *state.opaque_keys} - {
            key.name for keys in state.keys.values() for key in keys
        }
        reads += [("", partial(_read, checkpoint, key)) for key in sorted(others)]
    broken: set[str] = set()
    for name, read in reads:
        try:
            read()
        except MisfitWeightError as error:
            yield name, _problem("bad-weight", error)
        except FileError as error:
            # A shard that is missing or cut short fails for many weights alike.
            if error.path.endswith(".index") or error.path not in broken:
                yield name, _problem("bad-checkpoint", error)
            broken.add(error.path)


def _read(checkpoint: Checkpoint, key: str) -> object:
    """Reads what is no weight, such as an iterator or a model's list of objects."""
    is_opaque = Stored(checkpoint, Key(key)).opened().entry(key).dtype._kind == "opaque"
    return checkpoint.opaque_bytes(key) if is_opaque else checkpoint[key]


def _problem(kind: Kind, error: FileError) -> Problem:
    return Problem(kind, f"{error.path}: {error.problem}")
