"""What a run does to the output folder."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.command import OPWRIGHT, python

USE = "import opwright as ow, my_ops; print(my_ops.Ops(ow.Graph()).scale(1, 2).dtype)"


def add_ops(project, count):
    fields = 'input_arg { name: "x" type: DT_FLOAT } attr { name: "a" type: "int" }'
    more = "".join(f'op {{ name: "Extra{n}" {fields} }}\n' for n in range(count))
    project.ops.write_text(project.ops.read_text() + more)


def stamps(project):
    stats = {path: (project.package / path).stat() for path in project.files()}
    return {path: (stat.st_ino, stat.st_mtime_ns) for path, stat in stats.items()}


def test_the_same_input_gives_the_same_bytes(project):
    results = []
    for seed in "12":
        project.package = project.root / seed / "my_ops"
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run(
            [OPWRIGHT, "generate", "--out", seed], env=environment, check=True
        )
        results.append(project.files())
    assert results[0] == results[1]


RENAME = 'op { graph_op_name: "Scale" endpoint { name: "parts.Halves" } }'
# Each is a file, and what to add to it.
CHANGES = {
    "an op": ("ops.pbtxt", 'op { name: "Later" }'),
    "a kernel": ("ops.pbtxt", 'kernels { op: "Scale" cpu: "T: float" }'),
    "a shape rule": ("ops.shapes", "Scale -> x"),
    "a doc": ("api.pbtxt", 'op { graph_op_name: "Scale" summary: "New." }'),
    "an alias": ("api.pbtxt", 'op { graph_op_name: "Scale" alias: "parts.Times" }'),
    "a group": ("api.pbtxt", RENAME.replace("Halves", "more.Scale")),
    "a rival, which hides the other op": ("api.pbtxt", RENAME),
    "a removal": ("pyproject.toml", 'exclude = ["Halves"]'),
    "a header": ("pyproject.toml", 'header = "Mine."'),
    "a library": ("pyproject.toml", 'library = ["lib.so"]'),
    "functions": ("pyproject.toml", 'implementations = "fns"'),
}


@pytest.mark.parametrize("target", ["opwright", "tensorflow"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_run_after_a_change_equals_a_first_run(project, change, target):
    def generate(out):
        project.run("generate", "--target", target, "--out", out)
        project.package = project.root / out / "my_ops"
        return project.files()

    before = generate("out")
    path, addition = CHANGES[change]
    with (project.root / path).open("a") as file:
        file.write(f"\n{addition}\n")
    assert before != generate("out") == generate("fresh")


def test_a_run_in_the_other_target_or_format_equals_a_first_run(generated):
    generated.edit(generated.ops, "Scale", "Scale" * 20)
    for flags in [], ["--no-format"], [], ["--target=tensorflow"]:
        generated.package = generated.root / "out/my_ops"
        generated.run("generate", *flags)
        updated = generated.files()
        generated.package = generated.root / "fresh/my_ops"
        shutil.rmtree(generated.package, ignore_errors=True)
        generated.run("generate", *flags, "--out", "fresh")
        assert generated.files() == updated


def test_only_changed_files_are_rewritten(generated):
    before = stamps(generated)
    assert "up to date" in generated.run("generate")
    assert stamps(generated) == before
    generated.edit(generated.ops, "i: 7", "i: 8")
    generated.run("generate")
    changed = {
        path for path, stamp in stamps(generated).items() if stamp != before[path]
    }
    assert changed == {"core/scale.py", "_ops.py", "_manifest.json"}


def test_python_sees_a_change_of_the_same_size_at_once(generated):
    program = "import my_ops; print(my_ops.core.Scale.op_def().attr[1].default_value.i)"
    module = generated.package / "core/scale.py"
    assert python(program, cwd="out") == "7\n"
    stamp = module.stat().st_mtime_ns
    generated.edit(generated.ops, "i: 7", "i: 8")
    generated.run("generate")
    os.utime(module, ns=(stamp, stamp))
    assert python(program, cwd="out") == "8\n"


@pytest.mark.parametrize("path", ["core/scale.py", "_ops.py", "py.typed"])
@pytest.mark.parametrize("edit", [b"# mine\n", b"# caf\xe9\n"])
def test_a_hand_edit_is_replaced_only_by_force(generated, path, edit):
    before = generated.files()
    (generated.package / path).write_bytes(before[path] + edit)
    edited = generated.files()
    report = generated.run("generate", status=1)
    assert f"{path}: error: this was edited" in report
    assert "--force" in report
    assert generated.files() == edited
    generated.run("generate", "--force")
    assert generated.files() == before


def test_force_replaces_no_foreign_file(generated):
    (generated.package / "core/extra0.py").write_text("mine")
    add_ops(generated, 1)
    assert "did not generate" in generated.run("generate", "--force", status=1)


@pytest.mark.parametrize(
    ("start", "line_end"), [(b"", b"\r\n"), (b"", b"\r"), (b"\xef\xbb\xbf", b"\n")]
)
def test_other_line_ends_and_a_bom_are_no_edit(generated, start, line_end):
    for path, content in generated.files().items():
        (generated.package / path).write_bytes(start + content.replace(b"\n", line_end))
    generated.edit(generated.ops, "i: 7", "i: 8")
    generated.run("generate")
    generated.run("check")


def test_a_module_from_a_later_run_is_no_edit(generated):
    manifest = (generated.package / "_manifest.json").read_bytes()
    generated.edit(generated.ops, "i: 7", "i: 8")
    generated.run("generate")
    (generated.package / "_manifest.json").write_bytes(manifest)  # As a merge may.
    generated.run("generate")
    generated.run("check")


def test_a_deleted_module_is_restored(generated):
    before = generated.files()
    (generated.package / "parts/halves.py").unlink()
    generated.run("generate")
    assert generated.files() == before


def test_an_edited_page_of_the_reference_is_neither_replaced_nor_removed(project):
    project.run("docs", "--out", "pages")
    page = project.root / "pages/ops.parts.md"
    page.write_bytes(page.read_bytes().replace(b"\n", b"\r\n"))
    project.run("docs", "--out", "pages")
    page.write_text("My introduction.\n" + page.read_text())
    assert "ops.parts.md: error" in project.run("docs", "--out", "pages", status=1)
    project.run("docs", "--out", "pages", "--only", "Scale")
    assert page.read_text().startswith("My introduction.")


def test_a_removed_op_takes_its_module_and_group_along(generated):
    generated.run("check")  # Leaves bytecode behind.
    generated.run("generate", "--only", "Scale")
    assert not (generated.package / "parts").exists()
    assert "Checked 1 op" in generated.run("check")


def test_files_that_we_did_not_write_stay(generated):
    notes, edited = (
        generated.package / "parts/notes.txt",
        generated.package / "parts/halves.py",
    )
    notes.write_text("mine")
    edited.write_text("my work")
    assert "it was edited, so it stays" in generated.run("generate", "--only", "Scale")
    assert (notes.read_text(), edited.read_text()) == ("mine", "my work")


def test_a_foreign_folder_is_refused(project):
    project.package.mkdir(parents=True)
    (project.package / "__init__.py").write_text("mine")
    assert "did not generate" in project.run("generate", status=1)
    assert project.files() == {"__init__.py": b"mine"}


def test_a_foreign_file_in_a_modules_place_is_refused(generated):
    (generated.package / "core/extra0.py").write_text("mine")
    before = generated.files()
    add_ops(generated, 1)
    assert "extra0.py: error: opwright did not" in generated.run("generate", status=1)
    assert generated.files() == before


@pytest.mark.parametrize(
    ("change", "report"),
    [
        ({"files": {"../../ops.py": ["", ""]}}, "damaged"),
        ({"files": 3}, "damaged"),
        ({"format": 99}, "a newer opwright"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(generated, change, report):
    (generated.root / "ops.py").touch()
    manifest = generated.package / "_manifest.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), **change}))
    assert report in generated.run("generate", status=1)
    assert (generated.root / "ops.py").exists()


def test_bad_input_leaves_the_package_whole(generated):
    before = generated.files()
    generated.edit(generated.ops, "DT_INT32", "DT_INT33")
    assert "ops.pbtxt:7:" in generated.run("generate", status=1)
    assert generated.files() == before


def interrupted_run(signal_name, renames):
    program = f"""if True:
        import itertools, os, signal, sys
        from opwright_codegen.cli import main
        count = itertools.count()
        def interrupt(event, arguments):
            if event == "os.rename" and "my_ops" in str(arguments[1]):
                if next(count) == {renames}:
                    os.kill(os.getpid(), signal.{signal_name})
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(interrupt)
        main(["generate", "--no-format"])"""
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    )


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGTERM", "SIGINT"])
@pytest.mark.parametrize("renames", [0, 2, 5])
def test_an_interrupted_run_leaves_a_usable_package(generated, signal_name, renames):
    add_ops(generated, 3)
    done = interrupted_run(signal_name, renames)
    assert done.returncode == (
        1 if signal_name == "SIGINT" else -signal.Signals[signal_name]
    )
    assert "Traceback" not in done.stderr
    assert python(USE, cwd="out") == "Int32\n"
    if signal_name == "SIGKILL":
        generated.run("generate")
    assert "Checked 5 ops" in generated.run("check")


def test_killed_runs_are_no_edit_and_hide_none(generated):
    add_ops(generated, 3)
    for old, renames in (7, 6), (8, 2), (9, 1):
        generated.edit(generated.ops, f"i: {old}", f"i: {old + 1}")
        assert interrupted_run("SIGKILL", renames).returncode == -signal.SIGKILL
    (generated.package / "core/extra0.py").write_text("mine")
    report = generated.run("generate", status=1)
    assert report.count("error") == report.count("extra0.py") == 1
    (generated.package / "core/extra0.py").unlink()
    generated.run("generate")
    assert "Checked 5 ops" in generated.run("check")


def test_two_runs_at_once_leave_one_whole_package(project):
    add_ops(project, 30)
    runs = [
        subprocess.Popen([OPWRIGHT, "generate", "--only", pattern])
        for pattern in ("Extra1*", "Extra2*", "*")
    ]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert "all agree" in project.run("check")
