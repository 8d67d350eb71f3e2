"""Holds the Python functions of a project's ops against their OpDefs."""

import json
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from inspect import Parameter, Signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from opwright.wrapper import Implementation
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._settings import TENSORFLOW_TARGET, Settings
from opwright_codegen.op_model import Op, Package, Role
from opwright_codegen.registry import run_script

_CHILD = Path(__file__).with_name("_implementations_child.py")


def check_implementations(package: Package, settings: Settings) -> list[Diagnostic]:
    """An error for each function that does not fit, and a warning for each that is lacking."""
    ops = [op for op in package.ops if op.implementation]
    if not ops:
        return []
    leading = [] if settings.target == TENSORFLOW_TARGET else ["ops"]
    functions = _functions(settings)
    wanted = {op.implementation.name for op in ops if op.implementation}
    others = [name for name in functions if name not in wanted]
    return [
        diagnostic
        for op in ops
        for diagnostic in _op_diagnostics(op, leading, functions, others)
    ]


def implementation_faults(op: Op, found: Implementation | None) -> Iterator[str]:
    """Holds the function that a wrapper would look for against the settings."""
    if (found and (found.module, found.name, found.order)) != op.implementation:
        wanted = Implementation(*op.implementation) if op.implementation else "none"
        yield f"its function is {found or 'none'}, but the settings name {wanted}"


def _op_diagnostics(
    op: Op, leading: Sequence[str], functions: dict[str, Any], others: Sequence[str]
) -> Iterator[Diagnostic]:
    assert op.implementation
    module, name, _ = op.implementation
    positional = [*leading, *(arg.name for arg in op.inputs)]
    keywords = [attr.name for attr in op.attrs if attr.role is not Role.INFERRED]
    parameters = ", ".join([*positional, *["*"] * bool(keywords), *keywords])
    define = f"write `def {name}({parameters}):` in {module}"
    place, found = op.entry.location, functions.get(name)
    if name not in functions:
        if not op.entry.libraries:
            message = (
                f"{op.graph_name} has no library and no function, so it cannot run"
            )
            near = get_close_matches(name, others, 1)
            fix = f"{define}, or rename {near[0]}" if near else define
            yield Diagnostic(message, place, fix, "warning")
    elif problem := found is not None and _misfit(op, found, positional, keywords):
        message = f"function: {op.graph_name}: {module}.{name} {problem}"
        yield Diagnostic(message, place, define)


def _misfit(op: Op, found: Any, positional: list[str], keywords: list[str]) -> str:
    """Says why a function, as the child describes it, cannot take the op's calls."""
    if isinstance(found, str):
        return f"is a {found}, and no function"
    signature = Signature(
        [
            Parameter(name, kind, default=... if has_default else Parameter.empty)
            for name, kind, has_default in found
        ]
    )
    inferred = [x.name for x in op.attrs if x.role is Role.INFERRED]
    keywords = keywords + [name for name in inferred if name in signature.parameters]
    takes = f"takes {signature}".replace("=Ellipsis", "=...")
    try:
        bound = signature.bind(*positional, **{name: name for name in keywords})
    except TypeError as error:
        return f"{takes}: {error}"
    # An input may have any name, but not that of another.
    for parameter, argument in bound.arguments.items():
        if parameter in positional and argument in positional and parameter != argument:
            return f"{takes}, so '{parameter}' would get '{argument}'"
    return ""


def _functions(settings: Settings) -> dict[str, Any]:
    """What the child script says of each member of the project's module."""
    module = settings.implementations
    # A package of the other target needs opwright, which that interpreter may lack.
    python = settings.python if settings.target == TENSORFLOW_TARGET else None
    with TemporaryDirectory(prefix="opwright-") as scratch:
        answer = Path(scratch, "answer.json")
        folders = [str(settings.out.resolve()), str(Path.cwd())]
        ending = run_script(python, _CHILD, [str(answer), module, *folders])
        reply = json.loads(answer.read_bytes()) if answer.exists() else {}
    if "functions" in reply:
        functions: dict[str, Any] = reply["functions"]
        return functions
    problem, file, line = reply.get("error", [f"it {ending}", "", 0])
    place = Location(file, line or 0) if file else None
    fix = "" if file else f"put the module in {settings.out}, or install it"
    message = f"the implementations, {module}, do not import: {problem}"
    raise InputError(Diagnostic(message, place, fix))
