"""Each kind of finding, on a graph that is small enough to read."""

import pytest

from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.types_pb2 import DT_FLOAT
from tests.support.linting import findings

FLOAT, INT = "type: DT_FLOAT", "type: DT_INT32"


def node(name, op, *inputs, field="node", device="", **attrs):
    parts = [f'name: "{name}" op: "{op}" device: "{device}"']
    parts += [f'input: "{each}"' for each in inputs]
    parts += [f'attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attrs.items()]
    return f"{field} {{ {' '.join(parts)} }}\n"


def inner(*arguments, **attrs):
    return node(*arguments, field="node_def", **attrs)


def function(body="", ret="a", name="f", signature=""):
    args = f'input_arg {{ name: "a" {FLOAT} }} output_arg {{ name: "b" {FLOAT} }}'
    returns = f'ret {{ key: "b" value: "{ret}" }}' if ret else ""
    return f'function {{ signature {{ name: "{name}" {args} {signature} }} {body} {returns} }}'


def library(*entries):
    return f"library {{ {' '.join(entries)} }}"


def call(name):
    types = f"list {{ {FLOAT} }}"
    return node(
        "n", "PartitionedCall", "x", Tin=types, Tout=types, f=f"func {{ {name} }}"
    )


X = node("x", "Placeholder", dtype=FLOAT) + node("i", "Placeholder", dtype=INT)
UNPACK = inner("u", "Unpack", "a", T=FLOAT, num="i: 2")
GRADIENT = 'gradient {{ function_name: "f" gradient_func: "{}" }}'.format

# fmt: off
SOUND = {
    "any order": node("m", "Neg", "n", T=FLOAT) + node("n", "Neg", "x:0", "^i", T=FLOAT),
    "defaults left out": node("n", "LeakyRelu", "x", _private="i: 1"),
    "ref to plain": node("v", "VariableV2", dtype=FLOAT, shape="shape {}") + node("n", "Neg", "v", T=FLOAT),
    "unset list": node("n", "Squeeze", "x", T=FLOAT, squeeze_dims=""),
    "loop": node("m", "Merge", "x", "n", T=FLOAT, N="i: 2") + node("n", "NextIteration", "m", T=FLOAT),
    "before removal": node("n", "BatchCholesky", "x", T=FLOAT) + "versions { producer: 12 }",
    "huge list": node("u", "Unpack", "x", T=FLOAT, num="i: 2000000000") + node("n", "Neg", "u:1999999999", T=FLOAT),
    "devices": node("m", "NoOp", device="/job:a/replica:0/task:1/device:GPU:*") + node("n", "NoOp", device="cpu:0"),
    "function as op": node("n", "f", "x") + library(function(), function()),
    "op as function": call('name: "Neg"'),
    "whole list": library(function(UNPACK + inner("s", "AddN", "u:output", "^a", T=FLOAT, N="i: 2"), "s:sum")),
    "placeholder": library(function(inner("n", "Neg", "a:0", T='placeholder: "T"'), "n:y:0", signature='attr { name: "T" type: "type" }')),
}
FAULTY = [
    ("unknown-op", "did you mean 'Neg'", node("n", "Negg", "x") + node("m", "Neg", "n:3", T=FLOAT)),
    ("unknown-op", "names no op", node("n", "")),
    ("removed-op", "removed at graph version 13", node("n", "BatchCholesky", "x", T=FLOAT) + "versions { producer: 13 }"),
    ("internal-op", "not checked", node("n", "_Arg")),
    ("unknown-attr", "no attr 'speed'", node("n", "Neg", "x", T=FLOAT, speed="i: 1")),
    ("missing-attr", "'T' is missing", node("n", "Neg", "x") + node("m", "Neg", "n", T=INT)),
    ("bad-attr", "string is not among the allowed values: ", node("n", "Neg", "x", T="type: DT_STRING")),
    ("bad-attr", "wrong kind", node("n", "LeakyRelu", "x", alpha="i: 1")),
    ("bad-attr", "below the minimum", node("n", "AddN", T=FLOAT, N="i: 0")),
    ("bad-attr", "too many", node("n", "Unpack", "x", T=FLOAT, num="i: 99999999999")),
    ("bad-attr", "stands for 'T'", node("n", "Neg", "x", T='placeholder: "T"')),
    ("bad-attr", "not a list of strings", node("n", "NoOp", _class='s: "loc:@x"')),
    ("input-count", "needs 2 input tensors, but has 1", node("n", "AddV2", "x", T=FLOAT)),
    ("input-dtype", "'y' needs float, but 'i' is int32", node("n", "AddV2", "x", "i", T=FLOAT)),
    ("input-dtype", "needs float_ref", node("n", "Assign", "x", "x", T=FLOAT)),
    ("input-order", "after a control input", node("n", "Neg", "^i", "x", T=FLOAT)),
    ("dangling-input", "no node 'y'", node("n", "Neg", "y", T=FLOAT)),
    ("dangling-input", "has 1 output", node("n", "Neg", "x:1", T=FLOAT)),
    ("dangling-input", "'^x:0' names no node", node("n", "NoOp", "^x:0")),
    ("dangling-name", "colocated with 'y'", node("n", "NoOp", _class='list { s: "loc:@y" }')),
    ("cycle", "length 2", node("m", "Neg", "n", T=FLOAT) + node("n", "Neg", "m", T=FLOAT)),
    ("cycle", "length 1", node("n", "NoOp", "^n")),
    ("cycle", "none can enter", node("m", "Merge", "n", T=FLOAT, N="i: 1") + node("n", "NextIteration", "m", T=FLOAT)),
    ("cycle", "ends an iteration", node("m", "Merge", "x", "^n", T=FLOAT, N="i: 1") + node("n", "NextIteration", "x", T=FLOAT)),
    ("bad-name", "same name", node("x", "NoOp")),
    ("bad-name", "not a valid node name", node("_n", "NoOp")),
    ("bad-device", "not a device", node("n", "NoOp", device="/cpu:0/gpu:0")),
    ("bad-version", "negative", "versions { producer: -1 }"),
    ("bad-version", "version 99", "versions { producer: 30 min_consumer: 99 }"),
    ("missing-function", "'g'", call('name: "g"')),
    ("missing-function", "'g'", call('name: "f" attr { key: "k" value { list { func { name: "g" } } } }') + library(function())),
    ("missing-function", "gradient of 'f'", library(function(), GRADIENT("g"))),
    ("bad-function", "given twice", library(function(), function(name="g"), GRADIENT("f"), GRADIENT("g"))),
    ("bad-function", "an op of this name", library(function(name="Neg"))),
    ("bad-function", "a different function", library(function(), function(UNPACK))),
    ("bad-function", "nothing is returned", library(function(ret=""))),
    ("bad-function", "needs 1 output tensor, but has 2", library(function(UNPACK, "u:output"))),
    ("bad-function", "is int32", library(function(inner("r", "Rank", "a", T=FLOAT), "r:output:0"))),
    ("bad-name", "input of the function", library(function(inner("a", "NoOp")))),
    ("dangling-name", "node:output:index", library(function(UNPACK, "u:0"))),
    ("dangling-name", "no output 'y'", library(function(UNPACK, "u:y:0"))),
    ("dangling-name", "'01' is not an index", library(function(UNPACK, "u:output:01"))),
    ("dangling-name", "has 2 tensors", library(function(UNPACK, "u:output:2"))),
    ("dangling-name", "control output 'c'", library(function(signature='control_output: "c"'))),
]
# fmt: on


@pytest.mark.parametrize("name", SOUND)
def test_sound_graph_has_no_finding(name):
    assert findings(X + SOUND[name]) == []


@pytest.mark.parametrize(("kind", "words", "text"), FAULTY, ids=[x[1] for x in FAULTY])
def test_one_fault_gives_one_finding(kind, words, text):
    [finding] = findings(X + text)
    assert finding["kind"] == kind
    assert words in finding["message"]


def test_unknown_op_in_a_function_that_nothing_calls():
    [finding] = findings(library(function(inner("fold", "CaseFoldUTF8", "a"))))
    place = finding["function"], finding["node"], finding["op"]
    assert (finding["kind"], *place) == ("unknown-op", "f", "fold", "CaseFoldUTF8")


def test_every_fault_is_reported_in_one_run():
    text = X + node("a", "Nope", "gone") + node("b", "AddV2", "i", T=FLOAT, z="i: 1")
    text += node("c", "NoOp", "^c") + node("d", "NoOp", "^c", "^d")
    assert [(each["node"], each["kind"]) for each in findings(text)] == [
        ("a", "unknown-op"),
        ("a", "dangling-input"),
        ("b", "unknown-attr"),
        ("b", "input-count"),
        ("c", "cycle"),
        ("d", "cycle"),
    ]


def test_a_ring_100_000_deep_needs_no_recursion():
    graph, size = GraphDef(), 100_000
    for index in range(size):
        source = f"n{(index + 1) % size}"
        added = graph.node.add(name=f"n{index}", op="Identity", input=[source])
        added.attr["T"].type = DT_FLOAT
    [finding] = findings(graph)
    assert finding["message"] == "the input 'n0' closes a cycle of length 100000"


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (
            'tensor_shape { dim { size: 2 } } tensor_content: "abcd"',
            "4 bytes do not fill",
        ),
        ("tensor_shape { dim { size: -1 } }", "must be fully known"),
    ],
)
def test_a_damaged_constant_is_a_fault_after_a_sound_one(tensor, cause):
    node = """node { name: "%s" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "value" value { tensor { dtype: DT_FLOAT %s } } } }"""
    (found,) = findings(node % ("sound", "") + node % ("damaged", tensor))
    assert (found["node"], found["kind"]) == ("damaged", "bad-attr")
    assert cause in found["message"]
