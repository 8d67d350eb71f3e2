"""`opwright dump`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen.cli._output import local_output
from opwright_codegen.cli._project import count_of_ops, python_option
from opwright_codegen.registry import (
    Entry,
    Kernels,
    drift_of,
    excluded_names,
    format_kernels,
    format_ops,
    installed_graph_version,
    is_cpp,
    is_library,
    load_registry,
    retire_ops,
    returned_ops,
    save_kernels,
    save_ops,
    without_prose,
)

_FILE = click.Path(dir_okay=False, path_type=Path)


def _registry_output(ctx: object, param: object, path: Path | None) -> Path | None:
    if path and (is_cpp(path) or is_library(path)):
        kind = "C++" if is_cpp(path) else "an op library"
        raise click.BadParameter(
            f"{path} is the name of {kind}; name a .pbtxt or a .pb"
        )
    return local_output(ctx, param, path)


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=_FILE,
    callback=_registry_output,
    help="Replace this file instead of printing.",
)
@click.option("--no-prose", is_flag=True, help="Leave out summaries and descriptions.")
@click.option("--exclude", type=_FILE, help="Leave out the ops that this file names.")
@click.option(
    "--retired",
    type=_FILE,
    callback=_registry_output,
    help="Move the ops that the output file would lose to this one, as deprecated.",
)
@click.option(
    "--kernels", is_flag=True, help="Write where the ops run, and not their signatures."
)
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing, and exit with 1 if the output file's ops differ from the sources'.",
)
@python_option
def command(
    sources: tuple[str, ...],
    output: Path | None,
    no_prose: bool,
    exclude: Path | None,
    retired: Path | None,
    kernels: bool,
    check: bool,
    python: str | None,
) -> None:
    """Write the ops of sources as compact text, sorted by name.

    A SOURCE is a file, a folder, a C++ file, an op library, or the word `tensorflow`.
    """
    if retired and (not output or output.resolve() == retired.resolve()):
        raise click.UsageError("--retired needs --output, and a file of its own.")
    if retired and kernels:
        raise click.UsageError("--retired is for signatures, and not for --kernels.")
    if check and not output:
        raise click.UsageError("--check needs --output, the file to check.")
    excluded = excluded_names(exclude) if exclude else frozenset()
    entries = load_registry(sources, python=python).entries
    ops = [entry.op_def for name, entry in entries.items() if name not in excluded]
    if no_prose:
        ops = list(map(without_prose, ops))
    found = _kernels_of([entries[op.name] for op in ops]) if kernels else {}
    if check and output:
        if not output.exists():
            _refuse_drift([Diagnostic("no such file", Location(str(output)))])
        drift = [*drift_of(output, [] if kernels else ops, found)]
        _refuse_drift([*drift, *(returned_ops(retired, entries) if retired else ())])
        click.echo(f"{output} is up to date.", err=True)
        return
    if kernels:
        _dump_kernels(found, output)
        return
    if not output:
        click.echo(format_ops(ops).encode(), nl=False)
        return
    if retired:
        # First, so that an interruption leaves an op in both files and not in neither.
        version = partial(installed_graph_version, python)
        for name in retire_ops(output, retired, entries, version):
            click.echo(f"Retired {name}.", err=True)
    save_ops(output, ops)
    click.echo(f"Wrote {count_of_ops(len(ops))} to {output}.", err=True)


def _refuse_drift(errors: list[Diagnostic]) -> None:
    if errors:
        fix = "run this command again without --check, and commit what it writes"
        raise InputError(*errors[:-1], replace(errors[-1], fix=fix))


def _kernels_of(entries: list[Entry]) -> dict[str, Kernels]:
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
    return kernels


def _dump_kernels(kernels: dict[str, Kernels], output: Path | None) -> None:
    if output:
        save_kernels(output, kernels)
        click.echo(f"Wrote the kernels of {len(kernels)} ops to {output}.", err=True)
    else:
        click.echo(format_kernels(kernels), nl=False)
