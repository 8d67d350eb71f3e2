"""Text preprocessing: clean some lines, split them, and count the words."""

import opwright as ow
from opwright_tf import Ops

Strings = ow.Operand[ow.String]


def words(ops: Ops, lines: Strings) -> Strings:
    letters = ops.strings.regex_replace(ops.strings.lower(lines), r"[^a-z]+", " ")
    return ops.strings.string_split(letters, "").values


def commonest(ops: Ops, tokens: Strings, count: int) -> Strings:
    """Lines such as "cat: 2", the most frequent word first."""
    vocabulary, _, counts = ops.unique_with_counts(tokens, [0])
    top = ops.nn.top_k(counts, count)
    columns = [ops.gather(vocabulary, top.indices, 0), ops.dtypes.as_string(top.values)]
    return ops.strings.join(columns, separator=": ")


def main() -> None:
    ops = Ops(ow.Eager())
    lines = ops.constant(["The cat sat on the mat.", "THE cat, asleep!"])
    for line in commonest(ops, words(ops, lines), 3).numpy():
        print(line.decode())


if __name__ == "__main__":
    main()
