"""Imports the package in one folder, whatever else of that name is installed."""

import importlib.util
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from opwright import ShapeWarning
from opwright_codegen._diagnostics import Diagnostic, InputError, Location

REGENERATE = "run `opwright generate`"

# Generated packages import their own modules relatively, so any name will do.
_ALIAS = "_opwright_checked"


@contextmanager
def imported(folder: Path, stand_ins: Mapping[str, ModuleType]) -> Iterator[ModuleType]:
    """The package, with `stand_ins` in place of its modules of those names."""
    spec = importlib.util.spec_from_file_location(
        _ALIAS, folder.resolve() / "__init__.py"
    )
    assert spec and spec.loader
    package = sys.modules[_ALIAS] = importlib.util.module_from_spec(spec)
    sys.modules.update((f"{_ALIAS}.{name}", x) for name, x in stand_ins.items())
    try:
        try:
            spec.loader.exec_module(package)
        except Exception as error:
            message = f"the package does not import: {describe(error, folder)}"
            location = Location(str(folder))
            raise InputError(Diagnostic(message, location, REGENERATE)) from None
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            # The sample calls have attrs of the right kinds, but make no sense.
            warnings.simplefilter("ignore", ShapeWarning)
            yield package
    finally:
        for name in [name for name in sys.modules if name.split(".")[0] == _ALIAS]:
            del sys.modules[name]


def describe(error: Exception, folder: Path) -> str:
    return f"{type(error).__name__}: {error}".replace(_ALIAS, folder.name)
