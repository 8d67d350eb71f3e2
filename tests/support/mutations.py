"""Small random changes to a graph, most of which break it.

Each takes a random generator, a node, and the nodes around it.
"""

from opwright_proto import types_pb2

_DTYPES = [
    types_pb2.DT_FLOAT,
    types_pb2.DT_INT32,
    types_pb2.DT_INT64,
    types_pb2.DT_STRING,
    types_pb2.DT_BOOL,
    types_pb2.DT_FLOAT_REF,
    types_pb2.DT_INVALID,
]


def _attr(rng, node, *kinds):
    """An attr of one of the kinds. Raises IndexError, as any mutation may, for none."""
    return rng.choice(
        [
            name
            for name in sorted(node.attr)
            if not name.startswith("_")
            and (not kinds or node.attr[name].WhichOneof("value") in kinds)
        ]
    )


def _slot(rng, node):
    return rng.choice(range(len(node.input)))


def unknown_op(rng, node, nodes):
    node.op = rng.choice([node.op + "V99", "", node.op.lower()])


def other_op(rng, node, nodes):
    node.op = rng.choice(nodes).op


def removed_op(rng, node, nodes):
    node.op = rng.choice(["BatchMatrixDiag", "TileGrad", "BatchCholesky"])


def drop_attr(rng, node, nodes):
    del node.attr[_attr(rng, node)]


def other_kind(rng, node, nodes):
    value = node.attr[_attr(rng, node)]
    setattr(value, *rng.choice([("i", 1), ("s", b"x"), ("b", True), ("f", 1.0)]))


def other_dtype(rng, node, nodes):
    node.attr[_attr(rng, node, "type")].type = rng.choice(_DTYPES)


def other_int(rng, node, nodes):
    value = node.attr[_attr(rng, node, "i")]
    # Never negative: with such a length in a function, the importer itself crashes.
    value.i = abs(rng.choice([0, value.i + 1, value.i - 1]))


def other_string(rng, node, nodes):
    node.attr[_attr(rng, node, "s")].s = b"sideways"


def other_list(rng, node, nodes):
    values = node.attr[_attr(rng, node, "list")].list
    if values.type and rng.random() < 0.5:
        values.type.pop()
    else:
        values.type.append(rng.choice(_DTYPES))


def drop_input(rng, node, nodes):
    del node.input[_slot(rng, node)]


def extra_input(rng, node, nodes):
    node.input.append(rng.choice(rng.choice(nodes).input))


def rewire(rng, node, nodes):
    node.input[_slot(rng, node)] = rng.choice(rng.choice(nodes).input)


def garble_input(rng, node, nodes):
    slot = _slot(rng, node)
    reference = node.input[slot]
    name = reference.partition(":")[0]
    node.input[slot] = rng.choice(
        [
            *("", "nowhere", name, f"{name}:1", f"{name}:-1", f"{name}:wrong:0"),
            *(f"^{reference}", f"{reference}:0", f"{reference}7", f"{reference}:"),
            reference.rpartition(":")[0],
        ]
    )


def control_input(rng, node, nodes):
    slot = rng.choice([0, len(node.input), len(node.input)])
    node.input.insert(slot, f"^{rng.choice(nodes).name}")


def rename(rng, node, nodes):
    node.name = rng.choice([rng.choice(nodes).name, "a b", "_a", "", "fresh"])


def drop_node(rng, node, nodes):
    nodes.remove(node)


def colocate(rng, node, nodes):
    node.attr["_class"].list.s.append(b"loc:@nowhere")


def place(rng, node, nodes):
    node.device = rng.choice(
        ["gpu0", "/cpu:0", "/job:a/task:x", "/device:GPU", "/cpu:0/gpu:1", "/job:a/"]
    )


MUTATIONS = [
    unknown_op,
    other_op,
    removed_op,
    drop_attr,
    other_kind,
    other_dtype,
    other_int,
    other_string,
    other_list,
    drop_input,
    extra_input,
    rewire,
    garble_input,
    control_input,
    rename,
    drop_node,
    colocate,
    place,
]


def mutate(rng, mutation, nodes):
    """Applies a mutation to a node that it suits, and says whether there was one."""
    for index in rng.sample(range(len(nodes)), len(nodes)):
        try:
            mutation(rng, nodes[index], nodes)
        except IndexError:
            continue
        return True
    return False
