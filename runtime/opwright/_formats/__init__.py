"""TensorFlow's spellings and files, for the runtime and the commands alike.

Building a graph needs only the spellings, so what touches files loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from opwright._formats._devices import DeviceName, is_importable_device, portable_device
from opwright._formats._errors import FileError, MissingFileError
from opwright._formats._paths import local_path
from opwright._formats._references import (
    SPARSE_PARTS,
    Reference,
    node_of,
    row_splits_part,
)
from opwright._formats._versions import PRODUCER

if TYPE_CHECKING:
    from opwright._formats._assets import Asset
    from opwright._formats._atomic import (
        Interim,
        complete_change,
        locked,
        readable,
        replacing,
        replacing_files,
        write_file,
    )
    from opwright._formats._checkpoint_writer import CheckpointWriter, write_checkpoint
    from opwright._formats._checkpoints import Checkpoint, index_file, read_checkpoint
    from opwright._formats._latest import note_as_latest
    from opwright._formats._meta_graphs import (
        ASSET_COLLECTION,
        INIT_COLLECTIONS,
        INIT_SIGNATURE,
        TRAINABLE_COLLECTION,
        asset_names,
        callable_signatures,
        init_op_names,
        tensors_by_name,
        variable_defs,
    )
    from opwright._formats._model_files import (
        CUT_SHORT,
        MOST_BYTES,
        SAVED_MODEL_FILE,
        Container,
        ModelFile,
        all_nodes,
        as_tags,
        read_model,
        saved_model_file,
    )
    from opwright._formats._objects import Objects
    from opwright._formats._slices import slice_index
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


_HOMES = {
    name: module
    for module, names in {
        "_atomic": "Interim complete_change locked readable replacing replacing_files write_file",
        "_checkpoint_writer": "CheckpointWriter write_checkpoint",
        "_checkpoints": "Checkpoint index_file read_checkpoint",
        "_meta_graphs": "ASSET_COLLECTION INIT_COLLECTIONS INIT_SIGNATURE TRAINABLE_COLLECTION asset_names callable_signatures init_op_names tensors_by_name variable_defs",
        "_model_files": "CUT_SHORT MOST_BYTES SAVED_MODEL_FILE Container ModelFile all_nodes as_tags read_model saved_model_file",
        "_assets": "Asset",
        "_latest": "note_as_latest",
        "_slices": "slice_index",
        "_objects": "Objects",
    }.items()
    for name in names.split()
}

__all__ = [
    "ASSET_COLLECTION",
    "CUT_SHORT",
    "INIT_COLLECTIONS",
    "INIT_SIGNATURE",
    "MOST_BYTES",
    "PRODUCER",
    "SAVED_MODEL_FILE",
    "SPARSE_PARTS",
    "TRAINABLE_COLLECTION",
    "Asset",
    "Checkpoint",
    "CheckpointWriter",
    "Container",
    "DeviceName",
    "FileError",
    "Interim",
    "MissingFileError",
    "ModelFile",
    "Objects",
    "Reference",
    "all_nodes",
    "as_tags",
    "asset_names",
    "callable_signatures",
    "complete_change",
    "index_file",
    "init_op_names",
    "is_importable_device",
    "local_path",
    "locked",
    "node_of",
    "note_as_latest",
    "portable_device",
    "read_checkpoint",
    "read_model",
    "readable",
    "replacing",
    "replacing_files",
    "row_splits_part",
    "saved_model_file",
    "slice_index",
    "tensors_by_name",
    "variable_defs",
    "write_checkpoint",
    "write_file",
]
