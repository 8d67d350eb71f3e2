"""What to tell a user whose op failed for want of a CPU kernel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress

from opwright._formats import DeviceName
from opwright._ir._operation import Operation
from opwright._schema._binding import Binding
from opwright._schema._dtypes import ALL, FAMILIES, DType, in_order, shortest_names
from opwright._schema._errors import one_of
from opwright._schema._walk import walk

_Limits = Mapping[str, frozenset[type[DType]]]
_BY_NAME = {**{repr(dtype): frozenset([dtype]) for dtype in ALL}, **FAMILIES}


def with_kernel_advice(op: Operation, message: str) -> str:
    """TensorFlow's message, after our advice if the op, or one that it calls, has no kernel."""
    # A loaded node of an op that no package has cannot be decoded, and gets no advice.
    with suppress(ValueError):
        for each in filter(_is_for_a_cpu, walk([op], _called)):
            if advice := _advice(each._binding):
                return f"{advice}\nTensorFlow says: {message}"
    return message


def _called(op: Operation) -> Iterable[Operation]:
    return (step for function in op._functions() for step in function._body.steps)


def _is_for_a_cpu(op: Operation) -> bool:
    return DeviceName.parse(op.device).type in (None, "CPU")


def _advice(binding: Binding) -> str:
    spec = binding.spec
    if spec.cpu_kernels is None:
        return ""
    if not spec.cpu_kernels:
        return f"{spec} has no CPU kernel. {spec.without_kernel}".strip()
    kernels = [_limits(kernel) for kernel in spec.cpu_kernels]
    misfits = [_misfits(binding, kernel) for kernel in kernels]
    nearest = min(misfits, key=len)
    if not nearest:
        return ""
    alike = [k for k, each in zip(kernels, misfits, strict=True) if each == nearest]
    lacking, taken = [], []
    for name, dtypes in nearest.items():
        # Kernels that differ in two attrs do not take every pairing of their dtypes.
        choices = (k[name] for k in (alike if len(nearest) == 1 else alike[:1]))
        subject = _subject(binding, name)
        lacking.append(f"{one_of(map(repr, dtypes))} in {subject}")
        taken.append(
            f"{one_of(shortest_names(frozenset().union(*choices)))} in {subject}"
        )
    return (
        f"{spec} has no CPU kernel for {' and '.join(lacking)}. "
        f"It has one for {', with '.join(taken)}."
    )


def _limits(kernel: Mapping[str, str]) -> _Limits:
    return {
        attr: frozenset().union(*(_BY_NAME[name] for name in names.split()))
        for attr, names in kernel.items()
    }


def _misfits(binding: Binding, kernel: _Limits) -> dict[str, tuple[type[DType], ...]]:
    """For each type attr that the kernel refuses, the dtypes that it refuses."""
    misfits = {}
    for name, taken in kernel.items():
        value = binding.attrs[name]
        given = value if binding.spec.attrs[name].is_list else [value]
        if refused := {*given} - taken:
            misfits[name] = in_order(refused)
    return misfits


def _subject(binding: Binding, attr: str) -> str:
    """The argument that a caller knows a type attr by."""
    inputs = (x for x in binding.spec.inputs if attr in (x.type_attr, x.type_list_attr))
    return repr(next((x.label for x in inputs), binding.spec.attrs[attr].label))
