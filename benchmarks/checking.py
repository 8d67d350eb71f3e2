"""mypy on a ten-line script, with the package installed as a user has it."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import at_most, interleave, process

SCRIPT = """import opwright as ow
from opwright_tf import Ops

graph = ow.Graph()
ops = Ops(graph)
x = ops.placeholder(ow.Float32, shape=[None], name="x")
y = ops.math.add(x, 1.0)
values, indices = ops.nn.top_k(y, 2)
text = ops.dtypes.as_string(values, precision=2)
print(text, indices)
"""


def main(scratch: Path) -> None:
    (scratch / "ours.py").write_text(SCRIPT)
    (scratch / "peer.py").write_text("import numpy\n")

    def mypy(name: str, *, is_cold: bool) -> tuple[float, float]:
        if is_cold:
            shutil.rmtree(scratch / name, ignore_errors=True)
        flags = ("--strict", "--cache-dir", name)
        return process(sys.executable, "-m", "mypy", *flags, f"{name}.py", cwd=scratch)

    rivals = {
        "ours": lambda: mypy("ours", is_cold=True),
        "peer": lambda: mypy("peer", is_cold=True),
        "warm": lambda: mypy("ours", is_cold=False),
    }
    (ours,), (peer,), (warm,) = interleave(rivals, 3).values()
    # The manual's page on performance says why this cannot be less.
    at_most("mypy on a ten-line script, cold", ours, peer, 3.5)
    print(f"    ours with mypy's cache: {warm}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
