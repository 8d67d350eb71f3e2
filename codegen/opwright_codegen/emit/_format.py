"""Runs black over the parts of a package, on all cores."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from opwright_codegen.emit._workers import parallel_map

_CLASS_HEAD = "class _:\n"
# Less text than this is done before a pool of processes has started.
_LEAST_FOR_A_POOL = 100_000
_PARTS_PER_TASK = 8


def formatter_name() -> str:
    return f"black {version('black')}"


def format_parts(parts: Sequence[str]) -> Iterator[str]:
    """Formats modules, and lone methods, which start with their indent."""
    if sum(map(len, parts)) < _LEAST_FOR_A_POOL:
        return map(_format, parts)
    return parallel_map(_format, parts, _PARTS_PER_TASK)


def _format(part: str) -> str:
    import black  # Slow to import, and a run that changes nothing has no use for it.

    mode = black.Mode(target_versions={black.mode.TargetVersion.PY311})
    if not part.startswith(" "):
        return black.format_str(part, mode=mode)
    return black.format_str(_CLASS_HEAD + part, mode=mode).removeprefix(_CLASS_HEAD)
