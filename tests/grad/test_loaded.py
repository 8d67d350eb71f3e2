"""Gradients of loaded models: stored ones, compiled ones, and what they leave behind."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright_tf import Ops
from tests.models.test_edit import load, run
from tests.support.loaders import LOADERS, served

pytestmark = pytest.mark.filterwarnings("ignore:The export leaves out")
X = np.float32([0.5, -1.5, 2.0])


@tf.custom_gradient
def unusual(x, y):
    """Its gradient is not its derivative, reads a tensor from inside, and skips `y`."""
    inner = tf.exp(x)
    return tf.round(inner * y), lambda g: (g * inner * 7, None)


def with_variable(w, x):
    @tf.custom_gradient
    def scaled(x):
        return x * w, lambda g, variables: (g * w * 3, [tf.reduce_sum(g * x) * 5])

    return scaled(x)


def in_a_loop(w, x):
    step = lambda i, y: (i + 1, unusual(y * w / 20, y) + tf.nn.silu(y))  # noqa: E731
    return tf.while_loop(lambda i, y: i < 2, step, (0, x))[1]


CUSTOM = {
    "silu": lambda w, x: tf.nn.silu(x * w),
    "unusual": lambda w, x: unusual(x * w, x + 1) * x,
    "variable": with_variable,
    "nested": lambda w, x: tf.function(unusual)(x * w, x) + tf.nn.silu(x),
}


def saved(folder, compute, **options):
    module = tf.Module()
    module.w = tf.Variable(0.7)
    inner = tf.function(lambda x: compute(module.w, x), autograph=False, **options)
    module.serve = tf.function(
        lambda x: {"y": inner(x)}, [tf.TensorSpec([3], name="x")]
    )
    tf.saved_model.save(module, folder, module.serve)
    return module


def theirs(compute, w):
    with tf.GradientTape() as tape:
        tape.watch(x := tf.constant(X))
        y = compute(w, x)
    return [g.numpy() for g in tape.gradient(y, [x, w])]


def ours(graph, x=None, y=None):
    x = graph.signature().inputs["x"] if x is None else x
    y = graph.signature().outputs["y"] if y is None else y
    return run(
        graph, grad.gradients(Ops(graph), y, [x, *graph.variables.values()]), {x: X}
    )


def assert_close(found, expected):
    assert found
    for a, b in zip(found, expected, strict=False):
        np.testing.assert_allclose(a, b, 1e-4, 1e-6)


@pytest.mark.parametrize("name", CUSTOM)
def test_a_stored_gradient_is_used_and_survives_every_edit(name, tmp_path):
    expected = theirs(CUSTOM[name], saved(source := tmp_path / "in", CUSTOM[name]).w)
    for edit in (
        lambda g: g,
        ow.Graph.inline,
        ow.Graph.freeze,
        lambda g: g.inline().freeze(),
    ):
        assert_close(ours(edit(load(source))), expected)

    for index, model in enumerate([load(source), load(source).inline()]):
        old, ops = model.signature(), Ops(graph := ow.Graph())
        x = ops.placeholder(ow.Float32, shape=[None])
        (y,) = model.copy_into(ops, {old.inputs["x"]: x}, old.outputs.values())
        graph.export(
            out := tmp_path / str(index),
            {"serving_default": ow.Signature({"x": x}, {"y": y})},
        )
        assert_close(ours(graph, x, y), expected)
        assert_close(ours(load(out)), expected)
        for loader in LOADERS:
            assert_close([served(loader, out, x=X)["y"]], run(graph, [y], {x: X}))


@tf.custom_gradient
def almost_silu(x):
    sigmoid = tf.sigmoid(x)
    return x * sigmoid, lambda g: g * sigmoid * (1.0 + x * (1.001 - sigmoid))


@pytest.mark.parametrize("name", ["silu", "unusual", "almost"])
def test_tensorflow_takes_the_same_gradient_of_an_export_or_refuses(name, tmp_path):
    compute = CUSTOM.get(name, lambda w, x: almost_silu(x * w))
    expected = theirs(compute, saved(tmp_path / "in", compute).w)
    load(tmp_path / "in").inline().prune(signatures=["serving_default"]).export(
        tmp_path / "out", {}
    )
    model = tf.saved_model.load(tmp_path / "out")

    def gradients():
        serve = model.signatures["serving_default"]
        return theirs(lambda w, x: serve(x=x)["y"], model.variables[0])

    if name == "silu":
        assert_close(gradients(), expected)
    else:
        with pytest.raises(LookupError, match="No gradient defined"):
            gradients()


def test_a_stored_gradient_in_a_loop_and_a_branch(tmp_path):
    def compute(w, x):
        return tf.cond(x[0] > 0, lambda: in_a_loop(w, x), lambda: x)

    expected = theirs(compute, saved(tmp_path, compute).w)
    for graph in load(tmp_path), load(tmp_path).inline():
        assert_close(ours(graph), expected)


def test_a_second_derivative_goes_through_a_stored_gradient(tmp_path):
    w = saved(tmp_path, CUSTOM["silu"]).w
    ops = Ops(graph := load(tmp_path))
    (x,), (y,) = graph.signature().inputs.values(), graph.signature().outputs.values()
    (slope,) = grad.gradients(ops, y, [x])

    def first(w, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * w * tf.sigmoid(x * w)
        return tape.gradient(y, x)

    assert_close(ours(graph, x, slope), theirs(first, w))


def test_a_gradient_that_was_not_stored_is_refused(tmp_path):
    saved(tmp_path, CUSTOM["unusual"])
    bare = ow.Graph.from_graph_def(load(tmp_path).to_graph_def(), opwright_tf)
    x, y = bare.operand("serving_default_x"), bare.operand(
        load(tmp_path).signature().outputs["y"].name
    )
    with pytest.raises(ow.ArgumentError, match="only a whole SavedModel"):
        grad.gradients(Ops(bare), y, [x])


def compiled_calls(graph_def):
    nodes = [
        *graph_def.node,
        *(x for f in graph_def.library.function for x in f.node_def),
    ]
    return [
        x for x in nodes if "_XlaMustCompile" in x.attr and x.attr["_XlaMustCompile"].b
    ]


def test_the_gradient_of_a_grouped_convolution_is_compiled(tmp_path):
    keras.utils.set_random_seed(0)
    network = keras.Sequential(
        [keras.Input((6, 6, 2)), keras.layers.Conv2D(4, 3, groups=2)]
    )
    network.export(tmp_path, verbose=False)
    images = tf.constant(np.linspace(-1, 1, 144, dtype="f").reshape(2, 6, 6, 2))
    with tf.GradientTape() as tape:
        tape.watch(images)
        y = tf.square(network(images))
    expected = tape.gradient(y, [images, network.layers[0].kernel])
    for graph in load(tmp_path), load(tmp_path).inline():
        (x,), (y,) = (
            graph.signature().inputs.values(),
            graph.signature().outputs.values(),
        )
        (kernel,) = (
            v for name, v in graph.variables.items() if name.endswith("kernel")
        )
        found = grad.gradients(Ops(graph), y * y, [x, kernel])
        for a, b in zip(run(graph, found, {x: images.numpy()}), expected, strict=True):
            np.testing.assert_allclose(a, b, 1e-4, 1e-5)


def repeated(w, x, limit):
    step = lambda i, y: (i + 1, tf.tanh(y * w) + y)  # noqa: E731
    return tf.while_loop(lambda i, y: i < 3, step, (0, x), maximum_iterations=limit)[1]


COMPILED = {
    "branch": (
        lambda w, x: tf.cond(
            x[0] > 0, lambda: tf.exp(x * w) * x, lambda: tf.sin(x[:1] * x)
        ),
        True,
    ),
    "loop": (lambda w, x: repeated(w, x, 5), True),
    "scan": (lambda w, x: tf.scan(lambda a, b: tf.tanh(a * w + b), x), True),
    "stored": (CUSTOM["unusual"], True),
    # XLA cannot record a loop that has no limit, and TensorFlow refuses this gradient.
    "endless": (lambda w, x: repeated(w, x, None), False),
}


@pytest.mark.parametrize("name", COMPILED)
def test_control_flow_in_a_compiled_call(name, tmp_path):
    compute, is_compiled = COMPILED[name]
    expected = theirs(compute, saved(tmp_path, compute, jit_compile=True).w)
    graph = load(tmp_path).inline()
    (x,), (y,) = graph.signature().inputs.values(), graph.signature().outputs.values()
    found = grad.gradients(Ops(graph), y, [x, *graph.variables.values()])
    assert_close(run(graph, found, {x: X}), expected)
    assert len(compiled_calls(graph.prune(found).to_graph_def())) == 2 * is_compiled


@pytest.mark.parametrize("options", [{}, {"jit_compile": True}])
def test_an_export_and_a_pruned_graph_show_no_trace_of_a_gradient(tmp_path, options):
    saved(tmp_path / "in", COMPILED["endless"][0], **options)
    graph = load(tmp_path / "in")
    (x,), (y,) = graph.signature().inputs.values(), graph.signature().outputs.values()

    def forms(name):
        graph.export(tmp_path / name, {})
        return load(tmp_path / name).to_graph_def(), graph.prune(y).to_graph_def()

    before = forms("before")
    (slope,) = grad.gradients(ops := Ops(graph), y, [x])
    grad.gradients(ops, slope, [x])
    assert forms("after") == before
    graph.export(
        tmp_path / "slope", {"slope": ow.Signature({"x": x}, {"slope": slope})}
    )
    assert_close(
        [served(LOADERS[0], tmp_path / "slope", "slope", x=X)["slope"]],
        run(graph, [slope], {x: X}),
    )


def test_a_built_loop_is_exported_as_it_was_built(graph, ops, tmp_path):
    x = ops.placeholder(ow.Float32, shape=[], name="x")
    y = ops.while_loop(lambda _, n, y: n < 3, lambda _, n, y: (n + 1, y * y), (0, x))[1]

    def exported():
        graph.export(tmp_path, {"serving_default": ow.Signature({"x": x}, {"y": y})})
        return load(tmp_path).to_graph_def()

    before = exported()
    grad.gradients(ops, y, [x])
    assert exported() == before


def noise(ops, x):
    return x * x * ops.random.random_uniform(ops.shape(x), ow.Float32, seed=1, seed2=2)


def call(ops, body, x):
    return ops.call(ops.function(body, [ow.Float32]), x)


SEEDED = {
    "in a call": lambda ops, x: call(ops, noise, x),
    "in two calls": lambda ops, x: call(
        ops, lambda o, x: call(o, noise, x * 1.0) + 0.0, x
    ),
    "after a call": lambda ops, x: noise(
        ops, call(ops, lambda o, x: o.math.sqrt(x * x) + 0.0, x)
    ),
    "in a branch": lambda ops, x: ops.cond(
        x[0] > 0, lambda o: noise(o, x), lambda _: x
    ),
}


@pytest.mark.parametrize("name", SEEDED)
def test_seeded_numbers_go_on_after_a_gradient(graph, ops, name):
    x = ops.placeholder(ow.Float32, shape=[None])
    y, feeds = SEEDED[name](ops, x), {x: [1.0, 1.0]}
    with ow.Session(graph) as session:
        expected = [session.run(y, feeds) for _ in range(5)]
    assert expected[0].tolist() != expected[1].tolist()
    with ow.Session(graph) as session:
        found = [session.run(y, feeds)]
        slope = y
        for _ in range(2):
            (slope,) = grad.gradients(ops, slope, [x])
            found.append(session.run(y, feeds))
            value, slope_value = session.run([y, slope], feeds)
            np.testing.assert_allclose(slope_value, 2 * value, 1e-5)
            # TensorFlow gives a branch new generators for each set of fetches.
            found += [] if name == "in a branch" else [value]
    np.testing.assert_allclose(found, expected[: len(found)], 1e-5)


@pytest.mark.parametrize("edit", ["copy_into", "replace"])
def test_a_gradient_is_not_given_another_shape_or_value(graph, ops, edit):
    x, axis = ops.placeholder(ow.Float32, shape=[3], name="x"), ops.constant(0)
    scale = ops.constant(1.0)
    y = ops.math.mean(x * x * scale, axis)
    (slope,) = grad.gradients(ops, y, [x])

    def edited(given, output, fed=None):
        if edit == "replace":
            return run(graph.replace(given), [output], fed)[0]
        other = Ops(ow.Graph())
        return run(other.scope.environment, graph.copy_into(other, given, [output]))[0]

    with pytest.raises(
        ow.ArgumentError,
        match=r"gradient, which was built for the shape \[3\] of 'x:0'",
    ):
        edited({x: [1.0]}, slope)
    with pytest.raises(
        ow.ArgumentError, match="gradient, which was built for the value"
    ):
        edited({x: [1.0, 2.0, 3.0], axis: -1}, slope)
    assert edited({x: [3.0, 6.0, 9.0], scale: 2.0}, slope) == pytest.approx([4, 8, 12])
    graph = graph.prune(y)
    assert edited({graph.operand("x"): [2.0]}, graph.operand(y.name)) == 4
