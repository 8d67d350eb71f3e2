"""`opwright show` and `opwright search`."""

import inspect
import pkgutil
import re
import shlex
from dataclasses import replace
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


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        *((x, "MatrixBandPart") for x in ("np.tril", "tril", "numpy.tril()")),
        *((x, "MatrixBandPart") for x in ("jnp.tril", "onnx.Trilu", "Lower Triangle")),
        *((x, "StopGradient") for x in ("torch.Tensor.detach", "torch.detach")),
        *((x, "ExtractImagePatches") for x in ("im2col", "F.unfold", "nn.Unfold")),
        ("torch.Tensor.unsqueeze", "ExpandDims"),
        ("lax.cond", "If"),
        # Ours for another op.
        ("np.where", "SelectV2"),
        ("pytorch where", "SelectV2"),
    ],
)
def test_names_from_elsewhere(name, wanted, ours):
    assert graph_names(find(ours, name))[0] == wanted
    assert graph_names(search(ours, name))[0] == wanted


def test_an_ops_own_name_comes_before_what_another_is_known_as(ours):
    assert graph_names(find(ours, "where")) == ["Where", "SelectV2"]


def test_a_whole_name_is_not_short_for_another(ours):
    assert graph_names(find(ours, "torch.sum")) == ["Sum"]
    assert graph_names(find(ours, "torch.sparse.sum")) == ["SparseReduceSum"]
    assert named(ours, "np.detach") == named(ours, "np.linalg.tril") == []


def test_a_library_is_no_part_of_an_ops_words(ours):
    [op] = named(ours, "onnx.GatherElements")
    assert "gather_elements" in op.word_names
    [op] = named(ours, "torch.nn.functional.pixel_unshuffle")
    assert not re.search("torch|functional", " ".join(op.word_names))
    assert search(ours, "sum of rows in numpy") == search(ours, "sum of rows")


def test_a_word_that_ends_a_librarys_name_is_still_a_word(ours):
    assert graph_names(named(ours, "read")) == ["DecodeWav"]  # scipy.io.wavfile.read
    assert graph_names(search(ours, "read"))[0] != "DecodeWav"
    assert graph_names(search(ours, "PixelUnshuffle")) == ["SpaceToDepth"]


@pytest.mark.parametrize(("name", "first"), [("np.other", "B"), ("other", "A")])
def test_only_a_librarys_name_makes_an_op_well_known(name, first, ours):
    a = replace(named(ours, "Cross")[0], graph_name="A", aliases=[], known_as=[])
    b = replace(a, graph_name="B", known_as=[name])
    assert graph_names(search([a, b], "right-hand rule"))[0] == first


def test_numpys_and_tensorflows_names_exist(ours):
    names = {name for op in ours for name in op.library_names}
    names |= {name for recipe in recipes() for name in recipe.names}
    for short, module in (("np.", "numpy"), ("tf.", "tensorflow")):
        paths = [name.removeprefix(short) for name in names if name.startswith(short)]
        assert len(paths) > 100
        for path in paths:
            pkgutil.resolve_name(f"{module}:{path}")


def test_names_from_beyond_tensorflow_are_on_ops_that_can_be_used(ours):
    unusable = [op for op in ours if op.is_obscure or op.lacks_cpu_kernel]
    assert [x for op in unusable for x in op.known_as if not x.startswith("tf.")] == []


def test_each_generated_function_of_tensorflows_leads_to_its_op(ours):
    """Or to a later version of it."""
    by_name = {}
    for op in ours:
        for path in op.full_names:
            by_name.setdefault(path.rpartition(".")[2].replace("_", ""), []).append(op)
        for path in op.library_names:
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
        assert (
            inspect.getdoc(op_class if listing.is_hidden else real) == listing.docstring
        )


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
        ("fresh_queries.txt", 0.86),
        pytest.param("queries.txt", 0.95, marks=pytest.mark.sweep),
        pytest.param("more_queries.txt", 0.9, marks=pytest.mark.sweep),
        pytest.param("held_out_queries.txt", 0.9, marks=pytest.mark.sweep),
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
        ("layer norm of activations", "Layer normalization"),
        ("numpy argsort", "Sorting"),
        ("torch.var", "Variance"),
        ("masked fill", None),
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
        assert f"def {query.replace(' ', '_')}(" in shown
    assert "def gelu" in run("show", "tf.nn.gelu").stdout


def test_an_embedding_update_leads_to_the_scatter_ops_and_the_recipe(run):
    pointer, _, *lines = run("search", "sparse", "embedding", "update").stdout.split(
        "\n"
    )
    assert "docs/recipes.md#embedding-update" in pointer
    assert {line.split()[0] for line in lines[:3]} == {
        f"resource_scatter_{kind}" for kind in ("update", "add", "sub")
    }


def test_show_lists_each_kind_of_name_apart(run):
    aliases, libraries, phrases = re.split(
        r"\n(?! )", run("show", "np.negative").stdout.strip().split("\n\n")[-1]
    )
    assert aliases == "Also named: negative, math.negative"
    assert libraries.startswith("In other libraries: np.negative, torch.")
    assert phrases.startswith("Known as: negate, unary minus")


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
