"""The `opwright` command. Each subcommand is the `command` of the module `_<name>`."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from opwright_codegen._diagnostics import Diagnostic, InputError, Location

__all__ = ["main"]

_COMMANDS = (
    "generate",
    "check",
    "verify",
    "validate",
    "diff",
    "dump",
    "new",
    "scaffold",
    "show",
    "search",
    "docs",
    "inspect",
    "freeze",
    "lint",
    "decompile",
    "devices",
)


class _Commands(click.Group):
    """Loads a subcommand when it is asked for, and turns bad input into exit 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}._{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(error, err=True)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader has gone, as after `| head`.
        except OSError as error:
            place = Location(str(error.filename)) if error.filename else None
            click.echo(Diagnostic(error.strerror or str(error), place), err=True)
        ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="opwright")
def main() -> None:
    """Turn TensorFlow OpDefs into typed Python wrappers."""
    # A command builds many objects that last until it ends, and few cycles.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # Or Python searches them all for cycles as it ends.
