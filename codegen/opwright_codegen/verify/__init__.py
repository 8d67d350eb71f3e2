"""Runs a package's ops, and holds what they do against what they declare.

A call is plain data. It is spelt as a short program, which a child process runs, so the
program that a failure prints is the very one that failed.
"""

from opwright_codegen.verify._findings import Finding, Verdict
from opwright_codegen.verify._process import Runner
from opwright_codegen.verify._programs import programs_for
from opwright_codegen.verify._verify import verify_op

__all__ = ["Finding", "Runner", "Verdict", "programs_for", "verify_op"]
