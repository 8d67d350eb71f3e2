"""What to generate and where: `[tool.opwright]`, overridden by the command line."""

import keyword
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from opwright_codegen._diagnostics import Diagnostic, InputError, Location


@dataclass(frozen=True)
class Settings:
    """Paths are absolute, or relative to the current folder."""

    ops: tuple[str, ...] = ()
    api: tuple[str, ...] = ()
    package: str = "opwright_tf"
    out: Path = Path("generated")
    only: tuple[str, ...] = ()

    @property
    def package_folder(self) -> Path:
        return self.out / self.package


def project_settings() -> Settings | None:
    """`[tool.opwright]` of the nearest pyproject.toml, from the current folder up."""
    here = Path.cwd()
    for depth, folder in enumerate((here, *here.parents)):
        if (folder / "pyproject.toml").is_file():
            return _read(Path(*[".."] * depth, "pyproject.toml"))
    return None


def resolve_settings(
    ops: Sequence[str],
    api: Sequence[str],
    package: str | None,
    out: Path | None,
    only: Sequence[str],
    fallback: Settings | None = None,
) -> Settings | None:
    """Flags win. With `ops` the project's file is not read; with neither, `fallback`."""
    base = Settings() if ops else project_settings() or fallback
    if base is None:
        return None
    return Settings(
        ops=tuple(ops) or base.ops,
        api=tuple(api) or base.api,
        package=package or base.package,
        out=out or base.out,
        only=tuple(only) or base.only,
    )


def package_name_fault(name: str) -> str | None:
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
        return f"{name!r} is not a name that Python can import, such as 'my_ops'"
    if name in ("opwright", "opwright_codegen", "opwright_proto"):
        return f"{name!r} would hide a package of opwright's own"
    return None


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
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in keys:
            close = get_close_matches(key, keys, 1)
            fix = f"did you mean {close[0]!r}?" if close else f"use {', '.join(keys)}"
            raise refuse(f"[tool.opwright] has no setting {key!r}", fix)
        if key in ("package", "out"):
            if not isinstance(value, str):
                raise refuse(f"[tool.opwright] {key} must be a string")
            values[key] = value
            continue
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(x, str) for x in items):
            raise refuse(f"[tool.opwright] {key} must be a list of strings")
        values[key] = tuple(items)
    settings = Settings(**values)
    if not settings.ops:
        raise refuse("[tool.opwright] names no ops", 'add ops = ["my_ops.pbtxt"]')
    if fault := package_name_fault(settings.package):
        raise refuse(f"[tool.opwright] package: {fault}")

    def anchored(sources: Sequence[str]) -> tuple[str, ...]:
        return tuple(s if s == "tensorflow" else str(path.parent / s) for s in sources)

    return replace(
        settings,
        ops=anchored(settings.ops),
        api=anchored(settings.api),
        out=path.parent / settings.out,
    )
