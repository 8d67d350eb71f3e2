"""The file `checkpoint`, in which TensorFlow looks for a folder's latest checkpoint."""

from __future__ import annotations

import os
import time
from pathlib import Path

from google.protobuf import text_format

from opwright._formats._atomic import update_file
from opwright._schema import _origin
from opwright_proto.checkpoint_state_pb2 import CheckpointState

_NAME = "checkpoint"
_MOST_BYTES = 2**24


def latest_checkpoint(folder: Path) -> Path | None:
    """The prefix that the folder's file names, if it has such a file."""
    state = _read(folder / _NAME)
    if state is None or not state.model_checkpoint_path:
        return None
    return _located(folder, state.model_checkpoint_path)


def note_as_latest(prefix: Path) -> None:
    """Lists a checkpoint last in its folder's file. Those that are gone leave the list."""
    folder, file = prefix.parent, prefix.parent / _NAME

    def content() -> bytes | None:
        if (state := _read(file)) is None:
            problem = f"{file} is no list of checkpoints, so it stays as it is."
            _origin.warn(problem, UserWarning)
            return None
        paths = state.all_model_checkpoint_paths
        times = state.all_model_checkpoint_timestamps
        known = dict(zip(paths, times, strict=False))
        paths[:] = [
            path
            for path in paths
            if (each := _located(folder, path)) != prefix
            and (os.path.exists(f"{each}.index") or os.path.exists(each))
        ]
        paths.append(prefix.name)
        state.model_checkpoint_path = prefix.name
        if known:
            known.pop(prefix.name, None)
            times[:] = [known.get(path, time.time()) for path in paths]
        return text_format.MessageToString(state, as_utf8=True).encode()

    update_file(file, content)


def _read(file: Path) -> CheckpointState | None:
    """Empty if there is no such file, and None if it holds something else."""
    if not file.exists():
        return CheckpointState()
    if not file.is_file() or file.stat().st_size > _MOST_BYTES:
        return None
    try:
        return text_format.Parse(file.read_text("utf-8-sig"), CheckpointState())
    except (text_format.ParseError, UnicodeDecodeError):
        return None


def _located(folder: Path, path: str) -> Path:
    """TensorFlow 1 lists absolute paths, which a copy of the folder has outlived."""
    here = folder / Path(path).name
    return here if os.path.exists(f"{here}.index") else folder / path
