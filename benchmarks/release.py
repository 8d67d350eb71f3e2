"""What the docs and the other op data cost: this checkout against the first release."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.checking import SCRIPT
from benchmarks.harness import at_most, interleave, process

ROOT = Path(__file__).parents[1]
RELEASE = "b351a3a"
LIMIT = 1.3


def install(revision: str, folder: Path) -> Path:
    """A clone with an environment of its own, as `make generate` first leaves it."""
    folder.mkdir()
    archive = folder.with_suffix(".tar")
    process("git", "archive", "--output", archive, revision, cwd=ROOT)
    shutil.unpack_archive(archive, folder, "tar")
    process("make", f"PYTHON={sys.executable}", "generate", cwd=folder)
    return folder


def generate(clone: Path) -> tuple[float, float]:
    shutil.rmtree(clone / "generated/opwright_tf")
    return process("make", "generate", cwd=clone)


def mypy(clone: Path) -> tuple[float, float]:
    project = clone.with_suffix(".script")
    shutil.rmtree(project, ignore_errors=True)
    project.mkdir()
    (project / "script.py").write_text(SCRIPT)
    flags = ("--strict", "--python-executable", clone / ".venv/bin/python")
    return process(sys.executable, "-m", "mypy", *flags, "script.py", cwd=project)


def main(scratch: Path) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # This names a commit of the working tree, and nothing if that is unchanged.
    edited = subprocess.check_output(["git", "stash", "create"], cwd=ROOT, text=True)
    clones = {
        "ours": install(edited.strip() or "HEAD", scratch / "ours"),
        "peer": install(RELEASE, scratch / "peer"),
    }
    for work, run in ("make generate", generate), ("mypy on a ten-line script", mypy):
        rivals = {name: partial(run, clone) for name, clone in clones.items()}
        (ours,), (peer,) = interleave(rivals, 3).values()
        at_most(f"{work}, cold, against the first release", ours, peer, LIMIT)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
