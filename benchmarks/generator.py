"""`opwright generate`: cold, again, without black, and on ten times the registry."""

import itertools
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import at_least, at_most, interleave, process
from opwright_codegen import _bundled

BIN = Path(sys.executable).parent


def write_registry(folder: Path, copies: int) -> list[str | Path]:
    """Our registry, with each further copy under other names. Returns its flags."""
    folder.mkdir()
    ops = _bundled.TENSORFLOW_OPS.read_text()
    api = "".join(file.read_text() for file in sorted(_bundled.API.glob("*.pbtxt")))
    for kind in ("ops", "api"):
        (folder / kind).mkdir()
    for copy in range(copies):
        op, group = (f"Copy{copy}", f"copy{copy}.") if copy else ("", "")
        renamed = re.sub(r'(op \{\s+name: ")', rf"\1{op}", ops)
        (folder / f"ops/{copy}.pbtxt").write_text(renamed)
        renamed = re.sub(r'(graph_op_name: ")', rf"\1{op}", api)
        renamed = re.sub(r'(endpoint \{\s+name: ")', rf"\1{group}", renamed)
        (folder / f"api/{copy}.pbtxt").write_text(renamed)
    return ["--ops", folder / "ops", "--api", folder / "api"]


def main(scratch: Path) -> None:
    once, tenfold = write_registry(scratch / "1", 1), write_registry(scratch / "10", 10)
    edits = itertools.count()

    def generate(out: str, *flags: str | Path) -> tuple[float, float]:
        return process(BIN / "opwright", "generate", "--out", scratch / out, *flags)

    def afresh(out: str, *flags: str | Path) -> tuple[float, float]:
        shutil.rmtree(scratch / out, ignore_errors=True)
        return generate(out, *flags)

    def black_alone() -> tuple[float, float]:
        # On what the run before it left unformatted, and spared its safety checks.
        flags = ("--workers", "1", "--no-cache", "--fast", "-t", "py311")
        return process(BIN / "black", *flags, scratch / "plain")

    def change_one_op() -> tuple[float, float]:
        # An op of the largest facade.
        edit = f'op {{ graph_op_name: "Reshape" summary: "Edit {next(edits)}." }}'
        (scratch / "1/api/edit.pbtxt").write_text(edit)
        return generate("cold", *once)

    rivals = {
        "cold": lambda: afresh("cold", *once),
        "again": lambda: generate("cold", *once),
        "changed": change_one_op,
        "plain": lambda: afresh("plain", *once, "--no-format"),
        "black": black_alone,
        "tenfold": lambda: afresh("tenfold", *tenfold, "--no-format"),
    }
    cold, again, changed, plain, black, large = interleave(rivals, 3, "sB").values()
    at_most("Generate, cold, against black alone", cold[0], black[0], 0.6)
    at_least("Generate again, nothing changed", again[0], cold[0], 20)
    at_least("Generate again, one op changed", changed[0], cold[0], 8)
    at_least("Generate with --no-format", plain[0], cold[0], 10)
    at_most("Ten times the registry, time", large[0], plain[0], 11)
    at_most("Ten times the registry, memory", large[1], plain[1], 11)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
