"""Remembers which wrappers have passed the check, as they are now."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from opwright._formats import write_file
from opwright_codegen._freshness import generator_digest
from opwright_codegen._manifest import FileRecord, Manifest, digest
from opwright_codegen.check._check import module_paths
from opwright_codegen.op_model import Op

# Beside the bytecode, which is neither committed nor shipped.
_FILE = "__pycache__/opwright-checked.txt"


class CheckHistory:
    """For each op that has passed, a digest of its modules, its entry and the runtime."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._file, self._manifest = folder / _FILE, manifest
        self._passed: dict[str, str] = {}
        # Without the file, a check is only slower.
        with suppress(OSError, ValueError):
            lines = self._file.read_text("ascii").splitlines()
            self._passed = dict(line.split() for line in lines)

    def has_passed(self, op: Op) -> bool:
        """Whether it has, if the op's modules are still what the manifest records."""
        return self._passed.get(op.graph_name) == self._digest(op)

    def record(self, ops: Iterable[Op], *, have_passed: bool) -> None:
        passed = dict(self._passed)
        for op in ops:
            passed.pop(op.graph_name, None)
            if have_passed:
                passed[op.graph_name] = self._digest(op)
        if passed != self._passed:
            text = "".join(f"{name} {each}\n" for name, each in passed.items())
            with suppress(OSError):
                write_file(self._file, text.encode("ascii"))

    def _digest(self, op: Op) -> str:
        paths = module_paths(op, self._manifest.target)
        records = [self._manifest.files.get(path, FileRecord()) for path in paths]
        facts = (
            generator_digest(formatted=False),
            op.entry.digest,
            *(record.digest + record.inputs for record in records),
        )
        return digest(" ".join(facts).encode())
