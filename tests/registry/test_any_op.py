"""Any valid OpDef gives a module that imports, passes `check` and keeps its text as text."""

import json
import subprocess
import sys
from pathlib import Path

from hypothesis import Phase, given, settings

from opwright_codegen.registry import format_ops, without_prose
from tests.support.op_defs import valid_op_defs

READ_BACK = """
import json, sys, made_up

found = {}
for name in json.load(sys.stdin):
    op = made_up.op_class(name)
    module = sys.modules[op.__module__]
    docs = [module.__doc__, op.__doc__, op.create.__doc__]
    found[name] = [op.op_def().SerializeToString().hex(), "".join(filter(None, docs))]
json.dump(found, sys.stdout)
"""


def made_up_ops(count):
    """One package for them all is far quicker than one each. A failure names its op."""
    ops = {}

    @settings(max_examples=count, phases=[Phase.generate])
    @given(valid_op_defs())
    def collect(op):
        if op.name in ops:
            op.name += f"V{len(ops)}"
        ops[op.name] = op

    collect()
    return ops


def letters(text):
    """What is left of text whatever the wrapping and the escapes."""
    return [each for each in text if each.isprintable() and not each.isspace()]


def test_any_valid_op(opwright):
    ops = made_up_ops(60)
    Path("ops.pbtxt").write_text(format_ops(ops.values()), "utf-8")
    for command in "generate", "check":
        result = opwright(f"{command} --ops ops.pbtxt --package made_up --out .")
        assert result.exit_code == 0, result.stderr
    child = subprocess.run(
        [sys.executable, "-W", "error", "-c", READ_BACK],
        input=json.dumps(list(ops)),
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr
    found = json.loads(child.stdout)
    for name, op in ops.items():
        embedded, docs = found[name]
        assert format_ops(
            [without_prose(op.FromString(bytes.fromhex(embedded)))]
        ) == format_ops([without_prose(op)])
        for text in op.summary, op.description:
            assert "".join(letters(text)) in "".join(letters(docs)), name
