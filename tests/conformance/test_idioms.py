"""Hand-written uses that the registry's cases do not reach, under all four checkers."""

import re
from pathlib import Path

import pytest

from tests.support import checkers

IDIOMS = Path(__file__).with_name("idioms.py")
# `# wrong` marks a line that must be flagged, and `# wrong, but for X Y` one that
# those checkers are known to miss.
MARK = re.compile(r"# wrong(?:, but for)?([\w ]*)$")


@pytest.mark.parametrize("checker", checkers.CHECKERS)
def test_just_the_wrong_lines_are_flagged(checker, tmp_path):
    lines = IDIOMS.read_text().splitlines()
    (tmp_path / IDIOMS.name).write_text(IDIOMS.read_text())
    marks = {n: MARK.search(line) for n, line in enumerate(lines, 1)}
    wrong = {n for n, mark in marks.items() if mark and checker not in mark[1].split()}
    found = {
        n: text
        for (_, n), text in checkers.errors(checker, tmp_path, strict=False).items()
    }
    assert {lines[n - 1]: found.get(n, "missed") for n in wrong ^ found.keys()} == {}


def test_a_checker_sees_a_deprecated_op(tmp_path):
    (tmp_path / "old.py").write_text(
        "import opwright as ow, opwright_tf as tf\n"
        "ops = tf.Ops(ow.Graph())\n"
        "tf.nn.TopKV1.create(ops.scope, [1.0], 1)\n"
        "ops.linalg.batch_cholesky([1.0])\n"
    )
    found = checkers.errors("pyright", tmp_path, strict=True)
    assert list(found) == [("old.py", 3), ("old.py", 4)]
    assert all("deprecated" in message for message in found.values())


# Each call, and the word that names its mistake.
MISTAKES = {
    "ops.gather(x, i)": "axis",
    'ops.nn.conv2d(x, x, [1, 1, 1, 1], padding="same")': "same",
    'ops.nn.conv2d(x, x, [1, 1, 1, 1], "SAME", dilation=[1, 2, 2, 1])': "dilation",
    "ops.linalg.mat_mul(x, 1.0, transposed_a=True)": "transposed_a",
}


@pytest.mark.parametrize("checker", checkers.CHECKERS)
def test_a_short_message_names_the_mistake(checker, tmp_path):
    (tmp_path / "slips.py").write_text(
        "import opwright as ow, opwright_tf as tf; ops = tf.Ops(ow.Graph())\n"
        "x, i = ops.placeholder(ow.Float32), ops.placeholder(ow.Int32)\n"
        + "\n".join(MISTAKES)
    )
    found = checkers.errors(checker, tmp_path, strict=False)
    for line, culprit in enumerate(MISTAKES.values(), 3):
        message = found["slips.py", line]
        assert culprit in message and len(message) < 300 and "overload" not in message
