"""Installs the project outside the checkout, in each way that a user would."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from tests.docs.run_page import BLOCK
from tests.support.needs import lacking, need
from tests.support.paths import ROOT

UV = Path(sys.executable).with_name("uv")
OWN = f"{sys.version_info.major}.{sys.version_info.minor}"
PYTHONS = [
    pytest.param(version, marks=() if version == OWN else pytest.mark.sweep)
    for version in ("3.11", "3.12", "3.13")
]
TWICE = """op {
  name: "Twice"
  input_arg { name: "x" type: DT_FLOAT }
  output_arg { name: "y" type: DT_FLOAT }
  summary: "Doubles each element."
}"""
USE = """if True:
    import importlib.util, pathlib
    import opwright as ow, opwright_tf, my_ops
    graph = ow.Graph()
    ops = opwright_tf.Ops(graph)
    x = ops.placeholder(ow.Float32)
    ops.dtypes.as_string(my_ops.Ops(ops.scope).twice(x + 1), precision=2)
    ops.constant([1.5], ow.BFloat16)
    print(*(node.op for node in graph.to_graph_def().node))
    for package in ("opwright", "opwright_tf", "opwright_proto", "opwright_codegen", "opwright_data", "opwright_grad"):
        assert pathlib.Path(importlib.util.find_spec(package).origin).with_name("py.typed").is_file()
    assert not any(map(importlib.util.find_spec, ("tensorflow", "grpc_tools")))
    assert importlib.util.find_spec("opwright_implementations")
    assert "site-packages" in ow.__file__"""
PIPELINE = """if True:
    import opwright as ow, opwright_data, opwright_tf
    numbers = opwright_data.Dataset.range(opwright_tf.Ops(ow.Graph()), 9)
    (batch,) = numbers.map(lambda ops, n: n + 1).batch(2, True).iterator().get_next()
    print(batch.static_shape)"""


def run(*command, cwd, **environment):
    outer = {
        k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))
    }
    done = subprocess.run(
        command, cwd=cwd, env={**outer, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_the_checkout(folder):
    need("git")
    if not (ROOT / ".git").exists():
        lacking("this is no git checkout")
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def make_environment(folder, version):
    command = [UV, "venv", "--python", sys.executable if version == OWN else version]
    # Where pyenv holds the other Pythons, its shims answer only for the chosen one.
    env = {**os.environ, "PYENV_VERSION": version}
    done = subprocess.run([*command, "env"], cwd=folder, env=env, capture_output=True)
    if done.returncode:
        lacking(f"uv can neither find nor fetch Python {version}")


def install_and_use(folder, version, *requirements):
    make_environment(folder, version)
    python, opwright = folder / "env/bin/python", folder / "env/bin/opwright"
    run(UV, "pip", "install", "--python", python, *requirements, cwd=folder)
    (folder / "twice.pbtxt").write_text(TWICE)
    flags = ["--ops", "twice.pbtxt", "--package", "my_ops", "--out", "."]
    run(opwright, "generate", *flags, cwd=folder)
    assert "Checked 1 op" in run(opwright, "check", *flags, cwd=folder)
    assert run(python, "-V", cwd=folder).startswith(f"Python {version}.")
    nodes = run(python, "-c", USE, cwd=folder)
    assert nodes == "Placeholder Const AddV2 Twice AsString Const\n"
    return opwright


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from an sdist, so that it also shows that the sdist installs."""
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--out-dir", folder, ROOT, cwd=folder)
    (wheel,) = folder.glob("*.whl")
    return wheel


@pytest.mark.sweep
@pytest.mark.parametrize("version", ["3.12", "3.13"])
def test_the_wheel(wheel, version, tmp_path):
    install_and_use(tmp_path, version, wheel)
    printed = run(tmp_path / "env/bin/python", "-c", PIPELINE, cwd=tmp_path)
    assert printed == "(2,)\n"


@pytest.mark.sweep
def test_the_wheel_with_the_lowest_dependencies(wheel, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["remote"]
    lowest = [requirement.replace(">=", "==") for requirement in wanted]
    opwright = install_and_use(tmp_path, "3.11", wheel, *lowest)
    # The registry travels in the wheel.
    assert "nn.top_k" in run(opwright, "show", "TopKV2", cwd=tmp_path)
    assert "recipes.md#gelu" in run(opwright, "search", "gelu", cwd=tmp_path)


@pytest.mark.sweep
def test_the_wheel_holds_the_package_that_make_generates(wheel, tmp_path):
    """The build starts from nothing, so this also shows that updates lose no step."""
    shutil.unpack_archive(wheel, tmp_path, "zip")

    def modules(folder):
        return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*.py")}

    built, made = modules(tmp_path / "opwright_tf"), modules(
        ROOT / "generated/opwright_tf"
    )
    assert built.keys() == made.keys()
    assert [path for path in built if built[path] != made[path]] == []


@pytest.mark.sweep
def test_the_wheel_takes_a_package_from_a_clone_for_up_to_date(wheel, tmp_path):
    """So a hook for pre-commit, which installs the wheel, agrees with a clone's command."""
    black = f"black=={metadata.version('black')}"
    install_and_use(tmp_path, OWN, wheel, black)
    flags = ["--ops", "twice.pbtxt", "--package", "my_ops", "--out", "."]
    run(UV.with_name("opwright"), "generate", "--check", *flags, cwd=tmp_path)


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    repository = copy_of_the_checkout(tmp_path_factory.mktemp("repository"))
    # The wheel covers the whole registry; a few ops keep this second build short.
    settings = repository / "pyproject.toml"
    only = '[tool.opwright]\nonly = ["Placeholder", "AsString"]'
    settings.write_text(settings.read_text().replace("[tool.opwright]", only))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run("git", *command, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("version", PYTHONS)
def test_a_git_url(git_url, version, tmp_path):
    install_and_use(tmp_path, version, git_url)


@pytest.mark.sweep
def test_make_generate_on_a_fresh_clone_with_one_more_op(tmp_path):
    clone = copy_of_the_checkout(tmp_path)
    (clone / "proto/registry/ops/mine.pbtxt").write_text(TWICE)
    output = run("make", "generate", f"PYTHON={sys.executable}", cwd=clone)
    assert "Checked 1579 of 1579 ops" in output
    program = """if True:
        import importlib.util, opwright_tf
        print(opwright_tf.core.Twice.__doc__, importlib.util.find_spec("tensorflow"))"""
    printed = run(clone / ".venv/bin/python", "-c", program, cwd=clone)
    assert printed.startswith("Doubles each element.")
    assert printed.endswith("None\n")

    # The README's way to add an op that runs.
    tensorflow = f"tensorflow-cpu=={metadata.version('tensorflow-cpu')}"
    run(UV, "pip", "install", "--python", clone / ".venv", tensorflow, cwd=clone)
    blocks = BLOCK.finditer((clone / "README.md").read_text())
    (script,) = [x["code"] for x in blocks if x["title"] == "add_an_op.sh"]
    assert run("bash", "-ec", script, cwd=clone).endswith("[-1.   0.5]\n")
