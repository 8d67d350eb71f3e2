"""The facts as text that fits a screen."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from opwright_codegen.model_tools.inspect._summary import Facts

_WIDTH = 88
_MOST_SIGNATURE_LINES = 14
_MOST_ROWS = 8
_MOST_OPS = 14


def as_text(facts: Facts, *, everything: bool) -> str:
    heading = f"{facts['path']}: a {facts['form']}"
    if "tensors" in facts:
        limit = None if everything else 4 * _MOST_ROWS
        lines = [heading, *_sized("Tensors", facts["tensors"], limit)]
    else:
        lines = [heading, *(x for g in facts["graphs"] for x in _graph(g, everything))]
    # A model's text must not steer the terminal.
    return "\n".join(x if x.isprintable() else repr(x)[1:-1] for x in lines)


def _graph(graph: Facts, everything: bool) -> Iterator[str]:
    limit = None if everything else _MOST_ROWS
    version = graph["tensorflow_version"]
    about = [
        f"Tags: {', '.join(graph['tags'])}." if graph["tags"] else "",
        f"{_count(graph['nodes'], 'node')}, {_count(graph['functions'], 'function')}.",
        f"Graph version {graph['producer']}",
    ]
    yield " ".join(filter(None, about)) + (
        f", TensorFlow {version}." if version else "."
    )
    if graph["signatures"]:
        yield from _signatures(graph["signatures"], everything)
    elif not graph["saved_functions"] and (placeholders := graph["placeholders"]):
        yield from ("", f"Placeholders: {len(placeholders)}")
        yield from _table([(k, _type(v)) for k, v in placeholders.items()], limit)
    if traces := [(x,) for each in graph["saved_functions"].values() for x in each]:
        yield from ("", f"Saved functions: {len(graph['saved_functions'])}")
        yield from _table(traces, limit)
    yield from _sized("Variables", graph["variables"], limit)
    yield from _sized("Assets", graph["assets"], limit)
    yield from _ops(graph["ops"], None if everything else _MOST_OPS)
    if graph["unknown_ops"]:
        yield f"Ops that the registry lacks: {', '.join(graph['unknown_ops'])}"
    yield from (f"Problem: {problem}" for problem in graph["problems"][:limit])


def _signatures(signatures: Mapping[str, Facts], everything: bool) -> Iterator[str]:
    names = sorted(signatures, key=lambda name: name != "serving_default")
    room = math.inf if everything else _MOST_SIGNATURE_LINES
    yield ""
    for position, name in enumerate(names):
        rows = [
            (
                side.removesuffix("puts"),
                key,
                _type(info) + " (inferred)" * ("inferred" in info),
                info["tensor"],
            )
            for side in ("inputs", "outputs")
            for key, info in signatures[name][side].items()
        ]
        if position and len(rows) >= room:
            rest = f"More signatures (--all shows them): {', '.join(names[position:])}"
            yield from textwrap.wrap(rest, _WIDTH, max_lines=2, subsequent_indent="  ")
            return
        yield f"Signature {name}"
        yield from _table(rows, None if everything else _MOST_SIGNATURE_LINES)
        room -= len(rows) + 1


def _sized(title: str, items: Mapping[str, Facts], limit: int | None) -> Iterator[str]:
    if not items:
        return
    names = sorted(items)
    if limit and len(names) > limit:
        names.sort(key=lambda name: -(items[name]["bytes"] or 0))
    sizes = [item["bytes"] for item in items.values() if item["bytes"] is not None]
    yield from (
        "",
        f"{title}: {len(items)}" + (f", {_size(sum(sizes))}" if sizes else ""),
    )
    yield from _table([_row(name, items[name]) for name in names], limit)


def _row(name: str, item: Facts) -> tuple[str, ...]:
    size = "not stored" if item["bytes"] is None else _size(item["bytes"])
    remark = "" if item.get("trainable", True) else "not trainable"
    return (name, _type(item), size, remark) if "dtype" in item else (name, size)


def _ops(counts: Mapping[str, int], limit: int | None) -> Iterator[str]:
    names = sorted(counts, key=lambda name: -counts[name])
    items = [f"{name}\0{counts[name]}" for name in names[:limit]]
    if len(names) > len(items):
        items.append(f"and\0{len(names) - len(items)}\0more")
    yield from ("", f"Ops: {_count(len(names), 'kind')}")
    for line in textwrap.wrap(", ".join(items), _WIDTH - 2):
        yield "  " + line.replace("\0", " ")


def _table(rows: Sequence[tuple[str, ...]], limit: int | None) -> Iterator[str]:
    shown = rows[:limit]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
    if len(rows) > len(shown):
        yield f"  and {len(rows) - len(shown)} more, which --all shows"


def _type(item: Facts) -> str:
    shape = item["shape"]
    sizes = ["..."] if shape is None else ["?" if x is None else str(x) for x in shape]
    return f"{item['dtype'] or 'unknown'}[{', '.join(sizes)}]"


def _size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.1f} {' KMGT'[power]}iB" if power else f"{size} B"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
