"""This checkout against the last release, each installed as a user would."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import eager, edits, graphs, shapes, startup
from benchmarks.checking import SCRIPT
from benchmarks.harness import (
    Samples,
    at_least,
    at_most,
    in_new_process,
    interleave,
    process,
)
from benchmarks.weights import write_network

ROOT = Path(__file__).parents[1]
RELEASE = "49490fa"
LIMIT = 1.1
# For building, reading and editing a graph, whose nodes know their edges and readers.
GRAPH_LIMIT = 1.15
# Each function gives seconds first. Both releases run this checkout's benchmark code.
GRAPH_ROWS: list[tuple[str, Callable[..., object], tuple[object, ...]]] = [
    ("A graph of 10,000 nodes", graphs.chain, (True, 10_000)),
    ("A graph of 100,000 nodes", graphs.chain, (True, 100_000)),
    ("A 100 MB constant", graphs.constant, (True,)),
    ("A chain of 10,000 nodes with shapes", shapes.timed, ("our_chain", 10, 10_000)),
    ("A transformer encoder of 12 layers", shapes.timed, ("our_encoder", 1, 12)),
]


def install(revision: str, folder: Path) -> Path:
    """A clone with an environment of its own, which has TensorFlow too."""
    folder.mkdir()
    archive = folder.with_suffix(".tar")
    process("git", "archive", "--output", archive, revision, cwd=ROOT)
    shutil.unpack_archive(archive, folder, "tar")
    process("make", f"PYTHON={sys.executable}", "generate", cwd=folder)
    process("make", ".venv/.test-tools", cwd=folder)
    return folder


def generate(clone: Path) -> tuple[float, float]:
    shutil.rmtree(clone / "generated/opwright_tf")
    return process("make", "generate", cwd=clone)


def start(clone: Path) -> tuple[float, float]:
    program = startup.OURS.format("1.0")
    return process(clone / ".venv/bin/python", "-c", program, cwd=clone)


def mypy(clone: Path) -> tuple[float, float]:
    project = clone.with_suffix(".script")
    shutil.rmtree(project, ignore_errors=True)
    project.mkdir()
    (project / "script.py").write_text(SCRIPT)
    flags = ("--strict", "--python-executable", clone / ".venv/bin/python")
    return process(sys.executable, "-m", "mypy", *flags, "script.py", cwd=project)


def in_each(
    clones: dict[str, Path],
    rounds: int,
    function: Callable[..., object],
    *arguments: object,
) -> tuple[Samples, Samples]:
    """Times a function in new processes of our clone and of the peer's, in turn."""
    timers = {
        name: partial(
            in_new_process, function, *arguments, python=clone / ".venv/bin/python"
        )
        for name, clone in clones.items()
    }
    (ours,), (peer,) = interleave(timers, rounds).values()
    return ours, peer


def compare_on_models(clones: dict[str, Path], scratch: Path) -> None:
    """The commands on a real network and a long chain, and the edits on that chain."""
    in_new_process(write_network, "ResNet101", large := str(scratch / "large"))
    in_new_process(edits.write_chain, chain := str(scratch / "chain"), 100_000)
    commands = ["inspect"], ["freeze", "-o", str(scratch / "frozen.pb")]
    models = {"ResNet101": large, "100,000 nodes": chain}
    for (command, *flags), (label, model) in product(commands, models.items()):
        rivals = {
            name: partial(
                process,
                clone / ".venv/bin/opwright",
                command,
                model,
                *flags,
                cwd=scratch,
            )
            for name, clone in clones.items()
        }
        (ours,), (peer,) = interleave(rivals, 7).values()
        work = f"opwright {command} of {label}, against the last release"
        at_most(work, ours, peer, GRAPH_LIMIT)

    for edit in "freeze", "prune", "replace", "copy_into":
        ours, peer = in_each(clones, 3, edits.edit, chain, edit)
        work = f"{edit} at 100,000 nodes, against the last release"
        if edit in ("replace", "copy_into"):
            at_least(work, ours, peer, 2)
        else:
            at_most(work, ours, peer, GRAPH_LIMIT)


def main(scratch: Path) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # This names a commit of the working tree, and nothing if that is unchanged.
    edited = subprocess.check_output(["git", "stash", "create"], cwd=ROOT, text=True)
    clones = {
        "ours": install(edited.strip() or "HEAD", scratch / "ours"),
        "peer": install(RELEASE, scratch / "peer"),
    }
    ours, peer = in_each(clones, 11, eager.mix)
    at_most("A mix of seven eager ops, against the last release", ours, peer, LIMIT)
    for work, function, arguments in GRAPH_ROWS:
        ours, peer = in_each(clones, 11, function, *arguments)
        at_most(f"{work}, against the last release", ours, peer, GRAPH_LIMIT)
    rivals = {name: partial(start, clone) for name, clone in clones.items()}
    (ours,), (peer,) = interleave(rivals, 21).values()
    at_most("Import and first op, against the last release", ours, peer, LIMIT)
    compare_on_models(clones, scratch)
    for work, run in ("make generate", generate), ("mypy on a ten-line script", mypy):
        rivals = {name: partial(run, clone) for name, clone in clones.items()}
        (ours,), (peer,) = interleave(rivals, 3).values()
        at_most(f"{work}, cold, against the last release", ours, peer, LIMIT)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
