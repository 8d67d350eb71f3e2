"""Wraps every op library of a third-party package, in both targets, and runs an op of it.

In the `tensorflow` target, each function must have the name that TensorFlow gives it.

Usage: python -m tests.authors.third_party PACKAGE ENVIRONMENT

The generator runs here, and reads the libraries with the environment's interpreter.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.command import OPWRIGHT
from tests.support.paths import ROOT

# Ours goes first in each program, so that it has to load the library by itself.
PROGRAMS = {
    "tensorflow_addons": """
import numpy as np

image = np.arange(24, dtype=np.float32).reshape(1, 3, 4, 2)
warp = np.array([[[0.5, 0.25], [2.75, 1.5], [-3, 0]]], np.float32)
ours = ops.addons_resampler(image, warp).numpy().tolist()
import tensorflow_addons

theirs = tensorflow_addons.image.resampler(image, warp).numpy().tolist()
""",
    "tensorflow_io": """
rows = ["1 1:3.5 2:4", "0 3:-1"]
ours = ops.io_decode_libsvm(rows, 4).feature_values.numpy().tolist()
from tensorflow_io.python.ops import core_ops

theirs = core_ops.io_decode_libsvm(rows, 4).feature_values.numpy().tolist()
""",
    "tensorflow_text": """
from itertools import accumulate, pairwise

import numpy as np

sentences = ["Größe matters, doesn't it?", "", "  two\\twords "]
result = ops.unicode_script_tokenize_with_offsets(
    [ord(each) for each in "".join(sentences)],
    np.array([0, *accumulate(map(len, sentences))]),
)
values, inner = result.output_values.numpy(), result.output_values_inner_splits.numpy()
words = ["".join(map(chr, values[a:b])).encode() for a, b in pairwise(inner)]
ours = [words[a:b] for a, b in pairwise(result.output_outer_splits.numpy())]
import tensorflow_text

theirs = tensorflow_text.UnicodeScriptTokenizer().tokenize(sentences).to_list()
""",
}
OPENINGS = {
    "opwright": """
import opwright as ow, wrapped
ops, load_all = wrapped.Ops(ow.Eager()), lambda: ow.load_libraries(wrapped)
""",
    "tensorflow": """
import wrapped as ops
load_all = ops.load_libraries
""",
}
ENDING = """
assert ours == theirs, (ours, theirs)
load_all()
print("Both give", ours)
"""
SAME_NAMES = """
import inspect, sys
import tensorflow as tf

def functions(module):
    return {name for name, x in vars(module).items() if inspect.isfunction(x)}

ours = functions(ops) - {"load_libraries"}
theirs = {
    name.removesuffix("_eager_fallback")
    for library in sys.argv[1:]
    for name in functions(tf.load_op_library(library))
    if name.endswith("_eager_fallback")
}
assert ours and ours == theirs, (ours - theirs, theirs - ours)
print(f"All {len(ours)} names are those of tf.load_op_library.")
"""
# The files that register ops, where they are not those that start with an underscore.
LIBRARIES = {"tensorflow_io": "libtensorflow_io.so"}


def wrap_and_run(package, environment, target, folder):
    (installed,) = environment.glob(f"lib/*/site-packages/{package}")
    libraries = sorted(installed.rglob(LIBRARIES.get(package, "_*.so")))
    flags = [f"--ops={library}" for library in libraries]
    flags += [f"--python={environment}", f"--target={target}", "--package=wrapped"]
    for command in "generate", "check":
        subprocess.run([OPWRIGHT, command, *flags, f"--out={folder}"], check=True)
    mypy = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--cache-dir",
        environment / "mypy",
    ]
    subprocess.run([*mypy, "wrapped"], cwd=folder, check=True)

    program = OPENINGS[target] + PROGRAMS[package] + ENDING
    program += SAME_NAMES if target == "tensorflow" else ""
    # Only its own target may find Opwright.
    ours = [ROOT / "runtime", ROOT / "generated"] if target == "opwright" else []
    subprocess.run(
        [environment / "bin/python", "-c", program, *libraries],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, ours))},
        check=True,
    )
    print(f"Wrapped {len(libraries)} libraries of {package} for the target {target}.")


if __name__ == "__main__":
    for target in OPENINGS:
        with TemporaryDirectory() as folder:
            wrap_and_run(sys.argv[1], Path(sys.argv[2]).absolute(), target, folder)
