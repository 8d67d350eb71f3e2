"""The order in which to build nodes, for a graph or function that lint has passed."""

from collections.abc import Iterator, Mapping, Sequence

from opwright._formats import node_of
from opwright_codegen.graphs.lint import LOOP_HEADS, LOOP_TAILS
from opwright_proto.node_def_pb2 import NodeDef


def is_back_edge(node: NodeDef, reference: str, nodes: Mapping[str, NodeDef]) -> bool:
    """Whether an input closes an old-style loop, and so comes from a later node."""
    if node.op not in LOOP_HEADS:
        return False
    source = nodes.get(node_of(reference))
    return source is not None and source.op in LOOP_TAILS


def in_building_order(nodes: Mapping[str, NodeDef]) -> Iterator[NodeDef]:
    """Each node after its inputs, and otherwise in the model's own order."""

    def entry(name: str) -> tuple[NodeDef, Iterator[str]]:
        seen.add(name)
        node = nodes[name]
        inputs: Sequence[str] = node.input
        return node, (node_of(x) for x in inputs if not is_back_edge(node, x, nodes))

    seen: set[str] = set()
    for root in nodes:
        path = [] if root in seen else [entry(root)]
        while path:
            for name in path[-1][1]:
                if name in nodes and name not in seen:
                    path.append(entry(name))
                    break
            else:
                yield path.pop()[0]
