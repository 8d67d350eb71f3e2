"""A model's signatures, variables and weights, as its graph shows them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from opwright._core._environment import ANONYMOUS
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._formats import (
    ASSIGN_OPS,
    VARIABLE_OPS,
    Declared,
    node_of,
    tensors_by_name,
)
from opwright._schema import Misfit, Tensor, brief
from opwright._schema._literals import Literal
from opwright.graph._graph import Graph
from opwright.graph._nodes import as_read, write_nodes
from opwright.graph._signature import Signature
from opwright.graph._variable import Variable
from opwright_proto.meta_graph_pb2 import TensorInfo
from opwright_proto.node_def_pb2 import NodeDef

if TYPE_CHECKING:
    from numpy.typing import NDArray

_T = TypeVar("_T")


class _View(Mapping[str, _T]):
    """Follows its graph, and makes a value only when it is asked for."""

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


def signatures(graph: Graph) -> Mapping[str, Signature]:
    known = graph._model.signatures

    def operands(infos: Mapping[str, TensorInfo]) -> dict[str, Operand[Any]]:
        names = {key: info.name for key, info in tensors_by_name(infos).items()}
        # A signature may name an operation, which gives no value.
        return {
            key: graph.operand(name)
            for key, name in names.items()
            if graph.operation(node_of(name)).outputs
        }

    def get(name: str) -> Signature:
        return Signature(operands(known[name].inputs), operands(known[name].outputs))

    return _View("signature", known.keys, known.__contains__, get)


def variables(graph: Graph) -> Mapping[str, Variable[Any]]:
    def has(name: str) -> bool:
        return is_variable(graph, name) and graph.operation(name).type == "VarHandleOp"

    def get(name: str) -> Variable[Any]:
        if name not in graph._variables:
            initializer = graph._operations.get(graph._model.initializers.get(name, ""))
            variable = Variable._of(
                graph.operand(name), initializer, is_trainable(graph, name)
            )
            graph._variables.setdefault(name, variable)
        return graph._variables[name]

    return _View("variable", graph._operations.keys, has, get)


def weights(graph: Graph) -> Mapping[str, NDArray[Any]]:
    stored = graph._model.weights

    def has(name: str) -> bool:
        return name in stored or initial_constant(graph, name) is not None

    def get(name: str) -> NDArray[Any]:
        if constant := initial_constant(graph, name):
            return value_of(constant).copy()
        return stored[name].read()

    return _View("weight", graph._operations.keys, has, get)


def is_variable(graph: Graph, name: str) -> bool:
    """Whether the node is a variable, be it a resource or an old reference."""
    op = graph._operations.get(name)
    is_holder = name in graph._model.asset_holders
    return op is not None and op.type in VARIABLE_OPS and not is_holder


def variable_names(graph: Graph) -> list[str]:
    return [name for name in [*graph._operations] if is_variable(graph, name)]


def is_trainable(graph: Graph, name: str) -> bool:
    if name in graph._model.trainable:
        return graph._model.trainable[name]
    dtype = declared(graph, name).dtype
    return dtype is not None and dtype._kind in ("float", "complex")


def declared(graph: Graph, name: str) -> Declared:
    """The dtype and shape of a variable or a placeholder."""
    producer = graph._header.versions.producer
    return Declared.by(node_def(graph.operation(name)), producer)


def storage(op: Operation) -> tuple[object, ...]:
    """Equal for the nodes that are one variable."""
    attrs = node_def(op).attr
    container, name = (
        attrs[key].s if key in attrs else b"" for key in ("container", "shared_name")
    )
    if name in (b"", ANONYMOUS.encode()):
        name = op.name.encode()
    return op.type == "VarHandleOp", container, name, op.device


def aliases(graph: Graph) -> dict[str, str]:
    """For each further node of one variable, the node that stands for it."""
    model, names = graph._model, variable_names(graph)
    names.sort(key=lambda x: x not in model.weights and x not in model.initializers)
    firsts: dict[object, str] = {}
    found = {x: firsts.setdefault(storage(graph.operation(x)), x) for x in names}
    return {name: first for name, first in found.items() if name != first}


def initial_constant(graph: Graph, name: str) -> Operation | None:
    """The `Const` that a variable with no stored weight starts as, if there is one."""
    initializer = graph._operations.get(graph._model.initializers.get(name, ""))
    if initializer is None or initializer.type not in ASSIGN_OPS:
        return None
    value = initializer._sources()[1]
    while value.type == "Identity" and len(value._sources()) == 1:
        (value,) = value._sources()
    return value if value.type == "Const" and not value._sources() else None


def value_of(constant: Operation) -> NDArray[Any]:
    """It may be a read-only view."""
    node = as_read(constant)
    tensor: Tensor = (
        Tensor.of_proto(node.attr["value"].tensor)
        if node
        else constant._binding.attrs["value"]
    )
    return tensor.to_array()


def fitted(graph: Graph, name: str, value: object) -> NDArray[Any]:
    """A value as the array that a variable would hold, or a `Misfit`."""
    wanted = declared(graph, name)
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
    return array


def node_def(op: Operation) -> NodeDef:
    """To read, with no need of a package that has the op."""
    if (node := as_read(op)) is not None:
        return node
    written = NodeDef()
    write_nodes([op], lambda: written)
    return written
