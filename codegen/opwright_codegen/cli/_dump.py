"""`opwright dump`."""

from functools import partial
from pathlib import Path

import click

from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.cli._output import local_output
from opwright_codegen.cli._project import python_option
from opwright_codegen.registry import (
    Entry,
    excluded_names,
    format_kernels,
    format_ops,
    installed_graph_version,
    load_registry,
    retire_ops,
    save_kernels,
    save_ops,
    without_prose,
)

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=_FILE,
    callback=local_output,
    help="Replace this file instead of printing.",
)
@click.option("--no-prose", is_flag=True, help="Leave out summaries and descriptions.")
@click.option("--exclude", type=_FILE, help="Leave out the ops that this file names.")
@click.option(
    "--retired",
    type=_FILE,
    callback=local_output,
    help="Move the ops that the output file would lose to this one, as deprecated.",
)
@click.option(
    "--kernels", is_flag=True, help="Write where the ops run, and not their signatures."
)
@python_option
def command(
    sources: tuple[str, ...],
    output: Path | None,
    no_prose: bool,
    exclude: Path | None,
    retired: Path | None,
    kernels: bool,
    python: str | None,
) -> None:
    """Write the ops of sources as compact text, sorted by name.

    A SOURCE is a file, a folder, an op library, or the word `tensorflow`.
    """
    if retired and (not output or output.resolve() == retired.resolve()):
        raise click.UsageError("--retired needs --output, and a file of its own.")
    if retired and kernels:
        raise click.UsageError("--retired is for signatures, and not for --kernels.")
    excluded = excluded_names(exclude) if exclude else frozenset()
    entries = load_registry(sources, python=python).entries
    ops = [entry.op_def for name, entry in entries.items() if name not in excluded]
    if kernels:
        _dump_kernels([entries[op.name] for op in ops], output)
        return
    if no_prose:
        ops = list(map(without_prose, ops))
    if not output:
        click.echo(format_ops(ops).encode(), nl=False)
        return
    if retired:
        # First, so that an interruption leaves an op in both files and not in neither.
        version = partial(installed_graph_version, python)
        for name in retire_ops(output, retired, entries, version):
            click.echo(f"Retired {name}.", err=True)
    save_ops(output, ops)
    click.echo(f"Wrote {len(ops)} op{'s' * (len(ops) != 1)} to {output}.", err=True)


def _dump_kernels(entries: list[Entry], output: Path | None) -> None:
    for entry in entries:
        if entry.kernels and "gpu" not in entry.kernels.by_device:
            raise InputError(
                Diagnostic(
                    "this TensorFlow is a CPU-only build, which lists few GPU kernels",
                    fix="name one that has the wheel `tensorflow` with --python; it needs no GPU",
                )
            )
    kernels = {e.op_def.name: e.kernels for e in entries if e.kernels}
    if not kernels:
        fix = "give an op library, or the word `tensorflow`"
        raise InputError(Diagnostic("the sources say nothing of kernels", fix=fix))
    if output:
        save_kernels(output, kernels)
        click.echo(f"Wrote the kernels of {len(kernels)} ops to {output}.", err=True)
    else:
        click.echo(format_kernels(kernels), nl=False)
