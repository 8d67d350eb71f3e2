"""`@rule`, in a graph and under TensorFlow's tape."""

import subprocess
import sys

import pytest
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
from opwright_grad import _registry
from opwright_tf import Ops, core, math


@pytest.fixture(autouse=True)
def forget_rules(monkeypatch):
    """Other tests ask which ops have a gradient, here and in TensorFlow."""
    from tensorflow.python.framework.ops import _gradient_registry as theirs

    monkeypatch.setattr(theirs, "_registry", dict(theirs._registry))
    yield
    _registry.USERS.clear()


def evaluate(graph, operands):
    with ow.Session(graph) as session:
        return [x.tolist() for x in session.run(operands)]


def test_a_rule_gets_its_typed_node_inside_a_loop_too(ops, graph):
    outside = ops.constant(10.0)

    @grad.rule(math.Mod)
    def _(ops, op, g):
        return g * op.inputs.y * outside, None

    x = ops.constant(5.0)
    y = ops.while_loop(lambda ops, a: a > 2, lambda ops, a: ops.math.mod(a, 3), x)
    assert evaluate(graph, grad.gradients(ops, y, [x])) == [30]


def test_a_rule_replaces_ours_and_the_mark_of_having_none(ops, graph):
    grad.rule(math.Round)(lambda ops, op, g: g)
    grad.rule(math.Sin)(lambda ops, op, g: 7 * g)
    x = ops.constant(0.25)
    y = ops.math.round(ops.math.sin(x))
    assert evaluate(graph, grad.gradients(ops, y, [x])) == [7]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda ops, op, g: g, "for each of its 2 inputs"),
        (lambda ops, op, g: (1.0, None), "an operand or None"),
        (lambda ops, op, g: (g > 0, None), "the dtype of"),
        (lambda ops, op, g: (g[:1], None), r"the shape \(2,\)"),
    ],
)
def test_a_wrong_rule_is_named_and_adds_nothing(ops, graph, rule, message):
    grad.rule(math.Mod)(rule)
    x = ops.constant([1.0, 2.0])
    y = ops.math.mod(x, 2)
    before = graph.operations
    with pytest.raises(ow.ArgumentError, match=f"rule of Mod must return .*{message}"):
        grad.gradients(ops, y, [x])
    assert graph.operations == before


def test_a_rule_is_for_a_class():
    with pytest.raises(ow.ArgumentError, match="an op's class"):
        grad.rule("Mod")


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])
def test_the_tape_uses_it_where_tensorflow_has_none(wrap):
    ops = Ops(ow.Eager())

    @grad.rule(core.UniqueV1)
    def _(ops, op, g, g_idx):
        assert (g_idx, op.attrs.out_idx) == (None, ow.Int64)
        return ops.gather(g * op.y, op.idx, 0)

    grad.rule(math.Square)(lambda ops, op, g: 0 * g)

    @wrap
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = ops.math.square(core.UniqueV1.create(ops.scope, x, out_idx=ow.Int64).y)
        return tape.gradient(y, x)

    assert slope(tf.constant([1.0, 3.0, 1.0])).numpy().tolist() == [2, 18, 2]


@pytest.mark.sweep
def test_a_rule_from_before_tensorflow_was_imported_reaches_the_tape():
    program = """if True:
        import opwright as ow, opwright_grad as grad, opwright_tf
        grad.rule(opwright_tf.math.TruncateMod)(lambda ops, op, g: (3 * g, None))
        import tensorflow as tf
        ops, x = opwright_tf.Ops(ow.Eager()), tf.Variable(5.0)
        with tf.GradientTape() as tape:
            y = ops.math.truncate_mod(x, 2)
        assert tape.gradient(y, x) == 3
    """
    subprocess.run([sys.executable, "-c", program], check=True)
