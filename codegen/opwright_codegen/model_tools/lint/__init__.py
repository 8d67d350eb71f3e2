"""Finds what would stop a model from loading on a runtime with a given registry."""

from opwright_codegen.model_tools.lint._files import file_findings
from opwright_codegen.model_tools.lint._findings import Finding, strictly
from opwright_codegen.model_tools.lint._kernels import kernel_findings
from opwright_codegen.model_tools.lint._lint import lint, mend
from opwright_codegen.model_tools.lint._report import json_report, text_report
from opwright_codegen.model_tools.lint._shapes import shape_findings, surveys

__all__ = [
    "Finding",
    "file_findings",
    "json_report",
    "kernel_findings",
    "lint",
    "mend",
    "shape_findings",
    "strictly",
    "surveys",
    "text_report",
]
