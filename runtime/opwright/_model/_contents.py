"""A model's signatures, variables and weights, as its graph shows them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from opwright._formats import (
    Reference,
    tensors_by_name,
)
from opwright._ir._edge import Edge
from opwright._ir._function import Function
from opwright._ir._op_kinds import ASSIGNMENTS, TABLES, VARIABLES
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._storage import storage
from opwright._model._base import ModelGraph
from opwright._model._signature import Signature
from opwright._model._stored import Declared, Held
from opwright._model._variable import Variable, variable_named
from opwright._schema import DType, Misfit, Tensor, brief
from opwright._schema._literals import Literal
from opwright_proto.meta_graph_pb2 import TensorInfo

if TYPE_CHECKING:
    from numpy.typing import NDArray

_T = TypeVar("_T")


class _View(Mapping[str, _T]):
    """A mapping that follows its graph as it grows, and makes a value only when it is asked for."""

    def __init__(
        self,
        noun: str,
        names: Callable[[], Iterable[str]],
        has: Callable[[str], bool],
        get: Callable[[str], _T],
    ) -> None:
        self._noun, self._names, self._has, self._get = noun, names, has, get

    def __iter__(self) -> Iterator[str]:
        return filter(self._has, [*self._names()])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._has(name)

    def __getitem__(self, name: str) -> _T:
        if name not in self:
            known = brief([*self])
            raise KeyError(f"The graph has no {self._noun} {name!r}, only {known}.")
        return self._get(name)

    def __repr__(self) -> str:
        return f"<{self._noun.capitalize()}s {brief([*self])}>"


def signatures(graph: ModelGraph) -> Mapping[str, Signature]:
    known = graph._state.signatures

    def operands(infos: Mapping[str, TensorInfo]) -> dict[str, Operand[Any]]:
        names = {key: info.name for key, info in tensors_by_name(infos).items()}
        # A signature may name an operation, which gives no value.
        nodes = graph._nodes_named(names.values(), "A signature")
        return {
            key: Edge(op, Reference.parse(name).position or 0).operand
            for (key, name), op in zip(names.items(), nodes, strict=True)
            if op.outputs
        }

    def get(name: str) -> Signature:
        return Signature(operands(known[name].inputs), operands(known[name].outputs))

    return _View("signature", known.keys, known.__contains__, get)


def variables(graph: ModelGraph) -> Mapping[str, Variable[Any]]:
    def has(name: str) -> bool:
        return is_variable(graph, name) and graph.operation(name).type == "VarHandleOp"

    return _View(
        "variable", graph._operations.keys, has, partial(variable_named, graph)
    )


def functions(graph: ModelGraph) -> Mapping[str, tuple[Function, ...]]:
    known = graph._state.functions

    def get(path: str) -> tuple[Function, ...]:
        if path not in graph._saved_functions:
            if not all(all(trace.captures) for trace in known[path]):
                raise ValueError(
                    f"The function {path!r} captures an object that has no node in the "
                    "model's graph, such as a distributed variable."
                )
            bound = tuple(
                x.bound(tuple(map(graph.operand, x.captures))) for x in known[path]
            )
            graph._saved_functions.setdefault(path, bound)
        return graph._saved_functions[path]

    return _View("function", known.keys, known.__contains__, get)


def weights(graph: ModelGraph) -> Mapping[str, NDArray[Any]]:
    stored = graph._state.weights

    def has(name: str) -> bool:
        return name in stored or initial_constant(graph, name) is not None

    def get(name: str) -> NDArray[Any]:
        if constant := initial_constant(graph, name):
            return value_of(constant).copy()
        return stored[name].read()

    return _View("weight", graph._operations.keys, has, get)


def is_variable(graph: ModelGraph, name: str) -> bool:
    """Whether the node is a variable, be it a resource or an old reference."""
    op = graph._operations.get(name)
    holds_path = name in graph._state.asset_variables
    return op is not None and op.type in VARIABLES and not holds_path


def variable_names(graph: ModelGraph) -> list[str]:
    names = (op.name for op in graph.operations if op.type in VARIABLES)
    return [name for name in names if name not in graph._state.asset_variables]


def is_table(graph: ModelGraph, name: str) -> bool:
    """In a model that was loaded and saved again, a call may stand for a table."""
    return graph.operation(name).type in TABLES or name in graph._state.tables


def table_names(graph: ModelGraph) -> list[str]:
    return [op.name for op in graph.operations if is_table(graph, op.name)]


def table_dtypes(graph: ModelGraph, name: str) -> list[type[DType]]:
    """The dtypes of a table's keys and values."""
    if (op := graph.operation(name)).type in TABLES:
        return [op._attr(attr, "type") for attr in ("key_dtype", "value_dtype")]
    return [each.dtype for each in graph._state.tables[name]]


def aliases(graph: ModelGraph) -> dict[str, str]:
    """For each further node of a variable that has several, the node that stands for it."""
    state, names = graph._state, variable_names(graph)
    names.sort(key=lambda x: x not in state.weights and x not in state.initializers)
    firsts: dict[object, str] = {}
    found = {x: firsts.setdefault(storage(graph.operation(x)), x) for x in names}
    return {name: first for name, first in found.items() if name != first}


def initial_constant(graph: ModelGraph, name: str) -> Operation | None:
    """The `Const` that a variable with no stored weight starts as, if there is one."""
    initializer = graph._operations.get(graph._state.initializers.get(name, ""))
    if initializer is None or initializer.type not in ASSIGNMENTS:
        return None
    initializer._require_all_inputs()
    value = initializer._sources()[1]
    while value.type == "Identity" and len(value._sources()) == 1:
        (value,) = value._sources()
    is_plain = value.type == "Const" and value.name not in graph._state.assets
    return value if is_plain and not value._sources() else None


def value_of(constant: Operation) -> NDArray[Any]:
    """The value of a `Const`, as an array that may be read-only."""
    tensor: Tensor = constant._binding.attrs["value"]
    return tensor.to_array()


def held_by(constant: Operation) -> Held:
    return Held(value_of(constant), constant._binding.attrs["dtype"])


def fitted(graph: ModelGraph, name: str, value: object) -> Held:
    """A value as a variable would hold it, or a `Misfit`."""
    wanted = Declared.by(graph.operation(name))
    try:
        if wanted.dtype is None:
            raise Misfit("its dtype is unknown")
        array = Literal(value).to_array(wanted.dtype)
    except Misfit as misfit:
        raise Misfit(f"for the variable '{name}', {misfit}") from None
    if not wanted.holds(wanted.dtype, array.shape):
        raise Misfit(
            f"the variable '{name}' has the shape {wanted.shape}, "
            f"but got one of {array.shape}"
        )
    return Held(array, wanted.dtype)
