"""`verify` on ops that are Python functions, and on the examples in docstrings."""

import pytest

from tests.support.command import opwright, python
from tests.verify.projects import clamp_op, verify, write_project

EXAMPLE = "Clamps.\n\n>>> {call}({x}).numpy().tolist()\n{y}"
OTHERS = """
op { name: "Handle" input_arg { name: "x" type: DT_RESOURCE } }
op { name: "Integers" input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" }
     attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_INT32] } } } }
"""
FUNCTIONS = """
    import opwright as ow
    import tensorflow as tf

    def kinks({ops}x, *, limit):
        return {math}.maximum(x, limit) + {math}.floor(x) * x + {math}.abs(x)

    def wrong_example({ops}x, *, limit):
        return x

    def wrong_shape({ops}x, *, limit):
        return {core}.reshape(x, [-1])

    def wrong_dtype({ops}x, *, limit):
        return x > limit

    def wrong_count({ops}x, *, limit):
        return x, x

    def wrong_gradient({ops}x, *, limit):
        return x * {core}.stop_gradient(x)

    def raises({ops}x, *, limit):
        return x / (1 / limit)

    def rare({ops}x, *, limit):
        return {core}.reshape(x, [-1]) if tuple(x.shape) == (7, 1) else x

    def handle({ops}x):
        pass

    def integers({ops}x):
        return {math}.sin(x)
"""
NAMES = {
    "tensorflow": {"ops": "", "math": "tf.math", "core": "tf"},
    "opwright": {"ops": "ops, ", "math": "ops.math", "core": "ops"},
}
FAULTS = {
    "WrongExample": "example",
    "WrongShape": "shape",
    "WrongDtype": "dtype",
    "WrongCount": "count",
    "WrongGradient": "gradient",
    "Raises": "error",
    "Rare": "shape",  # Only its example has an input that shows it.
    "Integers": "unimplemented",
}


def write(folder, target):
    prefix = "ops." * (target == "opwright")
    examples = {
        "Kinks": ("kinks", [2.0], [8.0]),
        "WrongExample": ("wrong_example", [2.0], [3.0]),
        "Rare": ("rare", [[0.0]] * 7, [0.0] * 7),
    }
    texts = {
        name: EXAMPLE.format(call=prefix + call, x=x, y=y)
        for name, (call, x, y) in examples.items()
    }
    names = ["Kinks", "Nothing", *FAULTS.keys() - {"Integers"}]
    files = {
        "ops.pbtxt": "".join(clamp_op(x, texts.get(x, "")) for x in names) + OTHERS,
        "ops.shapes": "Kinks -> x\nWrongShape -> x\nRare -> x\n",
        "lab/functions.py": FUNCTIONS.format(**NAMES[target]),
    }
    write_project(folder, target, files)


@pytest.mark.parametrize(
    "target", ["opwright", pytest.param("tensorflow", marks=pytest.mark.sweep)]
)
def test_each_fault_is_found(target, tmp_path, monkeypatch):
    write(tmp_path, target)
    monkeypatch.chdir(tmp_path)
    status, output, reports = verify()
    print(output)

    assert status == 1
    failed = {name: x.kinds for name, x in reports.items() if x.status == "failed"}
    assert failed == {name: [kind] for name, kind in FAULTS.items()}
    assert "T = int32" in reports["Integers"].text
    assert reports["Kinks"].status == "passed"
    assert "the function's gradient for 'x', against" in reports["Kinks"].text
    assert "checked: the examples in its docstring" in reports["Kinks"].text
    assert reports["Handle"].status == reports["Nothing"].status == "unverified"
    assert "'x' is a resource" in reports["Handle"].text
    assert "neither a library nor a function" in reports["Nothing"].text


@pytest.mark.sweep
def test_exit_statuses_and_seeds(tmp_path, monkeypatch):
    write(tmp_path, "opwright")
    monkeypatch.chdir(tmp_path)
    assert verify("--only", "Kinks", "--only", "Handle")[0] == 0
    assert verify("--only", "Handle")[0] == 3
    assert verify("--only", "WrongGradient", "--no-gradients")[0] == 0
    first, second = (verify("--only", "Wrong*", "--seed", "5") for _ in range(2))
    assert first == second
    assert float(python(first[2]["WrongGradient"].program, tmp_path)) == 2


def test_a_missing_or_stale_package_is_to_be_generated(tmp_path, monkeypatch):
    write_project(tmp_path, "opwright", {"ops.pbtxt": clamp_op("Clamp")})
    monkeypatch.chdir(tmp_path)
    for flags in (["--package", "other"], ["--library", "new.so"]):
        status, output, _ = verify(*flags)
        assert status == 1
        assert "run `opwright generate`" in output

    status, output, _ = verify("--python", "python")
    assert status == 1
    assert "--python needs the target tensorflow" in output

    (tmp_path / "ops.shapes").write_text("Clamp -> [4]\n")
    status, output, _ = verify()
    assert status == 1
    assert "its shape rule differs" in output


@pytest.mark.sweep
def test_a_package_may_be_named_like_a_variable_of_the_programs(tmp_path, monkeypatch):
    write(tmp_path, "opwright")
    monkeypatch.chdir(tmp_path)
    assert opwright("generate", "--package", "ops", cwd=tmp_path).returncode == 0
    assert verify("--package", "ops", "--only", "Kinks")[0] == 0


def test_tensorflows_own_ops_are_left_out(tmp_path):
    assert opwright("generate", "--only", "Abs", cwd=tmp_path).returncode == 0
    done = opwright("verify", cwd=tmp_path)
    assert done.returncode == 3
    assert "name it with --only" in done.stdout
