"""Checks that a graph can be built with the wrappers at hand, and then spells it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from numpy.typing import NDArray

from opwright._formats import FileError
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen.model_tools._model import Model, used_ops
from opwright_codegen.model_tools.decompile._context import Context, Wrapper
from opwright_codegen.model_tools.decompile._module import Module
from opwright_codegen.model_tools.lint import Finding, lint
from opwright_codegen.op_model import Package
from opwright_codegen.registry import Registry, file_error, quoted
from opwright_proto.graph_pb2 import GraphDef

# Faults that may stop a runtime, but not a wrapper. The rebuilt graph has them too.
_KEPT_FAULTS = ("unknown-attr", "removed-op", "missing-function", "bad-version")
_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Decompiled:
    """A module's source, and the arrays that it reads from the `.npz` beside it."""

    source: str
    arrays: Mapping[str, NDArray[Any]]


def decompile(
    model: Model, packages: Mapping[str, Package], tags: Collection[str] | None = None
) -> Decompiled:
    """Spells a model's graph as calls of wrappers.

    Args:
        model: What to spell.
        packages: By the name to import. An op comes from the first that has it.
        tags: Which graph of a SavedModel. By default its only one, or "serve".

    Raises:
        InputError: If an op is in no package, or the graph is malformed.
    """
    graph = _chosen_graph(model, tags)
    alone = Model(model.path, graph)
    wrappers = {
        op.graph_name: Wrapper(name, op)
        for name, package in reversed([*packages.items()])
        for op in package.ops
    }
    if missing := sorted(used_ops(alone) - wrappers.keys()):
        raise InputError(*_missing_ops(model, missing))
    registry = Registry({name: each.op.entry for name, each in wrappers.items()})
    if faults := [f for f in lint(alone, registry) if _stops_a_rebuild(f)]:
        _refuse(model, [_described(fault, graph) for fault in faults])
    context = Context(graph, wrappers)
    module = Module(graph, context)
    if module.problems:
        _refuse(model, module.problems)
    return Decompiled(module.text, context.values.arrays)


def _chosen_graph(model: Model, tags: Collection[str] | None) -> GraphDef:
    try:
        return model.select(tags)[0]
    except FileError as error:
        raise file_error(error.path, error.problem, "choose one with --tag") from None


def _missing_ops(model: Model, names: Sequence[str]) -> Iterator[Diagnostic]:
    place = Location(str(model.path))
    if internal := ", ".join(quoted(n) for n in names if n.startswith("_")):
        message = f"the model has TensorFlow's internal ops, which no registry has: {internal}"
        yield Diagnostic(message, place, "use the model as it was before optimization")
    if custom := ", ".join(quoted(n) for n in names if not n.startswith("_")):
        fix = (
            "make wrappers from their OpDefs or op library with `opwright generate "
            "--ops SOURCE --package NAME`, and pass the same two options here"
        )
        yield Diagnostic(f"the registry lacks these ops: {custom}", place, fix)


def _stops_a_rebuild(finding: Finding) -> bool:
    problem = finding.problem
    is_kept = problem.kind in _KEPT_FAULTS or problem.attr == "_class"
    return problem.severity == "fault" and not is_kept


def _described(finding: Finding, graph: GraphDef) -> str:
    places = []
    if node := finding.node_in(graph):
        places.append(f"node {quoted(node.name)}")
    if finding.function is not None:
        name = graph.library.function[finding.function].signature.name
        places.append(f"function {quoted(name)}")
    return ": ".join(filter(None, [" in ".join(places), finding.problem.message]))


def _refuse(model: Model, problems: Sequence[str]) -> NoReturn:
    messages = [*problems[:_MOST_PROBLEMS]]
    if len(problems) > _MOST_PROBLEMS:
        messages.append(f"and {len(problems) - _MOST_PROBLEMS} more")
    raise InputError(
        *(Diagnostic(text, Location(str(model.path))) for text in messages)
    )
