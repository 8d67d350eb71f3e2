"""The names that a node may have, and those that an op's method may not."""

import re

NODE_NAME = re.compile(r"[A-Za-z0-9.][\w./-]*(>[A-Za-z0-9.][\w./-]*)*", re.ASCII)

# An op whose method would take one of these gets a trailing underscore.
HELPER_NAMES = frozenset(
    [
        "scope",
        "with_name",
        "with_sub_scope",
        "with_device",
        "with_control_dependencies",
        "constant",
        "zeros",
        "ones",
        "variable",
        "asset",
        "function",
        "call",
        "cond",
        "while_loop",
    ]
)
