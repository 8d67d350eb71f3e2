"""Puts an export's files in their folder, as one change."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opwright._formats import (
    SAVED_MODEL_FILE,
    FileError,
    asset_names,
    complete_change,
    read_model,
    replacing_files,
    saved_model_file,
)
from opwright._model._reading import WEIGHTS_PREFIX
from opwright_proto.meta_graph_pb2 import MetaGraphDef

_WRITER = "opwright"
_FILES = "opwright_files"


@contextmanager
def exporting_to(folder: Path) -> Iterator[Path]:
    """Gives an empty folder, whose files then replace those of our earlier export."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, and a SavedModel is a folder.")
    complete_change(folder, SAVED_MODEL_FILE)
    ours = _files_of_earlier_export(folder)
    with replacing_files(folder, SAVED_MODEL_FILE, sorted(ours)) as draft:
        yield draft
        for file in draft.rglob("*"):
            name = file.relative_to(draft).as_posix()
            is_in_the_way = name not in ours and (folder / name).is_file()
            if is_in_the_way and not filecmp.cmp(file, folder / name, shallow=False):
                raise FileExistsError(
                    f"{folder / name} belongs to another model. Export to a new folder."
                )


def mark_as_ours(meta_graph: MetaGraphDef, draft: Path) -> None:
    """Lets a later export replace this one, and the files that its draft has so far."""
    meta_graph.meta_info_def.meta_graph_version = _WRITER
    meta_graph.collection_def.pop(_FILES, None)
    for path in sorted(filter(Path.is_file, draft.rglob("*"))):
        name = os.fsencode(path.relative_to(draft).as_posix())
        meta_graph.collection_def[_FILES].bytes_list.value.append(name)


def _files_of_earlier_export(folder: Path) -> set[str]:
    file = saved_model_file(folder)
    if file is None:
        return set()
    meta_graphs: tuple[MetaGraphDef, ...] = ()
    with suppress(FileError):
        meta_graphs = read_model(file).meta_graphs
    if not meta_graphs or meta_graphs[0].meta_info_def.meta_graph_version != _WRITER:
        raise FileExistsError(
            f"{folder} holds a SavedModel that opwright did not write. "
            "Export to a new folder, or remove this one first."
        )
    names = {f"assets/{name}" for name in asset_names(meta_graphs[0]).values()}
    listed = meta_graphs[0].collection_def[_FILES].bytes_list.value
    names |= {*map(os.fsdecode, listed)}
    names.add(file.name)
    # After a killed export, only the folder of `file` has all the files so far.
    if meta_graphs[0].HasField("saver_def"):
        for pattern in (
            f"{WEIGHTS_PREFIX}.index",
            f"{WEIGHTS_PREFIX}.data-?????-of-?????",
        ):
            names |= {
                x.relative_to(file.parent).as_posix() for x in file.parent.glob(pattern)
            }
    # The earlier model may have come from anywhere, and name any path.
    return {
        path.relative_to(folder).as_posix()
        for name in names
        for path in [folder / name]
        if (file.parent / name).is_file()
        and path.parent.resolve().is_relative_to(folder)
        if path.is_relative_to(folder) and ".." not in path.parts
    }
