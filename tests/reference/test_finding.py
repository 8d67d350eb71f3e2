"""`opwright show` and `opwright search`."""

import inspect
from importlib import import_module

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
from opwright_codegen import _bundled
from opwright_codegen._diagnostics import InputError
from opwright_codegen._settings import Settings
from opwright_codegen.cli import main
from opwright_codegen.reference import find, listings, search
from opwright_tf import Ops

PROJECT_OPS = r"""
op {
  name: "Lab>Twice"
  input_arg { name: "in" type: DT_FLOAT }
  output_arg { name: "out" type: DT_FLOAT }
  summary: "Doubles a zorble.\033[2J"
}
"""


@pytest.fixture(scope="module")
def ours():
    return listings(_bundled.SETTINGS)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


def graph_names(found):
    return [listing.graph_name for listing in found]


@pytest.mark.parametrize(
    "name",
    [
        *("TopKV2", "tf.raw_ops.TopKV2", "topkv2", "nn.top_k", "ops.nn.top_k()"),
        *("nn.TopK", "opwright_tf.nn.TopK.create", "top_k", " NN.topk "),
    ],
)
def test_names_of_one_op(name, ours):
    assert graph_names(find(ours, name))[0] == "TopKV2"


def test_graph_name_wins_and_points_to_its_successor(ours):
    assert graph_names(find(ours, "TopK")) == ["TopK", "TopKV2"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [("nn.topp_k", "mean nn.top_k"), ("Sofmax", "mean nn.softmax"), ("", "search")],
)
def test_unknown_name(name, advice, ours):
    with pytest.raises(InputError, match=advice):
        find(ours, name)


def test_what_is_shown_is_what_is_generated(ours):
    ops = Ops(ow.Graph())
    for listing in ours[::10]:
        _, module, _, class_name = listing.import_line.split()
        op_class = getattr(import_module(module), class_name)
        assert listing.graph_name == op_class.OP_NAME
        callee, _, rest = listing.signature.partition("(")
        real = eval(callee, {"ops": ops, class_name: op_class})
        shown = {}
        exec(f"from __future__ import annotations\ndef f({rest}: ...", shown)
        assert [*inspect.signature(shown["f"]).parameters] == [
            *inspect.signature(real).parameters
        ]
        assert inspect.getdoc(real) == listing.docstring


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("top k", "TopKV2"),
        ("softmax", "Softmax"),
        ("resizing IMAGES bilinear", "ResizeBilinear"),
        ("concatenate", "ConcatV2"),
        ("lowercase string", "StringLower"),
        ("jpeg decode", "DecodeJpeg"),
        ("decode jpeg xyzzy", "DecodeJpeg"),
    ],
)
def test_best_match(query, wanted, ours):
    assert graph_names(search(ours, query))[0] == wanted


@settings(max_examples=25)
@given(st.text())
def test_any_text_can_be_looked_up(ours, text):
    few = ours[::40]
    assert all(any(x is y for y in few) for x in search(few, text))
    try:
        assert find(few, text)
    except InputError as error:
        assert repr(text) in str(error)


def test_show_outside_a_project(run):
    result = run("show", "TopKV2")
    assert result.exit_code == 0
    imports, signature, summary, *_ = result.stdout.split("\n\n")
    assert imports == "from opwright_tf.nn import TopK"
    assert signature.startswith("ops.nn.top_k(\n    input: Operand[")
    assert "`k`" in summary


def test_search_limit_and_no_match(run):
    result = run("search", "resize", "image", "--limit", "2")
    assert (len(result.stdout.splitlines()), "more;" in result.stderr) == (2, True)
    result = run("search", "xyzzy")
    assert (result.exit_code, result.stderr) == (1, "No op matches 'xyzzy'.\n")


def test_a_projects_ops_stand_beside_ours(run, tmp_path):
    (tmp_path / "lab.pbtxt").write_text(PROJECT_OPS)
    (tmp_path / "pyproject.toml").write_text(
        '[tool.opwright]\nops = ["lab.pbtxt"]\npackage = "lab"'
    )
    assert run("show", "Lab>Twice").stdout.startswith("from lab.core import LabTwice\n")
    lines = run("search", "zorble", "softmax").stdout.splitlines()
    assert any(line.endswith(r"Doubles a zorble.\x1b[2J") for line in lines)
    assert any(line.startswith("nn.softmax ") for line in lines)


def test_cache_follows_edits_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source = tmp_path / "lab.pbtxt"
    source.write_text(PROJECT_OPS)
    project = Settings(ops=(str(source),))
    first = listings(project)
    [file] = tmp_path.glob("cache/opwright/*")
    written = file.stat().st_ino
    assert (listings(project), file.stat().st_ino) == (first, written)

    file.write_text('{"inputs": ')
    assert listings(project) == first

    source.write_text(PROJECT_OPS.replace("Doubles", "Triples"))
    assert listings(project)[0].summary.startswith("Triples")
    assert [*tmp_path.glob("cache/opwright/*")] == [file]

    monkeypatch.setenv("XDG_CACHE_HOME", str(source))  # No folder can be made there.
    assert listings(project)[0].summary.startswith("Triples")
