"""The ops that can be looked up, and how each one is called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opwright_codegen import _bundled
from opwright_codegen._settings import Settings, project_settings
from opwright_codegen.model import (
    Docstrings,
    Namespace,
    Op,
    Signatures,
    resolve,
    select,
)
from opwright_codegen.registry import load_registry, source_files

_WIDTH = 88
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Listing:
    """An op in a package. A hidden op has no method on `Ops`, only its factory."""

    op: Op
    package: str

    @property
    def name(self) -> str:
        """The name that it goes by: `nn.top_k`, or `nn.TopKV1` if it is hidden."""
        home = self.op.home
        return home.class_path if self.op.is_hidden else home.method_path

    @property
    def aliases(self) -> list[str]:
        return [
            endpoint.class_path if self.op.is_hidden else endpoint.method_path
            for endpoint in self.op.endpoints[1:]
        ]

    @property
    def summary(self) -> str:
        return " ".join(_visible(self.op.summary).split())

    @property
    def import_line(self) -> str:
        home = self.op.home
        return f"from {'.'.join((self.package, *home.group))} import {home.class_name}"

    @property
    def docstring(self) -> str:
        docstrings = Docstrings(self.op)
        return _visible(docstrings.factory if self.op.is_hidden else docstrings.facade)

    @property
    def signature(self) -> str:
        """One signature that admits every call. The docstring has the exact dtypes."""
        op, class_name = self.op, self.op.home.class_name
        signatures = Signatures(op, Namespace([]), class_name, not op.is_hidden)
        _, signature = signatures.all()
        if op.is_hidden:
            callee, parameters = f"{class_name}.create", signature.parameters
        else:
            callee, parameters = f"ops.{self.name}", signature.parameters[1:]
        return _visible(_call(callee, parameters, signature.returns))


def listings(settings: Settings) -> list[Listing]:
    """The ops that `opwright generate` would wrap with these settings."""
    package = select(resolve(load_registry(settings.ops, settings.api)), settings.only)
    return [Listing(op, settings.package) for op in package.ops]


def catalog() -> list[Listing]:
    """The ops of the project around the current folder, if there is one, then ours."""
    project = project_settings()
    if project is None:
        return listings(_bundled.SETTINGS)
    if not project.only and _files(_bundled.SETTINGS) <= _files(project):
        return listings(project)
    return listings(project) + listings(_bundled.SETTINGS)


def _files(settings: Settings) -> set[Path]:
    return {file.resolve() for file in source_files([*settings.ops, *settings.api])}


def _call(callee: str, parameters: Sequence[str], returns: str) -> str:
    line = f"{callee}({', '.join(parameters)}) -> {returns}"
    if len(line) <= _WIDTH:
        return line
    lines = [f"    {parameter}," for parameter in parameters]
    return "\n".join([f"{callee}(", *lines, f") -> {returns}"])


def _visible(text: str) -> str:
    """Spells out control characters, which a terminal obeys and HTML cannot hold."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
