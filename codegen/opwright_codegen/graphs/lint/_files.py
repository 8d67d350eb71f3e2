"""Checks the files that lie with a model: its checkpoint and its assets."""

from collections.abc import Iterator

from opwright._formats import FileError, MisfitWeightError, State
from opwright_codegen.graphs._model import Model
from opwright_codegen.graphs.lint._findings import Finding, Kind, Problem


def file_findings(model: Model) -> Iterator[Finding]:
    """Reads every weight, one at a time, since only that checks it."""
    for index, meta_graph in enumerate(model.meta_graphs):
        graph = meta_graph.graph_def
        state = State(model, graph, meta_graph)
        position = {node.name: number for number, node in enumerate(graph.node)}
        for name, problem in _problems(state):
            yield Finding(problem, index, node=position.get(name))


def _problems(state: State) -> Iterator[tuple[str, Problem]]:
    for name, asset in state.assets.items():
        try:
            asset.check()
        except FileError as error:
            yield name, _note("bad-asset", error)
    if isinstance(state.checkpoint, FileError):
        yield "", _note("bad-checkpoint", state.checkpoint)
        return
    tables = [(name, x) for name, pair in state.tables.items() for x in pair]
    broken: set[str] = set()
    for name, stored in sorted([*state.weights.items(), *tables], key=lambda x: x[0]):
        try:
            stored.read()
        except MisfitWeightError as error:
            yield name, _note("bad-weight", error)
        except FileError as error:
            # A shard that is missing or cut short fails for many weights alike.
            if error.path.endswith(".index") or error.path not in broken:
                yield name, _note("bad-checkpoint", error)
            broken.add(error.path)


def _note(kind: Kind, error: FileError) -> Problem:
    return Problem(kind, f"{error.path}: {error.problem}", severity="note")
