"""`opwright diff`."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

import click

from opwright_codegen._diagnostics import spelt_out
from opwright_codegen._settings import TARGETS, api_sources
from opwright_codegen.cli._project import python_option, shapes_option
from opwright_codegen.compare import OpDiff, diff_registries
from opwright_codegen.registry import load_registry

_VERDICTS = {
    (False, False): "breaks nothing",
    (True, False): "breaks saved graphs",
    (False, True): "breaks Python callers",
    (True, True): "breaks saved graphs and Python callers",
}


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--api", metavar="SOURCE", multiple=True, help="ApiDefs for both sides.")
@click.option(
    "--old-api",
    metavar="SOURCE",
    multiple=True,
    help="ApiDefs for OLD, in their place.",
)
@shapes_option
@click.option(
    "--old-shapes",
    metavar="SOURCE",
    multiple=True,
    help="Shape rules for OLD, in their place.",
)
@click.option(
    "--target",
    type=click.Choice(TARGETS),
    help=f"The target whose names callers use.  [default: {TARGETS[0]}]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@python_option
def command(
    old: str,
    new: str,
    api: tuple[str, ...],
    old_api: tuple[str, ...],
    shapes: tuple[str, ...],
    old_shapes: tuple[str, ...],
    target: str | None,
    as_json: bool,
    python: str | None,
) -> None:
    """List added, removed and changed ops, and what each change breaks.

    OLD and NEW are each a file, a folder, an op library, or the word `tensorflow`.
    Exits with 1 if a change breaks saved graphs or Python callers.
    """
    diffs = diff_registries(
        load_registry(
            [old],
            api_sources(old_api or api),
            shapes=old_shapes or shapes,
            python=python,
        ),
        load_registry([new], api_sources(api), shapes=shapes, python=python),
        target,
    )
    breaking = sum(diff.breaks_graphs or diff.breaks_python for diff in diffs)
    if as_json:
        report = {"breaking": bool(breaking), "ops": [asdict(diff) for diff in diffs]}
        click.echo(json.dumps(report, indent=2))
    else:
        for diff in diffs:
            click.echo(spelt_out("\n".join(_lines(diff))))
        counts = Counter(diff.status for diff in diffs)
        click.echo(
            f"{counts['added']} added, {counts['removed']} removed, "
            f"{counts['changed']} changed; {breaking} breaking."
        )
    if breaking:
        raise click.exceptions.Exit(1)


def _lines(diff: OpDiff) -> Iterator[str]:
    verdict = _VERDICTS[diff.breaks_graphs, diff.breaks_python]
    yield f"{diff.status} {diff.name}" + (
        "" if diff.status == "added" else f": {verdict}"
    )
    for change in diff.changes:
        verdict = _VERDICTS[bool(change.breaks_graphs), bool(change.breaks_python)]
        yield f"  {change.subject}: {verdict}"
        if change.old != change.new:
            for sign, text in ("-", change.old), ("+", change.new):
                if text:
                    yield f"    {sign} {text}"
        yield from (f"    graphs: {reason}" for reason in change.breaks_graphs)
        yield from (f"    Python: {reason}" for reason in change.breaks_python)
