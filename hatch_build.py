"""The build hook: compiles the schemas and, for a wheel, generates `opwright_tf`."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_SCHEMA_MODULE = '''\
"""The messages of {source}, written by opwright's build."""

from google.protobuf import descriptor_pool as _descriptor_pool
from google.protobuf.internal import builder as _builder

{imports}
DESCRIPTOR = _descriptor_pool.Default().AddSerializedFile({descriptor!r})
_builder.BuildMessageAndEnumDescriptors(DESCRIPTOR, globals())
_builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, __name__, globals())
'''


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
                "docs/recipes.md": "opwright_codegen/_data/docs/recipes.md",
                "proto/registry": "opwright_codegen/_data/proto/registry",
            }
        )

    def finalize(self, version: str, build_data: dict[str, Any], path: str) -> None:
        self._scratch.cleanup()


def _compile_schemas(root: Path, out: Path) -> None:
    """Writes a module for each schema, which loads its part of a descriptor set.

    protoc's own modules refuse any protobuf older than protoc, and users have the
    one that their TensorFlow allows. Descriptors load in all of them.
    """
    schemas = sorted((root / "proto/opwright_proto").glob("*.proto"))
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{root / 'proto'}"]
    with TemporaryDirectory() as scratch:
        compiled = Path(scratch, "schemas.binpb")
        outputs = [f"--descriptor_set_out={compiled}", f"--pyi_out={out}"]
        subprocess.run([*protoc, *outputs, *schemas], check=True)
        files = FileDescriptorSet.FromString(compiled.read_bytes()).file
    for file in files:
        imports = [
            f"import {_module_path(name).replace('/', '.')}\n"
            for name in file.dependency
        ]
        text = _SCHEMA_MODULE.format(
            source=file.name,
            imports="".join(imports),
            descriptor=file.SerializeToString(deterministic=True),
        )
        (out / f"{_module_path(file.name)}.py").write_text(text)
    package = out / "opwright_proto"
    (package / "__init__.py").write_text(
        '"""Messages that are wire- and text-compatible with TensorFlow\'s."""\n'
    )
    (package / "py.typed").touch()


def _module_path(schema: str) -> str:
    return f"{schema.removesuffix('.proto')}_pb2"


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
