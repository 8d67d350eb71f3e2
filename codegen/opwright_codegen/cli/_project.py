"""The options that the commands for a project share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from opwright_codegen._diagnostics import Diagnostic
from opwright_codegen._settings import (
    TARGETS,
    Settings,
    loader_fault,
    module_name_fault,
    package_name_fault,
    resolve_settings,
)
from opwright_codegen.cli._output import local_output

_Command = TypeVar("_Command", bound=Callable[..., None])


def refusing(fault_of: Callable[[str], str | None]) -> Callable[..., str | None]:
    """The callback for an option whose value must have no fault."""

    def check(ctx: object, param: object, name: str | None) -> str | None:
        if name is not None and (fault := fault_of(name)):
            raise click.BadParameter(fault)
        return name

    return check


python_option = click.option(
    "--python",
    metavar="PATH",
    help="Read `tensorflow` and op libraries with this interpreter, which needs only "
    "TensorFlow.",
)
shapes_option = click.option(
    "--shapes",
    metavar="SOURCE",
    multiple=True,
    help="Shape rules: a file, or a folder of .shapes files. Those beside the OpDefs "
    "are read anyway. Later ones win.",
)
_OPTIONS = (
    click.option(
        "--ops",
        metavar="SOURCE",
        multiple=True,
        help="OpDefs: a file, a folder, an op library, or the word tensorflow. "
        "Without it, settings come from [tool.opwright] in pyproject.toml.",
    ),
    click.option(
        "--api",
        metavar="SOURCE",
        multiple=True,
        help="ApiDefs, or the word opwright for our own. Later ones win.",
    ),
    shapes_option,
    click.option(
        "--package",
        metavar="NAME",
        callback=refusing(package_name_fault),
        help=f"The package's name.  [default: {Settings.package}]",
    ),
    click.option(
        "--only",
        metavar="PATTERN",
        multiple=True,
        help="Keep only these ops: a name (TopKV2, nn.top_k), a glob or a group.",
    ),
    click.option(
        "--exclude",
        metavar="PATTERN",
        multiple=True,
        help="Leave out these ops, named as for --only.",
    ),
    click.option(
        "--target",
        type=click.Choice(TARGETS),
        help="Typed operands on opwright's runtime, or plain functions on tf.Tensor "
        f"that need only TensorFlow.  [default: {TARGETS[0]}]",
    ),
    click.option(
        "--library",
        metavar="PATH",
        multiple=True,
        help="The op library that implements the ops. It may be a pattern, and need "
        "not be built yet. An empty PATH means none.",
    ),
    click.option(
        "--loader",
        metavar="MODULE:FUNCTION",
        callback=refusing(loader_fault),
        help="Your own function that finds and loads an op library.",
    ),
    click.option(
        "--implementations",
        metavar="MODULE",
        callback=refusing(module_name_fault),
        help="The module with a Python function for each of your ops.",
    ),
    python_option,
)


_out_option = click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    callback=local_output,
    help=f"The folder that holds the package.  [default: {Settings.out}]",
)
_cpp_option = click.option(
    "--cpp",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=local_output,
    help="The generated C++ file that registers your ops with TensorFlow.",
)


def project_options(command: _Command) -> _Command:
    return source_options(_out_option(_cpp_option(command)))


def source_options(command: _Command) -> _Command:
    """All that decides a package but its folder."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def settings_from(flags: dict[str, Any], fallback: Settings | None = None) -> Settings:
    """The settings for the values of `project_options`."""
    settings = resolve_settings(**flags, fallback=fallback)
    if settings is None:
        raise click.UsageError(
            "No ops to work on. Pass --ops, or add [tool.opwright] to pyproject.toml."
        )
    return settings


def count_of_ops(count: int) -> str:
    return "1 op" if count == 1 else f"{count} ops"


def report(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        click.echo(diagnostic, err=True)
