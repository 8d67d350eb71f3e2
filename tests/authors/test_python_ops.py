"""In the `tensorflow` target, an op with no library is its Python function."""

import sys
import warnings
from importlib import import_module

import numpy as np
import pytest
import tensorflow as tf

OPS = """
op { name: "PyScale"
     input_arg { name: "x" type_attr: "T" } input_arg { name: "bias" type_attr: "T" }
     output_arg { name: "y" type_attr: "T" }
     attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_INT32] } } }
     attr { name: "factor" type: "int" default_value { i: 7 } has_minimum: true minimum: 1 } }
op { name: "PyParts"
     input_arg { name: "xs" type: DT_FLOAT number_attr: "N" }
     output_arg { name: "total" type: DT_FLOAT }
     output_arg { name: "each" type: DT_FLOAT number_attr: "N" }
     attr { name: "N" type: "int" has_minimum: true minimum: 1 } }
op { name: "PyAttrs"
     attr { name: "mode" type: "string" default_value { s: "größe" } }
     attr { name: "dtype" type: "type" default_value { type: DT_INT64 } }
     attr { name: "shape" type: "shape" default_value { shape { dim { size: 2 } } } }
     attr { name: "in" type: "list(string)" default_value { list { s: "a" } } }
     attr { name: "value" type: "tensor"
            default_value { tensor { dtype: DT_INT64 tensor_shape {} int64_val: 4 } } } }
op { name: "PyAbs" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
op { name: "PyUndefined" }
op { name: "Neg" input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" }
     attr { name: "T" type: "type" allowed_values { list { type: [%s] } } } }
"""
API = """
op { graph_op_name: "PyScale" arg_order: ["bias", "x"]
     attr { name: "factor" rename_to: "times" default_value { i: 3 } } }
"""
FUNCTIONS = """
import tensorflow as tf

seen = {}

def py_scale(bias, x, *, times):
    return x * times + bias

def py_parts(xs, *, N):
    return tf.add_n(xs) / N, [-x for x in xs]

def py_attrs(**attrs):
    seen.update(attrs)

def py_abs(x):
    if x < 0:
        return -x
    return x
"""


@pytest.fixture
def make(project, monkeypatch):
    def package(*flags, functions=FUNCTIONS):
        allowed = tf.Graph().op_def_for_type("Neg").attr[0].allowed_values.list.type
        project.ops.write_text(OPS % ", ".join(map(str, allowed)), "utf-8")
        project.api.write_text(API)
        flags = ["--target=tensorflow", "--implementations=my_functions", *flags]
        project.run("generate", "--no-format", *flags)
        (project.package.parent / "my_functions.py").write_text(functions)
        monkeypatch.syspath_prepend(project.package.parent)
        return import_module("my_ops")

    yield package
    for name in [x for x in sys.modules if x.startswith(("my_ops", "my_functions"))]:
        del sys.modules[name]


def test_it_runs_wherever_a_wrapper_does(make):
    ops = make()
    assert "my_functions" not in sys.modules
    x = tf.Variable([1.0, 2.0])
    for run in (lambda f: f()), (lambda f: tf.function(f)()):
        with tf.GradientTape() as tape:
            y = run(lambda: ops.py_scale(1, x))
        assert y.numpy().tolist() == [4, 7]
        assert tape.gradient(y, x).numpy().tolist() == [3, 3]
    with tf.Graph().as_default() as graph:
        fed = tf.compat.v1.placeholder(tf.int32, [2])
        y = ops.py_scale(1, fed, times=2, name="mine")
    assert (y.name, y.shape) == ("mine/add:0", [2])
    assert tf.compat.v1.Session(graph=graph).run(y, {fed: [1, 2]}).tolist() == [3, 5]
    layer = tf.keras.layers.Lambda(lambda x: ops.py_scale(1, x))
    model = tf.keras.Sequential([tf.keras.Input([1]), layer])
    assert model.predict(np.ones([1, 1]), verbose=0).tolist() == [[4]]
    module = tf.Module()
    module.f = tf.function(lambda x: ops.py_abs(x), [tf.TensorSpec([])])
    tf.saved_model.save(module, "model")
    assert tf.saved_model.load("model").f(-2.0).numpy() == 2  # By AutoGraph.


def test_the_arguments_and_the_result_have_the_wrappers_forms(make):
    ops = make()
    parts = ops.py_parts((1, np.float32(3)))
    assert isinstance(parts, ops.PyPartsOutputs)
    assert parts.total.numpy() == 2
    assert [x.numpy() for x in parts.each] == [-1, -3]
    assert ops.py_attrs(shape=None) is None
    seen = sys.modules["my_functions"].seen
    value = seen.pop("value")
    assert (value.numpy(), value.dtype) == (4, tf.int64)
    assert seen == {"mode": "größe", "dtype": tf.int64, "shape": [2], "in_": ["a"]}
    assert isinstance(seen["shape"], tf.TensorShape)
    with tf.Graph().as_default():
        assert isinstance(ops.py_attrs(), tf.Operation)


def test_the_call_is_checked(make):
    ops = make()
    with pytest.raises(TypeError, match=r"PyScale, argument 'x': .*float32, int32"):
        ops.py_scale(1, tf.constant(1.0, tf.float64))
    with pytest.raises(ValueError, match=r"PyScale, argument 'times': .* at least 1"):
        ops.py_scale(1, 1, times=0)


@pytest.mark.parametrize(
    ("result", "problem"),
    [
        ("xs[0]", r"a tuple \(total, each\), but returned one tensor"),
        ("xs[0], xs[1:]", "a list of 2 for 'each', but returned 1 value"),
        ("tf.constant(1), xs", "float32 for 'total', but returned int32"),
        ("1.0, xs", "a tensor for 'total', but returned a float"),
    ],
)
def test_a_wrong_result_is_refused(make, result, problem):
    ops = make(functions=f"import tensorflow as tf\ndef py_parts(xs): return {result}")
    with pytest.raises(TypeError, match=f"my_functions.py_parts must return {problem}"):
        ops.py_parts([1, 2])


def test_an_op_with_no_function_is_tensorflows(make):
    ops = make()
    assert ops.neg(2).numpy() == -2
    with pytest.raises(RuntimeError, match=r"the function my_functions\.py_undefined"):
        ops.py_undefined()


def test_the_functions_stand_in_for_a_missing_library_with_one_warning(make):
    ops = make("--library=unbuilt.so")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [ops.py_abs(-1), ops.py_abs(-2), ops.py_scale(0, 1)]
    assert [x.numpy() for x in results] == [1, 2, 3]
    (warning,) = caught
    assert "unbuilt.so, which is missing" in str(warning.message)
    assert warning.filename == __file__
    op = sys.modules["my_ops.core.py_abs"]._OP
    for call in ops.py_undefined, ops.load_libraries, op.load:
        with pytest.raises(FileNotFoundError, match=r"unbuilt\.so, which is missing"):
            call()


def test_the_function_stands_in_where_the_projects_loader_raises(make):
    refusing = FUNCTIONS + "def load(path): raise OSError('No CUDA here.')"
    ops = make("--library=a.so", "--loader=my_functions:load", functions=refusing)
    with pytest.warns(RuntimeWarning, match="OSError: No CUDA here"):
        assert ops.py_abs(-1).numpy() == 1
    with pytest.raises(OSError, match="No CUDA here"):
        ops.py_undefined()


@pytest.mark.parametrize(
    ("flag", "finding"),
    [
        ("--implementations=other", "my_functions.py_abs, but the settings name other"),
        ("--loader=other:load", "it uses no loader, but the settings name other:load"),
    ],
)
def test_check_finds_other_settings(project, make, flag, finding):
    flags = ["--library=unbuilt.so", "--implementations=my_functions"]
    make(*flags)
    assert "all agree" in project.run("check", *flags)
    report = project.run("check", *flags, flag, status=1)
    assert "stale: PyAbs: " in report
    assert finding in report
