"""Writes projects of ops like `clamp`, runs `opwright verify`, and reads its report."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from opwright_codegen.cli import main
from tests.support.command import opwright
from tests.support.op_library import compile_library

SOURCE = Path(__file__).with_name("planted.cc").read_text()
KERNELS = re.findall(r'^(?:BOTH|OP)\("(\w+)"', SOURCE, re.MULTILINE)

_CLAMP = """
op { name: "%s" description: "%s" %s
     input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" }
     attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_DOUBLE] } } }
     attr { name: "limit" type: "float" default_value { f: 1 } } }
"""


def clamp_op(name, description="", more=""):
    return _CLAMP % (name, description.replace("\n", "\\n"), more)


def write_project(folder, target, files, *, library=False):
    """The package is `lab.ops`, and `files` holds ops.pbtxt and lab/functions.py."""
    settings = f"""
        [tool.opwright]
        ops = ["ops.pbtxt"]
        package = "lab.ops"
        out = "."
        target = "{target}"
        implementations = "lab.functions"
        library = {["planted.so"] * library}
    """
    (folder / "lab").mkdir()
    defaults = {
        "pyproject.toml": settings,
        "lab/__init__.py": "",
        "lab/functions.py": "",
    }
    for name, text in (defaults | files).items():
        (folder / name).write_text(textwrap.dedent(text))
    if library and "planted.so" not in files:
        (folder / "planted.so").write_bytes(compile_library(SOURCE).read_bytes())
    done = opwright("generate", cwd=folder)
    assert done.returncode == 0, done.stderr


class Report(NamedTuple):
    """What `verify` printed for one op."""

    status: str
    text: str

    @property
    def kinds(self):
        return re.findall(r"^  (\w[a-z ]+): ", self.text, re.MULTILINE)

    @property
    def program(self):
        found = re.search(r"^    import .*?(?=^  \S|\Z)", self.text, re.M | re.S)
        return textwrap.dedent(found[0]).strip()


def verify(*arguments):
    """The exit status, the output and each op's report, for the current folder."""
    done = CliRunner().invoke(main, ["verify", *arguments], catch_exceptions=False)
    parts = re.findall(
        r"^([\w>]+): (passed|unverified|failed)\n(.*?)(?=^\S)", done.output, re.M | re.S
    )
    reports = {name: Report(status, text) for name, status, text in parts}
    return done.exit_code, done.output, reports
