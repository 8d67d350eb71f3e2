"""`lint` and `decompile` on chains of 10,000 and 100,000 nodes."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.graphs import our_chain
from benchmarks.harness import at_most, in_new_process, interleave, process

OPWRIGHT = Path(sys.executable).with_name("opwright")


def write_chain(path: str, nodes: int) -> list[int]:
    return [Path(path).write_bytes(our_chain(nodes))]


def main(scratch: Path) -> None:
    models = {f"{nodes}.pb": nodes for nodes in (10_000, 100_000)}
    for name, nodes in models.items():
        # Not here, since a child's peak memory starts from its parent's.
        in_new_process(write_chain, str(scratch / name), nodes)
    for command, *flags in (["lint"], ["decompile", "-o", "model.py", "--force"]):
        rivals = {
            name: partial(process, OPWRIGHT, command, name, *flags, cwd=scratch)
            for name in models
        }
        small, large = interleave(rivals, 3, "sB").values()
        at_most(
            f"{command}, 100,000 nodes against 10,000, time", large[0], small[0], 11
        )
        at_most(
            f"{command}, 100,000 nodes against 10,000, memory", large[1], small[1], 11
        )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
