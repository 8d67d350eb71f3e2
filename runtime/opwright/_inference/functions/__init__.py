"""The functions that a rule may call: every public one of these modules.

A function's annotations say what a rule may pass to it. Generated packages name these
functions, so none may go, or change its parameters. The generator's `WORDINGS` says how
a docstring puts each.
"""

from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import Any

from opwright._inference.functions import (
    arrays,
    containers,
    indexing,
    matrices,
    values,
    windows,
)


def public_functions(*modules: ModuleType) -> Mapping[str, Callable[..., Any]]:
    """The public functions that the modules define, by name."""
    return {
        name: function
        for module in modules
        for name, function in vars(module).items()
        if isinstance(function, FunctionType)
        and function.__module__ == module.__name__
        and not name.startswith("_")
    }


BY_NAME = public_functions(values, arrays, indexing, matrices, windows, containers)
