"""Finds the nodes whose shapes or handles cannot fit."""

from collections.abc import Iterator, Sequence

from opwright._model._survey import Survey
from opwright_codegen.model_tools._model import Model
from opwright_codegen.model_tools._shapes import survey
from opwright_codegen.model_tools.lint._findings import Finding, Kind, Problem
from opwright_codegen.registry import Registry

# With any other fault, what a node means is not clear.
_HARMLESS = {"unknown-op", "removed-op", "unknown-attr", "bad-device", "dangling-name"}


def surveys(
    model: Model, registry: Registry, findings: Sequence[Finding]
) -> Iterator[Survey | None]:
    """One for each graph of the model, or None where `lint` found it malformed."""
    malformed = {
        finding.graph
        for finding in findings
        if finding.problem.severity == "fault" and finding.problem.kind not in _HARMLESS
    }
    for index, graph in enumerate(model.graphs):
        yield None if index in malformed else survey(graph, registry)


def shape_findings(
    model: Model, registry: Registry, findings: Sequence[Finding]
) -> list[Finding]:
    """The faults to add to the `findings` of `lint`."""
    faults = []
    for index, shapes in enumerate(surveys(model, registry, findings)):
        if not (mismatches := [*shapes.mismatches()] if shapes else []):
            continue
        graph = model.graphs[index]
        places: dict[tuple[str | None, str], tuple[int | None, int]] = {
            (None, node.name): (None, n) for n, node in enumerate(graph.node)
        }
        for f, function in enumerate(graph.library.function):
            for n, node in enumerate(function.node_def):
                places[function.signature.name, node.name] = f, n
        for owner, name, text, is_handle in mismatches:
            kind: Kind = "bad-handle" if is_handle else "bad-shape"
            problem = Problem(kind, text.removesuffix("."))
            faults.append(Finding(problem, index, *places[owner, name]))
    return faults
