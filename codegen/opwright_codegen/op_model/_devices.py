"""Where an op runs and whether it has a gradient, for its docstring and its errors."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations

from opwright._schema import DTYPE_FAMILIES, DTYPES_BY_ENUM, one_of
from opwright_codegen.op_model._namespace import union_members
from opwright_codegen.op_model._op import Op
from opwright_codegen.op_model._prose import listed
from opwright_codegen.registry import Kernels, allowed_dtypes, type_attrs
from opwright_proto.api_def_pb2 import ApiDef
from opwright_proto.types_pb2 import DT_BOOL, DT_STRING

_ALL = frozenset(DTYPES_BY_ENUM)
# Nearly every op lacks a kernel for some other dtype on a GPU, or in XLA.
_EVERYDAY = frozenset(
    dtype.enum
    for family in ("Floating", "Integer", "ComplexFloating")
    for dtype in DTYPE_FAMILIES[family]
) | {DT_BOOL, DT_STRING}
_OUTCOMES = {
    ApiDef.Failure.NONE: "fails",
    ApiDef.Failure.ONEDNN: "needs oneDNN",
    ApiDef.Failure.ONEDNN_IN_A_GRAPH: "needs oneDNN and a graph",
}


def where_it_runs(op: Op) -> str:
    """Its devices, and the dtypes that they lack, and what fails; "" if not known."""
    kernels = op.entry.kernels
    if kernels is None:
        return ""
    having = [device for device, each in kernels.by_device.items() if each]
    lacking = [device for device in kernels.by_device if device not in having]
    sentences = []
    failures = op.entry.api_def.cpu_failure if "cpu" in having else ()
    never_runs = any(not (each.attr or each.remedy) for each in failures)
    if never_runs:
        having.remove("cpu")
    if having:
        runs = f"Runs on {listed([each.upper() for each in having])}"
        if removed_in := op.entry.op_def.deprecation.version:
            runs += f", but only in a graph older than version {removed_in}"
        sentences.append(f"{runs}.")
    if "cpu" in lacking:
        none = "CPU" if having else one_of(each.upper() for each in lacking)
        sentences += [f"No {none} kernel.", op.entry.api_def.without_kernel.strip()]
    gaps: defaultdict[tuple[bool, str], list[str]] = defaultdict(list)
    for device in having:
        for gap in _gaps(op, kernels, device):
            gaps[gap].append(device.upper())
    for (is_missing, dtypes), devices in gaps.items():
        sentences.append(
            f"No {one_of(devices)} kernel for {dtypes}."
            if is_missing
            else f"On {listed(devices)} only {dtypes}."
        )
    if never_runs:
        sentences.append("Its CPU kernel always fails.")
    elif "cpu" in having:
        sentences += [*_tied_dtypes(op, kernels), *_cpu_failures(op, kernels)]
    return " ".join(filter(None, sentences))


def gradient_sentence(op: Op, *, on_a_tape_only: bool = False) -> str:
    """Whether a tape and `opwright_grad` differentiate it; "" if that is not known."""
    on_a_tape = op.entry.kernels.has_gradient if op.entry.kernels else None
    if on_a_tape is None or not (op.inputs and op.outputs):
        return ""
    api = op.entry.api_def
    is_stated = api.HasField("has_gradient_rule") and not on_a_tape_only
    if not is_stated or api.has_gradient_rule == on_a_tape:
        return f"It has {'a' if on_a_tape else 'no'} gradient."
    if on_a_tape:
        return "It has a gradient under `tf.GradientTape`, but none in `opwright_grad`."
    return "It has a gradient in `opwright_grad`."


def cpu_kernels(op: Op) -> list[dict[str, str]] | None:
    """As `OpSpec` takes them."""
    kernels = op.entry.kernels.by_device.get("cpu") if op.entry.kernels else None
    if kernels is None or not all(kernels):
        return None
    attrs = [attr.name for attr in type_attrs(op.entry.op_def)]
    return [
        {a: " ".join(_names(kernel[a] & _ALL)) for a in attrs if a in kernel}
        for kernel in kernels
        if all(dtypes & _ALL for dtypes in kernel.values())
    ]


def without_cpu_kernel(op: Op) -> str:
    """Where it runs instead, and what else to use."""
    by_device = op.entry.kernels.by_device if op.entry.kernels else {}
    having = [device.upper() for device, each in by_device.items() if each]
    where = f"It runs on {listed(having)}. " if having else ""
    return " ".join(f"{where}{op.entry.api_def.without_kernel}".split())


def _gaps(op: Op, kernels: Kernels, device: str) -> Iterator[tuple[bool, str]]:
    """For each type attr with a gap, the dtypes that are missing, or else the others."""
    attrs = type_attrs(op.entry.op_def)
    subjects: defaultdict[tuple[bool, str], list[str]] = defaultdict(list)
    for attr in attrs:
        allowed, taken = (
            allowed_dtypes(attr) & _ALL,
            kernels.dtypes(device, attr) & _ALL,
        )
        is_exact = device == "cpu" and attr.HasField("allowed_values")
        missing = allowed - taken if is_exact else (allowed - taken) & _EVERYDAY
        if missing:
            is_missing = len(_names(missing)) <= len(_names(taken))
            dtypes = one_of(_names(missing if is_missing else taken))
            subjects[is_missing, dtypes].append(f"`{_subject(op, attr.name)}`")
    for (is_missing, dtypes), names in subjects.items():
        subject = one_of(names) if is_missing else listed(names)
        yield is_missing, f"{dtypes} in {subject}" if len(attrs) > 1 else dtypes


def _tied_dtypes(op: Op, kernels: Kernels) -> Iterator[str]:
    """For each two type attrs that take several dtypes, but only the same in both."""
    for pair in combinations((a.name for a in type_attrs(op.entry.op_def)), 2):
        taken = {
            (kernel.get(pair[0], _ALL), kernel.get(pair[1], _ALL))
            for kernel in kernels.by_device["cpu"]
        }
        if len(taken) > 1 and all(a == b and len(a) == 1 for a, b in taken):
            names = listed([f"`{_subject(op, name)}`" for name in pair])
            yield f"On CPU {names} must be of one dtype."


def _cpu_failures(op: Op, kernels: Kernels) -> Iterator[str]:
    """What the registry knows to fail although a kernel is listed for it."""
    attrs = {attr.name: attr for attr in type_attrs(op.entry.op_def)}
    cases: defaultdict[str, list[str]] = defaultdict(list)
    for failure in op.entry.api_def.cpu_failure:
        outcome = _OUTCOMES[failure.remedy]
        if not failure.attr:
            yield f"On CPU it {outcome}."
            continue
        subject = f"`{_subject(op, failure.attr)}`"
        if failure.value:
            values = one_of(f'"{value}"' for value in failure.value)
            cases[outcome].append(f"{values} in {subject}")
        elif not failure.dtype:
            cases[outcome].append(f"{subject} above {failure.above}")
        else:
            taken = kernels.dtypes("cpu", attrs[failure.attr]) & _ALL
            dtypes, others = taken & {*failure.dtype}, taken - {*failure.dtype}
            if not failure.remedy and 0 < len(_names(others)) < len(_names(dtypes)):
                outcome, dtypes = "works only", others
            if dtypes:
                where = f" in {subject}" if len(attrs) > 1 else ""
                cases[outcome].append(one_of(_names(dtypes)) + where)
    for outcome, each in cases.items():
        yield f"On CPU it {outcome} for {', and for '.join(each)}."


@cache
def _names(dtypes: frozenset[int]) -> tuple[str, ...]:
    return union_members(frozenset(DTYPES_BY_ENUM[number] for number in dtypes))


def _subject(op: Op, attr_name: str) -> str:
    """What a caller knows an attr by."""
    for arg in op.inputs:
        if attr_name in (arg.spec.type_attr, arg.spec.type_list_attr):
            return arg.name
    return op.spec.attrs[attr_name].label
