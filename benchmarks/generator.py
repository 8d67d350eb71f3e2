"""`opwright generate` and `make generate`, against a run that leaves out black."""

import itertools
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import at_most, interleave, process
from opwright_codegen import _bundled

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def write_registry(folder: Path, copies: int) -> list[str | Path]:
    """Our registry, with each further copy under other names. Returns its flags."""
    (folder / "ops").mkdir(parents=True)
    ops = _bundled.TENSORFLOW_OPS.read_text()
    flags: list[str | Path] = ["--ops", folder / "ops"]
    for copy in range(copies):
        op, group = (f"Copy{copy}", f"copy{copy}.") if copy else ("", "")
        renamed = re.sub(r'(op \{\s+name: ")', rf"\1{op}", ops)
        (folder / f"ops/{copy}.pbtxt").write_text(renamed)
        # The files stay apart, since a recurring argument's entry holds for its own file.
        (api := folder / f"api{copy}").mkdir()
        for file in _bundled.API.glob("*.pbtxt"):
            renamed = re.sub(r'(graph_op_name: ")', rf"\1{op}", file.read_text())
            renamed = re.sub(r'(endpoint \{\s+name: ")', rf"\1{group}", renamed)
            (api / file.name).write_text(renamed)
        flags += ["--api", api]
    return flags


def main(scratch: Path) -> None:
    # A clone's own files, with this environment in place of one of its own.
    clone = scratch / "clone"
    shutil.copytree(ROOT / "proto/registry", clone / "proto/registry")
    for name in "Makefile", "pyproject.toml":
        shutil.copy(ROOT / name, clone)
    once, tenfold = write_registry(scratch / "1", 1), write_registry(scratch / "10", 10)
    added = itertools.count()

    def opwright(*arguments: str | Path) -> tuple[float, float]:
        return process(BIN / "opwright", *arguments, cwd=clone)

    def afresh(*flags: str | Path) -> tuple[float, float]:
        shutil.rmtree(clone / "afresh", ignore_errors=True)
        return opwright("generate", "--out", "afresh", *flags)

    def make() -> tuple[float, float]:
        installed = "--assume-old=.venv/.installed"
        return process("make", "generate", installed, f"BIN={BIN}", cwd=clone)

    def make_afresh() -> tuple[float, float]:
        shutil.rmtree(clone / "generated", ignore_errors=True)
        return make()

    def add_one_op() -> tuple[float, float]:
        # It joins `core`, whose facade is the largest.
        specs = "--input", "x: T", "--output", "y: T", "--attr", "T: numbertype"
        opwright("new", f"Added{next(added)}", *specs)
        return make()

    rivals = {
        "plain": lambda: afresh("--no-format"),
        "cold": afresh,
        "first": make_afresh,
        "added": add_one_op,
        "again": make,
        "generate again": lambda: opwright("generate"),
        "check": lambda: opwright("check"),
    }
    times = {name: each for name, (each,) in interleave(rivals, 7).items()}
    plain = times["plain"]
    at_most("Generate, cold, against --no-format", times["cold"], plain, 1.5)
    at_most("make generate after adding one op", times["added"], plain, 1)
    print(f"    the first make generate, which checks every op: {times['first']}")
    print(f"    make generate, nothing changed: {times['again']}")
    print(f"    opwright generate, nothing changed: {times['generate again']}")
    print(f"    opwright check: {times['check']}")

    sizes = {"once": lambda: afresh(*once), "tenfold": lambda: afresh(*tenfold)}
    small, large = interleave(sizes, 3, "sB").values()
    at_most("Ten times the registry, time", large[0], small[0], 11)
    at_most("Ten times the registry, memory", large[1], small[1], 11)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
