"""A function, as the value of a `func` attr."""

from collections.abc import Mapping

from opwright_proto.function_pb2 import FunctionDef


class Function:
    """A `FunctionDef` and those that it calls. `ops.function` makes one.

    Attributes:
        name: Its name in a graph's function library.
    """

    def __init__(self, name: str, definitions: Mapping[str, FunctionDef]) -> None:
        self.name = name
        # Callees come before their callers.
        self._definitions = definitions

    def __repr__(self) -> str:
        return f"<Function {self.name}>"
