import re
import runpy
import subprocess
import sys

import pytest

from tests.docs.run_page import BLOCK
from tests.support import checkers
from tests.support.needs import need
from tests.support.paths import ROOT
from tests.support.servers import run_isolated

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = ["convnet.py", "text.py", "pipeline.py", "preprocess.py"]
TOOL = re.compile(r"^\s*(g\+\+|git|openssl) ", re.MULTILINE)
# A page that starts or calls a server runs where no other machine can reach it.
NETWORK = re.compile(r"Server\b|Remote\(|grpc://|opwright devices|localhost|127\.0\.0")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    blocks = BLOCK.finditer(page.read_text(encoding="utf-8"))
    code = "\n".join(x["code"] for x in blocks if x["language"] != "text")
    need(*TOOL.findall(code))
    arguments = ["-m", "tests.docs.run_page", page, tmp_path]
    options = {"capture_output": True, "text": True}
    if NETWORK.search(code):
        done = run_isolated(*arguments, **options)
    else:
        done = subprocess.run([sys.executable, *arguments], cwd=ROOT, **options)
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
        ("preprocess.py", "brightness: 0.60\n"),
    ],
)
def test_a_program_gives_its_answer(program, output, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [program])
    runpy.run_path(str(ROOT / "examples" / program), run_name="__main__")
    assert capsys.readouterr().out == output


@pytest.mark.parametrize("checker", checkers.CHECKERS)
def test_the_programs_pass_in_strict_mode(checker, tmp_path):
    for program in PROGRAMS:
        (tmp_path / program).write_text((ROOT / "examples" / program).read_text())
    assert checkers.errors(checker, tmp_path) == {}
