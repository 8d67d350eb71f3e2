"""The output is what black gives, although black sees little of it."""

import subprocess
import sys
from pathlib import Path

import black
import pytest
from hypothesis import Phase, example, given, seed, settings
from hypothesis import strategies as st

from opwright_codegen import _bundled
from opwright_codegen.emit import _format
from opwright_codegen.op_model import block_literal, python_literal
from opwright_codegen.registry import format_ops
from opwright_proto.api_def_pb2 import ApiDefs
from tests.support.op_defs import texts, valid_op_defs

MODE = black.Mode(target_versions={black.mode.TargetVersion.PY311})
TARGETS = ["opwright", "tensorflow"]
# Of any length, so that each line of a template meets the margin somewhere.
padding = st.integers(0, 70).map("x".__mul__) | st.just("")
WORDS = ["a", "words", "é", "'", '"', "\\", "1e+20", "x" * 50, " ", "\n", "\n  ", ">>>"]
prose = texts | st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join)


@st.composite
def entries(draw):
    """An OpDef, and an ApiDef without its op's name."""
    op = draw(valid_op_defs())
    op.name += draw(padding)
    api = {"summary": draw(prose), "description": draw(prose)}
    for field, parts in (
        ("in_arg", op.input_arg),
        ("out_arg", op.output_arg),
        ("attr", op.attr),
    ):
        api[field] = [
            {"name": x.name, "rename_to": f"p{n}{field[0]}{draw(padding)}"}
            for n, x in enumerate(parts)
            if draw(st.booleans())
        ]
    groups = st.sampled_from(["", "a.", "a.b.", f"{'g' * 25}."])
    api["endpoint"] = [
        {"name": group + op.name.replace(">", ""), "deprecated": draw(st.booleans())}
        for group in draw(st.lists(groups, max_size=2, unique=True))
    ]
    if draw(st.integers(0, 3)) == 3:
        api["deprecation_message"] = draw(prose)
    return op, api


def write_random_registry(count, number):
    """One package for all the ops is far quicker than one each."""
    ops, apis = [], ApiDefs()

    @seed(number)
    @settings(max_examples=count, phases=[Phase.generate])
    @given(entries())
    def collect(entry):
        op, api = entry
        op.name += f"V{len(ops)}"
        for endpoint in api["endpoint"]:
            endpoint["name"] += f"V{len(ops)}"
        ops.append(op)
        apis.op.add(graph_op_name=op.name, **api)

    collect()
    Path("ops.pbtxt").write_text(format_ops(ops), "utf-8")
    Path("api.pb").write_bytes(apis.SerializeToString())


def modules(folder):
    files = sorted(Path(folder).rglob("*.py"))
    return {file.relative_to(folder): file.read_text("utf-8") for file in files}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("count", "number"),
    [(40, 0), *(pytest.param(150, n, marks=pytest.mark.sweep) for n in (1, 2, 3))],
)
def test_a_random_registry_comes_out_as_black_gives_it(project, target, count, number):
    write_random_registry(count, number)
    (project.root / "pyproject.toml").write_text(
        '[tool.opwright]\nops = ["ops.pbtxt"]\napi = ["api.pb"]\nheader = "#Mine (\\nx:"\n'
    )
    flags = "--target", target, "--library", f"{'l' * 30 * number}/lib.so"
    project.run("generate", *flags, "--out", "ours")
    project.run("generate", *flags, "--out", "plain", "--no-format")
    ours, plain = modules("ours"), modules("plain")
    assert ours.keys() == plain.keys() and ours != plain and len(ours) > count
    for path, text in plain.items():
        assert ours[path] == black.format_str(text, mode=MODE), path


PIECES = ["a", " ", "\n", "\n  ", "'", '"', "\\", "\t", "é", "\xab", "x" * 38, "x" * 70]
edgy_texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@settings(max_examples=300)
@given(edgy_texts, edgy_texts | edgy_texts.map(str.encode) | st.floats(allow_nan=False))
@example("a", 1e20)
def test_any_docstring_and_literal_come_out_as_black_gives_them(text, value):
    docstring, literal = block_literal(text, 4), python_literal(value)
    module = f"def f():\n    {docstring}\n    g(\n        a={literal},\n    )\n"
    formatted = _format.format_module(module, is_from_template=True)
    assert formatted == black.format_str(module, mode=MODE)


@pytest.mark.sweep
@pytest.mark.parametrize("target", TARGETS)
def test_black_would_change_no_file_of_tensorflows_ops(project, target):
    sources = "--ops", str(_bundled.OPS), "--api", "opwright"
    project.run("generate", *sources, "--target", target, "--out", "all")
    files = [*Path("all").rglob("*.py")]
    command = [sys.executable, "-m", "black", "--check", "--fast", "-t", "py311"]
    done = subprocess.run([*command, *files], capture_output=True, text=True)
    assert done.returncode == 0 and len(files) > 1600, done.stderr


def test_black_sees_only_what_it_might_change(project, monkeypatch):
    seen = []
    monkeypatch.setattr(_format, "format_with_black", lambda x: seen.append(x) or x)
    project.edit(project.api, "endpoint", 'summary: "Größe." endpoint')
    project.run("generate")
    assert len(seen) == 2 and all(x.lstrip().startswith('"""Größe.') for x in seen)


def test_a_black_of_another_year_sees_every_module(monkeypatch):
    text = "x = [\n    1\n]\n"
    assert _format.format_module(text, is_from_template=True) == text
    monkeypatch.setattr(_format, "_writes_installed_style", lambda: False)
    assert _format.format_module(text, is_from_template=True) == "x = [1]\n"
