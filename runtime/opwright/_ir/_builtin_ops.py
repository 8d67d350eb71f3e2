"""The few ops that the runtime builds by itself, from an extract of the registry."""

import os
from functools import cache
from typing import Any

from opwright._ir._results import op_class_for
from opwright._schema._spec import OpSpec

# A line for each op: its name, shape rule, CPU kernels, kinds of handle and OpDef, with
# tabs between them. Kinds read "table_handle=Table ...".
# Kernels are left out if any call has one, and else read "T=Floating Bool;U=Int32|T=...".
EXTRACT = os.path.join(os.path.dirname(__file__), "builtin_ops.tsv")


@cache
def get(name: str) -> Any:
    """An op class to pass to `build`. Raises `KeyError` for any other op."""
    with open(EXTRACT, encoding="utf-8") as lines:
        line = next((line for line in lines if line.startswith(f"{name}\t")), None)
    if line is None:
        raise KeyError(name)
    _, rule, kernels, kinds, op_def = line.split("\t")
    cpu_kernels = [
        dict(limit.split("=") for limit in kernel.split(";"))
        for kernel in filter(None, kernels.split("|"))
    ]
    handles = dict(kind.split("=") for kind in kinds.split())
    spec = OpSpec(op_def, handles=handles, shape=rule, cpu_kernels=cpu_kernels or None)
    return op_class_for(spec)


# So this module can stand in for a generated package.
op_class = get
