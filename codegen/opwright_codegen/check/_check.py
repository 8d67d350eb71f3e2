"""Finds every way in which a package differs from its registry."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import opwright as ow
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._manifest import Manifest, read_unedited
from opwright_codegen._settings import TENSORFLOW_TARGET
from opwright_codegen._workers import parallel_map
from opwright_codegen.check._functions import function_faults, stand_ins
from opwright_codegen.check._implementations import implementation_faults
from opwright_codegen.check._importing import REGENERATE, describe, imported
from opwright_codegen.check._libraries import library_faults
from opwright_codegen.check._nodes import Trial
from opwright_codegen.check._signatures import Parameters, signature_faults
from opwright_codegen.op_model import HANDLES, Op, Package, is_stock, tensorflow
from opwright_codegen.registry import handle_kinds, without_prose

# Fewer ops than this are done before a pool of processes has started.
_LEAST_OPS_FOR_A_POOL = 100
_SUPPORT_FILES = ("py.typed", f"{HANDLES}.py")


def check_package(
    package: Package, folder: Path, manifest: Manifest, *, is_partial: bool = False
) -> list[Diagnostic]:
    """A diagnostic for each fault. Its message starts with the fault's kind.

    Args:
        is_partial: Whether `package` has only some of the folder's ops. The modules of
            the others are then left aside.
    """
    modules = {
        path: op for op in package.ops for path in module_paths(op, manifest.target)
    }
    faults = list(_file_faults(modules, folder, manifest, is_partial))
    ops = [op for op in package.ops if (folder / op.home.file_path).is_file()]
    if not ops or not (folder / "__init__.py").is_file():
        return faults
    # One batch for each core, by group, since each process imports the facades anew.
    ops.sort(key=lambda op: op.home.group)
    cores = (os.cpu_count() or 1) if len(ops) >= _LEAST_OPS_FOR_A_POOL else 1
    size = math.ceil(len(ops) / cores)
    batches = [ops[start : start + size] for start in range(0, len(ops), size)]
    each = parallel_map if cores > 1 else map
    try:
        for found in each(partial(_batch_faults, folder, manifest.target), batches):
            faults += found
    except InputError as error:
        raise InputError(*faults, *error.diagnostics) from None
    return faults


def module_paths(op: Op, target: str) -> list[str]:
    """The files that hold an op's wrapper, from the package's folder."""
    is_plain = target == TENSORFLOW_TARGET
    endpoints = tensorflow.module_endpoints(op) if is_plain else [op.home]
    return [endpoint.file_path for endpoint in endpoints]


def _batch_faults(folder: Path, target: str, ops: Sequence[Op]) -> list[Diagnostic]:
    with wrapper_checker(folder, target) as faults_of:
        return [
            _fault(folder / op.home.file_path, f"{kind}: {op.graph_name}: {text}")
            for op in ops
            for kind, text in faults_of(op)
        ]


@contextmanager
def wrapper_checker(
    folder: Path, target: str | None
) -> Iterator[Callable[[Op], Iterator[tuple[str, str]]]]:
    """Imports a package, and gives what finds the faults in the wrapper of an op."""
    is_plain = target == TENSORFLOW_TARGET
    with imported(folder, stand_ins() if is_plain else {}) as root:
        yield partial(
            function_faults if is_plain else _op_faults, root=root, folder=folder
        )


def _fault(path: Path, message: str, fix: str = REGENERATE) -> Diagnostic:
    return Diagnostic(message, Location(str(path)), fix)


def _file_faults(
    modules: Mapping[str, Op], folder: Path, manifest: Manifest, is_partial: bool
) -> Iterator[Diagnostic]:
    present = {file.relative_to(folder).as_posix() for file in folder.rglob("*.py")}
    for path in sorted({*modules, *manifest.files, *present}):
        op, record = modules.get(path), manifest.files.get(path)
        is_support = path in _SUPPORT_FILES or path.rpartition("/")[2].startswith("_")
        if is_partial and record and not (op or is_support):
            continue
        file = folder / path
        if not file.is_file():
            if op or is_support:
                what = f"the module of {op.graph_name}" if op else "this file"
                yield _fault(file, f"missing: {what} is not there")
        elif record is None:
            fix = "move it out of the package"
            yield _fault(file, "extra: opwright did not generate this file", fix)
        elif op is None and not is_support:
            yield _fault(file, "extra: the registry has no op for this module")
        elif read_unedited(folder, path, record) is None:
            fix = "to drop the edit, run `opwright generate --force`"
            yield _fault(file, "edited: it is not what opwright wrote", fix)
        elif op and _is_stale(op, manifest.entries.get(op.graph_name)):
            yield _fault(file, f"stale: the registry's {op.graph_name} has changed")


def _is_stale(op: Op, digest: str | None) -> bool:
    if digest == op.entry.digest:
        return False
    # A package from before there were kinds has none of ours, and is not at fault.
    return not is_stock(op.entry) or digest != op.entry.digest_without_kinds


def _op_faults(op: Op, root: ModuleType, folder: Path) -> Iterator[tuple[str, str]]:
    """The kind and the text of each fault in one op's wrapper."""
    try:
        module = import_module(f".{op.module_path}", root.__name__)
        op_class = getattr(module, op.home.class_name)
        yield from (("registry", text) for text in _identity_faults(op, root, op_class))
        loaded = op_class._spec.libraries
        yield from (("stale", text) for text in library_faults(op, loaded, folder))
        found = op_class._spec.implementation
        yield from (("stale", text) for text in implementation_faults(op, found))
        parameters = Parameters(op)
        signatures = list(_signature_faults(op, parameters, root, op_class))
        yield from (("signature", text) for text in signatures)
        if not signatures:
            trial = Trial(op, parameters, op_class, root.Ops)
            yield from (("node", text) for text in trial.faults())
    except Exception as error:  # An edited module can raise anything.
        yield "broken", describe(error, folder)


def _identity_faults(op: Op, root: ModuleType, op_class: Any) -> Iterator[str]:
    if op.graph_name != op_class.OP_NAME:
        yield f"OP_NAME is {op_class.OP_NAME!r}"
    found, expected = op_class.op_def(), without_prose(op.entry.op_def)
    differing = [
        name
        for name in expected.DESCRIPTOR.fields_by_name
        if getattr(found, name) != getattr(expected, name)
        and str(getattr(found, name)) != str(getattr(expected, name))  # As for NaN.
    ]
    if differing:
        yield f"op_def() differs from the registry in {', '.join(differing)}"
    # A package from before there were rules and kinds has none of ours: that is no fault.
    spec = op_class._spec
    kinds = {x.name: x.handle for x in (*spec.inputs, *spec.outputs) if x.handle}
    if kinds != handle_kinds(op.entry) and (kinds or not is_stock(op.entry)):
        yield "the kinds of its handles differ from the registry's"
    rule = spec.shape_rule
    if rule != op.shape_rule and (rule or op.entry.shape_rule):
        yield "its shape rule differs from the registry's"
    if root.op_class(op.graph_name) is not op_class:
        yield "op_class() gives another class"
    for endpoint in op.endpoints:
        if _lookup(root, endpoint.class_path) is not op_class:
            yield f"{endpoint.class_path} is not its class"


def _signature_faults(
    op: Op, parameters: Parameters, root: ModuleType, op_class: Any
) -> Iterator[str]:
    yield from signature_faults("create", op_class.create, parameters.of_factory())
    if parameters.options:
        yield from signature_faults(
            "Options", op_class.Options, parameters.of_options()
        )
    ops = root.Ops(ow.Graph())
    for endpoint in op.endpoints:
        what, method = f"ops.{endpoint.method_path}", _lookup(ops, endpoint.method_path)
        if op.is_hidden:
            if method is not None:
                yield f"{what} is there, but the op is hidden"
        elif method is None:
            yield f"{what} is not there"
        else:
            yield from signature_faults(what, method, parameters.of_method())


def _lookup(start: object, dotted: str) -> Any:
    return reduce(
        lambda owner, name: getattr(owner, name, None), dotted.split("."), start
    )
