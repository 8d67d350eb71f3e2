"""Ops in Python's names and types. Every decision about generated code is made here."""

from opwright_codegen.op_model._digests import op_digests
from opwright_codegen.op_model._docstrings import Docstrings
from opwright_codegen.op_model._facades import facade
from opwright_codegen.op_model._groups import group_module, in_export_order
from opwright_codegen.op_model._libraries import is_stock, library_places
from opwright_codegen.op_model._modules import op_module
from opwright_codegen.op_model._names import HANDLES, free_name, identifier, snake_case
from opwright_codegen.op_model._namespace import Namespace, natural_order, union_members
from opwright_codegen.op_model._op import (
    CORE,
    Arg,
    Attr,
    Endpoint,
    Op,
    Package,
    Result,
    Role,
)
from opwright_codegen.op_model._project import package_of
from opwright_codegen.op_model._quoting import block_literal, python_literal
from opwright_codegen.op_model._resolve import resolve, select
from opwright_codegen.op_model._signatures import Signature, Signatures

__all__ = [
    "CORE",
    "HANDLES",
    "Arg",
    "Attr",
    "Docstrings",
    "Endpoint",
    "Namespace",
    "Op",
    "Package",
    "Result",
    "Role",
    "Signature",
    "Signatures",
    "block_literal",
    "facade",
    "free_name",
    "group_module",
    "identifier",
    "in_export_order",
    "is_stock",
    "library_places",
    "natural_order",
    "op_digests",
    "op_module",
    "package_of",
    "python_literal",
    "resolve",
    "select",
    "snake_case",
    "union_members",
]
