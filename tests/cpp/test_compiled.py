"""The registrations and scaffolds of awkward ops, from one run of g++, in TensorFlow."""

import re

import pytest

from opwright_codegen.registry import without_prose
from tests.cpp import awkward, building
from tests.support.op_library import compile_library

EXACT = [*awkward.WITH_KERNELS, *awkward.WITH_RULES, *awkward.OTHERS]
# What an author would put in place of the marked line.
FILLED_IN = {
    "LabKeywords": "shapes_->flat<float>().setConstant(null_); int_->flat<float>().setConstant(x__);",
    "LabLists": "for (auto* y : {ys[0], ys[1], w}) y->flat<int>().setConstant(n_); zs[1]->flat<float>().setZero();",
    "LabRefs": "y->flat<T>().setConstant(vs.at(0, false).scalar<int>()());",
    "LabPairs": "y->flat<float>() = x.flat<float>();",
}


@pytest.fixture(scope="module")
def drawn():
    return awkward.ops_with_drawn_text()


@pytest.fixture(scope="module")
def library(tmp_path_factory, drawn):
    folder = tmp_path_factory.mktemp("cpp")
    texts = [(op, "") for op in (*drawn, awkward.PROSE, awkward.NO_SUMMARY)]
    # This op is left to its scaffold, as in a project without `cpp`.
    shared = [each for each in EXACT if each[0].name != "LabPairs"]
    sources = [building.registrations(building.registry_with(folder, shared + texts))]
    building.registry_with(folder, awkward.WITH_KERNELS)
    for op, _ in awkward.WITH_KERNELS:
        cpp = ["--cpp", "ops.cc"] * (op.name != "LabPairs")
        text = building.run(
            "scaffold", op.name, "--ops", folder / "ops.pb", *cpp
        ).stdout
        if op.name in FILLED_IN:
            text, count = re.subn(r".*Unimplemented.*", FILLED_IN[op.name], text)
            assert count == 1
        sources.append(text)
    return compile_library(building.one_file(sources))


@pytest.fixture(scope="module")
def results(library):
    """One fixture for all, so that TensorFlow starts once."""
    ruled = [each for each in awkward.WITH_KERNELS + awkward.WITH_RULES if each[1]]
    expression = "(compare_shapes(ruled, 60), run_awkward_kernels(library))"
    shapes, calls = building.in_tensorflow(library, expression, ruled=ruled)
    return {"ops": building.dumped(library), "shapes": shapes, **calls}


def test_the_dumped_library_is_the_registry(results):
    for op, _ in EXACT:
        assert results["ops"][op.name] == op


def test_prose_that_doc_would_misread_changes_only_in_layout(results):
    prose, bare = (results["ops"][x] for x in ("LabProse", "LabNoSummary"))
    assert (prose.summary, prose.description) == (
        "Two lines.",
        " Note: one.\n x : two.",
    )
    assert (bare.summary, bare.attr[0].description) == ("LabNoSummary", "K.")


def test_any_text_stays_text(results, drawn):
    def words(op):
        texts = op.summary, op.description, op.attr[0].description
        return [x.replace("\0", "\\0").replace('"', ' " ').split() for x in texts]

    assert len(drawn) == 60
    for op in drawn:
        got = results["ops"][op.name]
        assert without_prose(got) == without_prose(op)
        assert got.deprecation.explanation == op.deprecation.explanation.replace(
            "\0", "\\0"
        )
        assert words(got) == words(op)


def test_shape_functions_agree_with_our_inference(results):
    differences, counts = results["shapes"]
    assert differences == []
    assert min(counts.values()) > 50


def test_a_scaffold_is_unimplemented_for_each_dtype(results):
    for error in (*results["same"], *results["types"], results["attrs"]):
        assert re.match(
            r"(?s)UnimplementedError: .*The kernel of Lab\S+ is not written", error
        )


def test_a_filled_in_scaffold_has_its_inputs_attrs_and_outputs(results):
    assert results["pairs"] == [[[[1, 2], [3, 4]]]]
    assert results["keywords"] == [[[[2, 2], [2, 2]]], [[[1, 1, 1]]], []]
    assert results["lists"] == [[[2, 2, 2]], [[2, 2, 2]], b"", [0, 0], [2, 2]]
    assert results["refs"] == [[1], [2, 2]]


def test_a_scaffold_checks_its_inputs_in_eager_code(results):
    assert "the size 3 must be a multiple of 2" in results["odd"]
    assert "'x' must have rank 1 or more, but has rank 0" in results["scalar"]
    assert "gives output 0 only [1,?]" in results["negative"]
