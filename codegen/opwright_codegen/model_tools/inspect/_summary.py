"""What a model holds, in the form that `--json` prints. No weight is read for it."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from opwright import _formats
from opwright._formats import Checkpoint, FileError
from opwright._model._state import ModelState
from opwright._model._stored import Declared, Stored
from opwright._model._survey import Survey
from opwright._schema import DTYPES_BY_ENUM
from opwright_codegen.model_tools._model import Model
from opwright_codegen.model_tools._reading import read_model, reporting_files
from opwright_codegen.model_tools.inspect._shapes import fill_in
from opwright_codegen.registry import REF_OFFSET, Registry
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef, TensorInfo

Facts = dict[str, Any]


def summarize(
    path: Path,
    known_ops: Callable[[], Collection[str]],
    registry: Callable[[], Registry],
) -> Facts:
    """Raises `InputError` if the path is neither a model nor a checkpoint."""
    if _is_checkpoint(path):
        with reporting_files():
            checkpoint = Checkpoint(path)
            tensors = {key: _stored(checkpoint, key) for key in checkpoint}
        return {"path": str(path), "form": "checkpoint", "tensors": tensors}
    model = read_model(path)
    around = model.meta_graphs or (None,)
    known = known_ops()
    graphs = [
        _graph(model, graph, meta_graph, known)
        for graph, meta_graph in zip(model.graphs, around, strict=True)
    ]
    fill_in(model, graphs, registry)
    return {"path": str(path), "form": type(model.message).__name__, "graphs": graphs}


def _is_checkpoint(path: Path) -> bool:
    if path.is_dir():
        return not _formats.saved_model_file(path) and any(path.glob("*.index"))
    is_prefix = not path.exists() and _formats.index_file(path).exists()
    return is_prefix or path.suffix == ".index"


def _stored(checkpoint: Checkpoint, key: str) -> Facts:
    dtype, shape, size = checkpoint.entry(key)
    return {"dtype": dtype.name, "shape": [*shape], "bytes": size}


def _graph(
    model: Model,
    graph: GraphDef,
    meta_graph: MetaGraphDef | None,
    known: Collection[str],
) -> Facts:
    survey = Survey.of_model(model, graph, meta_graph)
    state = survey.state
    meta_graph = meta_graph or MetaGraphDef()
    functions = {function.signature.name for function in graph.library.function}
    counts = Counter(node.op for node in _formats.all_nodes(graph))
    ops = {op: counts[op] for op in sorted(counts.keys() - functions)}
    problems: list[FileError] = []
    weights = survey.weights()
    variables = {
        name: _variable(declared, state.trainable[name], weights.get(name), problems)
        for name, declared in survey.variables().items()
    }
    assets = dict(_assets(state, problems))
    return {
        "tags": [*meta_graph.meta_info_def.tags],
        "tensorflow_version": meta_graph.meta_info_def.tensorflow_version or None,
        "producer": graph.versions.producer,
        "nodes": counts.total(),
        "functions": len(functions),
        "signatures": {
            name: {"inputs": _side(each.inputs), "outputs": _side(each.outputs)}
            for name, each in _formats.callable_signatures(meta_graph).items()
        },
        "saved_functions": {
            path: [trace.text() for trace in traces]
            for path, traces in state.functions.items()
        },
        "placeholders": {k: _declared(x) for k, x in survey.placeholders().items()},
        "variables": variables,
        "assets": assets,
        "ops": ops,
        "unknown_ops": [op for op in ops if op not in known],
        "problems": [*dict.fromkeys(f"{x.path}: {x.problem}" for x in problems)],
    }


def _side(infos: Mapping[str, TensorInfo]) -> Facts:
    return {
        key: {"tensor": info.name, **_typed(info.dtype, info.tensor_shape)}
        for key, info in _formats.tensors_by_name(infos).items()
    }


def _typed(dtype: int, shape: Any) -> Facts:
    known = DTYPES_BY_ENUM.get(dtype % REF_OFFSET)
    sizes = [None if dim.size < 0 else dim.size for dim in shape.dim]
    return {
        "dtype": known.name if known else None,
        "shape": None if shape.unknown_rank else sizes,
    }


def _declared(declared: Declared) -> Facts:
    return {
        "dtype": declared.dtype.name if declared.dtype else None,
        "shape": [*declared.shape] if isinstance(declared.shape, tuple) else None,
    }


def _variable(
    declared: Declared,
    is_trainable: bool,
    stored: Stored | None,
    problems: list[FileError],
) -> Facts:
    facts = _declared(declared)
    facts |= {"trainable": is_trainable, "key": None, "bytes": None}
    if stored:
        facts["key"] = stored.key.name
        try:
            _, shape, size = stored.opened().entry(stored.key.name)
        except FileError as error:
            problems.append(error)
            return facts
        if stored.key.spec and None not in (part := facts["shape"] or [None]):
            size = size * math.prod(part) // (math.prod(shape) or 1)
        facts["bytes"] = size
    return facts


def _assets(
    state: ModelState, problems: list[FileError]
) -> Iterator[tuple[str, Facts]]:
    for asset in sorted(state.assets.values(), key=lambda each: each.name):
        try:
            yield asset.name, {"bytes": asset.check()}
        except FileError as error:
            problems.append(error)
            yield asset.name, {"bytes": None}
