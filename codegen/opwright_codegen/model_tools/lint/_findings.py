"""What lint reports."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from opwright_codegen.registry import FieldPath
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.node_def_pb2 import NodeDef

# These words are in the JSON report, and so are promised to users.
Kind = Literal[
    "unknown-op",
    "removed-op",
    "internal-op",
    "unknown-attr",
    "missing-attr",
    "bad-attr",
    "input-count",
    "input-dtype",
    "input-order",
    "dangling-input",
    "dangling-name",
    "cycle",
    "bad-name",
    "bad-device",
    "missing-function",
    "bad-function",
    "bad-version",
    "bad-checkpoint",
    "bad-weight",
    "bad-asset",
    "unfilled-state",
    "bad-shape",
    "bad-handle",
    "no-kernel",
    "unknown-kernel",
]
Severity = Literal["fault", "mendable", "note"]


class Problem(NamedTuple):
    """Something wrong, as the check that finds it knows it: without a place."""

    kind: Kind
    message: str
    attr: str | None = None
    severity: Severity = "fault"


@dataclass(frozen=True, slots=True)
class Finding:
    """A problem and its place.

    Attributes:
        graph: An index into the model's graphs.
        function: An index into that graph's library, if the problem is in a function.
        node: An index into the nodes of that function or graph, if it is in a node.
    """

    problem: Problem
    graph: int
    function: int | None = None
    node: int | None = None

    @property
    def path(self) -> FieldPath:
        """The way from the graph to the node or function."""
        if self.function is None:
            return () if self.node is None else ("node", self.node)
        within = () if self.node is None else ("node_def", self.node)
        return ("library", "function", self.function, *within)

    def node_in(self, graph: GraphDef) -> NodeDef | None:
        if self.node is None:
            return None
        if self.function is None:
            return graph.node[self.node]
        return graph.library.function[self.function].node_def[self.node]


def strictly(finding: Finding) -> Finding:
    """Makes a fault of a note, unless that only says what was not checked."""
    problem = finding.problem
    if problem.severity != "note" or problem.kind in ("internal-op", "unknown-kernel"):
        return finding
    return replace(finding, problem=problem._replace(severity="fault"))
