"""An op as plain text."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Listing:
    """All that is shown of an op, and all that it is found by.

    Attributes:
        name: Its method, `nn.top_k`; or its class, `nn.TopKV1`, if it is hidden.
        aliases: Its other endpoints, in the same form.
        full_names: Every dotted path that leads to it.
        short_names: Its graph name and its classes' names.
        name_words: Its names, with the words in them set apart.
        signature: The one that admits every call. The docstring has the exact dtypes.
    """

    graph_name: str
    name: str
    group: str
    aliases: Sequence[str]
    full_names: Sequence[str]
    short_names: Sequence[str]
    name_words: str
    is_hidden: bool
    is_deprecated: bool
    summary: str
    import_line: str
    signature: str
    docstring: str
