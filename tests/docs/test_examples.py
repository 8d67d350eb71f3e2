import re
import runpy

import pytest

from tests.support import checkers
from tests.support.paths import ROOT
from tests.support.servers import run_isolated

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = ["convnet.py", "text.py", "pipeline.py"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    # Some pages start a server, which no other machine may reach.
    done = run_isolated(
        "-m", "tests.docs.run_page", page, tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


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
    ],
)
def test_a_program_gives_its_answer(program, output, capsys):
    runpy.run_path(str(ROOT / "examples" / program), run_name="__main__")
    assert capsys.readouterr().out == output


@pytest.mark.parametrize("checker", checkers.CHECKERS)
def test_the_programs_pass_in_strict_mode(checker, tmp_path):
    for program in PROGRAMS:
        (tmp_path / program).write_text((ROOT / "examples" / program).read_text())
    assert checkers.errors(checker, tmp_path) == {}
