"""What a call builds, and what a wrong one says."""

import copy
import math
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest

import opwright as ow
from make.builtin_ops import extract
from opwright._ir import _builtin_ops
from opwright_tf import Ops, op_class
from opwright_tf.core import NoOp, Placeholder
from opwright_tf.dtypes import AsString
from opwright_tf.math import Add
from opwright_tf.nn import TopK
from tests.support.command import python


def last_node(graph):
    return graph.to_graph_def().node[-1]


def test_the_runtimes_own_ops_are_the_registrys():
    stored = Path(_builtin_ops.EXTRACT).read_text("utf-8")
    assert stored == extract(), "run `make builtin-ops`"


def test_tensorflow_runs_a_graph_that_was_built_without_it(tmp_path):
    import tensorflow as tf

    program = """
        import sys
        sys.modules["tensorflow"] = None
        import opwright as ow
        from opwright_tf import Ops
        graph = ow.Graph()
        ops = Ops(graph)
        x = ops.placeholder(ow.Float32, shape=[None], name="x")
        assert "numpy" not in sys.modules and "opwright_codegen" not in sys.modules
        values, indices = ops.nn.top_k(ops.math.add(x, 1.0), 2, name="top")
        ops.dtypes.as_string(values, precision=2, width=6, fill="0", name="text")
        open("graph.pb", "wb").write(graph.to_graph_def().SerializeToString())"""
    python(program, cwd=tmp_path)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph_def = tf.compat.v1.GraphDef.FromString(
            (tmp_path / "graph.pb").read_bytes()
        )
        tf.import_graph_def(graph_def, name="")
        text, indices = session.run(["text:0", "top:1"], {"x:0": [1.0, 9.5, 3.0]})
    assert (text.tolist(), indices.tolist()) == ([b"010.50", b"004.00"], [1, 2])


def test_scopes_name_place_and_order_nodes(graph, ops):
    first = ops.no_op(name="first")
    inner = ops.with_sub_scope("a").with_sub_scope("b").with_device("/device:CPU:0")
    waiting = inner.with_control_dependencies([first]).with_name("y")
    assert [waiting.math.neg(1.0).name for _ in range(2)] == ["a/b/y:0", "a/b/y_1:0"]
    node = last_node(graph)
    assert (node.input, node.device) == (["a/b/y/x_1", "^first"], "/device:CPU:0")
    assert ops.math.neg(1.0).name == "Neg:0"
    assert (last_node(graph).input, last_node(graph).device) == (["Neg/x"], "")


def test_a_name_with_a_suffix_stays_unique(ops):
    names = [ops.no_op(name=name).name for name in ("a_1", "a", "a", "a_1")]
    assert names == ["a_1", "a", "a_2", "a_1_1"]


def test_later_options_win_and_falsy_values_count(ops):
    early, late = AsString.Options(precision=2, fill="0", width=3), AsString.precision(
        0
    )
    attrs = AsString.create(ops.scope, 1.0, early, late, AsString.width(None)).attrs
    assert (attrs.precision, attrs.fill, attrs.width) == (0, "0", 3)
    attrs = ops.dtypes.as_string(1.0, early, fill="", width=None).op.attrs
    assert (attrs["precision"], attrs["fill"], attrs["width"]) == (2, "", 3)


@pytest.mark.parametrize("value", [ow.Float32, ow.QInt8, ow.UNKNOWN_RANK])
def test_a_dtype_pickles_under_its_public_name(value):
    data = pickle.dumps(value)
    assert pickle.loads(data) is value
    assert b"_schema" not in data


def test_options_are_immutable_values():
    options = AsString.Options(precision=2)
    assert options.fill("0") == AsString.Options(fill="0", precision=2) != options
    assert options.precision(None) == AsString.Options()
    assert pickle.loads(pickle.dumps(options)) == options
    assert len({options, copy.deepcopy(options), AsString.precision(2)}) == 1
    assert repr(options.fill("0")) == "AsString.Options(precision=2, fill='0')"
    with pytest.raises(AttributeError, match="immutable"):
        options.precision = 3


def test_a_list_given_to_an_option_is_copied(ops):
    shape = [2, None]
    options = Placeholder.shape_(shape)
    shape[0] = 5
    assert Placeholder.create(ops.scope, ow.Bool, options).attrs.shape == (2, None)


def test_four_shapes_stay_four_shapes(graph, ops):
    for shape in ([2, 3], [], ow.UNKNOWN_RANK, [None, 3]):
        ops.var_handle_op(ow.Float32, shape)
    shapes = [node.attr["shape"].shape for node in graph.to_graph_def().node]
    assert [([d.size for d in s.dim], s.unknown_rank) for s in shapes] == [
        *(([2, 3], False), ([], False), ([], True), ([-1, 3], False))
    ]


def test_an_empty_list_attr_is_present(graph, ops):
    ops.squeeze([[1]], axis=[])
    assert last_node(graph).attr["squeeze_dims"].WhichOneof("value") == "list"


def test_values_that_compare_equal_do_not_share_a_node(graph, ops):
    x = ops.placeholder(ow.Float32)
    for zero, sign in ((0.0, 1), (-0.0, -1)):
        assert (
            math.copysign(1, ops.nn.leaky_relu(x, alpha=zero).op.attrs["alpha"]) == sign
        )
        constant = (x * zero).op.inputs["y"].op
        assert math.copysign(1, constant.attrs["value"]) == sign
    assert [ops.identity(one).dtype for one in (1, 1.0, True)] == [
        *(ow.Int32, ow.Float32, ow.Bool)
    ]


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (lambda ops: ops.math.maximum(ops.placeholder(ow.Float64), 0), ow.Float64),
        (lambda ops: ops.math.sub(1, ops.placeholder(ow.Float16)), ow.Float16),
        (lambda ops: ops.math.add(1, 2), ow.Int32),
        (lambda ops: ops.math.add(1, 2.5), ow.Float32),
        (lambda ops: ops.math.add(1, np.int64(2)), ow.Int64),
        (lambda ops: ops.math.add_n([[1, 2], ops.placeholder(ow.UInt8)]), ow.UInt8),
        (lambda ops: ops.nn.leaky_relu(1), ow.Float32),
        (lambda ops: ops.nn.leaky_relu(np.ones(1)), ow.Float64),
        (lambda ops: ops.math.sin(1), ow.Float32),
        (lambda ops: ops.range(0, 2**40, 1), ow.Int64),
        (lambda ops: ops.range(0, 1, 0.5), ow.Float32),
        (lambda ops: ops.math.arg_max([1.0], 0), ow.Int64),
        (lambda ops: ops.math.arg_max([1.0], 0, output_type=ow.Int32), ow.Int32),
        (lambda ops: ops.zeros([2]), ow.Float32),
        (lambda ops: ops.ones([2], ow.Bool), ow.Bool),
    ],
)
def test_a_literal_takes_a_fitting_dtype(ops, call, dtype):
    assert call(ops).dtype is dtype


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ops.math.sin(i)", r"math.Sin, argument 'x': .* Float32, .* but got Int32"),
        (
            "ops.math.add(x, i)",
            r"math.Add \(AddV2\), argument 'y': .* of 'x', Float32, but has Int32",
        ),
        ("ops.math.add(i, 1.5)", "argument 'y': the float 1.5 cannot become Int32"),
        (
            "ops.math.add_n([x, i])",
            r"'inputs\[1\]' must have the dtype of 'inputs\[0\]'",
        ),
        ("ops.math.add_n(x)", "argument 'inputs': it must be a list"),
        (
            "ops.concat([x], 0)",
            "argument 'values': its length must be at least 2, but is 1",
        ),
        (
            "ops.sum(x, x)",
            "argument 'axis': it must be Int32 or Int64, but got Float32",
        ),
        ("ops.reshape(x, [i, 2])", "join them with `ops.stack`"),
        ("ops.math.add(1.0, None)", "argument 'y': expected an operand.* NoneType"),
        (
            "ops.mirror_pad(x, [[1, 1]], 'WRAP')",
            "'REFLECT' or 'SYMMETRIC', but got 'WRAP'",
        ),
        (
            "ops.split(0, x, 0)",
            "argument 'num_split': it must be at least 1, but got 0",
        ),
        ("ops.split(0, x, True)", "it must be an int, but got True"),
        (
            "ops.placeholder(float)",
            "a dtype such as opwright.Float32, but got <class 'float'>",
        ),
        ("ops.placeholder(None)", "argument 'dtype': it has no default"),
        (
            "ops.placeholder(ow.Bool, shape=3)",
            "a list of sizes, or opwright.UNKNOWN_RANK",
        ),
        ("ops.assign(x, 1.0)", "argument 'ref': it must be a reference"),
        ("ops.dtypes.as_string(x, 2)", "must be dtypes.AsString.Options, but got 2"),
        (
            "ops.dtypes.as_string(x, TopK.sorted(True))",
            r"but got TopK.Options\(sorted=True\)",
        ),
        (
            "AsString.precision('2')",
            "argument 'precision': it must be an int, but got '2'",
        ),
        ("AsString.create(ops, x)", "a Scope such as `ops.scope`"),
        ("ops.math.neg(1.0, name='a b')", "argument 'name': 'a b' is not a node name"),
        ("ops.with_device('gpu zero')", "not a device name"),
        ("ops.with_control_dependencies('x')", "is an operation or an op's result"),
        ("Ops(ow.Graph()).math.neg(x)", "belongs to another Graph"),
        ("Ops(ow.Graph()).with_control_dependencies(x).no_op()", "not in this graph"),
        ("Ops(None)", r"Expected opwright.Graph\(\)"),
        (
            "x.expect(ow.Int32)",
            r"Expected the dtype Int32, but got <Operand\[Float32\] 'x:0'",
        ),
        ("x.op.expect(Add)", "Expected the op AddV2, but 'x' is Placeholder"),
    ],
)
def test_a_wrong_call_says_why_and_builds_nothing(graph, ops, call, message):
    names = {"Ops": Ops, "ops": ops, "x": ops.placeholder(ow.Float32, name="x")}
    names["i"] = ops.placeholder(ow.Int32)
    with pytest.raises(ow.ArgumentError, match=message):
        eval(call, {**globals(), **names})
    assert len(graph.operations) == 2


def test_an_op_reads_back_by_name(graph, ops):
    x = ops.placeholder(ow.Float32)
    result = ops.nn.top_k(x, 2, sorted=False, name="top")
    view = graph.operation("top").expect(TopK)
    assert view.inputs.input is x
    assert (view.attrs.sorted, view.attrs.T) == (False, ow.Float32)
    assert view.indices is result.indices
    assert (x + x).op.expect(Add).inputs.y is x
    assert isinstance(ops.no_op(), ow.Operation)
    assert graph.operation("NoOp").expect(NoOp).name == "NoOp"


def test_a_list_output_is_a_tuple(ops):
    parts = ops.split(0, [1, 2], 2)
    assert isinstance(parts, tuple)
    assert [part.name for part in parts] == ["Split:0", "Split:1"]


def test_an_operand_in_a_graph_has_no_value(ops):
    x = ops.placeholder(ow.Bool)
    assert len({x, x, ops.placeholder(ow.Bool)}) == 2
    with pytest.raises(TypeError, match=r"Use `ops\.cond`"):
        bool(x)
    with pytest.raises(TypeError, match="cannot be iterated"):
        list(x)
    with pytest.raises(RuntimeError, match=r"opwright\.Session"):
        x.numpy()


def test_a_deprecated_op_warns_once_at_the_callers_line(ops, monkeypatch):
    top_k_v1 = op_class("TopK")
    monkeypatch.setattr(top_k_v1._spec, "has_warned", False)
    monkeypatch.setattr(top_k_v1._spec, "bindings", {})
    with warnings.catch_warnings(record=True, action="always") as caught:
        top_k_v1.create(ops.scope, [1.0], 1)
        top_k_v1.create(ops.scope, [1, 2], 2)
    (warning,) = caught
    assert "nn.top_k" in str(warning.message)
    assert (warning.category, warning.filename) == (DeprecationWarning, __file__)


def test_an_unknown_op_name_gets_a_hint():
    with pytest.raises(KeyError, match="Did you mean TopKV2"):
        op_class("TopKv2")
