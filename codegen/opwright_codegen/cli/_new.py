"""`opwright new`."""

from collections.abc import Callable
from pathlib import Path

import click

from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen._settings import Settings, project_settings
from opwright_codegen.cli._output import local_output
from opwright_codegen.op_model import snake_case
from opwright_codegen.registry import TEXT_SUFFIXES, OpDefBuilder, OpDefError, add_op


def _specs(
    flag: str, example: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    text = f"An {flag}, as in REGISTER_OP: '{example}'."
    return click.option(
        f"--{flag}", f"{flag}s", metavar="SPEC", multiple=True, help=text
    )


@click.command()
@click.argument("name")
@_specs("input", "values: N * T")
@_specs("output", "sum: T")
@_specs("attr", "T: {float, int32} = DT_FLOAT")
@click.option(
    "--shape",
    metavar="RULE",
    default="",
    help="Its shape rule, such as 'values: [*s] -> [*s]'.",
)
@click.option("--summary", default="", help="What the op does, in a line.")
@click.option("--stateful", is_flag=True, help="The op has state or side effects.")
@click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=local_output,
    help="The text file to add it to.  [default: one among the project's ops]",
)
def command(
    name: str,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    attrs: tuple[str, ...],
    shape: str,
    summary: str,
    stateful: bool,
    file: Path | None,
) -> None:
    """Add the op NAME to the registry."""
    if name.startswith("_"):
        raise click.BadParameter(
            "an op that starts with _ is internal and gets no wrapper"
        )
    builder = OpDefBuilder(name).set_summary(summary).set_is_stateful(stateful)
    errors: list[Diagnostic] = []
    steps: list[tuple[Callable[[str], object], tuple[str, ...]]] = [
        (builder.add_input, inputs),
        (builder.add_output, outputs),
        (builder.add_attr, attrs),
    ]
    for add, specs in steps:
        for spec in specs:
            try:
                add(spec)
            except OpDefError as error:
                errors += error.diagnostics
    if errors:
        raise InputError(*errors)
    op = builder.build()
    settings = project_settings()
    file = file or _default_file(f"{snake_case(name)}.pbtxt", settings)
    add_op(file, op, settings.ops if settings else (), shape)
    click.echo(f"Added {name} to {file}.")


def _default_file(own_name: str, settings: Settings | None) -> Path:
    """A file of its own in the project's first folder of ops, or else its first text file."""
    if settings is None:
        return Path(own_name)
    paths = [Path(source) for source in settings.ops if source != "tensorflow"]
    for path in paths:
        if path.is_dir() or not (path.suffix or path.exists()):
            return path / own_name
    for path in paths:
        if path.suffix in TEXT_SUFFIXES:
            return path
    raise click.UsageError(
        "[tool.opwright] ops has no folder or text file. Pass --file."
    )
