"""Every rule that turns a registry's name into a Python identifier.

A new reserved name shifts the name of some user's op, so it needs a line in the changelog.
"""

import keyword
import re
from collections.abc import Collection
from functools import cache

from opwright._schema import HELPER_NAMES

KEYWORDS = frozenset(keyword.kwlist)
RESERVED_PARAMETERS = KEYWORDS | {"self", "scope", "options", "name"}
RESERVED_ON_OPS = KEYWORDS | HELPER_NAMES
RESERVED_TOP_GROUPS = RESERVED_ON_OPS | {"op_class"}
# The module of the kinds of handle, in the runtime and in a generated package.
HANDLES = "handles"

# Shortcuts and outputs live on the op class, whose base depends on its outputs.
_ON_EVERY_CLASS = RESERVED_PARAMETERS | {
    *("create", "op_def", "op", "numpy", "expect", "inputs", "attrs"),
    *("OP_NAME", "Options"),
}
RESERVED_ON_OPERAND = _ON_EVERY_CLASS | {"dtype", "shape", "static_shape"}
RESERVED_ON_OUTPUTS = _ON_EVERY_CLASS | {"count", "index"}
RESERVED_ON_LIST = RESERVED_ON_OPERAND | RESERVED_ON_OUTPUTS
RESERVED_ON_OPERATION = RESERVED_ON_OPERAND | {
    *("type", "device", "outputs", "control_inputs")
}

# Single words whose capitals would otherwise split them.
_VOCABULARY = ("DTensor", "NGrams", "WebP")
_WORD = re.compile(
    rf"""(?: {"|".join(_VOCABULARY)}
        | [A-Z]?[a-z]+
        | [A-Z]+? (?= V\d | [A-Z][a-z] | [^A-Z] | $)  # An acronym.
        | (?=\d)
    )
    (?: \d+ (?: D(?![a-z]) | [a-z]* ) )*  # Digits stay with their word: conv2d, log1p.
    """,
    re.VERBOSE | re.ASCII,
)
# A namespace's end, or a capital beside a small letter, unless it starts a name.
_LOADER_JOINT = re.compile(r">|(?<=[a-z])(?=[A-Z])|(?<=[^>])(?=[A-Z][a-z])")


@cache
def snake_case(name: str) -> str:
    """`TopKV1` gives `top_k_v1`."""
    snake = "_".join(_WORD.findall(name)).lower()
    return snake if snake[:1].isalpha() else f"op{snake}"


def loader_case(op_name: str) -> str:
    """What `tf.load_op_library` calls an op's function: `IO>NV12` gives `io_nv12`."""
    return _LOADER_JOINT.sub("_", op_name).lower()


@cache
def pascal_case(name: str) -> str:
    """`erfinv` gives `Erfinv`, and `Lab>Twice` gives `LabTwice`."""
    pascal = "".join(w[0].upper() + w[1:] for w in re.findall("[A-Za-z0-9]+", name))
    return pascal if pascal[:1].isalpha() else f"Op{pascal}"


@cache
def identifier(name: str) -> str:
    """An arg's own name, where that is a public ASCII identifier."""
    safe = re.sub("[^A-Za-z0-9_]", "_", name).lstrip("_")
    return safe if safe[:1].isalpha() else f"arg{safe}"


def free_name(name: str, *taken: Collection[str]) -> str:
    while any(name in names for names in taken):
        name += "_"
    return name
