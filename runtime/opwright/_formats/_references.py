"""How a node names its inputs, and a signature the parts of a value."""

from __future__ import annotations

from typing import NamedTuple


class Reference(NamedTuple):
    """An input of a node.

    A graph spells `node` and `node:1`. A function spells `parameter`, `parameter:1`,
    `node:output` for all of an output's tensors, and `node:output:1`. Both spell `^node`.

    Attributes:
        position: None where the spelling has none, which in a graph means 0.
        output: The name of an output arg. Only a function's references have one.
    """

    node: str
    position: int | None = None
    output: str | None = None
    is_control: bool = False

    @classmethod
    def parse(cls, text: str) -> Reference:
        """Raises `ValueError` for text that is none of the spellings."""
        if ":" not in text:
            return cls(text[1:], None, None, True) if text[:1] == "^" else cls(text)
        node, *path = text.split(":", 3)
        position = int(path.pop()) if _is_position(path[-1]) else None
        output = path.pop() if path and path[-1].isidentifier() else None
        if path or node[:1] in ("", "^"):
            raise ValueError(
                f"{text!r} does not name a tensor, as 'node' and 'node:1' do."
            )
        return cls(node, position, output)

    def __str__(self) -> str:
        if self.is_control:
            return f"^{self.node}"
        text = self.node if self.output is None else f"{self.node}:{self.output}"
        return text if self.position is None else f"{text}:{self.position}"


def node_of(text: str) -> str:
    """The node or parameter that any spelling names. It is quick, and never fails."""
    return text.removeprefix("^").partition(":")[0]


def _is_position(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 18


# The parts of a sparse value. A signature calls them such as "x.values".
SPARSE_PARTS = ("indices", "values", "dense_shape")


def row_splits_part(level: int) -> str:
    """The name of a ragged value's splits, counted from its outermost axis."""
    return f"row_splits_{level}" if level else "row_splits"
