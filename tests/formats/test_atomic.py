"""Files and folders are replaced whole, whenever the writer fails or is killed."""

import itertools
import json
import os
import subprocess
import sys

import pytest

from opwright._formats import (
    replacing,
    replacing_files,
    saved_model_file,
    write_file,
)
from opwright._formats._atomic import scratch_folder

OLD = {"saved_model.pb": "old", "variables/a": "old", "gone": "old", "notes": "theirs"}
NEW = {"saved_model.pb": "new", "variables/a": "new", "b/c": "new", "notes": "theirs"}
# Dies at the given call that changes the disk.
WRITER = """
import os, sys
from pathlib import Path
from opwright._formats import replacing_files

folder, left = Path(sys.argv[1]), int(sys.argv[2])

def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir"):
        if (left := left - 1) < 0:
            os._exit(9)

sys.addaudithook(count)
with replacing_files(folder, "saved_model.pb", ["gone"]) as draft:
    for name in ("saved_model.pb", "variables/a", "b/c"):
        (draft / name).parent.mkdir(exist_ok=True)
        (draft / name).write_text("new")
"""


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def content(folder):
    files = {str(x.relative_to(folder)): x for x in folder.rglob("*") if x.is_file()}
    return {k: v.read_text() for k, v in files.items() if not k.startswith(".opw")}


def test_a_link_and_a_mode_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_file(link, b"new")
    assert link.is_symlink() and real.read_bytes() == b"new"
    assert real.stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(tmp_path)) == ["link", "real"]


def test_a_failure_leaves_all_as_it_was(tmp_path):
    fill(tmp_path, OLD)
    with pytest.raises(KeyError), replacing(tmp_path / "gone") as draft:
        draft.write_text("half")
        raise KeyError
    with pytest.raises(KeyError), replacing_files(tmp_path, "saved_model.pb") as draft:
        fill(draft, NEW)
        raise KeyError
    assert content(tmp_path) == OLD and not [*tmp_path.glob(".*")]


def test_only_abandoned_drafts_are_cleared(tmp_path):
    fill(tmp_path, {".opwright-k1lled_0/draft": "", ".opwright-notes/mine": ""})
    with scratch_folder(tmp_path) as live:
        write_file(tmp_path / "file", b"")
        assert set(os.listdir(tmp_path)) == {live.name, ".opwright-notes", "file"}


def test_a_kill_at_any_step_gives_the_old_files_or_the_new(tmp_path):
    outcomes = []
    for step in itertools.count():
        fill(folder := tmp_path / str(step), OLD)
        run = subprocess.run([sys.executable, "-c", WRITER, folder, str(step)])
        is_readable = (folder / "saved_model.pb").exists()
        assert not is_readable or content(folder) in (OLD, NEW)
        before = sorted(folder.rglob("*"))
        seen = content(saved_model_file(folder).parent) | {"notes": "theirs"}
        assert sorted(folder.rglob("*")) == before, "a reader never writes"
        outcomes.append((is_readable, [OLD, NEW].index(seen)))
        write_file(folder / "notes", b"theirs")
        assert content(folder) == seen
        assert not [*folder.glob(".*")]
        if run.returncode != 9:
            break
    assert [x for x, _ in itertools.groupby(outcomes)] == [(1, 0), (0, 1), (1, 1)]


def test_a_plan_cannot_reach_out_of_its_folder(tmp_path):
    plan = json.dumps({"last": "saved_model.pb", "obsolete": ["../outside"]})
    scratch = tmp_path / "model" / ".opwright-00000000"
    fill(scratch, {"plan.json": plan, "draft/saved_model.pb": ""})
    (tmp_path / "outside").touch()
    assert saved_model_file(scratch.parent) is None
    write_file(scratch.parent / "file", b"")
    assert (tmp_path / "outside").exists()
