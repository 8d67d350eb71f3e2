"""Runs every check on a model, and mends what can be mended."""

from collections.abc import Iterable, Iterator

from opwright_codegen.model_tools._model import Model
from opwright_codegen.model_tools.lint._bodies import FunctionBody, GraphBody
from opwright_codegen.model_tools.lint._containers import (
    library_problems,
    meta_graph_problems,
    version_problems,
)
from opwright_codegen.model_tools.lint._findings import Finding
from opwright_codegen.model_tools.lint._nodes import NodeChecker
from opwright_codegen.model_tools.lint._runtime import Runtime
from opwright_codegen.registry import Registry
from opwright_proto.graph_pb2 import GraphDef


def lint(model: Model, registry: Registry) -> list[Finding]:
    """All that would stop a model from loading on a runtime with that registry."""
    runtime = Runtime(registry)
    findings: list[Finding] = []
    for index, graph in enumerate(model.graphs):
        checker = NodeChecker(graph, runtime)
        body = GraphBody(graph.node, checker)
        findings += _graph_findings(graph, index, body, checker)
        problems = library_problems(graph.library, runtime.ops)
        findings += (Finding(each, index, culprit) for culprit, each in problems)
        for meta_graph in model.meta_graphs[index : index + 1]:
            findings += (
                Finding(x, index) for x in meta_graph_problems(meta_graph, body)
            )
    return findings


def mend(model: Model, findings: Iterable[Finding]) -> None:
    """Takes the attrs of the mendable findings out of the model, in memory."""
    graphs = model.graphs
    for finding in findings:
        node = finding.node_in(graphs[finding.graph])
        if node and finding.problem.attr and finding.problem.severity == "mendable":
            del node.attr[finding.problem.attr]


def _graph_findings(
    graph: GraphDef, index: int, top: GraphBody, checker: NodeChecker
) -> Iterator[Finding]:
    for problem in version_problems(graph.versions):
        yield Finding(problem, index)
    for node, problem in top.node_problems():
        yield Finding(problem, index, node=node)
    for function, function_def in enumerate(graph.library.function):
        body = FunctionBody(function_def, checker)
        for node, problem in body.node_problems():
            yield Finding(problem, index, function, node)
        for problem in body.result_problems():
            yield Finding(problem, index, function)
