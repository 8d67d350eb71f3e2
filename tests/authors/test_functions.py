"""What a user's registry becomes in the `tensorflow` target, and what `check` finds."""

import inspect
import sys
from importlib import import_module
from pathlib import Path

import pytest
import tensorflow as tf

from opwright_codegen.registry import format_ops
from tests.registry.test_any_op import letters, made_up_ops


@pytest.fixture
def plain(project):
    with (project.root / "pyproject.toml").open("a") as file:
        file.write('target = "tensorflow"\n')
    return project


@pytest.fixture
def imported(plain, monkeypatch):
    """Generates, checks and imports the project's package."""

    def package():
        plain.run("generate")
        assert "all agree" in plain.run("check")
        monkeypatch.syspath_prepend(plain.package.parent)
        return import_module("my_ops")

    yield package
    for name in [name for name in sys.modules if name.partition(".")[0] == "my_ops"]:
        del sys.modules[name]


def use_tensorflows(project, *names):
    op_defs = map(tf.Graph().op_def_for_type, names)
    project.ops.write_text("".join(f"op {{ {op_def} }}" for op_def in op_defs))


def test_api_defs_group_rename_reorder_and_change_defaults(plain, imported):
    use_tensorflows(plain, "LeakyRelu", "Sub", "Shape", "ExpandDims")
    plain.api.write_text("""
        op { graph_op_name: "LeakyRelu"
             endpoint { name: "a.b.Leaky" } endpoint { name: "Old" deprecated: true }
             attr { name: "alpha" rename_to: "slope" default_value { f: 0.5 } }
             attr { name: "T" default_value { type: DT_DOUBLE } } }
        op { graph_op_name: "Sub" arg_order: ["y", "x"]
             in_arg { name: "y" rename_to: "amount" } }
        op { graph_op_name: "Shape" attr { name: "out_type" default_value { type: DT_INT64 } } }
        op { graph_op_name: "ExpandDims" visibility: HIDDEN }""")
    package = imported()
    for call in (lambda f: f()), (lambda f: tf.function(f, autograph=False)()):
        assert call(lambda: package.a.b.leaky([-4.0])).numpy().tolist() == [-2.0]
        assert call(lambda: package.a.b.leaky([-4], slope=2)).dtype == tf.float64
        assert call(lambda: package.sub(1, x=10)).numpy() == 9
        assert call(lambda: package.shape([1])).dtype == tf.int64
    with pytest.raises(TypeError, match="Sub, argument 'amount'"):
        package.sub(tf.constant(1.0), tf.constant(1))
    with pytest.warns(DeprecationWarning, match="old is deprecated. Use `a.b.leaky`"):
        package.old(1.0)
    assert package.__all__ == ["a", "load_libraries", "old", "shape", "sub"]


def test_a_users_name_that_meets_one_of_ours(plain, imported):
    helpers = ["name", "tf", "Op", "str", "_OP", "Literal", "unconverted", "lambda"]
    attrs = "".join(
        f'attr {{ name: "{name}" type: "type" default_value {{ type: DT_INT32 }} }}'
        for name in helpers
    )
    outputs = "".join(
        f'output_arg {{ name: "{name}" type: DT_FLOAT }}'
        for name in ("count", "float", "list", "class")
    )
    plain.ops.write_text(f"""
        op {{ name: "Tf" {outputs} {attrs} }} op {{ name: "LoadLibraries" }}
        op {{ name: "Constant" }} op {{ name: "While" }} op {{ name: "Parts" }}
        op {{ name: "Halves" }}""")
    package = imported()
    assert package.load_libraries() is None
    assert package.__all__ == [
        *("TfOutputs", "constant", "load_libraries", "load_libraries_", "parts"),
        *("parts_", "tf", "while_"),
    ]
    assert package.TfOutputs._fields == ("count_", "float", "list", "class_")
    with pytest.raises(RuntimeError, match="Tf is not registered in TensorFlow"):
        package.tf()


def test_any_valid_op_keeps_its_text_and_its_defaults(plain, imported):
    ops = made_up_ops(60)
    plain.ops.write_text(format_ops(ops.values()), "utf-8")
    plain.api.write_text("")
    package = imported()
    attr_class = import_module("my_ops._attrs").Attr
    functions = [getattr(package, name) for name in package.__all__]
    seen = set()
    for function in filter(inspect.isfunction, functions):
        if function is package.load_libraries:
            continue
        wrapper = sys.modules[function.__module__]._OP
        op = ops[wrapper._name]
        seen.add(op.name)
        for text in op.summary, op.description:
            assert "".join(letters(text)) in "".join(letters(function.__doc__)), op.name
        parameters = inspect.signature(function).parameters.values()
        defaults = {x.name: x.default for x in parameters if x.default is not x.empty}
        for attr_def in op.attr:
            label = wrapper._labels.get(attr_def.name, attr_def.name)
            if attr_def.HasField("default_value") and label in defaults.keys() - {
                "name"
            }:
                attr = attr_class(as_tensorflows(attr_def))
                ours, theirs = (
                    attr.proto(attr.checked(x)) for x in (defaults[label], attr.default)
                )
                assert str(ours) == str(theirs), (op.name, label)
    assert seen == {*ops}


def as_tensorflows(attr_def):
    some_op = tf.Graph().op_def_for_type("Identity")
    return type(some_op.attr[0]).FromString(attr_def.SerializeToString())


@pytest.mark.parametrize(
    ("file", "old", "new", "finding"),
    [
        ("core/scale.py", "factor: int = 7", "factor: int = 8", "signature: Scale"),
        ("core/scale.py", "[x, bias]", "[bias, x]", "node: Scale"),
        ("core/scale.py", '"factor": factor', '"factor": 7', "node: Scale"),
        ("core/scale.py", "{float, int32}", "{float}", "registry: Scale"),
        ("core/scale.py", '    "Scale",', '    "Other",', "registry: Scale"),
        ("core/scale.py", "return _OP", "return _op", "broken: Scale"),
        ("parts/halves.py", "    low: tf", "    lower: tf", "registry: Halves"),
        ("__init__.py", "import scale", "import scale as other", "registry: Scale"),
        ("_running.py", "named(*outputs)", "named(outputs)", "edited"),
    ],
)
def test_check_finds_a_wrong_function(plain, file, old, new, finding):
    plain.run("generate")
    plain.edit(plain.package / file, old, new)
    assert finding in plain.run("check", status=1)


def test_check_finds_a_changed_registry(plain):
    plain.run("generate")
    plain.edit(plain.ops, "i: 7", "i: 8")
    assert "stale: the registry's Scale has changed" in plain.run("check", status=1)


def test_another_target_replaces_the_package_whole(generated):
    before = generated.files()
    generated.run("generate", "--target=tensorflow")
    assert "_ops.py" not in generated.files()
    assert "all agree" in generated.run("check")
    assert "stale" in generated.run("check", "--target=opwright", status=1)
    generated.run("generate")
    assert generated.files() == before


def test_a_missing_private_call_is_named(imported, monkeypatch):
    monkeypatch.delattr(
        sys.modules["tensorflow.python.eager.core"], "_FallbackException"
    )
    with pytest.raises(
        ImportError, match=r"my_ops needs .*\._FallbackException, which"
    ):
        imported()


def test_show_prints_the_function(plain):
    shown = plain.run("show", "Halves")
    assert "from my_ops.parts import halves" in shown
    assert "-> HalvesOutputs" in shown


@pytest.mark.parametrize(
    ("flags", "signature"),
    [((), "ops.parts.halves("), (["--target=tensorflow"], "x: FloatLike, name")],
)
def test_docs_writes_the_reference_and_only_its_own_pages(project, flags, signature):
    def pages():
        return sorted(file.name for file in Path("docs").iterdir())

    Path("docs").mkdir()
    Path("docs/ops.mine.md").write_text("Mine.")
    project.run("docs", "--out=docs", *flags)
    assert pages() == ["index.md", "ops.core.md", "ops.mine.md", "ops.parts.md"]
    assert signature in Path("docs/ops.parts.md").read_text()
    project.run("docs", "--out=docs", "--exclude=parts", *flags)
    assert pages() == ["index.md", "ops.core.md", "ops.mine.md"]
    Path("docs/index.md").write_text("Mine too.")
    assert "did not write this" in project.run("docs", "--out=docs", status=1)
    assert Path("docs/index.md").read_text() == "Mine too."
