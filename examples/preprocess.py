"""Puts PNG decoding in front of an image model, and exports the two as one.

`python preprocess.py MODEL OUT` takes a SavedModel whose one input is a batch of float
images of a fixed size. With no arguments, it makes a small model and tries the result.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import opwright as ow
import opwright_tf
from opwright_tf import Ops


def add_decoding(source: Path, target: Path) -> None:
    """The new model takes one PNG file's bytes. This needs no TensorFlow."""
    model = ow.Graph.load(source, opwright_tf)
    old = model.signatures["serving_default"]
    (images,) = old.inputs.values()
    match images.static_shape:
        case (_, int(height), int(width), int(channels)):
            pass
        case shape:
            raise SystemExit(f"Expected images of a fixed size, but got {shape}.")

    ops = Ops(graph := ow.Graph())
    png = ops.placeholder(ow.String, shape=[], name="png")
    pixels = ops.image.decode_png(png, channels=channels)
    scaled = ops.image.resize_bilinear(pixels[None], [height, width]) / 255
    copies = model.copy_into(
        ops.with_sub_scope("model"), {images: scaled}, old.outputs.values()
    )
    new = ow.Signature({"png": png}, dict(zip(old.outputs, copies, strict=True)))
    graph.export(target, {"serving_default": new})


def write_model(path: Path) -> None:
    """A model that tells how bright 4x4 colour images are."""
    ops = Ops(graph := ow.Graph())
    images = ops.placeholder(ow.Float32, shape=[None, 4, 4, 3], name="images")
    luma = ops.variable([[0.3], [0.6], [0.1]], name="luma")
    brightness = ops.math.mean(images, [1, 2]) @ luma.read()
    signature = ow.Signature({"images": images}, {"brightness": brightness})
    graph.export(path, {"serving_default": signature})


def try_it(folder: Path) -> None:
    write_model(folder / "model")
    add_decoding(folder / "model", folder / "from_png")

    green = np.full((16, 16, 3), [0, 255, 0], np.uint8)
    png = Ops(ow.Eager()).image.encode_png(green).numpy()
    graph = ow.Graph.load(folder / "from_png", opwright_tf)
    signature = graph.signatures["serving_default"]
    with ow.Session(graph) as session:
        found = session.run(
            signature.outputs["brightness"], {signature.inputs["png"]: png}
        )
    print(f"brightness: {found.item():.2f}")


if __name__ == "__main__":
    match [Path(word) for word in sys.argv[1:]]:
        case [source, target]:
            add_decoding(source, target)
        case _:
            with TemporaryDirectory() as scratch:
                try_it(Path(scratch))
