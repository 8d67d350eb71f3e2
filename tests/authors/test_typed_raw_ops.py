"""TensorFlow's own ops in the `tensorflow` target, against `tf.raw_ops`."""

import ast
import inspect
import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.eager.test_differential import apply_raw_op, as_array, to_tensorflow
from tests.support import op_cases


@cache
def functions_of(package):
    """By graph op, hidden ones too."""
    folder, functions = Path(package.__file__).parent, {}
    for file in sorted(folder.glob("*/**/[!_]*.py")):
        name = ".".join(file.relative_to(folder.parent).with_suffix("").parts)
        module = __import__(name, fromlist=["_OP"])
        functions[module._OP._name] = module._OP, getattr(module, module.__all__[-1])
    return functions


def outputs_of(apply_op):
    def apply(op, inputs, attrs, after):
        earlier = [x for x in tf.nest.flatten(after) if x is not None]
        with tf.control_dependencies(earlier):
            return apply_op(op, inputs, attrs, after)

    return [
        [x for x in op_cases.evaluate(case.call, apply) if tf.is_tensor(x)]
        for case in op_cases.cases()
    ]


def eagerly(apply):
    return outputs_of(apply)


def traced(apply):
    return tf.function(lambda: outputs_of(apply), autograph=False)()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "run", [eagerly, pytest.param(traced, marks=pytest.mark.sweep)]
)
def test_the_op_cases_give_what_raw_ops_give(raw, run):
    def apply_ours(op, inputs, attrs, after):
        wrapper, function = functions_of(raw)[op]
        values = {**inputs, **attrs}.items()
        return function(
            **{wrapper._labels.get(k, k): to_tensorflow(v) for k, v in values}
        )

    differences = []
    for case, ours, theirs in zip(
        op_cases.cases(), run(apply_ours), run(apply_raw_op), strict=True
    ):
        assert theirs, f"{case.op} gives nothing to compare"
        assert [x.dtype for x in ours] == [x.dtype for x in theirs], case.op
        arrays = ([*map(as_array, tensors)] for tensors in (ours, theirs))
        if difference := op_cases.difference(*arrays):
            differences.append(f"{case.op}: {difference}")
    assert not differences, "\n".join(differences)


def test_it_has_every_op_of_this_tensorflow_but_the_test_ops(raw):
    functions = functions_of(raw)
    assert len(functions) > 1400
    assert not {"Simple", "KernelLabel"} & functions.keys()
    for wrapper, _ in functions.values():
        wrapper.load()  # It compares the signatures.


def test_it_imports_only_tensorflow_and_the_standard_library(raw):
    imported = set()
    for file in Path(raw.__file__).parent.rglob("*.py"):
        # What stands under `if TYPE_CHECKING` is for the checkers alone.
        for node in ast.parse(file.read_text(), feature_version=(3, 9)).body:
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    tops = {name.partition(".")[0] for name in imported}
    assert tops - sys.stdlib_module_names == {"tensorflow"}


def test_a_docstring_has_shapes_and_kernels_and_speaks_of_tensorflow(raw):
    assert "has shape `[..., n, n]`" in raw.linalg.cholesky.__doc__
    assert "Runs on CPU" in raw.linalg.cholesky.__doc__
    theirs = re.compile(r"\b(ops|ow)\.\w|\b(Float32|Int64|Operand)\b")
    docs = {op: function.__doc__ for op, (_, function) in functions_of(raw).items()}
    assert [op for op, doc in docs.items() if theirs.search(doc)] == []


def in_a_session(build):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        return session.run(build())


def to_numpy(result):
    return tf.nest.map_structure(lambda tensor: tensor.numpy(), result)


@pytest.fixture(params=["eager", "traced", "session"])
def run(request):
    return {
        "eager": lambda build: to_numpy(build()),
        "traced": lambda build: to_numpy(tf.function(build)()),
        "session": in_a_session,
    }[request.param]


def test_python_values_follow_a_tensor_wherever_it_stands(raw, run):
    total = run(lambda: raw.math.add([1, 2], tf.constant(0.5, tf.float64)))
    assert (total.dtype, total.tolist()) == (np.float64, [1.5, 2.5])
    joined = run(
        lambda: raw.concat([[1], tf.constant([2], tf.int64), np.ones(1, int)], 0)
    )
    assert (joined.dtype, joined.tolist()) == (np.int64, [1, 2, 1])


def test_several_outputs_are_a_named_tuple_and_a_list_is_a_list(raw, run):
    top = run(lambda: raw.nn.top_k([1.0, 3.0, 2.0], 2, index_type=tf.int64))
    assert type(top) is raw.nn.TopKOutputs
    assert (top.values.tolist(), top.indices.dtype) == ([3.0, 2.0], np.int64)
    assert run(lambda: raw.unstack([4, 5], 2)) == [4, 5]
    assert run(lambda: raw.unstack([4], 1)) == [4]
    assert run(lambda: raw.unstack(tf.zeros([0]), 0)) == []


def test_empty_lists_among_several_outputs(raw, run):
    parsed = run(
        lambda: raw.io.parse_single_example("", [[7.0]], 0, [], ["a"], [], [[1]])
    )
    assert parsed.sparse_indices == []
    assert [x.tolist() for x in parsed.dense_values] == [[7.0]]


def test_tensor_shape_and_function_attrs(raw, run):
    const = functions_of(raw)["Const"][1]
    assert run(lambda: const([1, 2], tf.int32)).tolist() == [1, 2]
    assert run(lambda: raw.ensure_shape([[1]], [None, 1])).tolist() == [[1]]
    assert run(lambda: raw.placeholder_with_default([[1]], None)).tolist() == [[1]]

    def call():
        double = tf.function(lambda x: 2 * x).get_concrete_function(tf.TensorSpec([]))
        return functions_of(raw)["PartitionedCall"][1]([4.0], [tf.float32], double)

    assert run(call) == [8.0]


def test_a_tape_sees_the_op_its_attrs_and_a_variable(raw, run):
    def gradient():
        x = tf.constant([-1.0, 2.0])
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = raw.sum(raw.nn.leaky_relu(x, alpha=0.25), [0])
        return tape.gradient(y, x)

    assert run(gradient).tolist() == [0.25, 1.0]


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_a_variable_is_read_and_watched(raw, wrap):
    weight = tf.Variable([3.0])

    def gradient():
        with tf.GradientTape() as tape:
            y = raw.math.mul(weight, [2.0])
        return tape.gradient(y, weight)

    assert wrap(gradient)().numpy().tolist() == [2.0]


def test_a_node_joins_the_graph_of_its_inputs_under_its_name(raw):
    with tf.Graph().as_default() as graph:
        x = raw.placeholder(tf.float32, shape=[None, 2])
    with tf.Graph().as_default():
        y = raw.math.neg(x, name="flipped")
        assert isinstance(raw.no_op(), tf.Operation)
    assert (y.graph, y.name, y.shape.as_list()) == (graph, "flipped:0", [None, 2])
    assert raw.no_op() is None


def test_references_work_in_a_graph_and_are_refused_eagerly(raw):
    def build():
        variable = tf.compat.v1.Variable(1.0, use_resource=False)
        return raw.assign(variable, 5)

    assert in_a_session(build) == 5.0
    with pytest.raises(RuntimeError, match="exists only in a graph"):
        raw.assign(tf.constant(1.0), 5)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (
            lambda raw: raw.math.add(tf.constant(1.0), tf.constant(1)),
            TypeError,
            "AddV2, argument 'y': an earlier input makes T float32, but this makes it int32",
        ),
        (
            lambda raw: raw.math.sqrt([1]),
            TypeError,
            "'x': it must be one of .* got int32",
        ),
        (
            lambda raw: raw.math.add_n(1.0),
            TypeError,
            "must be a list of tensors",
        ),
        (lambda raw: raw.math.add(tf.constant(1), 2.5), TypeError, "argument 'y'"),
        (lambda raw: raw.unstack([1], -1), ValueError, "num must be at least 0"),
        (lambda raw: raw.unstack([1], 1.5), TypeError, "argument 'num'"),
        (lambda raw: raw.mirror_pad([1], [[0, 0]], "x"), ValueError, "'REFLECT'"),
    ],
)
def test_a_wrong_argument_is_named(raw, call, error, text):
    with pytest.raises(error, match=text):
        call(raw)
    with tf.Graph().as_default(), pytest.raises(error, match=text):
        call(raw)


SPELLINGS = [
    *(lambda v: v, lambda v: [v], lambda v: (v, v), np.array, lambda v: np.array([v])),
    *(np.float32, np.int64, tf.constant, lambda v: tf.constant(v, tf.float64)),
]
operands = st.tuples(st.sampled_from(SPELLINGS), st.sampled_from([1, 3, 0.5, 2.0]))


@given(operands, operands)
def test_any_spelling_of_a_number_means_what_it_does_to_raw_ops(raw, x, y):
    def outcome(multiply):
        try:
            product = multiply(x=x[0](x[1]), y=y[0](y[1]))
        except (TypeError, tf.errors.InvalidArgumentError):
            return None
        return product.dtype, product.numpy().tolist()

    def traced(multiply):
        return lambda **xs: tf.function(lambda: multiply(**xs), autograph=False)()

    eager = outcome(tf.raw_ops.Mul)
    assert outcome(raw.math.mul) == eager
    # In a graph `tf.raw_ops` refuses some values that it takes eagerly.
    theirs = outcome(traced(tf.raw_ops.Mul))
    assert outcome(traced(raw.math.mul)) in (theirs, theirs or eager)


def test_none_is_the_default_shape(raw):
    def shape(make, given):
        with tf.Graph().as_default():
            table = make(key_dtype=tf.int32, value_dtype=tf.int32, value_shape=given)
        return tf.TensorShape(table.op.get_attr("value_shape"))

    _, ours = functions_of(raw)["MutableHashTableOfTensorsV2"]
    theirs = tf.raw_ops.MutableHashTableOfTensorsV2
    assert shape(ours, None) == shape(theirs, None) == []
    # TensorFlow's wrapper loses this one in a graph.
    assert shape(ours, tf.TensorShape(None)).rank is None


def test_a_keras_layer_trains_and_is_saved(raw, tmp_path):
    class Scale(tf.keras.layers.Layer):
        def build(self, shape):
            self.factor = self.add_weight(name="factor", shape=(), initializer="zeros")

        def call(self, x):
            return raw.math.mul(x, self.factor)

    model = tf.keras.Sequential([tf.keras.Input([1]), Scale()])
    model.compile(tf.keras.optimizers.SGD(0.5), "mse")
    model.train_on_batch(np.ones([1, 1]), np.full([1, 1], 3.0))
    module = tf.Module()
    module.model = model
    module.call = tf.function(model, input_signature=[tf.TensorSpec([None, 1])])
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    assert loaded.call([[2.0]]).numpy().tolist() == [[6.0]]


def test_a_kernels_error_is_tensorflows_own(raw):
    with pytest.raises(tf.errors.InvalidArgumentError, match="reshape"):
        raw.reshape(tf.ones(3), tf.constant([2]))


def test_a_tensor_that_left_its_graph_is_explained(raw):
    with tf.Graph().as_default():
        x = tf.constant(1.0)
    with pytest.raises(TypeError, match="has no value outside it"):
        raw.math.neg(x)


def test_an_eager_tensor_in_a_graph_is_explained(raw):
    x = tf.constant(1.0)
    with tf.Graph().as_default(), pytest.raises(RuntimeError, match="EagerTensor"):
        raw.math.neg(x)


def test_a_deprecated_op_warns_at_the_caller(raw):
    function = functions_of(raw)["TopK"][1]
    assert "TopKV2" in function.__deprecated__ or "top_k" in function.__deprecated__
    assert "input" in inspect.signature(function).parameters
    with pytest.warns(DeprecationWarning) as caught, pytest.raises(tf.errors.OpError):
        function([1.0], 1)
    assert caught[0].filename == __file__
