"""Runs a function in this process's TensorFlow, which keeps it only while we do."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections import OrderedDict
from typing import Any

from opwright._calls._apply import apply
from opwright._ir import _serde
from opwright._ir._function import Function
from opwright._ir._op_kinds import CALL, CONTROL_FLOW
from opwright._ir._operation import Operation
from opwright._ir._results import FlatOutputs
from opwright._ir._scope import Scope
from opwright._ir._trace import Trace
from opwright._schema._binding import Binding
from opwright.eager import _adapter, _registration
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.types_pb2 import DT_BOOL

_MOST_IDLE_FUNCTIONS = 32


class Registered:
    """A function and its callees, under names that nothing else in TensorFlow uses."""

    def __init__(self, function: Function) -> None:
        number = next(_numbers)
        names = {name: f"{name}_run{number}" for name in function._definitions}
        self.name, self.definition = names[function.name], function._definition
        added: list[str] = []
        weakref.finalize(self, _adapter.remove_eager_functions, added).atexit = False
        for name, original in function._definitions.items():
            definition = _lowered(original)
            definition.signature.name = names[name]
            for node in definition.node_def:
                _serde.rename_calls(node, names)
            _registration.load_libraries(GraphDef(node=definition.node_def))
            _adapter.add_eager_function(definition.SerializeToString())
            added.append(names[name])


_numbers = itertools.count()
_lock = threading.Lock()
# Code that traces the same function again and again finds it here.
_recent: OrderedDict[str, Registered] = OrderedDict()
_in_use: weakref.WeakKeyDictionary[Function, Registered] = weakref.WeakKeyDictionary()


def of_op(op: Operation, binding: Binding) -> Function:
    """A function that only applies a binding, to its own parameters."""
    dtypes = [dtype for arg in binding.spec.inputs for dtype in binding.dtypes(arg)]
    caller = Trace(Scope(op._scope._environment), op.type, dtypes)
    caller.returns([*apply(FlatOutputs, binding, caller.scope, [*caller.parameters])])
    return caller.to_function(())


def call(function: Function, tensors: list[Any]) -> list[Any]:
    with _lock:
        registered = _in_use.get(function)
        if registered is None:
            registered = _recent.pop(function.name, None)
            if registered is None or registered.definition != function._definition:
                registered = Registered(function)
            _in_use[function] = _recent[function.name] = registered
            if len(_recent) > _MOST_IDLE_FUNCTIONS:
                _recent.popitem(last=False)
    return _adapter.call_eager_function(
        registered.name, tensors, len(function.output_dtypes)
    )


def _lowered(original: FunctionDef) -> FunctionDef:
    """A copy whose branches and loops TensorFlow will inline.

    As kernels, each would block a thread of the pool that its body needs.
    """
    definition = FunctionDef()
    definition.CopyFrom(original)
    for node in definition.node_def:
        takes_bool = "Tcond" not in node.attr or node.attr["Tcond"].type == DT_BOOL
        if CONTROL_FLOW.get(node.op, CALL) is not CALL and takes_bool:
            node.attr["_lower_using_switch_merge"].b = True
    return definition
