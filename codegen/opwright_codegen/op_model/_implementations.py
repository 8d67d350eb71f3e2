"""Which Python function stands for each of a project's own ops."""

from collections import Counter
from dataclasses import replace

from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen._settings import TENSORFLOW_TARGET, Settings
from opwright_codegen.op_model._libraries import is_stock
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import FunctionPlace, Op, Package
from opwright_codegen.op_model._quoting import python_literal


def with_implementations(package: Package, settings: Settings) -> Package:
    """Gives each of the user's ops the place of its function, which need not exist.

    A function is named like the op's method. Where ops of two groups have one name, the
    group comes first: `image_clamp`.
    """
    module = settings.implementations
    own = [op for op in package.ops if module and not is_stock(op.entry)]
    is_plain = settings.target == TENSORFLOW_TARGET
    if (
        len(own) == len(package.ops)
        and settings.package == "opwright_tf"
        and not is_plain
    ):
        message = "this package would hide opwright_tf, whose ops the functions get"
        raise InputError(Diagnostic(message, fix="give it another name with --package"))
    uses = Counter(op.home.method_name for op in own)

    def placed(op: Op) -> Op:
        name = op.home.method_name
        if uses[name] > 1:
            name = op.home.method_path.replace(".", "_")
        order = tuple(op.spec.inputs.index(arg.spec) for arg in op.inputs)
        order = () if order == tuple(sorted(order)) else order
        return replace(op, implementation=FunctionPlace(module, name, order))

    changed = {op.graph_name: placed(op) for op in own}
    ops = tuple(changed.get(op.graph_name, op) for op in package.ops)
    return replace(package, ops=ops)


def implementation_arguments(op: Op, ns: Namespace) -> tuple[str, list[str]] | None:
    """The name `Implementation` in an op's module, and the arguments to call it with."""
    if op.implementation is None:
        return None
    module, name, order = op.implementation
    arguments = [python_literal(module), python_literal(name)]
    return ns["Implementation"], arguments + [f"order={[*order]}"] * bool(order)
