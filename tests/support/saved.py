"""Short ways to export a model, load it, and look at its files."""

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import opwright as ow
import opwright_tf


def load(path, **options):
    return ow.Graph.load(path, opwright_tf, **options)


def serving(inputs=(), **outputs):
    return {"serving_default": ow.Signature(dict(inputs), outputs)}


def stored(folder):
    return SavedModel.FromString((folder / "saved_model.pb").read_bytes())


def files(folder):
    return sorted(str(x.relative_to(folder)) for x in folder.rglob("*") if x.is_file())


def all_bytes(folder):
    return b"".join((folder / name).read_bytes() for name in files(folder))
