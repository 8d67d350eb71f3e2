"""Compares two registries, for saved graphs and for Python callers."""

from opwright_codegen.compare._changes import Change, OpDiff
from opwright_codegen.compare._diff import diff_registries

__all__ = ["Change", "OpDiff", "diff_registries"]
