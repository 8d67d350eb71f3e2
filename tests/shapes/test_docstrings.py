"""Docstrings give shapes in words and patterns, and never as a call into the runtime."""

import re
import string
from functools import cache

import pytest

import opwright_tf
from opwright import Resource, Variant
from opwright._inference import FUNCTIONS, names_in, parse
from opwright_codegen import _bundled
from opwright_codegen.op_model import resolve
from opwright_codegen.op_model._shape_functions import WORDINGS, Like, Words
from opwright_codegen.op_model._shape_terms import parameters
from opwright_codegen.op_model._shapes import shapes_text
from opwright_codegen.registry import load_registry
from tests.support.paths import ROOT

OWN_OP = """op {
    name: "Example"
    input_arg { name: "x" type: DT_FLOAT }
    input_arg { name: "y" type: DT_FLOAT }
    input_arg { name: "sizes" type: DT_INT32 }
    input_arg { name: "parts" type: DT_FLOAT number_attr: "N" }
    output_arg { name: "z" type: DT_FLOAT }
    attr { name: "N" type: "int" has_minimum: true minimum: 1 }
    attr { name: "k" type: "int" }
    attr { name: "keep" type: "bool" }
    attr { name: "mode" type: "string" }
}"""
RENAMING = 'op { graph_op_name: "Example" in_arg { name: "y" rename_to: "w" } }'


@cache
def all_ops():
    registry = load_registry(_bundled.SETTINGS.ops, _bundled.SETTINGS.api)
    return {op.graph_name: op for op in resolve(registry).ops}


def docstring(name):
    return " ".join(opwright_tf.op_class(name).__doc__.split())


def test_every_function_has_a_wording():
    assert sorted(WORDINGS) == sorted(FUNCTIONS)


def test_a_wording_names_only_the_parameters_of_its_function():
    for function, wording in WORDINGS.items():
        if isinstance(wording, Like):
            names = names_in(parse(f"-> {wording.term}")[0].outputs[0])
        else:
            text = " ".join(part for part in wording if isinstance(part, str))
            names = [name for _, name, *_ in string.Formatter().parse(text) if name]
            names += wording.assumes if isinstance(wording, Words) else ()
        assert set(names) <= set(parameters(function)), function


def test_no_docstring_calls_a_function_of_the_runtime():
    call = re.compile(rf"\b({'|'.join(FUNCTIONS)})\(")
    for name, op in all_ops().items():
        assert not re.search(rf"{call.pattern}|->|[$@#]", shapes_text(op)), name
        # TensorFlow's descriptions have calls of their own, such as `rank(input)`.
        added = set(call.findall(docstring(name)))
        assert added <= set(call.findall(str(op.entry.api_def))), name


def test_the_scalar_shape_of_a_handle_is_not_stated():
    assert shapes_text(all_ops()["MapDataset"]) == ""
    assert shapes_text(all_ops()["TensorArrayV3"]) == (
        "`size` is a scalar. The output `flow` is a scalar."
    )
    for name, op in all_ops().items():
        handles = [x.name for x in op.outputs if x.spec.dtype in (Resource, Variant)]
        if handles and len(handles) == len(op.outputs):
            said = re.search(r"(result|outputs? `)[^.;]* scalar", shapes_text(op))
            assert not said, name
    assert shapes_text(all_ops()["Rank"]) == "The result is a scalar."


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Cast", "The result has the shape of `x`."),
        ("LogicalNot", "The result has the shape of `x`."),
        ("VarHandleOp", ""),
        (
            "Atan2",
            "`y` and `x` broadcast against each other, and the result has their common "
            "shape.",
        ),
        (
            "Sum",
            "`axis` is a scalar or a vector. The result has the shape of `input` without "
            "the axes in `axis`, or with size 1 there if `keep_dims` is true.",
        ),
        (
            "MatrixTriangularSolve",
            "`matrix` has shape `[..., n, n]`; `rhs` has shape `[..., n, k]`; the axes "
            "`...` broadcast against each other. The result has shape `[..., n, k]`.",
        ),
        (
            "DynamicPartition",
            "`data` has shape `[*partitions.shape, ...]`. Each result has shape "
            "`[?, ...]`.",
        ),
        (
            "RandomCrop",
            "`image` has shape `[?, ?, c]`; `size` holds `[h, w]`. The result has shape "
            "`[h, w, c]`.",
        ),
        (
            "ResourceApplyAdagrad",
            "`grad` and the tensors in `var` and `accum` have the same shape; `lr` is a "
            "scalar.",
        ),
        (
            "Eig",
            "`input` has shape `[..., n, n]`. The output `e` has shape `[..., n]`. If "
            "`compute_v` is true, `v` has shape `[..., n, n]`.",
        ),
        ("IdentityN", "Each result has the shape of the matching tensor of `input`."),
        ("Einsum", ""),
    ],
)
def test_the_text_for_each_kind_of_rule(name, expected):
    assert shapes_text(all_ops()[name]) == expected
    assert expected in docstring(name)


def test_the_docs_quote_the_docstrings():
    page = (ROOT / "docs/shapes.md").read_text()
    table = page.partition("| Op | Its docstring says |\n")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(.*?)` \| (.*) \|$", table, re.MULTILINE)
    ops = {op.home.method_path: op for op in all_ops().values()}
    assert rows
    assert rows == [(path, shapes_text(ops[path])) for path, _ in rows]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("-> ?", ""),
        ("-> same(cast(y))", "The result has the shape of `w`."),
        ("-> [N, up_to($sizes, k)]", "The result has shape `[len(parts), sizes]`."),
        (
            "-> [k - (k - 1), (k + 1) * 2, k * 2 + 1, positive(k) + 1]",
            "The result has shape `[k - (k - 1), (k + 1) * 2, k * 2 + 1, ?]`.",
        ),
        (
            "x: [w] -> [w, count(y)]",
            "`x` has shape `[w2]`. The result has shape `[w2, n]`. Here `n` is the "
            "number of elements of `w`.",
        ),
        ("x, y: [..., 3] -> ?", "`x` has shape `[*a, 3]`; `w` has shape `[*a2, 3]`."),
        ("x: [*#s] -> [*s]", "The result has the shape of `x`."),
        (
            "x, y: [*#s] -> []",
            "`x` and `w` broadcast against each other. The result is a scalar.",
        ),
        (
            'if mode == "y": -> y; -> []',
            'If `mode` is `"y"`, the result has the shape of `w`. Otherwise, the result '
            "is a scalar.",
        ),
        (
            "if keep: -> ?; if k > 2: -> ?; -> []",
            "If `keep` is false and `k` is at most `2`, the result is a scalar.",
        ),
        ("if keep: -> x", "If `keep` is true, the result has the shape of `x`."),
        (
            "-> reduce(x, [0], false)",
            "The result has the shape of `x` without the axes in `[0]`.",
        ),
        # The usual words would be untrue of these.
        ("-> reduce(x, [0], true)", ""),
        ("-> pad(x, $sizes, -1)", ""),
        ("y: [*s] -> tile(x, s)", ""),
        ('-> convolution(2, x, y, $sizes, "SAME", mode)', ""),
        ("-> resized(x, count(y), ?)", ""),
    ],
)
def test_the_text_for_a_rule_of_a_user(tmp_path, rule, expected):
    (tmp_path / "ops.pbtxt").write_text(OWN_OP)
    (tmp_path / "ops.shapes").write_text(f"Example {rule}\n")
    (tmp_path / "api.pbtxt").write_text(RENAMING)
    sources = [str(tmp_path / "ops.pbtxt")]
    registry = load_registry(sources, [str(tmp_path / "api.pbtxt")])
    (op,) = resolve(registry).ops
    assert shapes_text(op) == expected
