"""Finds cycles other than those of old-style loops."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from opwright._formats import node_of
from opwright._ir._op_kinds import BACK_EDGES, MERGES
from opwright_codegen.model_tools.lint._findings import Problem
from opwright_proto.node_def_pb2 import NodeDef

# The graph format itself allows an edge from one of the second to one of the first.
_LOOP_HEADS = MERGES | {"_XlaMerge"}
_UNSEEN, _FINISHED = -1, -2


def cycle_problems(
    nodes: Sequence[NodeDef], index_of: Mapping[str, int]
) -> Mapping[int, Sequence[Problem]]:
    """By node index, the inputs without which there would be no cycle."""
    problems: defaultdict[int, list[Problem]] = defaultdict(list)

    def sources(index: int) -> Iterator[tuple[str, int]]:
        node = nodes[index]
        data_inputs = back_edges = 0
        for reference in node.input:
            is_control = reference.startswith("^")
            data_inputs += not is_control
            source = index_of.get(node_of(reference))
            if source is None:
                continue
            if node.op not in _LOOP_HEADS or nodes[source].op not in BACK_EDGES:
                yield reference, source
            elif is_control:
                message = f"it waits for {reference!r}, which ends an iteration"
                problems[index].append(Problem("cycle", message))
            else:
                back_edges += 1
        if 0 < back_edges == data_inputs:
            message = "every input comes from the end of a loop, so none can enter it"
            problems[index].append(Problem("cycle", message))

    # A depth-first search with its own stack. For a node on the path, its depth.
    state = [_UNSEEN] * len(nodes)
    for root in range(len(nodes)):
        if state[root] != _UNSEEN:
            continue
        state[root] = 0
        path = [(root, sources(root))]
        while path:
            index, remaining = path[-1]
            for reference, source in remaining:
                if state[source] == _UNSEEN:
                    state[source] = len(path)
                    path.append((source, sources(source)))
                    break
                if state[source] != _FINISHED:
                    length = len(path) - state[source]
                    message = (
                        f"the input {reference!r} closes a cycle of length {length}"
                    )
                    problems[index].append(Problem("cycle", message))
            else:
                state[index] = _FINISHED
                path.pop()
    return problems
