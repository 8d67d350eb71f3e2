"""`opwright verify`."""

import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

import click

from opwright_codegen._diagnostics import Diagnostic, InputError, spelt_out
from opwright_codegen._settings import TENSORFLOW_TARGET, Settings
from opwright_codegen.check import check_package
from opwright_codegen.cli._check import generated_project
from opwright_codegen.cli._project import count_of_ops, project_options
from opwright_codegen.op_model import Package, is_stock, package_of
from opwright_codegen.registry import registry_of
from opwright_codegen.verify import Runner, Verdict, programs_for, verify_op

_NONE_PASSED = 3
# The kinds of `check`'s faults which mean that `generate` is due.
_OUT_OF_DATE = ("missing", "stale", "registry")


@click.command()
@project_options
@click.option("--seed", default=0, show_default=True, help="Draw other inputs.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=10,
    show_default=True,
    help="How long one call may take before it counts as a hang.",
)
@click.option(
    "--no-gradients",
    is_flag=True,
    help="Leave gradients out, for an op whose gradient is not meant to be its slope.",
)
def command(seed: int, timeout: float, no_gradients: bool, **flags: Any) -> None:
    """Run your own ops, and hold what they do against what they declare.

    It draws inputs from each OpDef and shape rule, and checks dtypes, shapes, the kernel
    against the function, and gradients against finite differences. --only and --exclude
    take fewer ops, and --only may name TensorFlow's.

    It also runs the examples in the ops' docstrings as Python, so use it only on a
    registry that you trust.

    It exits with 1 if an op fails, and with 3 if none fails and none passes.
    """
    settings, manifest = generated_project(flags)
    is_plain, folder = settings.target == TENSORFLOW_TARGET, settings.package_folder
    if flags["python"] and not is_plain:
        message = "--python needs the target tensorflow, since this one needs opwright"
        fix = "install opwright in that environment, and run `opwright verify` there"
        raise InputError(Diagnostic(message, fix=fix))
    registry = registry_of(settings)
    ops = package_of(settings, registry).ops
    ops = tuple(op for op in ops if flags["only"] or not is_stock(op.entry))
    if not ops:
        click.echo("Every op is TensorFlow's own. To verify one, name it with --only.")
        raise SystemExit(_NONE_PASSED)
    faults = check_package(Package(ops), folder, manifest, is_partial=True)
    if faults := [x for x in faults if x.message.startswith(_OUT_OF_DATE)]:
        raise InputError(*faults)

    # It is written with `opwright_tf`, which a smaller package of that name hides.
    has_opwright_grad = settings.package != Settings.package or (
        not (manifest.only or manifest.exclude)
        and any(map(is_stock, registry.entries.values()))
    )
    counts = Counter[str]()
    python = settings.python if is_plain else None
    with Runner(python, [settings.out, Path()], timeout) as runner:
        for op in ops:
            programs = programs_for(op, settings, has_opwright_grad=has_opwright_grad)
            verdict = verify_op(programs, runner, seed=seed, gradients=not no_gradients)
            counts[verdict.status] += 1
            click.echo(spelt_out(_report(op.graph_name, verdict)))
    tally = ", ".join(f"{counts[x]} {x}" for x in ("passed", "unverified", "failed"))
    click.echo(f"Ran {count_of_ops(len(ops))} in {folder}: {tally}.")
    if counts["failed"] or not counts["passed"]:
        raise SystemExit(1 if counts["failed"] else _NONE_PASSED)


def _report(name: str, verdict: Verdict) -> str:
    lines = []
    for finding in verdict.findings:
        lines.append(f"{finding.kind}: {finding.problem}")
        details = {"expected: ": finding.expected, "found:    ": finding.found}
        lines += [f"  {label}{text}" for label, text in details.items() if text]
        if finding.program:
            lines += ["", textwrap.indent(finding.program, "  "), ""]
    lines += verdict.gaps
    if not verdict.findings:
        lines += [f"checked: {text}" for text in verdict.checked]
        lines += [f"note: {text}" for text in verdict.notes]
    return f"{name}: {verdict.status}\n" + textwrap.indent("\n".join(lines), "  ")
