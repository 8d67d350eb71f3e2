"""Tells whether an op has changed, without laying out its module."""

from pathlib import Path

from opwright_codegen._manifest import digest
from opwright_codegen.op_model._libraries import is_stock, library_places
from opwright_codegen.op_model._op import Op, Package


def op_digests(package: Package, folder: Path) -> dict[str, str]:
    """By graph name, the digest of all in the model that decides an op's wrapper."""
    return {op.graph_name: _op_digest(op, folder) for op in package.ops}


def _op_digest(op: Op, folder: Path) -> str:
    # The op's other fields follow from these.
    entry = op.entry
    facts = (
        op.endpoints,
        op.is_hidden,
        op.shape_rule,
        op.implementation,
        op.loader,
        entry.kernels,
        is_stock(entry),
        [library_places(library, folder) for library in entry.libraries],
    )
    return digest(entry.digest.encode(), ascii(facts).encode())
