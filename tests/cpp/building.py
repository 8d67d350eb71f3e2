"""Takes ops through `generate`, `scaffold` and g++."""

import ast
import copy
import pickle
import re
import subprocess
import sys
import textwrap
from functools import cache

from click.testing import CliRunner

from opwright_codegen import _bundled
from opwright_codegen._settings import Settings
from opwright_codegen.cli import main
from opwright_codegen.emit.cpp import render_registrations
from opwright_codegen.op_model.cpp import registrations_of
from opwright_codegen.registry import registry_of
from opwright_proto.op_def_pb2 import OpList
from tests.support.paths import ROOT


def run(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def registry_with(folder, ops_and_rules):
    ops = OpList(op=[op for op, _ in ops_and_rules])
    (folder / "ops.pb").write_bytes(ops.SerializeToString())
    rules = (f"{op.name} {rule}\n" for op, rule in ops_and_rules if rule)
    (folder / "ops.shapes").write_text("".join(rules))
    return registry_of(Settings(ops=(str(folder / "ops.pb"),)))


def registrations(registry):
    return render_registrations(registrations_of(registry), "")


def one_file(sources):
    """C++ files joined for one run of g++. A namespace keeps each one's names apart."""
    includes = re.findall(r"^#include .*\n", "".join(sources), re.MULTILINE)
    parts = (f"namespace file{i} {{\n{text}}}\n" for i, text in enumerate(sources))
    return "".join([*dict.fromkeys(includes), *parts])


def dumped(library):
    entries = registry_of(Settings(ops=(str(library),))).entries
    return {name: entry.op_def for name, entry in entries.items()}


@cache
def renamed_tensorflow_ops():
    settings = Settings(
        ops=(str(_bundled.OPS),), shapes=(str(_bundled.OPS.with_name("shapes")),)
    )
    renamed = []
    for entry in registry_of(settings).entries.values():
        op = copy.deepcopy(entry.op_def)
        op.name = f"Renamed{op.name}"
        renamed.append((op, entry.shape_rule))
    return renamed


def in_tensorflow(library, expression, **values):
    """The value of an expression on the names of in_tensorflow.py, with the library loaded."""
    program = f"""
        import pickle, sys
        from tests.cpp.in_tensorflow import *
        library = {str(library)!r}
        tf.load_op_library(library)
        globals().update(pickle.load(sys.stdin.buffer))
        print(repr({expression}))
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(
        command, input=pickle.dumps(values), cwd=ROOT, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return ast.literal_eval(done.stdout.decode())
