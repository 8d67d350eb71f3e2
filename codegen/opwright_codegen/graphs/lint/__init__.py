"""Finds what would stop a model from loading on a runtime with a given registry."""

from opwright_codegen.graphs.lint._findings import Finding
from opwright_codegen.graphs.lint._lint import lint, mend
from opwright_codegen.graphs.lint._report import json_report, text_report

__all__ = ["Finding", "json_report", "lint", "mend", "text_report"]
