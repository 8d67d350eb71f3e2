"""Holds a package against the ops that the installed TensorFlow has."""

from dataclasses import replace

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, Location
from opwright_codegen._settings import Settings
from opwright_codegen.check._check import wrapper_checker
from opwright_codegen.op_model import Package, resolve
from opwright_codegen.registry import excluded_names, load_registry

_FIX = "refresh the registry from this TensorFlow with `make registry`, and generate"


def check_against_tensorflow(
    package: Package, settings: Settings, *, is_partial: bool
) -> tuple[int, list[Diagnostic]]:
    """How many ops were compared, and the faults.

    Excluded ops are left aside, and so are the ones that TensorFlow never had.

    Args:
        package: What the folder was generated from.
        is_partial: Whether it holds a selection, which may lack any op.
    """
    folder = settings.package_folder
    own = {op.graph_name: op for op in package.ops}
    excluded = excluded_names()
    installed = load_registry(["tensorflow"], settings.api, python=settings.python)
    faults, compared = [], 0

    def report(message: str) -> None:
        faults.append(Diagnostic(message, Location(str(folder)), _FIX))

    with wrapper_checker(folder, settings.target) as faults_of:
        for op in resolve(installed).ops:
            name = op.graph_name
            if name in own:
                compared += 1
                # Where the op lives is our choice, not TensorFlow's.
                ours = own[name]
                op = replace(op, endpoints=ours.endpoints, is_hidden=ours.is_hidden)
                for kind, text in faults_of(op):
                    report(f"{kind}: {name}, by the installed TensorFlow: {text}")
            elif name not in excluded and not is_partial:
                report(f"missing: TensorFlow has the op {name}, which has no wrapper")
    stock = load_registry([str(_bundled.TENSORFLOW_OPS)]).entries
    for name in sorted((own.keys() & stock.keys()) - installed.entries.keys()):
        report(f"extra: the installed TensorFlow lacks the op {name}")
    return compared, faults
