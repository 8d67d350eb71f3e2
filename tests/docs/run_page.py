"""Runs the examples of one Markdown page in the current folder.

A `python` block runs in the page's namespace, a `pycon` block as a doctest in it, and an
`sh` block in bash. A block with a title is written to that file. A `text` block is not run.
"""

import doctest
import os
import re
import subprocess
import sys
import textwrap
import types
from pathlib import Path

from tests.support.paths import ROOT
from tests.support.servers import bring_up_loopback, is_isolated

BLOCK = re.compile(
    r'^(?P<margin> *)```(?P<language>\S*)(?: title="(?P<title>.+)")?\n(?P<code>(?s:.*?))'
    r"^(?P=margin)```$",
    re.MULTILINE,
)
# Make only has to know the target: `make test` is what runs this, and the tests of
# installing run `make generate` on a fresh clone.
SHELL_PRELUDE = f'make() {{ command make --dry-run -C "{ROOT}" "$@" >/dev/null; }}\n'


def run(page):
    module = sys.modules["example"] = types.ModuleType("example")
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block["code"])
        line = text.count("\n", 0, block.start("code"))
        if block["title"]:
            Path(block["title"]).parent.mkdir(parents=True, exist_ok=True)
            Path(block["title"]).write_text(code, encoding="utf-8")
        elif block["language"] == "python":
            exec(compile("\n" * line + code, str(page), "exec"), vars(module))
        elif block["language"] == "pycon":
            test = doctest.DocTestParser().get_doctest(
                code, {}, page.name, str(page), line
            )
            test.globs = vars(module)
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            runner = doctest.DocTestRunner(optionflags=flags)
            if runner.run(test, clear_globs=False).failed:
                sys.exit(1)
        elif block["language"] == "sh":
            subprocess.run(["bash", "-ec", SHELL_PRELUDE + code], check=True)
        elif block["language"] != "text":
            sys.exit(f"{page}:{line}: nothing runs a {block['language']!r} block")


if __name__ == "__main__":
    if is_isolated():
        bring_up_loopback()
    os.chdir(sys.argv[2])
    sys.path.insert(0, sys.argv[2])
    os.environ["PATH"] = (
        f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    run(Path(sys.argv[1]))
