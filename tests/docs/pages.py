"""Runs a page's examples in a process of their own."""

import re
import subprocess
import sys

from tests.docs.run_page import BLOCK
from tests.support.needs import need
from tests.support.paths import ROOT
from tests.support.servers import run_isolated

TOOL = re.compile(r"^\s*(g\+\+|git|openssl) ", re.MULTILINE)
# A page that starts or calls a server runs where no other machine can reach it.
NETWORK = re.compile(r"Server\b|Remote\(|grpc://|opwright devices|localhost|127\.0\.0")


def assert_runs(page, folder):
    blocks = BLOCK.finditer(page.read_text(encoding="utf-8"))
    code = "\n".join(x["code"] for x in blocks if x["language"] != "text")
    need(*TOOL.findall(code))
    arguments = ["-m", "tests.docs.run_page", page, folder]
    options = {"capture_output": True, "text": True}
    if NETWORK.search(code):
        done = run_isolated(*arguments, **options)
    else:
        done = subprocess.run([sys.executable, *arguments], cwd=ROOT, **options)
    assert done.returncode == 0, done.stdout + done.stderr
