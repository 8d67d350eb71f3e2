"""`opwright devices`."""

import click

from opwright import ArgumentError
from opwright.remote import Remote, RemoteError
from opwright_codegen._diagnostics import Diagnostic, InputError


@click.command()
@click.argument("address", metavar="HOST:PORT")
@click.option(
    "--timeout",
    type=float,
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the server.",
)
def command(address: str, timeout: float) -> None:
    """List the devices of a TensorFlow server."""
    try:
        with Remote(address, timeout=timeout) as remote:
            devices = remote.devices
    except ArgumentError as error:
        raise click.UsageError(str(error)) from None
    except (RemoteError, ModuleNotFoundError) as error:
        raise InputError(Diagnostic(str(error))) from None
    rows = [("NAME", "TYPE", "MEMORY", "INCARNATION")] + [
        (d.name, d.type, f"{d.memory_limit / 2**20:.0f} MiB", f"{d.incarnation:016x}")
        for d in devices
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
