"""TensorFlow's spellings and files, for the runtime and the commands alike.

Building a graph needs only the spellings, so what touches files loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from opwright._formats._devices import DeviceName, is_importable_device, portable_device
from opwright._formats._errors import FileError, MissingFileError
from opwright._formats._references import Reference, node_of

if TYPE_CHECKING:
    from opwright._formats._atomic import (
        locked,
        replacing,
        replacing_files,
        scratch_folder,
        write_file,
    )
    from opwright._formats._model_files import (
        MOST_BYTES,
        SAVED_MODEL_FILE,
        Container,
        ModelFile,
        all_nodes,
        as_tags,
        read_model,
        saved_model_file,
    )
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


_HOMES = {
    name: module
    for module, names in {
        "_atomic": "locked replacing replacing_files scratch_folder write_file",
        "_model_files": "MOST_BYTES SAVED_MODEL_FILE Container ModelFile all_nodes"
        " as_tags read_model saved_model_file",
    }.items()
    for name in names.split()
}

__all__ = [
    "MOST_BYTES",
    "SAVED_MODEL_FILE",
    "Container",
    "DeviceName",
    "FileError",
    "MissingFileError",
    "ModelFile",
    "Reference",
    "all_nodes",
    "as_tags",
    "is_importable_device",
    "locked",
    "node_of",
    "portable_device",
    "read_model",
    "replacing",
    "replacing_files",
    "saved_model_file",
    "scratch_folder",
    "write_file",
]
