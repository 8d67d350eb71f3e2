"""From the generator's model to listings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opwright_codegen._diagnostics import spelt_out
from opwright_codegen._settings import TENSORFLOW_TARGET, Settings
from opwright_codegen.model import (
    Docstrings,
    Namespace,
    Op,
    Signatures,
    package_of,
    snake_case,
    tensorflow,
)
from opwright_codegen.reference._listing import Listing

_WIDTH = 88


def described_ops(settings: Settings) -> list[Listing]:
    package = package_of(settings)
    describe = _function_listing if settings.target == TENSORFLOW_TARGET else _listing
    return [describe(op, settings.package) for op in package.ops]


def _function_listing(op: Op, package: str) -> Listing:
    module = tensorflow.function_module(op, op.home, Path())
    name, *aliases = (endpoint.method_path for endpoint in op.endpoints)
    path = op.module_path if op.is_hidden else name.rpartition(".")[0]
    return replace(
        _listing(op, package),
        name=name,
        aliases=aliases,
        import_line=f"from {package}{path and '.'}{path} import {module.name}",
        signature=spelt_out(_laid_out(module.name, module.parameters, module.returns)),
        docstring=spelt_out(module.docstring),
    )


def _listing(op: Op, package: str) -> Listing:
    classes = [endpoint.class_path for endpoint in op.endpoints]
    methods = [endpoint.method_path for endpoint in op.endpoints]
    name, *aliases = classes if op.is_hidden else methods
    paths = [op.module_path, *classes, *methods]
    group = ".".join(op.home.group)
    docstrings = Docstrings(op)
    return Listing(
        graph_name=op.graph_name,
        name=name,
        group=group,
        aliases=aliases,
        full_names=[*paths, *(f"{package}.{path}" for path in paths)],
        short_names=[op.graph_name, *(each.class_name for each in op.endpoints)],
        name_words=" ".join([*methods, op.graph_name, snake_case(op.graph_name)]),
        is_hidden=op.is_hidden,
        is_deprecated=bool(op.deprecation),
        summary=" ".join(spelt_out(op.summary).split()),
        import_line=f"from {package}.{group} import {op.home.class_name}",
        signature=spelt_out(_signature(op)),
        docstring=spelt_out(docstrings.factory if op.is_hidden else docstrings.facade),
    )


def _signature(op: Op) -> str:
    """That of its method on `Ops` or, since a hidden op has none, of its factory."""
    class_name = op.home.class_name
    _, signature = Signatures(op, Namespace([]), class_name, not op.is_hidden).all()
    if op.is_hidden:
        callee, parameters = f"{class_name}.create", signature.parameters
    else:
        callee, parameters = f"ops.{op.home.method_path}", signature.parameters[1:]
    return _laid_out(callee, parameters, signature.returns)


def _laid_out(callee: str, parameters: Sequence[str], returns: str) -> str:
    line = f"{callee}({', '.join(parameters)}) -> {returns}"
    if len(line) <= _WIDTH:
        return line
    lines = [f"    {parameter}," for parameter in parameters]
    return "\n".join([f"{callee}(", *lines, f") -> {returns}"])
