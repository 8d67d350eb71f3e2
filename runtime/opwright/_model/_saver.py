"""The nodes through which TensorFlow's loaders restore a model, and their checkpoint."""

from __future__ import annotations

from collections.abc import Collection, Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opwright._calls._apply import Constant
from opwright._calls._build import build
from opwright._formats import Checkpoint, CheckpointWriter, slice_index
from opwright._ir import _builtin_ops
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._model._base import ModelGraph
from opwright._model._stored import Declared, Key, Value, table_keys
from opwright._model._variable import is_trainable
from opwright._schema._dtypes import String
from opwright_proto.saver_pb2 import SaverDef
from opwright_proto.variable_pb2 import VariableDef

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Saver:
    """Adds nodes that save and restore variables and tables, under their nodes' names.

    Args:
        base: A saver of the graph that restores more, and that this one extends.
        taken: The keys of that one's checkpoint.
    """

    def __init__(
        self,
        graph: ModelGraph,
        base: SaverDef | None = None,
        taken: Container[str] = (),
    ) -> None:
        self.entries: dict[str, Value] = {}
        self._graph, self._base, self._taken = graph, base, taken
        self._scope = Scope(graph).with_sub_scope("save")
        if base:
            first = graph.operation(base.restore_op_name)
            self._scope = self._scope.with_control_dependencies(first)
        self._values: list[Operand[Any]] = []
        self._restores: dict[str, Operation] = {}
        self._prefix = (
            graph.operand(base.filename_tensor_name)
            if base
            else Constant.of("model", String).add(self._scope, "prefix")
        )

    def add(self, name: str, values: Sequence[Value]) -> None:
        """Adds a variable with its one value, or a table with its two."""
        graph, handle = self._graph, self._graph.operand(name)
        if len(values) == 2:
            restored = self._restored(dict(zip(table_keys(name), values, strict=True)))
            self._restores[name] = add_import(graph, name, restored, self._scope)
            dtypes = {"Tkeys": values[0].dtype, "Tvalues": values[1].dtype}
            export = _for_table("LookupTableExport", handle)
            self._values += _add(self._scope, export, handle, **dtypes)
            return
        (value,) = self._restored({name: values[0]})
        if handle.op.type == "VarHandleOp":
            self._values.append(_snapshot(graph, name))
            restore = _add(self._scope, "AssignVariableOp", handle, value)
        else:
            self._values.append(handle)
            restore = _add(self._scope, "Assign", handle, value, validate_shape=False)
        self._restores[name] = restore.op

    def restore_of(self, name: str) -> Operation | None:
        return self._restores.get(name)

    def finish(self) -> SaverDef:
        keys, waits = [*self.entries], [*self._restores.values()]
        if self._base:
            # A second file would replace the first, so it saves no more than it did.
            save = self._base.save_tensor_name
        else:
            specs = [""] * len(keys)
            saved = _add(self._scope, "SaveV2", self._prefix, keys, specs, self._values)
            after = self._scope.with_control_dependencies(saved)
            save = _add(after, "Identity", self._prefix).name
        after = self._scope.with_control_dependencies(waits).with_name("restore_all")
        return SaverDef(
            filename_tensor_name=self._prefix.name,
            save_tensor_name=save,
            restore_op_name=_add(after, "NoOp").name,
            version=SaverDef.V2,
        )

    def _restored(self, entries: Mapping[str, Value]) -> Sequence[Operand[Any]]:
        keys = []
        for key, entry in entries.items():
            while key in self.entries or key in self._taken:
                key += "_"
            self.entries[key] = entry
            keys.append(key)
        dtypes = [entry.dtype for entry in entries.values()]
        specs = [""] * len(keys)
        values: Sequence[Operand[Any]] = _add(
            self._scope, "RestoreV2", self._prefix, keys, specs, dtypes=dtypes
        )
        return values


def variable_def(graph: ModelGraph, name: str, initializer: str) -> VariableDef:
    """What Python's loaders make a `tf.Variable` from."""
    return VariableDef(
        variable_name=f"{name}:0",
        initializer_name=initializer,
        snapshot_name=_snapshot(graph, name).name,
        is_resource=graph.operation(name).type == "VarHandleOp",
        trainable=is_trainable(graph, name),
    )


def copy_checkpoint(
    writer: CheckpointWriter,
    checkpoint: Checkpoint,
    changes: Collection[tuple[Key, NDArray[Any]]],
) -> None:
    """Copies every tensor, with other values for some, or for slices of them."""
    by_name: dict[str, list[tuple[str, NDArray[Any]]]] = {}
    for key, array in changes:
        by_name.setdefault(key.name, []).append((key.spec, array))
    for name in checkpoint:
        if name not in by_name:
            writer.copy(checkpoint, name)
            continue
        spec, whole = by_name[name][0]
        if spec:
            whole = checkpoint[name]
            for spec, part in by_name[name]:
                whole[slice_index(spec)] = part
        writer.add(name, whole, checkpoint.entry(name).dtype)


def add_import(
    graph: ModelGraph,
    table: str,
    entries: Sequence[Operand[Any]],
    scope: Scope | None = None,
) -> Operation:
    """Adds the node that gives a table these keys and values, and no others."""
    handle = graph.operand(table)
    op_name = _for_table("LookupTableImport", handle)
    op: Operation = _add(scope or Scope(graph), op_name, handle, *entries)
    return op


def _for_table(op_name: str, handle: Operand[Any]) -> str:
    return op_name if handle._is_ref else f"{op_name}V2"


def _snapshot(graph: ModelGraph, name: str) -> Operand[Any]:
    handle, wanted = graph.operand(name), f"{name}/Read/ReadVariableOp"
    is_resource = handle.op.type == "VarHandleOp"
    op_name = "ReadVariableOp" if is_resource else "Identity"
    known = graph._operations.get(wanted)
    if known and known.type == op_name and known._sources() == [handle.op]:
        return known.outputs[0]
    attrs = {"dtype": Declared.by(handle.op).dtype} if is_resource else {}
    value: Operand[Any] = _add(Scope(graph).with_name(wanted), op_name, handle, **attrs)
    return value


def _add(scope: Scope, op_name: str, *inputs: object, **attrs: object) -> Any:
    return build(_builtin_ops.get(op_name), scope, inputs, attrs)
