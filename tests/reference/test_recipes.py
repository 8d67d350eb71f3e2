"""The manual's recipes give what TensorFlow's functions give, and can be found."""

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
from opwright_codegen import _bundled
from opwright_codegen.reference import named, recipe_named, recipes
from opwright_tf import Ops
from tests.docs.run_page import BLOCK
from tests.support import checkers

X = np.random.default_rng(0).normal(0, 3, (2, 4, 4)).astype(np.float32)
EXTREMES = np.float32([[1000, 999], [-np.inf, -np.inf], [-1000, 0]])
TIES = np.float32([2, 1, 2, 1])
# By function: its arguments, and what TensorFlow makes of them.
CALLS = {
    "layer_norm": ((X,), lambda x: tf.keras.layers.LayerNormalization()(x)),
    "rms_norm": ((X,), lambda x: tf.keras.layers.RMSNormalization()(x)),
    "l2_normalize": ((X, 1), tf.math.l2_normalize),
    "gelu": ((X,), tf.nn.gelu),
    "silu": ((X,), tf.nn.silu),
    "sigmoid_cross_entropy": (
        (np.float32(X > 1), X),
        tf.nn.sigmoid_cross_entropy_with_logits,
    ),
    "sort_and_argsort": (
        (np.stack([X[0, 0], TIES]),),
        lambda x: (tf.sort(x), tf.argsort(x, stable=True)),
    ),
    "variance": ((X, [0, 2]), tf.math.reduce_variance),
    "logsumexp": ((EXTREMES, 1), tf.reduce_logsumexp),
    "boolean_mask": ((X[0], TIES > 1), tf.boolean_mask),
    "eye": ((3,), tf.eye),
    "trace": ((X,), tf.linalg.trace),
    "clip_by_norm": ((X, 2.0), tf.clip_by_norm),
}


@pytest.fixture(scope="module")
def code():
    blocks = BLOCK.finditer(_bundled.RECIPES.read_text(encoding="utf-8"))
    return "\n".join(block["code"] for block in blocks)


@pytest.fixture(scope="module")
def functions(code):
    page = {}
    exec(code, page)
    return {k: v for k, v in page.items() if getattr(v, "__globals__", None) is page}


def in_a_session(function, *arguments):
    ops = Ops(graph := ow.Graph())
    given = [ops.constant(x) if isinstance(x, np.ndarray) else x for x in arguments]
    results = function(ops, *given)
    with ow.Session(graph) as session:
        return session.run(list(results) if type(results) is tuple else [results])


def test_every_recipe_is_tried(functions):
    assert functions.keys() == {*CALLS, "dropout", "update_rows"}
    assert len(recipes()) == len(functions)


@pytest.mark.parametrize("name", CALLS)
def test_a_recipe_gives_what_tensorflow_gives(name, functions):
    arguments, theirs = CALLS[name]
    wanted = tf.nest.flatten(theirs(*arguments))
    for a, b in zip(in_a_session(functions[name], *arguments), wanted, strict=True):
        np.testing.assert_allclose(a, b.numpy(), rtol=1e-5, atol=1e-5, strict=True)


def test_dropout_drops_its_share_and_scales_the_rest(functions):
    [result] = in_a_session(functions["dropout"], np.ones(100_000, np.float32), 0.2)
    assert set(result.tolist()) == {0, 1.25}
    assert np.mean(result == 0) == pytest.approx(0.2, abs=0.01)


def test_each_name_leads_to_its_recipe_and_to_no_op(ours):
    for recipe in recipes():
        for name in recipe.names:
            assert recipe_named(name) is recipe
            assert named(ours, name) == []


def test_the_recipes_pass_mypy(code, tmp_path):
    (tmp_path / "recipes.py").write_text(code)
    assert checkers.errors("mypy", tmp_path, flags=["--strict"]) == {}


@pytest.mark.parametrize("id_type", [np.int32, np.int64])
@pytest.mark.parametrize("is_eager", [False, True])
def test_an_embedding_update_is_tensorflows_step(is_eager, id_type, functions):
    start, ids, gradients = X.reshape(8, 4), id_type([5, 0, 5, 5]), X[1]
    theirs = tf.Variable(start)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.nn.embedding_lookup(theirs, ids) * gradients)
    wanted = start - 0.5 * tf.convert_to_tensor(tape.gradient(loss, theirs)).numpy()

    ops = Ops(environment := ow.Eager() if is_eager else ow.Graph())
    table = ops.variable(start)
    given = ops.constant(ids), ops.constant(gradients)
    step = functions["update_rows"](ops, table, *given, 0.5)
    if is_eager:
        result = table.read().numpy()
    else:
        read = table.read()
        with ow.Session(environment) as session:
            session.run([], targets=[step])
            result = session.run(read)
    np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-5, strict=True)


def test_dropout_resumes_exactly_and_never_repeats_a_mask(functions, tmp_path):
    def build():
        ops = Ops(graph := ow.Graph())
        return graph, functions["dropout"](ops, ops.ones([200]), 0.5)

    (first, a), (second, b) = build(), build()
    with ow.Session(first) as before, ow.Session(second) as after:
        mask = before.run(a).tolist()
        before.save(tmp_path / "ck")
        after.restore(tmp_path / "ck")
        assert after.run(b).tolist() == before.run(a).tolist() != mask
    ops = Ops(ow.Eager())
    a, b = (functions["dropout"](ops, ops.ones([200]), 0.5).numpy() for _ in "ab")
    assert a.tolist() != b.tolist()
