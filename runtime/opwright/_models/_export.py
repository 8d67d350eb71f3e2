"""Exports a graph as a SavedModel."""

from __future__ import annotations

import filecmp
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import ControlDependency, operations_of
from opwright._formats import (
    SAVED_MODEL_FILE,
    FileError,
    as_tags,
    read_model,
    replacing_files,
    saved_model_file,
)
from opwright._models._startup import INIT_SIGNATURE, Nodes, add_startup, init_op_name
from opwright._schema import _shapes
from opwright._schema._errors import Misfit, blaming, brief
from opwright.graph import _size
from opwright.graph._signature import Signature
from opwright_proto.meta_graph_pb2 import MetaGraphDef, SignatureDef, TensorInfo
from opwright_proto.saved_model_pb2 import SavedModel

if TYPE_CHECKING:
    from opwright.graph._graph import Graph
    from opwright.graph._variable import Variable

# It marks the exports that a later one may replace.
_WRITER = "opwright"
_COMPANION_FOLDERS = ("variables", "assets", "assets.extra")


def export(
    graph: Graph,
    path: Path,
    signatures: Mapping[str, Signature],
    values: Mapping[Variable[Any], object],
    on_load: ControlDependency,
    tags: Collection[str] | None,
) -> None:
    with blaming("export", "on_load"):
        last_steps = [_own(graph, op).name for op in operations_of([on_load])]
    model = SavedModel(saved_model_schema_version=1)
    meta_graph = model.meta_graphs.add()
    if graph._meta_graph is not None:
        is_extended = bool(signatures or graph._variables or last_steps)
        _inherit(meta_graph, graph._meta_graph, is_extended)
    info = meta_graph.meta_info_def
    info.meta_graph_version = _WRITER
    info.tags[:] = as_tags(tags or list(info.tags) or ["serve"])
    graph._write(meta_graph.graph_def)
    nodes = Nodes(meta_graph.graph_def)
    with blaming("export", "signatures"):
        if not isinstance(signatures, Mapping):
            raise Misfit(
                f"it must map names to signatures, but got {brief(signatures)}"
            )
        for name, signature in signatures.items():
            meta_graph.signature_def[name].Clear()
            _write_signature(graph, nodes, signature, meta_graph.signature_def[name])
    with blaming("export", "values"):
        startup = add_startup(
            nodes, graph._variables, values, init_op_name(meta_graph), last_steps
        )
    if startup:
        meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE].name = startup
    _write_folder(path.resolve(), _size.serialize(model), graph._folder)


def _inherit(meta_graph: MetaGraphDef, source: MetaGraphDef, is_extended: bool) -> None:
    """Takes over a loaded model's signatures, saver, assets and collections."""
    meta_graph.CopyFrom(source)
    if is_extended:
        # Given the Python objects, TensorFlow would load only those.
        meta_graph.ClearField("object_graph_def")


def _own(graph: Graph, op: Operation) -> Operation:
    if op._scope._environment is not graph:
        raise Misfit(f"{op!r} is not in this graph")
    return op


def _write_signature(
    graph: Graph, nodes: Nodes, signature: Signature, proto: SignatureDef
) -> None:
    if not isinstance(signature, Signature):
        raise Misfit(f"each must be an opwright.Signature, but got {brief(signature)}")
    if not signature.outputs:
        raise Misfit("a signature needs at least one output")
    proto.method_name = "tensorflow/serving/predict"
    for operands, infos in (
        (signature.inputs, proto.inputs),
        (signature.outputs, proto.outputs),
    ):
        if not isinstance(operands, Mapping):
            raise Misfit(f"expected operands by name, but got {brief(operands)}")
        for name, operand in operands.items():
            if not isinstance(operand, Operand):
                raise Misfit(f"'{name}' must be an operand, but got {brief(operand)}")
            _own(graph, operand.op)
            _describe(operand, infos[name])
    fed = {operand.op.name for operand in signature.inputs.values()}
    needed = nodes.ancestors([x.op.name for x in signature.outputs.values()], fed)
    for node in needed:
        if node.op == "Placeholder":
            raise Misfit(
                f"the outputs {list(signature.outputs)} need the placeholder "
                f"'{node.name}', which is not among the signature's inputs"
            )


def _describe(operand: Operand[Any], info: TensorInfo) -> None:
    info.name, info.dtype = operand.name, operand.dtype.enum
    is_declared = operand.op.type in ("Placeholder", "PlaceholderWithDefault")
    shape = operand.op._binding.attrs["shape"] if is_declared else _shapes.UNKNOWN_RANK
    _shapes.write(shape, info.tensor_shape)


def _write_folder(path: Path, model: bytes, source: Path | None) -> None:
    """Adds files and replaces only the model's own, last, so a reader sees one whole."""
    companions = _companions(source) if source else {}
    _check_replaceable(path, companions)
    missing = [name for name in companions if not (path / name).exists()]
    with replacing_files(path, SAVED_MODEL_FILE) as draft:
        for name in missing:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(companions[name], draft / name)
        (draft / SAVED_MODEL_FILE).write_bytes(model)


def _companions(source: Path) -> dict[Path, Path]:
    files = (file for name in _COMPANION_FOLDERS for file in (source / name).rglob("*"))
    return {file.relative_to(source): file for file in sorted(files) if file.is_file()}


def _check_replaceable(path: Path, companions: Mapping[Path, Path]) -> None:
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file, and a SavedModel is a folder.")
    earlier = saved_model_file(path)
    if earlier and not _is_ours(earlier):
        raise FileExistsError(
            f"{path} holds a SavedModel that opwright did not write. "
            "Export to a new folder, or remove this one first."
        )
    for name, file in companions.items():
        if (path / name).exists() and not filecmp.cmp(file, path / name, shallow=False):
            raise FileExistsError(
                f"{path / name} belongs to another model. Export to a new folder."
            )


def _is_ours(file: Path) -> bool:
    meta_graphs: Sequence[MetaGraphDef] = ()
    with suppress(FileError):
        meta_graphs = read_model(file).meta_graphs
    return [each.meta_info_def.meta_graph_version for each in meta_graphs] == [_WRITER]
