"""`opwright inspect`."""

import gc
import json
from collections.abc import Collection
from pathlib import Path

import click

from opwright_codegen import _bundled
from opwright_codegen._settings import project_settings
from opwright_codegen.model_tools.inspect import as_text, summarize
from opwright_codegen.registry import Registry, load_registry


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
@click.option(
    "--ops",
    metavar="SOURCE",
    multiple=True,
    help="The registry; may be repeated. Default: our own, and the project's.",
)
@click.option("--all", "everything", is_flag=True, help="Cut no list short.")
@click.option("--json", "as_json", is_flag=True, help="Print all of it as JSON.")
def command(path: Path, ops: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """Show a model's signatures, functions, variables, assets and ops.

    MODEL is a SavedModel folder, a GraphDef, a MetaGraphDef or a checkpoint's prefix.
    """
    # The process is about to end, so searching the graph for garbage only costs time.
    gc.disable()
    try:
        facts = summarize(path, lambda: _known_ops(ops), lambda: _registry(ops))
    finally:
        gc.freeze()
        gc.enable()
    click.echo(
        json.dumps(facts, indent=2)
        if as_json
        else as_text(facts, everything=everything)
    )


def _known_ops(sources: tuple[str, ...]) -> Collection[str]:
    if sources:
        return load_registry(sources).entries
    theirs = _projects_ops()
    return {*_bundled.op_names(), *(load_registry(theirs).entries if theirs else ())}


def _registry(sources: tuple[str, ...]) -> Registry:
    if sources:
        return load_registry(sources)
    entries = dict(load_registry([str(_bundled.OPS)]).entries)
    if (project := project_settings()) and (theirs := _projects_ops()):
        entries.update(load_registry(theirs, shapes=project.shapes).entries)
    return Registry(entries)


def _projects_ops() -> list[str]:
    project = project_settings()
    return [
        source
        for source in (project.ops if project else ())
        if Path(source).resolve() != _bundled.OPS.resolve()
    ]
