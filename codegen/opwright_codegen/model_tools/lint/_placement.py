"""Which kind of kernel each node needs, when a model is meant for one device."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from opwright._formats import (
    DeviceName,
    callable_signatures,
    node_of,
    tensors_by_name,
)
from opwright._schema import walk
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.node_def_pb2 import NodeDef

# TensorFlow's mark on a function with `jit_compile=True`, and on its calls.
_MUST_COMPILE = "_XlaMustCompile"
# On functions that stand in for each other, as Keras's LSTM for cuDNN and its plain one do.
_PREFERRED_DEVICE = "api_preferred_device"
# XLA does not compile these: their values are the parameters of what it compiles.
_PARAMETERS = frozenset(["Placeholder", "PlaceholderV2", "VarHandleOp"])

# The indexes of a function, or None for the graph, and of a node.
_Place = tuple[int | None, int]


def placed_nodes(
    graph: GraphDef, meta_graph: MetaGraphDef | None, device: str
) -> Iterator[tuple[_Place, NodeDef, str]]:
    """Each node with its place, and with "cpu", "gpu" or "xla".

    That is `device`, but for what must be compiled, what asks for the CPU, and what no
    signature needs: saving, restoring and initializing stay on the CPU.
    """
    functions = graph.library.function
    bodies = {each.signature.name: each.node_def for each in functions}

    def reached(names: Iterable[str]) -> set[str]:
        known = (name for name in names if name in bodies)
        return {*walk(known, lambda name: bodies.keys() & _callees(bodies[name]))}

    marked = [each.signature.name for each in functions if _must_compile(each)]
    for nodes in (graph.node, *bodies.values()):
        marked += _callees(filter(_must_compile, nodes))
    compiled = reached(marked)
    served = None if device == "cpu" else _served(graph, meta_graph)
    served_functions = (
        bodies.keys()
        if served is None
        else reached(_callees(node for node in graph.node if node.name in served))
    )

    def device_of(node: NodeDef, is_served: bool) -> str:
        is_elsewhere = (device == "gpu" and _asks_for_cpu(node.device)) or (
            device == "xla" and node.op in _PARAMETERS
        )
        return device if is_served and not is_elsewhere else "cpu"

    for index, node in enumerate(graph.node):
        yield (None, index), node, device_of(
            node, served is None or node.name in served
        )
    for number, function in enumerate(functions):
        name = function.signature.name
        is_served = name in served_functions
        if _PREFERRED_DEVICE in function.attr:
            if (function.attr[_PREFERRED_DEVICE].s == b"GPU") != (device == "gpu"):
                continue
            is_served = is_served or device == "gpu"
        for index, node in enumerate(function.node_def):
            own = "xla" if name in compiled else device_of(node, is_served)
            yield (number, index), node, own


def _served(graph: GraphDef, meta_graph: MetaGraphDef | None) -> set[str] | None:
    """The nodes between the signatures' inputs and outputs; None if there are none."""
    signatures = callable_signatures(meta_graph) if meta_graph else {}
    inputs = {node.name: node.input for node in graph.node}

    def between(fed: set[str], fetched: set[str]) -> list[str]:
        return walk(fetched - fed, lambda x: {*map(node_of, inputs.get(x, ()))} - fed)

    served: set[str] = set()
    for signature in signatures.values():
        fed, fetched = (
            {node_of(info.name) for info in tensors_by_name(side).values()}
            for side in (signature.inputs, signature.outputs)
        )
        served.update(between(fed, fetched))
    return served if signatures else None


def _callees(nodes: Iterable[NodeDef]) -> Sequence[str]:
    """The names that may be those of functions."""
    names = []
    for node in nodes:
        names.append(node.op)
        for value in node.attr.values():
            names += (callee.name for callee in (value.func, *value.list.func))
    return names


def _must_compile(item: NodeDef | FunctionDef) -> bool:
    return _MUST_COMPILE in item.attr and item.attr[_MUST_COMPILE].b


@cache
def _asks_for_cpu(device: str) -> bool:
    try:
        return DeviceName.parse(device).type == "CPU"
    except ValueError:
        return False  # That is a fault already.
