"""What to generate and where: `[tool.opwright]`, overridden by the command line."""

import keyword
import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from opwright_codegen._diagnostics import Diagnostic, InputError, Location

# What the word `opwright` becomes among the sources of ApiDefs.
OWN_API = "<opwright>"
TENSORFLOW_TARGET = "tensorflow"
TARGETS = ("opwright", TENSORFLOW_TARGET)

_STRING_KEYS = (
    *("package", "out", "target", "python", "header"),
    *("cpp", "implementations", "loader"),
)
_ENCODING_DECLARATION = re.compile(r"coding[:=]")


@dataclass(frozen=True)
class Settings:
    """Paths are absolute, or relative to the current folder.

    With no `target` it is the first, or for `check` the one that the package has.
    """

    ops: tuple[str, ...] = ()
    api: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()
    package: str = "opwright_tf"
    out: Path = Path("generated")
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    target: str | None = None
    library: tuple[str, ...] = ()
    python: str | None = None
    header: str = ""
    cpp: Path | None = None
    implementations: str = ""
    loader: str = ""

    @property
    def package_folder(self) -> Path:
        return self.out.joinpath(*self.package.split("."))


def project_settings() -> Settings | None:
    """`[tool.opwright]` of the nearest pyproject.toml, from the current folder up."""
    here = Path.cwd()
    for depth, folder in enumerate((here, *here.parents)):
        if (folder / "pyproject.toml").is_file():
            return _read(Path(*[".."] * depth, "pyproject.toml"))
    return None


def resolve_settings(
    ops: Sequence[str], *, fallback: Settings | None = None, **flags: Any
) -> Settings | None:
    """Flags win. With `ops` the project's file is not read; with neither, `fallback`."""
    base = Settings() if ops else project_settings() or fallback
    if base is None:
        return None
    given = {key: value for key, value in {"ops": ops, **flags}.items() if value}
    return replace(base, **_anchored(given, Path()))


def api_sources(sources: Sequence[str], folder: Path = Path()) -> tuple[str, ...]:
    """The word `opwright` means our own ApiDefs, and any other source is a path."""
    return tuple(OWN_API if x == "opwright" else _path(x, folder) for x in sources)


def package_name_fault(name: str) -> str | None:
    if name.split(".")[0] in ("opwright", "opwright_codegen", "opwright_proto"):
        return f"{name!r} would hide a package of opwright's own"
    return module_name_fault(name)


def module_name_fault(name: str) -> str | None:
    if all(map(_is_identifier, name.split("."))):
        return None
    return f"{name!r} is not a name that Python can import, such as 'my_ops'"


def loader_fault(loader: str) -> str | None:
    module, _, function = loader.partition(":")
    if _is_identifier(function) and not module_name_fault(module):
        return None
    return f"{loader!r} is not MODULE:FUNCTION, such as 'my_ops.loading:load'"


def _is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def _target_fault(target: str | None) -> str | None:
    return None if target in (None, *TARGETS) else f"it must be {' or '.join(TARGETS)}"


def _header_fault(header: str) -> str | None:
    lines = header.splitlines()
    if not all(line.expandtabs().isprintable() for line in lines):
        return "it may hold only printable characters"
    if any(map(_ENCODING_DECLARATION.search, lines[:2])):
        return "Python would take its 'coding' for the encoding of each module"
    return None


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The values, with their paths taken from `folder` and `~` as the home folder."""
    values = {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
    for key, value in values.items():
        if key == "ops":
            values[key] = tuple(
                source if source == "tensorflow" else _path(source, folder)
                for source in value
            )
        elif key == "shapes":
            values[key] = tuple(_path(source, folder) for source in value)
        elif key == "api":
            values[key] = api_sources(value, folder)
        elif key == "library":
            values[key] = tuple(_path(library, folder) for library in value if library)
        elif key in ("out", "cpp"):
            values[key] = Path(_path(value, folder))
        elif key == "python" and (os.path.dirname(value) or (folder / value).exists()):
            values[key] = _path(value, folder)
    return values


def _path(path: str | Path, folder: Path) -> str:
    path = os.path.expanduser(path)
    # Joining would turn `./tensorflow` into the word.
    return path if folder == Path() else str(folder / path)


def _read(path: Path) -> Settings | None:
    def refuse(message: str, fix: str = "") -> InputError:
        return InputError(Diagnostic(message, Location(str(path)), fix))

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise refuse(f"not valid TOML in UTF-8: {error}") from None
    tools = document.get("tool")
    table = tools.get("opwright") if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        return None
    keys = [field.name for field in fields(Settings)]
    values: dict[str, Any] = {"out": Settings.out}
    for key, value in table.items():
        if key not in keys:
            close = get_close_matches(key, keys, 1)
            fix = f"did you mean {close[0]!r}?" if close else f"use {', '.join(keys)}"
            raise refuse(f"[tool.opwright] has no setting {key!r}", fix)
        if key in _STRING_KEYS:
            if not isinstance(value, str):
                raise refuse(f"[tool.opwright] {key} must be a string")
            values[key] = value
            continue
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(x, str) for x in items):
            raise refuse(f"[tool.opwright] {key} must be a list of strings")
        values[key] = items
    for key, kind in ("out", "folder"), ("cpp", "file"):
        if "://" in str(values.get(key)):
            raise refuse(f"[tool.opwright] {key} is a URL", f"give a local {kind}")
    settings = Settings(**_anchored(values, path.parent))
    if not settings.ops:
        raise refuse("[tool.opwright] names no ops", 'add ops = ["my_ops.pbtxt"]')
    for key, fault in (
        ("package", package_name_fault(settings.package)),
        ("target", _target_fault(settings.target)),
        ("header", _header_fault(settings.header)),
        ("implementations", module_name_fault(settings.implementations or "_")),
        ("loader", loader_fault(settings.loader or "_:_")),
    ):
        if fault:
            raise refuse(f"[tool.opwright] {key}: {fault}")
    return settings
