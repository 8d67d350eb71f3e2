"""What `opwright decompile` writes calls to: the parts of a graph that no op expresses.

Where a function takes `rest`, that is protobuf text for the fields of the message that
have no parameter.
"""

from opwright.exact._functions import Definition, begin, call, function, ref
from opwright.exact._nodes import annotate, close_loop, tensor

__all__ = [
    "Definition",
    "annotate",
    "begin",
    "call",
    "close_loop",
    "function",
    "ref",
    "tensor",
]
