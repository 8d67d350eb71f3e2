"""The record, inside a generated package, of what we wrote there and from what."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf.message import Message

from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._settings import TARGETS

NAME = "_manifest.json"
FORMAT = 2

_OUR_PATH = re.compile(r"(\w+/)*\w+\.(py|typed)", re.ASCII)


@dataclass(frozen=True)
class FileRecord:
    """One file that we wrote.

    Attributes:
        digest: Of its bytes. Empty for a new file, while its run is under way.
        inputs: The digest of all that decided those bytes; empty if that is unknown.
    """

    digest: str = ""
    inputs: str = ""


@dataclass(frozen=True)
class Manifest:
    """What the next `generate`, and `check`, need to know about the last run.

    Attributes:
        inputs: The digest of all that decided the package; empty if that is unknown.
        only: The patterns that selected its ops.
        exclude: The patterns that left ops out.
        target: The kind of package.
        entries: The digest of each op's registry entry.
        incoming: While a run is under way, the digest of each file that it will write.
    """

    inputs: str = ""
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    target: str = TARGETS[0]
    entries: dict[str, str] = field(default_factory=dict)
    files: dict[str, FileRecord] = field(default_factory=dict)
    incoming: dict[str, str] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        """JSON with a line for each op and file, so that it merges and diffs well."""
        files = {path: [r.digest, r.inputs] for path, r in self.files.items()}
        head: dict[str, object] = {
            "format": FORMAT,
            "inputs": self.inputs,
            "only": self.only,
        }
        if self.exclude:
            head["exclude"] = self.exclude
        if self.target != TARGETS[0]:
            head["target"] = self.target
        if self.incoming:
            head["incoming"] = self.incoming
        members = [f'"{key}": {json.dumps(value)}' for key, value in head.items()]
        for key, table in (("entries", self.entries), ("files", files)):
            rows = (f"{json.dumps(k)}: {json.dumps(table[k])}" for k in sorted(table))
            members.append(f'"{key}": {{\n' + ",\n".join(rows) + "\n}")
        return ("{\n" + ",\n".join(members) + "\n}\n").encode()


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / NAME
    if not path.is_file():
        return None
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT:
            message = "a newer opwright generated this package"
            raise InputError(
                Diagnostic(message, Location(str(path)), "upgrade opwright")
            )
        files = {
            name: FileRecord(str(whole), str(inputs) if data["format"] > 1 else "")
            for name, (whole, inputs) in data["files"].items()
        }
        if not all(map(_OUR_PATH.fullmatch, files)):
            raise ValueError("it lists a path that opwright does not write")
        return Manifest(
            inputs=data["inputs"],
            only=tuple(map(str, data["only"])),
            exclude=tuple(map(str, data.get("exclude", ()))),
            target=str(data.get("target", TARGETS[0])),
            entries=dict(data["entries"]),
            files=files,
            incoming=dict(data.get("incoming", {})),
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        fix = f"move your own files out of {folder}, delete it, and generate again"
        message = f"the manifest is damaged ({error})"
        raise InputError(Diagnostic(message, Location(str(path)), fix)) from None


def digest(*chunks: bytes) -> str:
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(b"%d:" % len(chunk))
        hasher.update(chunk)
    return hasher.hexdigest()[:20]


def message_digest(*messages: Message) -> str:
    return digest(*(m.SerializeToString(deterministic=True) for m in messages))


def read_source(file: Path) -> str | None:
    """A file's text, without the BOM or other line ends that git or an editor gave it."""
    return file.read_text("utf-8-sig", "replace") if file.is_file() else None


def read_unedited(folder: Path, path: str, record: FileRecord | None) -> str | None:
    """A file's text, if it is still what we wrote."""
    if record is None or (text := read_source(folder / path)) is None:
        return None
    return text if digest(text.encode()) == record.digest else None
