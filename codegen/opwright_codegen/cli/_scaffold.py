"""`opwright scaffold`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._settings import Settings
from opwright_codegen.cli._output import local_output
from opwright_codegen.cli._project import project_options, settings_from
from opwright_codegen.emit.cpp import render_kernel
from opwright_codegen.op_model import package_of
from opwright_codegen.op_model.cpp import is_registered, kernel_of
from opwright_codegen.registry import Entry, did_you_mean, quoted, registry_of

_TENSORFLOW_FLAGS = (
    "$(python -c 'import tensorflow as tf; "
    "print(*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags())')"
)


@click.command()
@click.argument("name")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=local_output,
    help="The C++ file to write, which must not exist. Without it, print the kernel.",
)
@project_options
def command(name: str, output: Path | None, **flags: Any) -> None:
    """Write a C++ kernel for one of your ops, for you to fill in.

    NAME is the op's name in a graph (ZeroOut) or in Python (zero_out).
    """
    settings = settings_from(flags)
    entry = _entry_named(name, settings)
    kernel = kernel_of(entry, has_cpp=settings.cpp is not None)
    text = render_kernel(kernel, settings.header)
    if output is None:
        click.echo(text, nl=False)
    else:
        _create(output, text)
        click.echo(f"Wrote {output}.")
    click.echo(
        _next_steps(entry, output or Path("kernel.cc"), settings), err=not output
    )


def _entry_named(name: str, settings: Settings) -> Entry:
    registry = registry_of(settings)
    if name in registry.entries:
        return registry.entries[name]
    package = package_of(replace(settings, only=(), exclude=()), registry)
    by_name = {
        spelling: op.graph_name
        for op in package.ops
        for endpoint in op.endpoints
        for spelling in (endpoint.method_path, endpoint.class_path)
    }
    if name not in by_name:
        fix = did_you_mean(
            name, [*registry.entries, *by_name], "add it with `opwright new`"
        )
        raise InputError(Diagnostic(f"there is no op {quoted(name)}", fix=fix))
    return registry.entries[by_name[name]]


def _create(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(text.encode())
    except FileExistsError:
        message = "this file exists, and scaffold never writes over one"
        fix = "name another file, or leave out -o to print the kernel"
        raise InputError(Diagnostic(message, Location(str(path)), fix)) from None


def _next_steps(entry: Entry, kernel: Path, settings: Settings) -> str:
    files, steps = [str(kernel)], "Replace each line marked TODO"
    if entry.library:
        steps += f", add the file that registers the op in {entry.library.name}"
    elif is_registered(entry):
        files.append(entry.location.path)
    elif settings.cpp:
        files.append(str(settings.cpp))
        steps += ", run `opwright generate`"
    library = settings.library[0] if settings.library else "*"
    if any(sign in library for sign in "*?["):
        library = str(kernel.with_suffix(".so"))
    words = shlex.join(["g++", "-shared", "-fPIC", "-O2", *files, "-o", library])
    return f"{steps}, and compile:\n  {words} {_TENSORFLOW_FLAGS}"
