"""Wraps every op library of tensorflow-text. `make test-tensorflow-text` runs this."""

import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import opwright as ow

SENTENCES = ["Größe matters, doesn't it?", "", "  two\twords "]


def generate_and_check(out):
    wheel = Path(find_spec("tensorflow_text").origin).parent
    libraries = sorted(wheel.glob("python/*/_*.so"))
    flags = [f"--ops={library}" for library in libraries]
    for command in "generate", "check":
        call = [sys.executable, "-m", "opwright_codegen", command, *flags]
        subprocess.run([*call, "--package=text_ops", f"--out={out}"], check=True)
    print(f"Wrapped {len(libraries)} libraries.")


def compare_tokenizers():
    # Ours goes first, so that it has to load the library by itself.
    ops = import_module("text_ops").Ops(ow.Eager())
    ours = ops.unicode_script_tokenize_with_offsets(
        ops.constant([ord(each) for each in "".join(SENTENCES)]),
        ops.constant([len("".join(SENTENCES[:n])) for n in range(4)], ow.Int64),
    )
    values, inner, outer = (
        each.numpy()
        for each in (
            ours.output_values,
            ours.output_values_inner_splits,
            ours.output_outer_splits,
        )
    )
    words = ["".join(map(chr, values[a:b])).encode() for a, b in pairwise(inner)]
    tokens = [words[a:b] for a, b in pairwise(outer)]
    tokenizer = import_module("tensorflow_text").UnicodeScriptTokenizer()
    assert tokens == tokenizer.tokenize(SENTENCES).to_list(), tokens
    print(f"Both tokenizers give {tokens}.")


if __name__ == "__main__":
    generate_and_check(sys.argv[1])
    compare_tokenizers()
