"""Graphs made to be awkward: every op, odd values, hostile text, great depth."""

import ast
import string

import black
import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
from opwright import exact
from opwright._schema import _dtypes
from opwright._schema._tensors import Tensor
from opwright._schema.arrays import numpy_dtype
from opwright_codegen import _bundled
from opwright_codegen.registry import load_registry
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.types_pb2 import DT_FLOAT
from opwright_tf import Ops
from tests.support.decompiling import assert_same_graph, decompile_to, rebuild


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("round_trip")

    def run(graph, *, check_format=True):
        if isinstance(graph, str):
            graph = text_format.Parse(graph, GraphDef())
        (folder / "graph.pb").write_bytes(graph.SerializeToString())
        module = decompile_to(folder / "graph.pb", folder / "graph.py")
        assert_same_graph(rebuild(module), graph)
        source = module.read_text(encoding="utf-8")
        if check_format:
            assert black.format_str(source, mode=black.Mode()) == source
        return source

    return run


def test_a_small_graph_reads_as_a_person_would_write_it(round_trip):
    graph = ow.Graph(producer=27)
    ops = Ops(graph)
    x = ops.placeholder(ow.Float32, shape=[None, 3], name="input")
    top = ops.with_device("/cpu:0").nn.top_k(x * 0.1, 2, sorted=True, name="head/TopK")
    exact.annotate(top, _class=["loc:@input"])
    ops.with_control_dependencies(x).identity(top.indices, name="class")
    assert round_trip(graph.to_graph_def()).endswith("""
def build(ops: Ops) -> None:
    exact.begin(ops, producer=27)
    input = ops.placeholder(dtype=Float32, shape=[None, 3], name="input")
    mul_y = ops.constant(0.1, Float32, name="Mul/y")
    mul = ops.math.mul(input, mul_y, name="Mul")
    on_cpu_0 = ops.with_device("/cpu:0")
    head_top_k_k = on_cpu_0.constant(2, Int32, name="head/TopK/k")
    head_top_k = on_cpu_0.nn.top_k(mul, head_top_k_k, name="head/TopK")
    exact.annotate(head_top_k, _class=["loc:@input"])
    after = ops.with_control_dependencies(input)
    class_ = after.identity(head_top_k.indices, name="class")
""")


ITEMS = {
    "string": 's: "text"',
    "int": "i: 2",
    "float": "f: 0.3",
    "bool": "b: true",
    "type": "type: DT_INT64",
    "shape": "shape { dim { size: -1 } }",
    "tensor": "tensor { dtype: DT_INT64 tensor_shape {} int64_val: 5 }",
    "func": 'func { name: "f" }',
}


def unusual_value(attr):
    kind = attr.type.removeprefix("list(").removesuffix(")")
    item = ITEMS[kind]
    if allowed := str(attr.allowed_values.list).splitlines():
        item = allowed[-1]
    if kind != attr.type:
        item = f"list {{ {f'{item} ' * max(attr.minimum, 2)} }}"
    elif attr.minimum > 2:
        item = f"i: {attr.minimum}"
    return text_format.Parse(item, AttrValue())


def graph_of_every_op():
    graph = text_format.Parse(
        'library { function { signature { name: "f" } } }', GraphDef()
    )
    sources = set()
    for name, entry in load_registry([str(_bundled.OPS)]).entries.items():
        attrs = {attr.name: unusual_value(attr) for attr in entry.op_def.attr}
        node = graph.node.add(name=name, op=name, attr=attrs)
        for arg in entry.op_def.input_arg:
            if arg.type_list_attr:
                dtypes = list(attrs[arg.type_list_attr].list.type)
            else:
                count = attrs[arg.number_attr].i if arg.number_attr else 1
                dtypes = [arg.type or attrs[arg.type_attr].type] * count
            sources.update(dtypes)
            node.input.extend(f"source/{dtype}" for dtype in dtypes)
    for dtype in sorted(sources):
        attrs = {"dtype": AttrValue(type=dtype), "shape": AttrValue(shape={})}
        graph.node.add(name=f"source/{dtype}", op="VariableV2", attr=attrs)
    return graph


# Every input here is a scalar.
@pytest.mark.filterwarnings("ignore::opwright.ShapeWarning")
def test_every_op_of_the_registry_comes_back(round_trip):
    round_trip(graph_of_every_op(), check_format=False)


def test_functions_keep_their_signatures_and_may_be_ops(round_trip):
    source = round_trip("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "call" op: "Two" input: "x" attr { key: "_x" value { b: true } } }
        node { name: "y" op: "Two" input: "call:1" input: "^call" }
        library {
          function {
            signature {
              name: "Two" description: "Calls itself." control_output: "must_run"
              input_arg { name: "in" type: DT_FLOAT description: "any" }
              output_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT }
            }
            node_def { name: "done" op: "NoOp" input: "^again" input: "^in" }
            node_def { name: "again" op: "Two" input: "in" }
            ret { key: "a" value: "in" } ret { key: "b" value: "again:b:0" }
            control_ret { key: "must_run" value: "done" }
            attr { key: "_noinline" value { b: true } }
            attr { key: "_f" value { func { name: "Two" } } }
            arg_attr { key: 0 value { attr { key: "_shape" value { shape {} } } } }
            resource_arg_unique_id { key: 0 value: 3 }
          }
          gradient { function_name: "Two" gradient_func: "Two" }
        }
        versions { producer: 5 bad_consumers: 3 }""")
    assert "def two(ops: Ops, in_: Operand[Float32])" in source


@st.composite
def tensors(draw):
    dtype = draw(st.sampled_from([d for d in _dtypes.ALL if d._kind != "opaque"]))
    shape = draw(st.sampled_from([(), (0,), (2,), (2, 0), (3, 2), (17,), (1,) * 5]))
    size, element = int(np.prod(shape)), numpy_dtype(dtype)
    if dtype is ow.String:
        items = draw(st.lists(st.binary(max_size=9), min_size=size, max_size=size))
        array = np.array(items, object)
    else:
        count = size * element.itemsize
        data = draw(st.binary(min_size=count, max_size=count))
        # Types narrower than a byte leave its other bits unused.
        is_narrow = (
            dtype is ow.Bool or "4_" in dtype.name or dtype.name[-2:] in ("t2", "t4")
        )
        array = np.frombuffer(
            bytes(b & 1 for b in data) if is_narrow else data, element
        )
    return Tensor.of_array(array.reshape(shape), dtype)


@settings(max_examples=12)
@given(st.lists(tensors(), min_size=4, max_size=8))
def test_constants_come_back_bit_for_bit(round_trip, constants):
    graph = GraphDef()
    for index, tensor in enumerate(constants):
        node = graph.node.add(name=f"file/{index}", op="Const")
        node.attr["dtype"].type = tensor.dtype.enum
        tensor.write(node.attr["value"].tensor)
    round_trip(graph)


def test_special_floats_and_repeated_values_come_back(round_trip):
    graph = ow.Graph()
    ops = Ops(graph)
    ops.constant([np.nan, np.inf, -0.0, 1e20, 1e-45])
    ops.constant(np.array([0xFFC00000, 0x7FC00123], np.uint32).view(np.float32))
    ops.constant(np.zeros(20), name="allow_pickle")
    ops.constant([b"long\0" * 500, b""])
    ops.nn.leaky_relu(1.0, alpha=-0.0)
    graph_def = graph.to_graph_def()
    huge = graph_def.node.add(name="huge", op="Const")
    huge.attr["dtype"].type = DT_FLOAT
    text = "dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } float_val: 1"
    text_format.Parse(text, huge.attr["value"].tensor)
    assert '[float("nan"), float("inf"), -0.0, 1e20, 1e-45]' in round_trip(graph_def)


FRAGMENTS = [
    '"',
    "'",
    '"""',
    "\\",
    "\n",
    "\r",
    "\0",
    "#",
    ")",
    "{x}",
    "\uff25",
    "é",
    "\u202e",
]
hostile = st.lists(
    st.sampled_from([*FRAGMENTS, "injected()", " " * 30]), min_size=1, max_size=5
).map("".join)
node_names = st.one_of(
    st.sampled_from(["ops", "exact", "build", "None", "float", "tuple", "after", "if"]),
    st.from_regex(r"[A-Za-z0-9.][A-Za-z0-9_./-]{0,90}", fullmatch=True),
    st.text(string.ascii_uppercase, min_size=70, max_size=200),
)


@settings(max_examples=20)
@given(st.lists(node_names, min_size=3, max_size=3, unique=True), hostile, hostile)
def test_no_text_becomes_code(round_trip, names, text, key):
    value = AttrValue(s=text.encode())
    graph = GraphDef()
    function = graph.library.function.add(attr={key: value, "plain": value})
    function.signature.name = function.signature.description = f"f{text}"
    graph.node.add(name=names[0], op="NoOp", attr={f"_{key}": value, "_plain": value})
    graph.node.add(name=names[1], op="WholeFileReaderV2", attr={"container": value})
    graph.node.add(name=names[2], op="OneShotIterator", input=[f"^{names[0]}"])
    attrs = graph.node[-1].attr
    attrs["dataset_factory"].func.name = key
    attrs["dataset_factory"].func.attr[key].CopyFrom(value)
    attrs["output_types"].list.type.append(DT_FLOAT)
    attrs["output_shapes"].list.shape.add()

    calls = [n for n in ast.walk(ast.parse(round_trip(graph))) if type(n) is ast.Call]
    receivers = {ast.unparse(call.func).partition(".")[0] for call in calls}
    assert receivers == {"exact", "ops", "after"}


def test_a_deep_chain_listed_backwards_needs_no_recursion(round_trip):
    graph = GraphDef()
    for index in range(3000):
        graph.node.add(name=f"n{index}", op="NoOp", input=[f"^n{index + 1}"])
    graph.node.add(name="n3000", op="NoOp")
    round_trip(graph, check_format=False)


def test_the_hooks_name_mistakes():
    ops = Ops(ow.Graph())
    x, n = ops.placeholder(ow.Float32), ops.constant(1)

    @exact.function("f", outputs=["y"])
    def captures(ops: Ops) -> tuple[ow.Operand[ow.Float32]]:
        return (x,)

    for mistake, message in [
        (lambda: exact.annotate(x, dtype=ow.Int32), "sets its name, inputs, device"),
        (lambda: exact.annotate(x, _a={}), "'_a': it must be a number"),
        (lambda: exact.annotate("x"), "takes a node of a Graph"),
        (lambda: exact.close_loop(ops.merge([x, x]), 2, x), "has no input 2"),
        (lambda: exact.close_loop(ops.merge([x, x]), 1, n), "the graph and dtype"),
        (
            lambda: exact.begin(ops, producer=1, functions=[captures]),
            "outside its body",
        ),
        (lambda: exact.function("f", inputs=["x"])(lambda ops, x: ()), "an annotation"),
        (lambda: exact.call(ops, captures, [x], name="c"), "takes 0 inputs, not 1"),
    ]:
        with pytest.raises(ow.ArgumentError, match=message):
            mistake()
