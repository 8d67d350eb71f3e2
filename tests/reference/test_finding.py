"""`opwright show` and `opwright search`."""

import functools
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
import tensorflow as tf
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
from opwright_codegen._diagnostics import InputError
from opwright_codegen._settings import Settings
from opwright_codegen.cli import main
from opwright_codegen.reference import (
    find,
    listings,
    named,
    recipe_for,
    recipes,
    search,
)
from opwright_tf import Ops

PROJECT_OPS = r"""
op {
  name: "Lab>Twice"
  input_arg { name: "in" type: DT_FLOAT }
  output_arg { name: "out" type: DT_FLOAT }
  summary: "Doubles a zorble.\033[2J"
}
"""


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
        *("tf.math.top_k", "tensorflow.nn.top_k()", "tf.compat.v1.math.top_k"),
    ],
)
def test_names_of_one_op(name, ours):
    assert graph_names(find(ours, name))[0] == "TopKV2"


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("reduce_mean", "Mean"),
        ("tf.reduce_mean", "Mean"),
        ("tf.matmul", "MatMul"),
        ("tf.stack", "Pack"),
        ("tf.sparse.add", "SparseAdd"),
        ("tf.io.decode_png", "DecodePng"),
        ("searchsorted", "LowerBound"),
        # TensorFlow's name is ours for another op.
        ("tf.math.mod", "FloorMod"),
        ("tf.math.segment_sum", "SegmentSum"),
    ],
)
def test_tensorflows_names(name, wanted, ours):
    assert graph_names(find(ours, name))[0] == wanted


@pytest.mark.parametrize("name", ["tf.sparse.transpose", "tf.random.split", "tf.sort"])
def test_a_namesake_in_another_group_is_not_the_op(name, ours):
    assert named(ours, name) == []


def test_each_generated_function_of_tensorflows_leads_to_its_op(ours):
    """Or to a later version of it."""
    by_name = {}
    for op in ours:
        for path in op.full_names:
            by_name.setdefault(path.rpartition(".")[2].replace("_", ""), []).append(op)
        for path in op.known_as:
            assert functools.reduce(getattr, path.split(".")[1:], tf)
            by_name.setdefault(path.rpartition(".")[2].replace("_", ""), []).append(op)
    tried, wrong = 0, []
    for group in ("", "math", "linalg", "nn", "strings", "image", "io", "signal"):
        for name, function in vars(getattr(tf, group) if group else tf).items():
            if ".gen_" in getattr(function, "__module__", ""):
                op = re.search(r'_ctx, "(\w+)"', inspect.getsource(function))[1]
                path = ".".join(filter(None, ["tf", group, name]))
                found = named(by_name.get(name.replace("_", ""), []), path)
                tried += 1
                if not (found and re.fullmatch(rf"{op}(V\d)?", found[0].graph_name)):
                    wrong.append(path)
    assert wrong == [] and tried > 150


def test_graph_name_wins_and_points_to_its_successor(ours):
    assert graph_names(find(ours, "TopK")) == ["TopK", "TopKV2"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("nn.topp_k", "mean nn.top_k"),
        ("Sofmax", "mean nn.softmax"),
        ("", "search"),
        ("tf.cond", "`ops.cond` is built in"),
        ("tf.Variable", "`ops.variable` is built in"),
    ],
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
        ("cumulative sum", "Cumsum"),
        ("random normal", "RandomStandardNormal"),
        ("number to string", "AsString"),
        ("string to number", "StringToNumber"),
        ("tf.reduce_mean", "Mean"),
        ('"softmax" OR (NEAR* -', "Softmax"),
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


@pytest.mark.parametrize(
    ("file", "least"),
    [
        ("queries.txt", 0.95),
        pytest.param("more_queries.txt", 0.9, marks=pytest.mark.sweep),
        pytest.param("held_out_queries.txt", 0.7, marks=pytest.mark.sweep),
    ],
)
def test_the_right_op_is_among_the_first_three(file, least, ours):
    lines = Path(__file__).with_name(file).read_text().splitlines()
    queries = dict(line.split(": ") for line in lines if not line.startswith("#"))
    missed = [
        query
        for query, wanted in queries.items()
        if set(wanted.split()).isdisjoint(graph_names(search(ours, query)[:3]))
    ]
    assert 1 - len(missed) / len(queries) >= least, missed


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("layer norm", "Layer normalization"),
        ("gelu", "GELU"),
        ("gelu activation", "GELU"),
        ("apply dropout to a tensor", "Dropout"),
        ("argsort", "Sorting"),
        ("sort a tensor", "Sorting"),
        ("batch norm", None),
        ("binary search in sorted array", None),
        ("softmax cross entropy", None),
        ("", None),
    ],
)
def test_words_that_ask_for_a_recipe(query, title, ours):
    assert getattr(recipe_for(ours, query), "title", None) == title


def test_what_is_no_single_op_leads_to_its_recipe(run):
    for query in ("layer norm", "gelu"):
        result = run("search", *query.split())
        first = result.stdout.splitlines()[0]
        assert result.exit_code == 0
        assert "is no single op" in first and "docs/recipes.md#" in first
        shown = run(*shlex.split(first.partition("run: opwright ")[2])).stdout
        assert f"def {query.replace(' ', '_')}(ops, x" in shown
    assert "def gelu" in run("show", "tf.nn.gelu").stdout


@settings(max_examples=25)
@given(st.text())
def test_any_text_can_be_looked_up(ours, text):
    few = ours[::40]
    assert recipe_for(few, text) in (None, *recipes())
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
    assert signature.startswith("ops.nn.top_k(\n    input: Operand[T] |")
    assert "# IndexType is Int16, Int32 or Int64; by default Int32." in signature
    assert "`k`" in summary


def test_show_spells_out_the_type_vars(run):
    signature = run("show", "NonMaxSuppressionV5").stdout.split("\n\n")[1]
    assert "Any" not in signature and "iou_threshold: Operand[T] |" in signature
    assert signature.endswith("-> NonMaxSuppression[T]\n# T is Float16 or Float32.")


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
