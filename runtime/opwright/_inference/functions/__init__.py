"""The functions that a rule may call: every public one of these modules.

A function's annotations say what a rule may pass to it. Generated packages name these
functions, so none may go, or change its parameters. The generator's `WORDINGS` says how
a docstring puts each.
"""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from opwright._inference.functions import (
    arrays,
    containers,
    indexing,
    matrices,
    values,
    windows,
)

BY_NAME: Mapping[str, Callable[..., Any]] = {
    name: function
    for module in (values, arrays, indexing, matrices, windows, containers)
    for name, function in vars(module).items()
    if isinstance(function, FunctionType)
    and function.__module__ == module.__name__
    and not name.startswith("_")
}
