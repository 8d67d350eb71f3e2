"""`opwright generate`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._freshness import (
    inputs_digest,
    is_up_to_date,
    reads_a_library,
    with_cpp,
)
from opwright_codegen._manifest import Manifest, read_source
from opwright_codegen._settings import TARGETS, TENSORFLOW_TARGET, Settings
from opwright_codegen.cli._project import (
    count_of_ops,
    project_options,
    report,
    settings_from,
)
from opwright_codegen.registry import (
    Registry,
    registry_of,
    source_files,
    with_tensorflow_docs,
)

# A run that changes nothing ends before it has a use for these.
if TYPE_CHECKING:
    from opwright_codegen.emit import Output
    from opwright_codegen.emit.cpp import CppFile
    from opwright_codegen.op_model import Package

_PATHS_SHOWN = 10


@click.command()
@project_options
@click.option(
    "--only-used-by",
    "models",
    metavar="MODEL",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Keep only the ops that this graph or SavedModel uses.",
)
@click.option(
    "--docs",
    type=click.Choice(["tensorflow"]),
    help="Add the installed TensorFlow's longer prose to the docstrings.",
)
@click.option(
    "--no-format", is_flag=True, help="Skip black, and leave some lines long."
)
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing, and exit with 1 if a run would change a file.",
)
@click.option(
    "--force", is_flag=True, help="Replace generated files that were edited by hand."
)
@click.option(
    "--then-check",
    is_flag=True,
    help="Go on to check the wrappers that have changed since they last passed.",
)
def command(
    models: tuple[Path, ...],
    docs: str | None,
    no_format: bool,
    check: bool,
    force: bool,
    then_check: bool,
    **flags: Any,
) -> None:
    """Write a typed package of op wrappers to DIR/NAME."""
    # These flags pick from, or add to, TensorFlow's ops, which need no project.
    needs_no_project = models or docs or flags["only"] or flags["exclude"]
    settings = settings_from(flags, _bundled.SETTINGS if needs_no_project else None)
    folder = settings.package_folder
    if settings.cpp:
        _refuse_unfit_cpp(settings.cpp, settings)
    # A library's bytes differ from build to build, and the manifest must not.
    is_in_files = not (docs or models or reads_a_library(settings))
    inputs = inputs_digest(settings, formatted=not no_format) if is_in_files else ""
    cpp_text = read_source(settings.cpp) if settings.cpp else None
    is_fresh = is_up_to_date(folder, with_cpp(inputs, cpp_text))
    if is_fresh:
        click.echo(f"{folder} is up to date.")
        if not then_check:
            return

    from opwright_codegen.op_model import package_of

    registry = registry_of(settings)
    if models:
        settings = replace(settings, only=(*settings.only, *_used_by(models, registry)))
    package = package_of(settings, registry)
    if not is_fresh:
        warnings = (*registry.warnings, *package.warnings)
        report(warnings)
        cpp = (
            _cpp_file(settings.cpp, registry, settings.header) if settings.cpp else None
        )
        inputs = with_cpp(inputs, cpp.text if cpp else None)
        origin = Manifest(
            inputs="" if warnings else inputs,  # So that the next run warns again.
            only=settings.only,
            exclude=settings.exclude,
            target=settings.target or TARGETS[0],
            entries={op.graph_name: op.entry.digest for op in package.ops},
        )
        documented = package
        if docs:
            with_docs = with_tensorflow_docs(registry, settings.python)
            documented = package_of(settings, with_docs)
        output = _output(documented, settings, origin, formatted=not no_format)
        if check:
            if cpp and cpp.is_pending(force=True):
                raise _stale(cpp.path, "this file")
            _refuse_pending(folder, output.pending())
            click.echo(f"{folder} is up to date.")
        else:
            _write(output, cpp, force=force)
    if then_check:
        from opwright_codegen.cli._check import check_what_changed

        check_what_changed(package, settings)


def _output(
    package: "Package", settings: Settings, origin: Manifest, *, formatted: bool
) -> "Output":
    from opwright_codegen.emit import Output, render, render_functions

    folder, is_plain = settings.package_folder, settings.target == TENSORFLOW_TARGET
    sources = (render_functions if is_plain else render)(package, folder)
    return Output(sources, folder, origin, settings.header, formatted)


def _refuse_unfit_cpp(path: Path, settings: Settings) -> None:
    if path.suffix not in (".cc", ".cpp", ".cxx"):
        message = "cpp names a C++ file, whose name ends in .cc, .cpp or .cxx"
        raise InputError(
            Diagnostic(message, Location(str(path)), "give a name such as ops.cc")
        )
    sources = source_files((*settings.ops, *settings.api, *settings.shapes))
    if path.resolve() in (source.resolve() for source in sources):
        message = "cpp would write this file, but it is one of the sources"
        raise InputError(
            Diagnostic(message, Location(str(path)), "give cpp another file")
        )


def _cpp_file(path: Path, registry: Registry, header: str) -> "CppFile":
    from opwright_codegen.emit.cpp import CppFile, render_registrations
    from opwright_codegen.op_model.cpp import registrations_of

    return CppFile(path, render_registrations(registrations_of(registry), header))


def _write(output: "Output", cpp: "CppFile | None", *, force: bool) -> None:
    # Either may refuse, and then neither is written.
    is_cpp_pending = cpp and cpp.is_pending(force=force)
    changes = output.write(force=force)
    report(changes.warnings)
    if cpp and is_cpp_pending:
        cpp.write()
        click.echo(f"Wrote {cpp.path}.")
    if changes.is_none:
        click.echo(f"{output.folder} is up to date.")
        return
    click.echo(
        f"Generated {count_of_ops(len(output.origin.entries))} in {output.folder}: "
        f"{changes.written} files written, {changes.removed} removed."
    )


def _refuse_pending(folder: Path, paths: list[str]) -> None:
    if paths:
        shown = ", ".join(paths[:_PATHS_SHOWN])
        if len(paths) > _PATHS_SHOWN:
            shown += f" and {len(paths) - _PATHS_SHOWN} more"
        raise _stale(folder, shown)


def _stale(path: Path, what: str) -> InputError:
    fix = "run `opwright generate`, with the releases of opwright and black used here"
    return InputError(
        Diagnostic(f"a run would change {what}", Location(str(path)), fix)
    )


def _used_by(models: Iterable[Path], registry: Registry) -> list[str]:
    from opwright_codegen.model_tools import read_model, used_ops

    names: set[str] = set()
    for path in models:
        used = used_ops(read_model(path))
        if unknown := sorted(used - registry.entries.keys()):
            message = f"the registry lacks these ops of the model: {', '.join(unknown)}"
            fix = "add their OpDefs, or their op library, with --ops"
            raise InputError(Diagnostic(message, Location(str(path)), fix))
        if not used:
            raise InputError(Diagnostic("the model uses no op", Location(str(path))))
        names |= used
    return sorted(names)
