"""Findings as text for people, and as JSON for programs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from opwright_codegen._diagnostics import Location
from opwright_codegen.model_tools._model import Model
from opwright_codegen.model_tools.lint._findings import Finding


class _Row(NamedTuple):
    """A finding with names for its indexes. The fields are the keys of the JSON."""

    severity: str
    kind: str
    message: str
    graph: int
    function: str | None
    node: str | None
    op: str | None
    attr: str | None
    line: int | None


def json_report(
    model: Model, findings: Sequence[Finding], fixed: Path | None = None
) -> str:
    counts = Counter(finding.problem.severity for finding in findings)
    report = {
        "model": str(model.path),
        "faults": counts["fault"],
        "mendable": counts["mendable"],
        "fixed": str(fixed) if fixed else None,
        "findings": [row._asdict() for row in _rows(model, findings)],
    }
    return json.dumps(report, indent=2)


def text_report(
    model: Model, findings: Sequence[Finding], fixed: Path | None = None
) -> str:
    """A line for each finding, then what the runtime lacks, then the counts."""
    rows = list(_rows(model, findings))
    has_many_graphs = len(model.graphs) > 1
    lines = [_line(model.path, row, has_many_graphs) for row in rows]
    if lines:
        lines.append("")
    ops = [row.op for row in rows if row.kind == "unknown-op" and row.op]
    lines += _tally("Ops that the runtime lacks", ops)
    for severity, title in (("fault", "Attrs"), ("mendable", "Mendable attrs")):
        attrs = [
            f"{row.op}.{row.attr}"
            for row in rows
            if (row.kind, row.severity) == ("unknown-attr", severity)
        ]
        lines += _tally(f"{title} that the runtime lacks", attrs)
    counts = Counter(row.severity for row in rows)
    return "\n".join([*lines, _verdict(counts["fault"], counts["mendable"], fixed)])


def _rows(model: Model, findings: Iterable[Finding]) -> Iterator[_Row]:
    graphs = model.graphs
    for finding in findings:
        graph, problem = graphs[finding.graph], finding.problem
        node = finding.node_in(graph)
        function = None
        if finding.function is not None:
            function = graph.library.function[finding.function].signature.name
        yield _Row(
            problem.severity,
            problem.kind,
            problem.message,
            finding.graph,
            function,
            node.name if node else None,
            node.op if node else None,
            problem.attr,
            model.locate(finding.graph, finding.path).line or None,
        )


def _line(path: Path, row: _Row, has_many_graphs: bool) -> str:
    places = []
    if row.node is not None:
        places.append(f"node {row.node!r} ({_plain(row.op or '')})")
    if row.function is not None:
        places.append(f"function {row.function!r}")
    if has_many_graphs:
        places.append(f"graph {row.graph}")
    location = Location(str(path), row.line or 0)
    parts = [str(location), row.severity, " in ".join(places), _plain(row.message)]
    return f"{': '.join(filter(None, parts))} [{row.kind}]"


def _tally(title: str, names: Sequence[str]) -> list[str]:
    counts = sorted(Counter(names).items())
    listed = ", ".join(f"{_plain(name)} ({count})" for name, count in counts)
    return [f"{title}: {listed}"] if names else []


def _verdict(faults: int, mendable: int, fixed: Path | None) -> str:
    verdict = f"{faults or 'No'} fault{'s' * (faults != 1)}"
    if fixed:
        return f"{verdict}, {mendable} mended. Wrote {fixed}."
    if mendable:
        return f"{verdict}, {mendable} mendable. To mend, add --fix OUT."
    return f"{verdict}."


def _plain(text: str) -> str:
    """Keeps a model's text from breaking the line or steering the terminal."""
    return text if text.isprintable() else repr(text)
