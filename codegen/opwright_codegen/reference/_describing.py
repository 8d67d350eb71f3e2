"""From the generator's model to listings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opwright._schema import AttrSpec, one_of
from opwright_codegen._diagnostics import spelt_out
from opwright_codegen._settings import TENSORFLOW_TARGET, Settings
from opwright_codegen.op_model import (
    Docstrings,
    Namespace,
    Op,
    Signatures,
    package_of,
    snake_case,
    tensorflow,
    union_members,
)
from opwright_codegen.reference._libraries import is_library_name, telling_parts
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
        type_vars=[],
        docstring=spelt_out(module.docstring),
    )


def _listing(op: Op, package: str) -> Listing:
    classes = [endpoint.class_path for endpoint in op.endpoints]
    methods = [endpoint.method_path for endpoint in op.endpoints]
    name, *aliases = classes if op.is_hidden else methods
    paths = [op.module_path, *classes, *methods]
    group = ".".join(op.home.group)
    docstrings = Docstrings(op)
    known_as = [spelt_out(name) for name in op.entry.api_def.known_as]
    signature, type_vars = _signature(op, package)
    return Listing(
        graph_name=op.graph_name,
        name=name,
        group=group,
        aliases=aliases,
        known_as=known_as,
        full_names=[*paths, *(f"{package}.{path}" for path in paths)],
        short_names=[op.graph_name, *(each.class_name for each in op.endpoints)],
        word_names=[
            *methods,
            snake_case(op.graph_name),
            *map(_word_name, known_as),
        ],
        is_hidden=op.is_hidden,
        is_deprecated=bool(op.deprecation),
        lacks_cpu_kernel=bool(op.entry.kernels and op.entry.kernels.lacks("cpu", {})),
        summary=" ".join(spelt_out(op.summary).split()),
        import_line=f"from {package}.{group} import {op.home.class_name}",
        signature=spelt_out(signature),
        type_vars=type_vars,
        docstring=spelt_out(docstrings.op_class if op.is_hidden else docstrings.facade),
    )


def _word_name(known_as: str) -> str:
    """`onnx.GatherND` gives `gather_nd`. A phrase stays as it is."""
    if not is_library_name(known_as):
        return known_as
    return ".".join(map(snake_case, telling_parts(known_as)))


def _signature(op: Op, package: str) -> tuple[str, list[str]]:
    """That of its method on `Ops` or, since a hidden op has none, of its factory."""
    class_name = op.home.class_name
    ns = Namespace([class_name], package)
    signatures = Signatures(op, ns, class_name, not op.is_hidden, type_var_prefix="")
    signature = signatures.typed()
    if op.is_hidden:
        callee, parameters = f"{class_name}.create", signature.parameters
    else:
        callee, parameters = f"ops.{op.home.method_path}", signature.parameters[1:]
    type_vars = [
        _meaning(name, op.spec.attrs[attr], [x.spec for x in op.output_types])
        for attr, name in signatures.type_vars.items()
    ]
    return _laid_out(callee, parameters, signature.returns), type_vars


def _meaning(type_var: str, attr: AttrSpec, optional: Sequence[AttrSpec]) -> str:
    dtypes = "any dtype"
    if attr.allowed is not None:
        dtypes = one_of(union_members(frozenset(attr.allowed)))
    default = f"; by default {attr.default!r}" if attr in optional else ""
    return f"{type_var} is {dtypes}{default}."


def _laid_out(callee: str, parameters: Sequence[str], returns: str) -> str:
    line = f"{callee}({', '.join(parameters)}) -> {returns}"
    if len(line) <= _WIDTH:
        return line
    lines = [f"    {parameter}," for parameter in parameters]
    return "\n".join([f"{callee}(", *lines, f") -> {returns}"])
