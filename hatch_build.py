"""The build hook: compiles the schemas and, for a wheel, generates `opwright_tf`."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        self._scratch = TemporaryDirectory()
        if version == "editable":
            # `make generate` does the rest, where its progress can be seen.
            _compile_schemas(root, root / "generated")
            return
        out = Path(self._scratch.name)
        _compile_schemas(root, out)
        _generate_wrappers(root, out)
        build_data["force_include"].update(
            {
                str(out / "opwright_proto"): "opwright_proto",
                str(out / "opwright_tf"): "opwright_tf",
                "templates": "opwright_codegen/_data/templates",
                "proto/registry": "opwright_codegen/_data/proto/registry",
            }
        )

    def finalize(self, version: str, build_data: dict[str, Any], path: str) -> None:
        self._scratch.cleanup()


def _compile_schemas(root: Path, out: Path) -> None:
    schemas = sorted((root / "proto/opwright_proto").glob("*.proto"))
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{root / 'proto'}"]
    subprocess.run(
        [*protoc, f"--python_out={out}", f"--pyi_out={out}", *schemas], check=True
    )
    package = out / "opwright_proto"
    (package / "__init__.py").write_text(
        '"""Messages that are wire- and text-compatible with TensorFlow\'s."""\n'
    )
    (package / "py.typed").touch()


def _generate_wrappers(root: Path, out: Path) -> None:
    # An installer's isolated build environment may itself hang on PYTHONPATH.
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    paths = [root / "runtime", root / "codegen", out, *filter(None, inherited)]
    subprocess.run(
        [sys.executable, "-B", "-m", "opwright_codegen", "generate", "--out", out],
        cwd=root,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))},
        check=True,
    )
