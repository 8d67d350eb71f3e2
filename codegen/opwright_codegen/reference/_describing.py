"""From the generator's model to listings."""

from opwright_codegen._diagnostics import spelt_out
from opwright_codegen._settings import Settings
from opwright_codegen.model import (
    Docstrings,
    Namespace,
    Op,
    Signatures,
    package_of,
    snake_case,
)
from opwright_codegen.reference._listing import Listing

_WIDTH = 88


def described_ops(settings: Settings) -> list[Listing]:
    package = package_of(settings)
    return [_listing(op, settings.package) for op in package.ops]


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
    line = f"{callee}({', '.join(parameters)}) -> {signature.returns}"
    if len(line) <= _WIDTH:
        return line
    lines = [f"    {parameter}," for parameter in parameters]
    return "\n".join([f"{callee}(", *lines, f") -> {signature.returns}"])
