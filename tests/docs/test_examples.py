import re
import runpy
import sys

import pytest

from tests.docs.pages import assert_runs
from tests.support import checkers
from tests.support.paths import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
PROGRAMS = ["convnet.py", "text.py", "pipeline.py", "preprocess.py", "resume.py"]
PROGRAMS += ["tf_records.py", "fixed_length_records.py"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    assert_runs(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("program", "output"),
    [
        ("convnet.py", "['vertical', 'horizontal', 'vertical']\n"),
        ("text.py", "the: 3\ncat: 2\nsat: 1\n"),
        ("pipeline.py", "[0, 4, 16]\n[36, 64]\n"),
        ("preprocess.py", "brightness: 0.60\n"),
        (
            "new_head.py",
            "Trained 14 variables, and the loss fell: True\n"
            "Before training, Keras gives the same logits and gradients: True\n"
            "After training, the export gives the same logits and gradients: True\n",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The export leaves out")
def test_a_program_gives_its_answer(program, output, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [program])
    runpy.run_path(str(ROOT / "examples" / program), run_name="__main__")
    assert capsys.readouterr().out == output


@pytest.mark.parametrize("checker", checkers.CHECKERS)
def test_the_programs_pass_in_strict_mode(checker, tmp_path):
    for program in PROGRAMS:
        (tmp_path / program).write_text((ROOT / "examples" / program).read_text())
    assert checkers.errors(checker, tmp_path) == {}
