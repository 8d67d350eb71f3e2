"""Reading C++: ten times the input against one, in CPU time."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import at_most, interleave
from opwright_codegen._diagnostics import InputError
from opwright_codegen.registry import load_registry

OPS = 10_000
OP = """// Scales a tensor.
REGISTER_OP("Scale%d")
    .Input("x: T")
    .Output("y: T")
    .Attr("T: {float, int32} = DT_FLOAT")
    .Attr("factor: int = 2")
    .SetShapeFn([](InferenceContext* c) {
      c->set_output(0, c->input(0));
      return OkStatus();
    })
    .Doc(R"doc(Scales x.

factor: What to multiply by.
)doc");
"""
# Text on which a lexer or a parser may search the rest of the file again and again.
ODD_TEXTS = {
    "unclosed comments": "/* ",
    "unclosed raw strings": 'R"x( ',
    "unclosed strings": "\"a\n'a\n",
    "one long name": "name",
    "one long number": "1'00",
    "nested brackets": "a b([{",
    "nested #ifs": "#if X\n",
    "line splices": "a\\\n",
    "refused ops": "REGISTER_OP(x)",
}


def compare(work: str, text_of: Callable[[int], str], count: int, file: Path) -> None:
    def read(size: int) -> list[float]:
        file.write_text(text_of(size))
        start = time.process_time()
        with suppress(InputError):
            load_registry([str(file)])
        return [time.process_time() - start]

    rivals = {"all": partial(read, count), "a tenth": partial(read, count // 10)}
    (whole,), (tenth,) = interleave(rivals, 3).values()
    at_most(f"Reading C++, {work}, against a tenth", whole, tenth, 13)


def ops_text(count: int) -> str:
    return "".join(OP % number for number in range(count))


def main(file: Path) -> None:
    gc.set_threshold(200_000)  # As the command does.
    file.write_text(ops_text(OPS))
    assert len(load_registry([str(file)]).entries) == OPS
    compare(f"{OPS:,} ops", ops_text, OPS, file)
    for name, text in ODD_TEXTS.items():
        compare(name, text.__mul__, 50_000, file)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder, "ops.cc"))
