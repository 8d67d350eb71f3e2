"""Copies the ops that the runtime builds by itself from the generated package.

To add one, put its name on a line of the extract, and run `make builtin-ops`.
"""

from pathlib import Path

from google.protobuf import text_format

from opwright._ir._builtin_ops import EXTRACT
from opwright._schema import OpSpec
from opwright_tf import op_class


def extract() -> str:
    names = [line.split()[0] for line in Path(EXTRACT).read_text("utf-8").splitlines()]
    specs = [op_class(name)._spec for name in sorted(names)]
    return "".join(
        f"{spec.name}\t{' '.join(spec.shape_rule.split())}\t{_kernels(spec)}\t"
        f"{_handles(spec)}\t{text_format.MessageToString(spec.op_def, as_one_line=True)}\n"
        for spec in specs
    )


def _kernels(spec: OpSpec) -> str:
    kernels = spec.cpu_kernels or ()
    return "|".join(";".join(map("=".join, kernel.items())) for kernel in kernels)


def _handles(spec: OpSpec) -> str:
    args = (*spec.inputs, *spec.outputs)
    return " ".join(f"{arg.name}={arg.handle}" for arg in args if arg.handle)


if __name__ == "__main__":
    Path(EXTRACT).write_text(extract(), "utf-8")
