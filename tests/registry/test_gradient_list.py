"""What docstrings say of gradients, against the rules. `make gradient-list` updates it."""

from pathlib import Path

import pytest

import opwright_tf
from opwright_codegen import _bundled
from opwright_codegen.registry import load_registry
from opwright_grad import _registry

FILE = _bundled.API / "gradients.pbtxt"
HEADER = """\
# Written by `make gradient-list`. The ops that opwright_grad differentiates and
# TensorFlow does not, and the reverse. For any other op the two agree.

"""


def differences():
    lines = []
    for name, entry in load_registry([str(_bundled.OPS)]).entries.items():
        has_rule = _registry._built_in(name) is not None
        if has_rule != entry.kernels.has_gradient:
            value = str(has_rule).lower()
            lines.append(
                f'op {{ graph_op_name: "{name}" has_gradient_rule: {value} }}\n'
            )
    return HEADER + "".join(lines)


def test_the_list_is_that_of_the_rules():
    assert FILE.read_text() == differences(), "run `make gradient-list`"


@pytest.mark.parametrize(
    ("op", "sentence"),
    [
        ("Mul", "It has a gradient."),
        ("While", "It has a gradient."),
        ("Snapshot", "It has a gradient in `opwright_grad`."),
        ("Floor", "It has no gradient."),
        (
            "Merge",
            "It has a gradient under `tf.GradientTape`, but none in `opwright_grad`.",
        ),
    ],
)
def test_the_sentence_in_a_docstring(op, sentence):
    assert sentence in " ".join(opwright_tf.op_class(op).__doc__.split())


def test_the_tensorflow_target_speaks_only_of_the_tape(opwright):
    flags = "--target tensorflow --only Merge --only Cholesky --package p --out ."
    sources = f"--ops {_bundled.OPS} --api opwright"
    assert opwright(f"generate {sources} {flags} --no-format").exit_code == 0
    text = " ".join(" ".join(x.read_text() for x in Path("p").rglob("*.py")).split())
    assert "kernel for float16." in text and "opwright_grad" not in text


if __name__ == "__main__":
    FILE.write_text(differences())
