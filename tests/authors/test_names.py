"""In the `tensorflow` target, an op with no endpoint has the name that TensorFlow gives it."""

import keyword
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow.python.framework import _pywrap_python_op_gen

from opwright_codegen._settings import Settings
from opwright_codegen.op_model import package_of
from opwright_codegen.op_model._names import loader_case
from opwright_proto.op_def_pb2 import OpList
from tests.support.paths import REFERENCE, ROOT, needs_reference

PART = st.text("ABDVab1_", max_size=6).map("Z{}".format)


def tensorflows_names(op_names):
    """By op, from the generator of `tf.load_op_library`. It leaves reserved words out."""
    ops = OpList(op=[{"name": name} for name in op_names])
    source = _pywrap_python_op_gen.GetPythonWrappers(ops.SerializeToString()).decode()
    pattern = r'(?s)\ndef (\w+)\(\s*name=None\).*?_ctx,\s+"([^"]+)"'
    return {op: function for function, op in re.findall(pattern, source)}


def write_ops(path, names):
    path.write_text("".join(f'op {{ name: "{name}" }}\n' for name in names))


def our_names(op_names, folder):
    write_ops(folder / "ops.pbtxt", op_names)
    package = package_of(Settings((str(folder / "ops.pbtxt"),), target="tensorflow"))
    return {
        op.graph_name: op.home.method_path for op in package.ops if not op.is_hidden
    }


@pytest.mark.parametrize(
    "files",
    [
        ROOT.glob("proto/registry/ops/*.pbtxt"),
        pytest.param(REFERENCE.glob("ops-*.pbtxt"), marks=needs_reference),
    ],
    ids=["registry", "reference"],
)
def test_every_op_that_we_have(files, tmp_path):
    text = "\n".join(file.read_text("utf-8") for file in files)
    names = set(re.findall(r'(?m)^op {\s+name: "([A-Z][^"]*)"', text))
    assert len(names) > 1400
    theirs = tensorflows_names(names)
    left_out = {name: name.lower() for name in names - theirs.keys()}
    assert left_out.keys() <= {"Assert", "For", "If", "Print", "While"}
    theirs.update({op: x + "_" * keyword.iskeyword(x) for op, x in left_out.items()})
    assert our_names(names, tmp_path) == theirs


@settings(max_examples=15)
@given(st.sets(st.lists(PART, min_size=1, max_size=3).map(">".join), min_size=20))
def test_any_name(names):
    assert tensorflows_names(names) == {name: loader_case(name) for name in names}


def test_builtins_and_names_that_the_other_target_would_take_for_one(tmp_path):
    names = ["Abs", "Range", "Int", "Constant", "A>B", "AB", "A_Bc"]
    assert our_names(names, tmp_path) == tensorflows_names(names)


@pytest.fixture
def io(project):
    write_ops(project.ops, ["IO>CSVReadableInit", "IO>DecodeNV12"])
    project.api.write_text("")
    with (project.root / "pyproject.toml").open("a") as file:
        file.write('target = "tensorflow"\n')
    return project


def exported(project, *flags):
    project.run("generate", "--no-format", *flags)
    assert "all agree" in project.run("check")
    names = project.files()["__init__.py"].decode().partition("__all__")[2]
    return set(re.findall(r"\w+", names)) - {"load_libraries"}


def test_every_command_knows_the_names(io):
    assert exported(io) == {"io_csv_readable_init", "io_decode_nv12"}
    assert "from my_ops import io_decode_nv12" in io.run("show", "io_decode_nv12")
    io.run("docs", "--out=docs")
    assert "io_decode_nv12(" in Path("docs/ops.core.md").read_text()
    for pattern in "io_decode_nv12", "io_decode_n_v12", "IO>DecodeNV12":
        assert exported(io, f"--only={pattern}") == {"io_decode_nv12"}


def test_an_endpoint_keeps_the_name_of_the_other_target(io):
    layer = 'op { graph_op_name: "IO>DecodeNV12" %s }'
    io.api.write_text(layer % 'endpoint { name: "IODecodeNV12" }')
    assert exported(io) == {"io_csv_readable_init", "io_decode_n_v12"}
    Path("none.pbtxt").touch()
    diff = ["diff", "ops.pbtxt", "ops.pbtxt", "--api=api.pbtxt", "--old-api=none.pbtxt"]
    assert "io_decode_nv12" in io.run(*diff, "--target=tensorflow", status=1)
    assert "0 breaking" in io.run(*diff)
    both = 'endpoint { name: "IoDecodeNv12" } endpoint { name: "IODecodeNV12" deprecated: true }'
    io.api.write_text(layer % both)
    assert exported(io) == {"io_csv_readable_init", "io_decode_nv12", "io_decode_n_v12"}
