"""Runs rivals in turn, and reports how they compare."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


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
        name: [Samples([run[n] for run in results], unit) for n, unit in enumerate(units)]
        for name, results in runs.items()
    }


def at_most(work: str, ours: Samples, peer: Samples, limit: float) -> None:
    """Prints a row whose target is `ours <= limit * peer`."""
    ratio = ours.median / peer.median
    _row(work, ours, peer, f"{ratio:.2f}x as much", f"at most {limit:g}x", ratio <= limit)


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
