"""A package of either target finds its op library, loads it, and holds it to the registry.

A loaded op stays registered, so whatever runs one has a process of its own.
"""

import json
import shutil
from pathlib import Path

import pytest

import opwright as ow
from tests.support.command import python
from tests.support.paths import ROOT

TARGETS = ["opwright", "tensorflow"]
TWICE = (ROOT / "examples/custom_op/ops.pbtxt").read_text()
both_targets = pytest.mark.parametrize("target", TARGETS)

# Each line of its output is a step's result. Only the first step may load the library.
STEPS = """
import json, sys
from importlib import import_module
import tensorflow as tf
import opwright as ow

target = %r
sys.path += ["elsewhere", "other/site-packages"]

def twice(package, environment=ow.Eager()):
    module = import_module(package)
    return module.lab_twice if target == "tensorflow" else module.Ops(environment).lab_twice

def load(package):
    module = import_module(package)
    module.load_libraries() if target == "tensorflow" else ow.load_libraries(module)

def outcome(step):
    try:
        return step()
    except Exception as error:
        return f"{type(error).__name__}: {error}"

def in_a_session(package):
    if target == "tensorflow":
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            return session.run(twice(package)([1, 2], lambda_=1)).tolist()
    graph = ow.Graph()
    return ow.Session(graph).run(twice(package, graph)([1, 2], lambda_=1)).tolist()

def served():
    model = tf.saved_model.load("model")
    return model.signatures["serving_default"](x=tf.constant([1.0]))["y"].numpy().tolist()

def gradient():
    tf.RegisterGradient("Lab>Twice")(lambda op, dy: dy * (2 + op.get_attr("lambda")))
    def slope():
        with tf.GradientTape() as tape:
            tape.watch(x := tf.constant(1.0))
            y = twice("wrapped")(x, lambda_=5)
        return tape.gradient(y, x)
    return [float(slope()), float(tf.function(slope)())]

steps = {
    "unbuilt": lambda: load("unbuilt"),
    "uninstalled": lambda: load("uninstalled"),
    "too soon": served,
    "load": lambda: load("wrapped"),
    "served": served,
    "eager": lambda: twice("wrapped")(in_=[1, 2], lambda_=1).numpy().tolist(),
    "session": lambda: in_a_session("wrapped"),
    "gradient": gradient,
    "differs": lambda: twice("differing")([1]),
    "differs in a session": lambda: in_a_session("differing"),
    "absent": lambda: load("absent"),
}
print(json.dumps({name: outcome(step) for name, step in steps.items()}))
"""


def generate(project, target, package, *flags, ops=TWICE):
    Path("twice.pbtxt").write_text(ops)
    flags = ["--ops=twice.pbtxt", f"--package={package}", "--out=.", *flags]
    project.run("generate", "--no-format", f"--target={target}", *flags)
    assert "all agree" in project.run("check", *flags)


def install(library, package):
    Path(package, "bin").mkdir(parents=True)
    return shutil.copy(library, Path(package, "bin/kernels.so"))


def save_a_model(project):
    generate(project, "opwright", "builder")
    python("""
        import builder, opwright as ow, opwright_tf
        graph = ow.Graph()
        x = opwright_tf.Ops(graph).placeholder(ow.Float32, shape=[None])
        y = builder.Ops(graph).lab_twice(x, lambda_=3)
        graph.export("model", {"serving_default": ow.Signature({"x": x}, {"y": y})})""")


@both_targets
def test_a_library_from_its_package_to_a_saved_model(project, target, twice_library):
    library = install(twice_library, "venv/site-packages/lab")
    generate(project, target, "wrapped", f"--library={library}")
    other_default = TWICE.replace("i: 0", "i: 4")
    generate(project, target, "differing", f"--library={library}", ops=other_default)
    other_name = TWICE.replace("Lab>Twice", "Lab>Thrice")
    generate(project, target, "absent", f"--library={library}", ops=other_name)
    generate(project, target, "unbuilt", "--library=build/later.so")
    gone = install(twice_library, "venv/site-packages/gone")
    generate(project, target, "uninstalled", f"--library={gone}")
    save_a_model(project)
    # The wrappers and the library each end up somewhere else.
    Path("elsewhere").mkdir()
    shutil.move("wrapped", "elsewhere")
    Path("other/site-packages").mkdir(parents=True)
    shutil.move("venv/site-packages/lab", "other/site-packages")

    got = json.loads(python(STEPS % target))
    assert "build/later.so, which is missing" in got["unbuilt"]
    assert "Install the Python package gone" in got["uninstalled"]
    assert "Op type not registered" in got["too soon"]
    assert (got["load"], got["served"]) == (None, [5.0])
    assert got["eager"] == got["session"] == [3, 5]
    assert got["gradient"] == [7.0, 7.0]
    for step in "differs", "differs in a session":
        assert got[step].startswith("RuntimeError")
        assert "- attr lambda: int = 4\n  + attr lambda: int = 0\n" in got[step]
    assert "is not registered by " in got["absent"]


@both_targets
@pytest.mark.parametrize("key", ["ops", "library"])
def test_a_library_that_has_moved_is_stale(project, target, key, twice_library):
    project.ops.write_text(TWICE)
    settings = project.root / "pyproject.toml"
    sources = {"ops": ["ops.pbtxt"], key: ["_kernels.so"]}
    lines = [f"{name} = {json.dumps(paths)}" for name, paths in sources.items()]
    settings.write_text("\n".join(["[tool.opwright]", f'target = "{target}"', *lines]))
    shutil.copy(twice_library, "_kernels.so")
    project.run("generate", "--no-format")
    shutil.move("_kernels.so", "_moved.so")
    project.edit(settings, "_kernels.so", "_moved.so")
    report = project.run("check", status=1)
    assert "stale: Lab>Twice: it loads " in report
    assert "_moved.so" in report


def test_a_library_that_is_read_in_site_packages_is_found_by_its_package(
    project, twice_library
):
    library = install(twice_library, "venv/lib/site-packages/lab")
    project.run("generate", f"--ops={library}", "--package=my_ops", "--out=out")
    module = project.files()["core/lab_twice.py"].decode()
    assert 'libraries=[Library(installed="lab/bin/kernels.so")]' in module


def test_two_libraries_that_register_the_same_op_conflict(project, twice_library):
    for name in "a.so", "b.so":
        shutil.copy(twice_library, name)
    report = project.run("validate", "a.so", "b.so", status=1)
    assert "it conflicts with a.so: both register Lab>Twice" in report
    assert "installed TensorFlow" not in report


def test_a_registry_is_no_library(project):
    assert "goes in --ops" in project.run("generate", "--library=a.pbtxt", status=1)


def test_load_libraries_takes_a_package():
    with pytest.raises(ow.ArgumentError, match="takes a generated package"):
        ow.load_libraries("opwright_tf")
