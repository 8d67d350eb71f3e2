"""The few ops that the runtime builds by itself, from an extract of the registry."""

import os
from functools import cache
from typing import Any

from opwright._calls._results import op_class_for
from opwright._schema._spec import OpSpec

# A line for each op: its name, its shape rule and its OpDef, with tabs between them.
EXTRACT = os.path.join(os.path.dirname(__file__), "builtin_ops.tsv")


@cache
def get(name: str) -> Any:
    """An op class to pass to `build`. Raises `KeyError` for any other op."""
    with open(EXTRACT, encoding="utf-8") as lines:
        line = next((line for line in lines if line.startswith(f"{name}\t")), None)
    if line is None:
        raise KeyError(name)
    _, rule, op_def = line.split("\t")
    return op_class_for(OpSpec(op_def, shape=rule))


# So this module can stand in for a generated package.
op_class = get
