"""The generator behind the `opwright` command, and builders of the OpDefs that it reads."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["ArgDefBuilder", "OpDefBuilder", "OpDefError"]

if TYPE_CHECKING:
    from opwright_codegen.registry import ArgDefBuilder, OpDefBuilder, OpDefError
else:
    # Every run of the command imports this package, and `--help` needs no protobuf.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.registry"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
