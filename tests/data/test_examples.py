"""The two examples against their twins in tf.data. tests/docs checks their types."""

import ast
import runpy
import sys

import numpy as np
import pytest

from tests.data.reading import example, write_records
from tests.support.paths import ROOT


def reviews(path, random):
    def review():
        words = random.choice(
            [b"Good", b"good", b"bad", b"plot"], random.integers(1, 6)
        )
        stars = {"stars": [int(random.integers(1, 6))]} if random.random() < 0.8 else {}
        return example(words=words.tolist(), **stars)

    write_records(path, [review() for _ in range(7)])


def images(path, random):
    path.write_bytes(random.bytes(7 * 3073))


EXAMPLES = {"tf_records.py": reviews, "fixed_length_records.py": images}


def both(name):
    return ROOT / "examples" / name, ROOT / "tests/data/twins" / name


@pytest.mark.parametrize("name", EXAMPLES)
def test_it_gives_tf_datas_values(name, tmp_path, capsys, monkeypatch):
    random, files = np.random.default_rng(0), [tmp_path / "a", tmp_path / "b"]
    for file in files:
        EXAMPLES[name](file, random)
    monkeypatch.setattr(sys, "argv", [name, *map(str, files)])
    outputs = []
    for program in both(name):
        runpy.run_path(str(program), run_name="__main__")
        outputs.append(capsys.readouterr().out.splitlines())
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) == 4


def length(program):
    """The lines of code in a file, and their characters. Docstrings do not count."""
    text = program.read_text()
    prose = {
        number
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for number in range(node.lineno, node.end_lineno + 1)
    }
    lines = [x.strip() for n, x in enumerate(text.splitlines(), 1) if n not in prose]
    return np.array([sum(map(bool, lines)), sum(map(len, lines))])


@pytest.mark.parametrize("name", EXAMPLES)
def test_it_is_at_most_half_again_as_long(name):
    ours, theirs = map(length, both(name))
    assert all(ours <= 1.5 * theirs), (ours, theirs)
