"""A package of either target finds its op library, loads it, and holds it to the registry.

A loaded op stays registered, so whatever runs one has a process of its own.
"""

import json
import shutil
import sysconfig
from pathlib import Path

import pytest

import opwright as ow
from opwright._schema.libraries import Library
from tests.support.command import python
from tests.support.op_library import compile_library

TARGETS = ["opwright", "tensorflow"]
TWICE = """op {
  name: "Lab>Twice"
  input_arg { name: "in" type_attr: "T" }
  output_arg { name: "out" type_attr: "T" }
  attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_INT32] } } }
  attr { name: "lambda" type: "int" default_value { i: 0 } }
}"""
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


@pytest.fixture(scope="session")
def lab_library():
    return compile_library(Path(__file__).with_name("lab.cc").read_text())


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
def test_a_library_from_its_package_to_a_saved_model(project, target, lab_library):
    library = install(lab_library, "venv/site-packages/lab")
    generate(project, target, "wrapped", f"--library={library}")
    other_default = TWICE.replace("i: 0", "i: 4")
    generate(project, target, "differing", f"--library={library}", ops=other_default)
    other_name = TWICE.replace("Lab>Twice", "Lab>Thrice")
    generate(project, target, "absent", f"--library={library}", ops=other_name)
    generate(project, target, "unbuilt", "--library=build/later.so")
    gone = install(lab_library, "venv/site-packages/gone")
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
def test_a_library_that_has_moved_is_stale(project, target, key, lab_library):
    project.ops.write_text(TWICE)
    settings = project.root / "pyproject.toml"
    sources = {"ops": ["ops.pbtxt"], key: ["_kernels.so"]}
    lines = [f"{name} = {json.dumps(paths)}" for name, paths in sources.items()]
    settings.write_text("\n".join(["[tool.opwright]", f'target = "{target}"', *lines]))
    shutil.copy(lab_library, "_kernels.so")
    project.run("generate", "--no-format")
    shutil.move("_kernels.so", "_moved.so")
    project.edit(settings, "_kernels.so", "_moved.so")
    report = project.run("check", status=1)
    assert "stale: Lab>Twice: it loads " in report
    assert "_moved.so" in report


def test_a_library_that_is_read_in_site_packages_is_found_by_its_package(
    project, lab_library
):
    library = install(lab_library, "venv/lib/site-packages/lab")
    project.run("generate", f"--ops={library}", "--package=my_ops", "--out=out")
    module = project.files()["core/lab_twice.py"].decode()
    assert 'libraries=[Library(installed="lab/bin/kernels.so")]' in module


def test_two_libraries_that_register_the_same_op_conflict(project, lab_library):
    for name in "a.so", "b.so":
        shutil.copy(lab_library, name)
    report = project.run("validate", "a.so", "b.so", status=1)
    assert "it conflicts with a.so: both register Lab>Twice" in report
    assert "installed TensorFlow" not in report


def test_a_registry_is_no_library(project):
    assert "goes in --ops" in project.run("generate", "--library=a.pbtxt", status=1)


def test_load_libraries_takes_a_package():
    with pytest.raises(ow.ArgumentError, match="takes a generated package"):
        ow.load_libraries("opwright_tf")


# Libraries that register nothing. One cannot load, and the others say that they do.
CUDA = 'extern int cuda; int* used = &cuda; const char* op = "Lab>OnGpu";'
LOUD = """#include <cstdio>
const char* op = "%s";
int said = (printf("Loaded one for %%s\\n", op), fflush(stdout));"""
FIRST_CALLS = """
import warnings
import opwright as ow, wrapped
ops = wrapped.Ops(ow.Eager()) if hasattr(wrapped, "Ops") else wrapped
warnings.simplefilter("always")
warnings.showwarning = lambda message, *details: print("Warning:", message)
for name in %r:
    try:
        print(getattr(ops, name)([1, 2]).numpy())
    except Exception as error:
        print(type(error).__name__, error)
"""


@pytest.mark.parametrize(
    ("target", "step"),
    [
        ("opwright", 1),
        ("tensorflow", -1),
        pytest.param("opwright", -1, marks=pytest.mark.sweep),
        pytest.param("tensorflow", 1, marks=pytest.mark.sweep),
    ],
)
def test_an_op_loads_only_its_own_libraries(project, target, step, lab_library):
    files = {
        "cpu.so": lab_library,
        "more_kernels.so": compile_library(LOUD % "Lab>Twice"),
        "other.so": compile_library(LOUD % "Lab>Other"),
        "cuda.so": compile_library(CUDA),
    }
    flags = [f"--library={shutil.copy(files[x], x)}" for x in list(files)[::step]]
    ops = TWICE + TWICE.replace("Twice", "OnGpu")
    generate(project, target, "wrapped", "--library=unbuilt.so", *flags, ops=ops)
    loaded, result, error = python(
        FIRST_CALLS % ["lab_twice", "lab_on_gpu"]
    ).splitlines()
    assert (loaded, result) == ("Loaded one for Lab>Twice", "[2 4]")
    assert "cuda.so: undefined symbol: cuda" in error


def test_a_function_stands_in_only_where_a_library_is_of_no_use(project, lab_library):
    shutil.copy(lab_library, "cpu.cpython-311.so")
    shutil.copy(compile_library(CUDA), "cuda.so")
    Path("mine.py").write_text("lab_twice = lab_on_gpu = lambda in_, lambda_: -in_")
    flags = ["--library=cuda.so", "--library=cpu*.so", "--implementations=mine"]
    ops = TWICE + TWICE.replace("Twice", "OnGpu")
    generate(project, "tensorflow", "wrapped", *flags, ops=ops)
    generate(project, "tensorflow", "other", *flags, ops=ops.replace("i: 0", "i: 4"))
    program = FIRST_CALLS % ["lab_on_gpu", "lab_on_gpu", "lab_twice"]
    program += """
from wrapped.core.lab_twice import _OP
print(_OP.run_function([[1, 2]], {"lambda": 0}, None).numpy())
import other
try:
    other.lab_twice([1])
except RuntimeError as error:
    print(str(error).splitlines()[0])
"""
    warning, *results, error = python(program).splitlines()
    assert warning.startswith("Warning: Lab>OnGpu runs as the Python function mine.")
    assert "undefined symbol: cuda" in warning
    assert results == ["[-1 -2]", "[-1 -2]", "[2 4]", "[-1 -2]"]
    assert "was generated for another op" in error


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("opwright", "tf.load_op_library(path.replace('usual', 'built'))"),
        pytest.param(
            "tensorflow", "Path('built', Path(path).name)", marks=pytest.mark.sweep
        ),
    ],
)
def test_a_projects_loader_loads_a_library_or_finds_it(
    project, target, body, lab_library
):
    Path("built").mkdir()
    shutil.copy(lab_library, "built/lab.so")
    Path("loading.py").write_text(
        "from pathlib import Path\nimport tensorflow as tf\n"
        f"def load(path):\n    print(path)\n    return {body}"
    )
    flags = ["--library=usual/lab.so", "--loader=loading:load"]
    generate(project, target, "wrapped", *flags)
    program = "import sys, wrapped; assert 'loading' not in sys.modules"
    lines = python(program + FIRST_CALLS % (["lab_twice"] * 2)).splitlines()
    assert lines == [str(Path("usual/lab.so").resolve()), "[2 4]", "[2 4]"]


def test_a_loader_needs_a_library(project):
    assert "no library to load" in project.run("generate", "--loader=a:b", status=1)


def test_a_pattern_finds_one_file(tmp_path):
    folder = tmp_path.resolve() / "odd [name]"
    (folder / "build.3").mkdir(parents=True)
    library = Library((str(folder / "module.py"), "build*/mpi_lib*.so"))
    with pytest.raises(FileNotFoundError, match=r"mpi_lib\*.so, which is missing"):
        library.find("Op")
    (first := folder / "build.3/mpi_lib.1.so").touch()
    assert library.find("Op") == str(first)
    first.with_name("mpi_lib.so").symlink_to(first)
    assert first.samefile(library.find("Op"))
    first.with_name("mpi_lib.2.so").touch()
    with pytest.raises(RuntimeError, match=r"needs one op library, .*mpi_lib\.2\.so"):
        library.find("Op")
    (
        ours := first.with_name("mpi_lib" + sysconfig.get_config_var("EXT_SUFFIX"))
    ).touch()
    assert library.find("Op") == str(ours)


@pytest.mark.sweep
def test_a_definition_without_its_kernels_gives_their_librarys_error(project):
    """The definition is by TensorFlow's C API, which is quick to compile."""
    definition = """#include "tensorflow/c/ops.h"
    int registered = [] {
      auto* op = TF_NewOpDefinitionBuilder("Lab>OnGpu");
      TF_OpDefinitionBuilderAddInput(op, "x: int32");
      TF_RegisterOpDefinition(op, TF_NewStatus());
      return 0;
    }();"""
    shutil.copy(compile_library(definition), "ops.so")
    shutil.copy(compile_library(CUDA), "cuda.so")
    ops = 'op { name: "Lab>OnGpu" input_arg { name: "x" type: DT_INT32 } }'
    flags = ["--library=ops.so", "--library=cuda.so"]
    generate(project, "tensorflow", "wrapped", *flags, ops=ops)
    errors = python(FIRST_CALLS % (["lab_on_gpu"] * 2)).splitlines()
    assert ["undefined symbol: cuda" in error for error in errors] == [True, True]
