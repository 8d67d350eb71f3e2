"""Loads a package's op libraries ahead of their ops' first run."""

from importlib import import_module
from types import ModuleType

from opwright._schema._errors import ArgumentError, brief
from opwright.eager._requirement import require_tensorflow


def load_libraries(package: ModuleType) -> None:
    """Loads a generated package's op libraries, as `tf.saved_model.load` needs.

    Running an op, eagerly or in a `Session`, loads its library too.

    Raises:
        FileNotFoundError: If a library is missing.
        RuntimeError: If a library's op is not the one that its wrapper was made for.
    """
    if not (isinstance(package, ModuleType) and hasattr(package, "op_class")):
        raise ArgumentError(
            f"load_libraries takes a generated package, but got {brief(package)}. One "
            "of the target tensorflow has a `load_libraries()` of its own."
        )
    require_tensorflow("load_libraries")
    from opwright.eager._registration import load_library

    for name in import_module("._index", package.__name__)._CLASSES:
        load_library(package.op_class(name)._spec)
