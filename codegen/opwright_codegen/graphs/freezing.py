"""Freezes a stored model into one file, and says how to call that."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from opwright import ArgumentError, Graph, _formats
from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location, spelt_out
from opwright_codegen.graphs._reading import reporting_files


def freeze(
    path: Path,
    output: Path,
    signature: str | None,
    nodes: Sequence[str],
    tags: Collection[str] | None,
) -> list[str]:
    """Gives the lines to print."""
    package: Any = import_module(_bundled.SETTINGS.package)
    try:
        with reporting_files():
            graph = Graph.load(path, package, tags=tags)
            _check_output(path, output)
            if nodes:
                key, kept = None, graph.prune(map(graph.operation, _names(nodes)))
            else:
                key = _chosen(path, signature, [*graph.signatures])
                kept = graph.prune(signatures=[key])
            # Another signature may have come along, and is not to hold this one up.
            kept._model.signatures = {key: kept._model.signatures[key]} if key else {}
            frozen = kept.freeze()
            if tables := [*frozen._model.tables]:
                raise ValueError(
                    f"the entries of the tables {tables} are in its checkpoint, and a "
                    "GraphDef cannot hold them. In Python, `export` the frozen graph"
                )
            frozen.save(output)
    except (ArgumentError, KeyError, ValueError) as error:
        message = str(error.args[0]).removeprefix("freeze: ").rstrip(".")
        raise InputError(Diagnostic(message, Location(str(path)))) from None
    return [*map(spelt_out, _report(frozen, output, key, nodes))]


def _names(nodes: Sequence[str]) -> Iterator[str]:
    return map(_formats.node_of, nodes)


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
    model, size = graph._model, output.stat().st_size
    yield f"Wrote {output}: {len(graph.operations):,} nodes, {size:,} bytes."
    if key:
        signature = model.signatures[key]
        yield from _side("input", signature.inputs)
        yield from _side("output", signature.outputs)
    else:
        fed = (op for op in graph.operations if op.type == "Placeholder")
        yield from (f"input: {op.name}:0" for op in fed if op.name not in model.assets)
        yield from (f"output: {name}" for name in nodes)
    # A GraphDef alone cannot say what a loader is to do first.
    for name, asset in model.assets.items():
        yield f"asset: feed {name}:0 with the path of {asset.name}, for the first run"
    yield from (f"run first: {step}" for step in model.steps)


def _side(label: str, infos: Mapping[str, Any]) -> Iterator[str]:
    for key, info in sorted(_formats.tensors_by_name(infos).items()):
        yield f"{label} {key}: {info.name}"
