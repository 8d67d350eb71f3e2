"""An op with no library is its Python function, in every environment."""

import copy
import sys
from importlib import import_module

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import opwright as ow
import opwright_grad as grad
from opwright import exact
from opwright_codegen.cli import main
from opwright_tf import Ops
from opwright_tf.core import VariableV2
from tests.support.command import python
from tests.support.op_defs import op_from_specs
from tests.support.paths import ROOT
from tests.support.servers import run_isolated

MODULE = "tests.implementations.functions"
PLAIN = "I x: float", "O y: float"
OPS = {
    "Clamp": (
        *("I x: T", "O y: T"),
        *("A T: {float, double}", "A limit: float = 1"),
    ),
    "Pairs": PLAIN,
    "Moments": (
        "I x: float",
        "O mean: float",
        "O variance: float",
        "O size: int32",
    ),
    "Blend": (
        "I values: N * float",
        "I weight: float",
        "O scaled: N * float",
        "O length: int32",
        "A N: int",
    ),
    "Bump": ("I handle: resource",),
    "Positive": PLAIN,
    "Nonzero": ("I x: float", "O places: int32"),
    "Lambda": (
        *("I in: float", "O out: float", "A class: string = 'a'"),
        *("A kind: type = DT_INT64", "A sizes: list(int) = [1, 2]"),
        *("A frame: shape = { dim { size: -1 } }", "A needed: bool"),
    ),
    "Anything": (
        "I x: float",
        "O y: float",
        "O zs: N * int32",
        "A N: int = 2",
    ),
    "Swap": ("I ref: Ref(float)", "O y: float"),
    "Taught": PLAIN,
    "TaughtLate": PLAIN,
    "Narrow": (*PLAIN, "A extra: int = 1"),
    "Bare": PLAIN,
}
SHAPES = """
Clamp -> x
Pairs x: [*b, n] -> [*b, n / 2, 2]
Nonzero x: [n] -> [2]
Anything -> x, []
"""
API = 'op { graph_op_name: "Blend" arg_order: ["weight", "values"] }'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("implemented")
    entries = []
    for name, specs in OPS.items():
        entries.append(f"op {{ {op_from_specs(*specs, name=name)} }}")
    (folder / "ops.pbtxt").write_text("\n".join(entries))
    (folder / "ops.shapes").write_text(SHAPES)
    (folder / "api.pbtxt").write_text(API)
    flags = [
        f"--ops={folder}/ops.pbtxt",
        f"--api={folder}/api.pbtxt",
        f"--out={folder}",
    ]
    flags += ["--package=implemented", f"--implementations={MODULE}"]
    done = CliRunner().invoke(main, ["generate", *flags], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return folder


@pytest.fixture(scope="module")
def package(folder):
    sys.path.insert(0, str(folder))
    try:
        return import_module("implemented")
    finally:
        sys.path.remove(str(folder))


@pytest.fixture
def mine(package, graph):
    return package.Ops(graph)


@pytest.fixture
def functions():
    return import_module(MODULE)


@pytest.fixture(params=["graph", "eager", "function"])
def run(request, package):
    """Gives what `build(mine, ops)` computes, in one of the places where ops run."""

    def run(build):
        graph = ow.Graph()
        ops = Ops(graph if request.param == "graph" else ow.Eager())
        if request.param == "function":
            traced = ops.function(lambda ops: build(package.Ops(ops.scope), ops))
            return ops.call(traced).numpy().tolist()
        result = build(package.Ops(ops.scope), ops)
        if request.param == "eager":
            return result.numpy().tolist()
        with ow.Session(graph) as session:
            return session.run(result).tolist()

    return run


def test_it_gives_the_functions_value(run):
    assert run(lambda mine, _: mine.clamp([-3.0, 0.5, 3.0])) == [-1.0, 0.5, 1.0]
    assert run(lambda mine, _: mine.clamp(mine.clamp(9.0, limit=4), limit=5)) == 4.0


@given(
    arrays("float64", array_shapes(min_dims=0, min_side=0), elements=st.integers(-9, 9))
)
def test_any_array_gives_numpys_value_and_its_shape(package, x):
    assert package.Ops(ow.Graph()).clamp(x, limit=2).static_shape == x.shape
    y = package.Ops(ow.Eager()).clamp(x, limit=2).numpy()
    assert y.dtype == x.dtype and np.array_equal(y, x.clip(-2, 2))


def test_lists_the_order_of_parameters_and_an_inferred_attr(run):
    def build(mine, ops):
        (a, b), length = mine.blend(2.0, [1.0, 10.0])
        return ops.stack([a, b, ops.dtypes.cast(length, ow.Float32)])

    assert run(build) == [2.0, 20.0, 2.0]


def test_attrs_come_by_their_python_names_with_defaults(run, functions):
    functions.SEEN.clear()
    assert run(lambda mine, _: mine.lambda_(3.0, True, sizes=[5])) == 3.0
    assert {
        "class_": "a",
        "kind": ow.Int64,
        "sizes": (5,),
        "frame": (None,),
        "needed": True,
    } == functions.SEEN


def test_its_effects_happen_in_order(run):
    def build(mine, ops):
        handle = ops.var_handle_op(ow.Float32, [])
        started = mine.with_control_dependencies(ops.assign_variable_op(handle, 1.0))
        after = ops.with_control_dependencies(started.bump(handle))
        return after.read_variable_op(handle, ow.Float32)

    assert run(build) == 4.0


def test_an_assertion_that_no_result_needs_still_runs(run):
    assert run(lambda mine, _: mine.positive([1.0])) == [1.0]
    with pytest.raises(tf.errors.InvalidArgumentError, match="not positive"):
        run(lambda mine, _: mine.positive([-1.0]))


def test_the_result_is_that_of_any_wrapper(package, mine, ops):
    x = ops.placeholder(ow.Float32, shape=[None, 3])
    first = ops.no_op()
    placed = mine.with_sub_scope("s").with_device("/device:CPU:0")
    y = placed.with_control_dependencies(first).clamp(x, limit=0.5, name="y")
    assert isinstance(y, package.core.Clamp) and y.y is y
    assert (y.name, y.dtype, y.static_shape) == ("s/y:0", ow.Float32, (None, 3))
    assert (y.op.device, y.op.control_inputs) == ("/device:CPU:0", (first,))
    assert y.inputs.x is x and vars(y.attrs) == {"T": ow.Float32, "limit": 0.5}
    assert y.op.expect(package.core.Clamp) is y
    assert [mine.clamp(x).op.name for _ in range(2)] == ["Clamp", "Clamp_1"]
    handle = ops.variable(1.0).handle
    assert mine.bump(handle).inputs.handle is handle
    eager = package.Ops(ow.Eager()).moments([1.0, 3.0])
    assert isinstance(eager, package.core.Moments)
    assert (float(eager.mean), float(eager.variance), int(eager.size)) == (2, 1, 2)


def test_the_result_stays_whole_after_a_gradient_and_a_copy(mine, ops):
    x = ops.placeholder(ow.Float32, shape=[4])
    result = mine.moments(x)
    grad.gradients(ops, result.variance, [x])
    for each in result, copy.deepcopy(result):
        assert [y.dtype for y in each] == [ow.Float32, ow.Float32, ow.Int32]
        assert each.inputs.x.name == x.name
    assert copy.deepcopy(mine.clamp(x, limit=3)).attrs.limit == 3


def test_the_call_is_checked_against_the_op(run):
    with pytest.raises(ow.ArgumentError, match=r"Clamp, argument 'x'.*Int32"):
        run(lambda mine, ops: mine.clamp(ops.constant(1)))
    with pytest.raises(ow.ArgumentError, match=r"core\.Pairs: .*3"):
        run(lambda mine, ops: mine.pairs(ops.zeros([2, 3])))


def test_the_shape_rule_adds_to_what_the_function_shows_and_is_enforced(run, mine, ops):
    assert mine.nonzero(ops.placeholder(ow.Float32)).static_shape == (2,)
    assert run(lambda mine, _: mine.nonzero([1.0, 0.0, 1.0])) == [0, 2]
    with pytest.raises((TypeError, tf.errors.InvalidArgumentError), match=r"\[3\]"):
        run(lambda mine, _: mine.nonzero([1.0, 1.0, 1.0]))


WRONG_RESULTS = {
    r"must return a tuple \(y, zs\), but returned one tensor": lambda ops, x, n: x,
    r"must return a tuple \(y, zs\), but returned None": lambda ops, x, n: None,
    r"but returned 3 values": lambda ops, x, n: (x, n, n),
    r"a list of 2 for 'zs', but returned 1 value": lambda ops, x, n: (x, [n]),
    r"Int32 for 'zs\[1\]', but returned Float32": lambda ops, x, n: (x, [n, x]),
    r"a tensor for 'y', but returned a float": lambda ops, x, n: (1.0, [n, n]),
    r"shape \[1\] for 'y', but its shape rule says \[\]": lambda ops, x, n: (
        x[None],
        [n, n],
    ),
}


@pytest.mark.parametrize("message", WRONG_RESULTS)
def test_a_wrong_result_is_refused(run, functions, monkeypatch, message):
    def anything(ops, x, *, N):
        return WRONG_RESULTS[message](ops, x, ops.constant(N))

    monkeypatch.setattr(functions, "RESULT", [anything])
    with pytest.raises(TypeError, match=f"Anything: its function {MODULE}.*{message}"):
        run(lambda mine, _: mine.anything(1.0))


def test_a_failed_call_adds_nothing(mine, graph, functions, monkeypatch):
    monkeypatch.setattr(functions, "RESULT", [lambda ops, x, N: x + 1.0])
    with pytest.raises(TypeError):
        mine.anything(1.0)
    assert graph.to_graph_def() == ow.Graph().to_graph_def()


def test_a_function_that_does_not_fit_is_named_at_the_call(mine):
    with pytest.raises(TypeError, match=r"functions\.narrow does not fit.*'extra'"):
        mine.narrow(1.0)


def test_a_reference_is_refused(mine, ops):
    with pytest.raises(ow.ArgumentError, match="reference, which its function"):
        mine.swap(VariableV2.create(ops.scope, [], ow.Float32))


def test_an_op_with_no_function_is_a_node(package, mine):
    assert mine.bare(1.0).op.type == "Bare"
    with pytest.raises(tf.errors.NotFoundError, match=rf"{MODULE}\.bare"):
        package.Ops(ow.Eager()).bare(1.0)


def test_a_decompiled_model_keeps_its_node(package, mine):
    exactly = package.Ops(ow.Graph())
    exact.begin(exactly, producer=2000)
    assert exactly.positive([1.0]).op.type == "Positive"
    assert mine.positive([1.0]).op.type == "StatefulPartitionedCall"


def test_its_gradient_is_that_of_the_function(package):
    def slope(ops):
        x = ops.constant([-3.0, 0.5])
        y = package.Ops(ops.scope).clamp(x)
        return grad.gradients(ops, ops.reduce_sum(y * y, 0), [x])[0]

    graph, eager = ow.Graph(), Ops(ow.Eager())
    in_graph = slope(Ops(graph))
    with ow.Session(graph) as session:
        assert session.run(in_graph).tolist() == [0.0, 1.0]
    assert eager.call(eager.function(slope)).numpy().tolist() == [0.0, 1.0]

    def on_a_tape(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.square(package.Ops(ow.Eager()).clamp(x))
        return tape.gradient(y, x)

    for each in on_a_tape, tf.function(on_a_tape):
        assert each(tf.constant([-3.0, 0.5])).numpy().tolist() == [0.0, 1.0]


def test_a_gradient_rule_that_would_never_be_used_is_refused(package, mine):
    grad.rule(package.core.Taught)(lambda ops, op, g: g)
    with pytest.raises(ow.ArgumentError, match="Remove the rule"):
        mine.taught(1.0)
    mine.taught_late(1.0)
    with pytest.raises(ow.ArgumentError, match="Remove the rule"):
        grad.rule(package.core.TaughtLate)(lambda ops, op, g: g)


def test_an_export_needs_only_tensorflow(mine, ops, graph, tmp_path):
    x = ops.placeholder(ow.Float32, shape=[None, 4], name="x")
    y = mine.pairs(mine.clamp(x * ops.variable(2.0).read()))
    graph.export(tmp_path / "m", {"serving_default": ow.Signature({"x": x}, {"y": y})})
    served = tf.saved_model.load(str(tmp_path / "m")).signatures["serving_default"]
    with tf.GradientTape() as tape:
        tape.watch(given := tf.constant([[0.25, 1.0, -1.0, 0.0]]))
        result = served(x=given)["y"]
    assert result.numpy().tolist() == [[[0.5, 1.0], [-1.0, 0.0]]]
    assert tape.gradient(result, given).numpy().tolist() == [[2.0, 0.0, 0.0, 2.0]]
    assert "Minimum" in {op.type for op in graph.inline().operations}


def test_the_module_is_imported_at_the_first_call(folder):
    program = f"""
        import sys
        sys.path.append({str(ROOT)!r})
        import opwright as ow, implemented
        mine = implemented.Ops(ow.Graph())
        implemented.core.Clamp, mine.clamp
        print({MODULE!r} in sys.modules)
        mine.clamp(1.0)
        print({MODULE!r} in sys.modules, "tensorflow" in sys.modules)"""
    assert python(program, cwd=folder) == "False\nTrue False\n"


def test_it_runs_on_a_server(folder):
    program = f"""if True:
        import sys
        sys.path.append({str(folder)!r})
        sys.modules["tensorflow"] = None
        import opwright as ow, opwright_tf, implemented
        from tests.support.servers import Servers
        with Servers() as servers, ow.Remote(servers.start().address) as remote:
            mine, variable = implemented.Ops(remote), opwright_tf.Ops(remote).variable(1.0)
            mine.bump(variable.handle)
            pairs = mine.pairs(mine.clamp([3.0, 0.5]))
            print(pairs.numpy().tolist(), float(variable.read()))"""
    done = run_isolated("-c", program, capture_output=True, text=True, timeout=120)
    assert done.stdout == "[[1.0, 0.5]] 4.0\n", done.stderr
