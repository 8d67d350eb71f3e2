"""The kinds of handles raise no false alarm on the docstrings' examples."""

import doctest
import re
import textwrap

import pytest

from tests.support import checkers, op_docs

PRELUDE = """\
import numpy as np
import opwright as ow
from opwright_tf import Ops
ops = Ops(ow.Eager())
def wrong() -> None: ops.lookup_table_size(ops.io.fifo_queue([ow.Int32]))
"""
A_KIND = re.compile(r"(?:Resource|Variant), (?:\w+\.)*(?!Any|Unknown)(\w+)\]")


@pytest.mark.sweep
@pytest.mark.parametrize("checker", checkers.CHECKERS)
def test_no_message_on_an_example_names_two_kinds(checker, tmp_path):
    text = PRELUDE
    for name, entry in op_docs.ours().items():
        if steps := doctest.DocTestParser().get_examples(entry.api_def.description):
            source = "".join(step.source for step in steps)
            text += f"def example_{name}() -> None:\n{textwrap.indent(source, '    ')}"
    (tmp_path / "examples.py").write_text(text)
    lines = text.splitlines()
    found = checkers.errors(checker, tmp_path, strict=False)
    alarms = [n for (_, n), said in found.items() if len({*A_KIND.findall(said)}) > 1]
    assert [lines[n - 1] for n in alarms] == PRELUDE.splitlines()[-1:]
