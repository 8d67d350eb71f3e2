"""Holds a generated package against a registry, by importing and using it."""

from opwright_codegen.check._check import check_package
from opwright_codegen.check._history import CheckHistory
from opwright_codegen.check._implementations import check_implementations
from opwright_codegen.check._tensorflow import check_against_tensorflow

__all__ = [
    "CheckHistory",
    "check_against_tensorflow",
    "check_implementations",
    "check_package",
]
