"""Freezes a stored model into one file, and says how to call that."""

import ast
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from opwright import ArgumentError, Graph, Operand, Operation, String, _formats
from opwright._ir._collector import collector_paused
from opwright._ir._op_kinds import PLACEHOLDERS
from opwright._model.passes._inline import inline
from opwright._schema import brief
from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location, spelt_out
from opwright_codegen.model_tools._reading import reporting_files


@dataclass(frozen=True)
class Request:
    """What to keep of a model, and what to change in it first.

    Attributes:
        nodes: The outputs to keep, in place of a signature.
        values: The text of a literal, by the name of a signature's input or of a tensor.
    """

    signature: str | None = None
    nodes: Sequence[str] = ()
    tags: Collection[str] | None = None
    values: Mapping[str, str] = field(default_factory=dict)
    inlines: bool = False


@collector_paused()
def freeze(path: Path, output: Path, request: Request) -> list[str]:
    """Returns the lines to print."""
    package: Any = import_module(_bundled.SETTINGS.package)
    try:
        with reporting_files():
            graph = Graph.load(path, package, tags=request.tags)
            _check_output(path, output)
            key = (
                None
                if request.nodes
                else _chosen(path, request.signature, [*graph.signatures])
            )
            frozen = _served_part(graph, key, request).freeze()
            if tables := [*frozen._state.tables]:
                raise ValueError(
                    f"the entries of the tables {tables} are in its checkpoint, and a "
                    "GraphDef cannot hold them. In Python, `export` the frozen graph"
                )
            frozen.save(output)
    except (ArgumentError, KeyError, ValueError) as error:
        message = str(error.args[0]).removeprefix("freeze: ").rstrip(".")
        raise InputError(Diagnostic(message, Location(str(path)))) from None
    return [*map(spelt_out, _report(frozen, output, key, request.nodes))]


def _served_part(graph: Graph, key: str | None, request: Request) -> Graph:
    """The part of the graph to freeze, with its inputs fixed and its calls inlined."""

    def pruned(graph: Graph) -> Graph:
        if key and key not in graph.signatures:
            raise ValueError(
                f"with these values, an output of {key!r} is never computed"
            )
        # Another signature could come along, and is not to hold this one up.
        graph._state.signatures = {key: graph._state.signatures[key]} if key else {}
        if key:
            return graph.prune(signatures=[key])
        return graph.prune(_node(graph, name) for name in request.nodes)

    if request.inlines:  # First, so that names may be those of the nodes inside calls.
        graph = (pruned(graph) if key else graph).inline()
    if request.values:
        inputs = graph.signatures[key].inputs if key else {}
        fixed = {
            _input(graph, inputs, name): text for name, text in request.values.items()
        }
        graph = graph.replace({x: _literal(x, text) for x, text in fixed.items()})
        graph = inline(pruned(graph), calls=request.inlines)
    return pruned(graph)


def _node(graph: Graph, name: str) -> Operation:
    return graph.operand(name).op if ":" in name else graph.operation(name)


def _input(graph: Graph, inputs: Mapping[str, Operand[Any]], name: str) -> Operand[Any]:
    try:
        return inputs[name] if name in inputs else graph.operand(name)
    except KeyError:
        known = [*inputs] or [
            op.name for op in graph.operations if op.type in PLACEHOLDERS
        ]
        raise ValueError(
            f"--set names {name!r}, but the inputs are {brief(known)}"
        ) from None


def _literal(operand: Operand[Any], text: str) -> Any:
    """A value as JSON or Python spells it. For a string, any other text is itself."""
    if operand.dtype is String and not text.startswith(("[", '"')):
        return text
    for parse in json.loads, ast.literal_eval:
        with suppress(RecursionError, SyntaxError, TypeError, ValueError):
            return parse(text)
    raise ValueError(
        f"--set gives {brief(text)}, which is no literal such as false, 0.5 or [1, 2]"
    )


def _check_output(path: Path, output: Path) -> None:
    sources = [path, _formats.saved_model_file(path) if path.is_dir() else None]
    if output.exists() and any(x and output.samefile(x) for x in sources):
        problem = "this is the model's own file"
        raise InputError(Diagnostic(problem, Location(str(output)), "choose another"))


def _chosen(path: Path, wanted: str | None, known: Sequence[str]) -> str:
    default = known[0] if len(known) == 1 else "serving_default"
    if (wanted or default) in known:
        return wanted or default
    problem = f"the model has no signature {wanted or default!r}"
    fix = "name the outputs to keep with --node"
    if known:
        fix = f"pass --signature with one of {', '.join(sorted(known))}"
    raise InputError(Diagnostic(problem, Location(str(path)), fix))


def _report(
    graph: Graph, output: Path, key: str | None, nodes: Sequence[str]
) -> Iterator[str]:
    state, size = graph._state, output.stat().st_size
    yield f"Wrote {output}: {len(graph.operations):,} nodes, {size:,} bytes."
    if key:
        signature = state.signatures[key]
        yield from _side("input", signature.inputs)
        yield from _side("output", signature.outputs)
    else:
        fed = (op for op in graph.operations if op.type == "Placeholder")
        yield from (f"input: {op.name}:0" for op in fed if op.name not in state.assets)
        yield from (f"output: {name}" for name in nodes)
    # A GraphDef alone cannot say what a loader is to do first.
    for name, asset in state.assets.items():
        yield f"asset: feed {name}:0 with the path of {asset.name}, for the first run"
    yield from (f"run first: {step}" for step in state.steps)


def _side(label: str, infos: Mapping[str, Any]) -> Iterator[str]:
    for key, info in sorted(_formats.tensors_by_name(infos).items()):
        yield f"{label} {key}: {info.name}"
