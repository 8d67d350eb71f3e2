"""Other releases' registries, as they are."""

import tarfile

import pytest

from opwright_codegen import _bundled
from tests.support.command import opwright, python
from tests.support.paths import REFERENCE, needs_reference

pytestmark = needs_reference


def generate_and_check(folder, registry, *api):
    flags = ["--ops", REFERENCE / registry, "--out", ".", "--package", "old"]
    flags += [flag for source in api for flag in ("--api", source)]
    generated = opwright("generate", "--no-format", *flags, cwd=folder)
    assert generated.returncode == 0, generated.stderr
    checked = opwright("check", *flags, cwd=folder)
    assert checked.returncode == 0, checked.stderr
    return generated.stderr


@pytest.mark.sweep
def test_2_21_with_the_upstream_api_defs(tmp_path):
    with tarfile.open(REFERENCE / "api_defs.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    warnings = generate_and_check(tmp_path, "ops-2.21.pbtxt", "base_api", "java_api")
    assert warnings.count("both claim") == 3


@pytest.mark.sweep
def test_1_14_with_our_api_defs_gives_one_short_warning(tmp_path):
    warnings = generate_and_check(tmp_path, "ops-1.14.pbtxt", _bundled.API)
    assert warnings.count("warning:") == 1
    assert len(warnings) < 600


@pytest.mark.filterwarnings("error")
def test_1_4_keeps_its_quotes_and_latex(tmp_path):
    generate_and_check(tmp_path, "ops-1.4.pbtxt")
    program = f"""
        import old
        from opwright_codegen.registry import load_registry
        entries = load_registry([{str(REFERENCE / "ops-1.4.pbtxt")!r}]).entries
        print([
            name for name, entry in entries.items()
            if " ".join(entry.op_def.description.split()).replace("Example: ", "")
            not in " ".join(old.op_class(name).__doc__.split())
        ], "\\\\(" in old.core.Abs.__doc__)"""
    assert python(program, cwd=tmp_path) == "[] True\n"
