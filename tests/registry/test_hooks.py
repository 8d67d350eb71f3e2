"""The hooks that .pre-commit-hooks.yaml offers."""

import re
from pathlib import Path

import pytest
import yaml

from opwright_codegen.registry._cpp._files import CPP_SUFFIXES
from opwright_codegen.registry._documents import BINARY_SUFFIXES, TEXT_SUFFIXES
from tests.support.paths import ROOT

HOOKS = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
each_hook = pytest.mark.parametrize("hook", HOOKS, ids=lambda hook: hook["id"])
BREAKS = {
    "opwright-generate-check": '.Attr("fast: bool = false")',
    "opwright-validate": '.Output("y: T")',
}


@each_hook
def test_a_hook_passes_until_its_project_breaks(opwright, hook):
    program, _, arguments = hook["entry"].partition(" ")
    assert (program, hook["pass_filenames"]) == ("opwright", False)
    Path("pyproject.toml").write_text('[tool.opwright]\nops=["a.cc"]\npackage="mine"')
    Path("a.cc").write_text('REGISTER_OP("A").Input("x: float");')
    opwright("generate")
    assert opwright(arguments).exit_code == 0
    Path("a.cc").write_text(f'REGISTER_OP("A").Input("x: float"){BREAKS[hook["id"]]};')
    assert opwright(arguments).exit_code == 1


@each_hook
def test_a_hook_runs_for_every_kind_of_source_and_for_the_settings(hook):
    suffixes = [*TEXT_SUFFIXES, *BINARY_SUFFIXES, *CPP_SUFFIXES, ".shapes", ".so.2"]
    names = ["pyproject.toml", "A.CC", *(f"ops/a{suffix}" for suffix in suffixes)]
    assert [name for name in names if not re.search(hook["files"], name)] == []
    assert not re.search(hook["files"], "README.md")
