"""What generated packages import. It is no API for hand-written code.

A generated package keeps working with every later runtime, so nothing here may go or
change its meaning. Raise `FORMAT` when generated code starts to need something new.
"""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from opwright._calls._build import build
from opwright._calls._options import OpOptions
from opwright._ir._operation import Fields
from opwright._ir._results import ListOutput, NoOutput, OneOutput, OpClass, Outputs
from opwright._ops._base import BaseOps, OpGroup
from opwright._ops._guards import GuardedSpec as OpSpec
from opwright._schema import _origin
from opwright._schema._literal_types import TensorLike
from opwright._schema._shapes import Shape
from opwright._schema.implementations import Implementation
from opwright._schema.libraries import Library
from opwright_proto.tensor_pb2 import TensorProto

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = [
    "FORMAT",
    "Array",
    "BaseOps",
    "Fields",
    "Implementation",
    "Library",
    "ListOutput",
    "NoOutput",
    "OneOutput",
    "OpClass",
    "OpGroup",
    "OpOptions",
    "OpSpec",
    "Outputs",
    "Shape",
    "TensorValue",
    "Untyped",
    "build",
    "find_op_class",
    "lazy_members",
    "register_package",
]

FORMAT = 3

# A tensor attr, as it is passed and as it is read back.
TensorValue: TypeAlias = TensorLike | TensorProto
Array: TypeAlias = "NDArray[Any]"


class Untyped(Protocol):
    """An `Operand[Any]`. No operand of a known dtype fits it.

    It admits nothing that `Operand[T]` does not, and is there for mypy. After an error
    in `sub(floats, ints)`, an enclosing `sin(...)` expects `Operand[Any]`. With that as
    its only hint, mypy would try the inner call again with `Any`, and drop the error.
    """

    def _element(self) -> None: ...


def register_package(name: str, init_file: str, format_version: int) -> None:
    """Called first by a generated package, with the `FORMAT` that it was made for."""
    if format_version > FORMAT:
        raise ImportError(
            f"{name} was generated for a newer opwright runtime (format "
            f"{format_version}; this one reads up to {FORMAT}). Upgrade opwright, or "
            "run `opwright generate` again with this release."
        )
    _origin.hide_package(init_file)


def lazy_members(
    module_name: str, members: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A module's `__getattr__` and `__dir__`.

    Args:
        module_name: The module's `__name__`.
        members: From each name to "module" or "module:attribute", relative to it.
    """
    namespace = vars(sys.modules[module_name])

    def get(name: str) -> Any:
        if name not in members:
            raise AttributeError(f"module '{module_name}' has no attribute '{name}'")
        namespace[name] = _load(module_name, members[name])
        return namespace[name]

    return get, lambda: sorted({*namespace, *members})


def find_op_class(package: str, index: Mapping[str, str], name: str) -> type[OpClass]:
    """Looks a graph op's name up in a package's index of "module:attribute"."""
    if name not in index:
        from difflib import get_close_matches

        hints = "".join(
            f" Did you mean {n}?" for n in get_close_matches(name, index, 1)
        )
        raise KeyError(f"{package} has no op named {name!r}.{hints}")
    op_class: type[OpClass] = _load(package, index[name])
    return op_class


def _load(package: str, target: str) -> Any:
    module_name, _, attribute = target.partition(":")
    module = import_module(module_name, package)
    return getattr(module, attribute) if attribute else module
