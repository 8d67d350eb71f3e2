"""A kill, a full disk or another writer leaves the old files or the new, never a mixture."""

import errno
import fcntl
import itertools
import os
import resource
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opwright as ow
from opwright_tf import Ops
from tests.support.loaders import cpp, our_session, served
from tests.support.saved import files, load, serving

# Each child dies at one more of the calls that change the disk.
KILLED_EXPORTS = """
import itertools, os, sys
import opwright as ow
from opwright_tf import Ops

def export(folder, n):
    ops = Ops(graph := ow.Graph())
    y = ops.variable(n, name="v").read() * 10 + n
    graph.export(folder, {"serving_default": ow.Signature({}, {"y": y})})

def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir") and (left := left - 1) < 0:
        os.kill(os.getpid(), 9)

for left in itertools.count():
    export(folder := f"{sys.argv[1]}/{left:02}", 1)
    if not os.fork():
        sys.addaudithook(count)
        export(folder, 2)
        os._exit(0)
    if not os.wait()[1]:
        break
"""


def no_locks(*arguments):
    raise OSError(errno.ENOLCK, "No locks available")


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_killed_export_gives_the_old_model_or_the_new(
    has_locks, tmp_path, monkeypatch
):
    if not has_locks:
        monkeypatch.setattr(fcntl, "flock", no_locks)
    subprocess.run([sys.executable, "-c", KILLED_EXPORTS, tmp_path], check=True)
    outcomes = []
    for folder in sorted(tmp_path.iterdir()):
        try:
            theirs = served(cpp, folder)["y"]
        except RuntimeError:
            theirs = None
        before = files(folder)
        graph = load(folder)
        outcomes.append((theirs, served(our_session, graph)["y"]))
        assert files(folder) == before
        ops = Ops(graph := ow.Graph())
        graph.export(folder, serving(y=ops.variable(3, name="v").read()))
        assert served(cpp, folder) == {"y": 3}
        if has_locks:
            assert sorted(os.listdir(folder)) == ["saved_model.pb", "variables"]
    assert [x for x, _ in itertools.groupby(outcomes)] == [
        (11, 11),
        (None, 22),
        (22, 22),
    ]


def test_a_killed_save_gives_the_old_checkpoint_or_the_new(
    graph, ops, tmp_path, monkeypatch
):
    """A copy of the folder, taken before each change, is what a kill there would leave."""
    a, b = ops.variable(1, name="a"), ops.variable(1, name="b")
    copies, watched = [], []

    def after_a_copy(change):
        def call(*arguments, **options):
            for folder in watched:
                copies.append(shutil.copytree(folder, tmp_path / str(len(copies))))
            return change(*arguments, **options)

        return call

    for name in "rename", "replace", "unlink", "rmdir":
        monkeypatch.setattr(os, name, after_a_copy(getattr(os, name)))
    with ow.Session(graph) as session:
        session.save(tmp_path / "run/ck")
        for number, name in (2, "ck"), (3, "next"):
            session.run([a.assign(number), b.assign(number)])
            watched.append(tmp_path / "run")
            session.save(tmp_path / "run" / name)
            watched.clear()
        outcomes = []
        for folder in [*copies, tmp_path / "run"]:
            session.restore(folder)
            outcomes.append(tuple(session.values().values()))
    assert [x for x, _ in itertools.groupby(outcomes)] == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("room", [0, 200, 30_000])
def test_a_full_disk_leaves_the_old_files(room, graph, ops, tmp_path):
    v = ops.variable(np.ones(10_000, np.int32), name="v")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with ow.Session(graph) as session:

        def export():
            session.snapshot().export(tmp_path / "model", serving(y=v.read()[0]))

        writers = export, lambda: session.save(tmp_path / "run/ck")
        for write in writers:
            write()
        before = files(tmp_path)
        session.run(v.assign_add(np.ones(10_000, np.int32)))
        for write in writers:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            try:
                with pytest.raises(OSError, match="too large"):
                    write()
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files(tmp_path) == before
    assert served(cpp, tmp_path / "model") == {"y": 1}
    assert ow.read_checkpoint(tmp_path / "run")["v"][0] == 1


def test_two_writers_make_one_new_folder(tmp_path):
    both_have_drafts = threading.Barrier(2, timeout=60)

    class Slow(dict):
        def __getitem__(self, key):
            both_have_drafts.wait()
            return super().__getitem__(key)

    with ThreadPoolExecutor() as pool:
        writes = [
            pool.submit(ow.write_checkpoint, tmp_path / "new" / name, Slow(v=number))
            for number, name in enumerate("ab")
        ]
    assert [write.result() for write in writes] == [None, None]
    assert [ow.read_checkpoint(tmp_path / "new" / x)["v"] for x in "ab"] == [0, 1]
    assert len(files(tmp_path)) == 4


@pytest.mark.parametrize("kind", ["checkpoint", "model"])
def test_a_reader_beside_a_writer_gets_one_version_or_is_told(kind, tmp_path):
    def write(number):
        arrays = {name: np.full(1 + number % 5, number) for name in "ab"}
        if kind == "checkpoint":
            return ow.write_checkpoint(tmp_path / "it", arrays)
        ops = Ops(graph := ow.Graph())
        reads = {k: ops.variable(x, name=k).read() for k, x in arrays.items()}
        return graph.export(tmp_path / "it", serving(**reads))

    write(0)
    seen = set()
    with ThreadPoolExecutor(1) as pool:
        writes = [pool.submit(write, number) for number in range(1, 120)]
        while not writes[-1].done():
            try:
                if kind == "checkpoint":
                    arrays = {**ow.read_checkpoint(tmp_path / "it")}
                else:
                    arrays = {**load(tmp_path / "it").weights()}
            except ValueError as error:
                assert "changed" in str(error)
                continue
            assert arrays["a"].tolist() == arrays["b"].tolist()
            seen.add(arrays["a"][0])
    assert not any(each.exception() for each in writes)
    assert len(seen) > 1
