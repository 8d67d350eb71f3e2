"""Compiles C++ against the installed TensorFlow."""

import hashlib
import subprocess

from filelock import FileLock

from tests.support.needs import need
from tests.support.paths import ROOT


def compile_library(source):
    """A shared library from C++ text. That is slow, so it is kept under build/."""
    need("g++")
    import tensorflow as tf

    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    key = hashlib.sha256(repr([source, flags, tf.__version__]).encode()).hexdigest()
    library = ROOT / "build/test-libraries" / f"{key[:16]}.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(library.with_suffix(".lock")):
        if not library.exists():
            draft = library.with_suffix(".draft")
            command = ["g++", "-shared", "-fPIC", "-w", "-x", "c++", "-", "-o", draft]
            subprocess.run([*command, *flags], input=source, text=True, check=True)
            draft.rename(library)
    return library
