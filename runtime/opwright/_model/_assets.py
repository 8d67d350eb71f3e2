"""Makes files into a graph's assets, which an export takes along."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from opwright._calls._apply import Constant
from opwright._formats import Asset, FileError, MissingFileError, local_path
from opwright._ir._edge import Edge
from opwright._ir._function import Function, functions_called_by
from opwright._ir._op_kinds import FILE_READERS
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._ir._trace import outside_functions
from opwright._ir._walks import unforwarded
from opwright._model._assignments import Assignments
from opwright._model._base import ModelGraph
from opwright._model._contents import value_of
from opwright._model.passes._drafts import add_constant
from opwright._schema._dtypes import String
from opwright._schema._errors import ArgumentError, Misfit, blaming, brief
from opwright._schema._walk import walk


def create(scope: Scope, path: str | PathLike[str], name: str | None) -> Operand[Any]:
    """Adds the constant with a file's path. In a function, it goes into the graph around it."""
    with blaming("asset", "path"):
        if not isinstance(path, str | PathLike):
            raise Misfit(f"it must be a path, but got {brief(path)}")
    file = Path(os.path.abspath(local_path(path)))
    asset = _asset_at(file, "write it before the graph names it")
    name = scope._checked_name(name or scope._name or "asset")
    scope = outside_functions(scope)
    operand = Constant.of(os.fsencode(file), String).add(scope._for_operators, name)
    if isinstance(scope._environment, ModelGraph):
        scope._environment._state.assets[operand.op.name] = asset
    return operand


def find_assets(graph: ModelGraph, startup: Sequence[Operation]) -> None:
    """Makes an asset of each file that these nodes read by a constant path.

    A path in a loaded node is left alone: a model does not choose which files we copy.
    """
    _refuse_paths_in_functions(startup)
    assets, known = graph._state.assets, dict[Path, Asset]()
    for reader, first, rest in Assignments(FILE_READERS).made_by(startup):
        names = [x for n, x in enumerate([first, *rest]) if n in FILE_READERS[reader]]
        for op in graph._nodes_among(x for x in names if isinstance(x, str)):
            if op.name in assets or not (paths := _local_paths(op)):
                continue
            nodes = [op] if not value_of(op).ndim else _unpacked(graph, op)
            for node, path in zip(nodes, paths, strict=True):
                if path not in known:
                    known[path] = _asset_at(path, _READ_AT_THE_START)
                assets[node.name] = known[path]


_READ_AT_THE_START = (
    "the model reads it when it loads, so put it back, or export `session.snapshot()`"
)


def hold_in_variables(graph: ModelGraph, needed: Iterable[Operation]) -> None:
    """Keeps the paths of assets among these nodes, since loaders feed only the init op."""
    state = graph._state
    for op in [op for op in needed if op.name in state.assets]:
        path = add_constant(graph, f"{op.name}/path", b"", String)
        name = f"{op.name}/variable"
        attrs = {"shape": (), "shared_name": graph._claim_shared_name(name.encode())}
        variable = graph._add_node("VarHandleOp", name, dtype=String, **attrs)
        inputs = Edge(variable), Edge(path)
        step = graph._add_node(
            "AssignVariableOp", f"{name}/initializer", inputs, dtype=String
        )
        graph._change_op(op, "ReadVariableOp", inputs[:1], dtype=String)
        state.assets[path.name] = state.assets.pop(op.name)
        state.asset_variables.add(variable.name)
        state.initializers[variable.name] = step.name
        state.steps.insert(0, step.name)


def hide_paths(graph: ModelGraph) -> None:
    """Leaves only its file's name in the constant of each asset."""
    for op in graph._nodes_among(graph._state.assets):
        if op.type == "Const":
            name = os.fsencode(graph._state.assets[op.name].name)
            graph._change_op(op, "Const", **Constant.of(name, String).binding.attrs)


def _asset_at(file: Path, fix: str) -> Asset:
    if not file.exists() or not file.name:
        raise MissingFileError(file, "there is no such file", fix)
    return Asset(file.parent, file.name)


def _local_paths(op: Operation) -> list[Path]:
    """The paths in a built constant of one string or a list. A URL among them gives none."""
    if op.type != "Const" or op._proto is not None or value_of(op).ndim > 1:
        return []
    texts = [*map(os.fsdecode, value_of(op).flat)]
    try:
        for text in texts:
            local_path(text)
    except FileError:
        return []
    return [Path(os.path.abspath(text)) for text in texts]


def _unpacked(graph: ModelGraph, op: Operation) -> list[Operation]:
    """Makes a constant list of strings into a stack of constants, and returns those."""
    parts = [add_constant(graph, f"{op.name}/item", x, String) for x in value_of(op)]
    graph._change_op(op, "Pack", [*map(Edge, parts)], N=len(parts), T=String)
    return parts


def _refuse_paths_in_functions(startup: Sequence[Operation]) -> None:
    for function in walk(functions_called_by(startup), Function._callees):
        for op in function._body.operations:
            for position in FILE_READERS.get(op.type, ()):
                if _local_paths(unforwarded(op._input_edges()[position]).op):
                    raise ArgumentError(
                        f"export: {op._where()}, reads a file when the model loads, by a "
                        "path that is inside a function. Give it `ops.asset(path)`."
                    )
