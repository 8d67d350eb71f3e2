"""Runs rivals in turn, and reports how they compare."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile


@dataclass(frozen=True)
class Samples:
    """Repeated measurements of one thing, in seconds or bytes."""

    values: Sequence[float]
    unit: str = "s"

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __str__(self) -> str:
        scales = {"s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")), "B": ((2**20, "MiB"),)}
        steps = scales[self.unit]
        scale, unit = next((s for s in steps if self.median >= s[0]), steps[-1])
        median, low, high = (
            f"{float(f'{value / scale:.3g}'):g}"
            for value in (self.median, min(self.values), max(self.values))
        )
        return f"{median} {unit} ({low} to {high})"


def interleave(
    rivals: Mapping[str, Callable[[], Sequence[float]]], rounds: int, units: str = "s"
) -> dict[str, list[Samples]]:
    """Each rival once a round, so that all meet the same noise.

    Args:
        units: A letter for each number that a rival returns.
    """
    runs: dict[str, list[Sequence[float]]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, run in rivals.items():
            runs[name].append(run())
    return {
        name: [
            Samples([run[n] for run in results], unit) for n, unit in enumerate(units)
        ]
        for name, results in runs.items()
    }


def at_most(work: str, ours: Samples, peer: Samples, limit: float) -> None:
    """Prints a row whose target is `ours <= limit * peer`."""
    ratio = ours.median / peer.median
    _row(
        work, ours, peer, f"{ratio:.2f}x as much", f"at most {limit:g}x", ratio <= limit
    )


def at_least(work: str, ours: Samples, peer: Samples, factor: float) -> None:
    """Prints a row whose target is `ours <= peer / factor`."""
    ratio = peer.median / ours.median
    _row(work, ours, peer, f"{ratio:.1f}x less", f"{factor:g}x less", ratio >= factor)


def _row(
    work: str, ours: Samples, peer: Samples, ratio: str, target: str, is_met: bool
) -> None:
    verdict = "met" if is_met else "MISSED"
    print(f"{work}: {ratio} (target: {target}, {verdict})")
    print(f"    ours {ours}; peer {peer}", flush=True)


def process(*command: str | Path, cwd: Path | None = None) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in bytes."""
    start = time.perf_counter()
    with TemporaryFile() as output:
        child = subprocess.Popen(command, cwd=cwd, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode()}")
    return seconds, usage.ru_maxrss * 1024


def in_new_process(
    function: Callable[..., object],
    *arguments: object,
    python: str | Path = sys.executable,
) -> list[float]:
    """The numbers that a benchmark module's function returns in a new interpreter."""
    module = function.__globals__["__spec__"].name
    program = f"import {module}; print(*{module}.{function.__name__}(*{arguments!r}))"
    done = subprocess.run([python, "-c", program], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return [float(word) for word in done.stdout.split()]


def memory(field: str = "VmRSS") -> int:
    """This process's memory in bytes: now, or with "VmHWM" at its peak."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def cost(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that work takes here, and how far it raises the memory at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = memory(), time.perf_counter()
    kept = work()
    seconds = time.perf_counter() - start
    del kept
    return seconds, memory("VmHWM") - before
