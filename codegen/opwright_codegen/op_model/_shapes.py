"""What a docstring says about an op's shapes."""

import re
import textwrap

from opwright_codegen.op_model._op import Op

_ONE_INPUT = re.compile(r"-> (?:(\w+)|same\((\w+)\))")
_SAYS_NOTHING = re.compile(r"(->[ ?,]*)?")
_INNER_SHAPE = re.compile(r"(?:: )?\[[^][]{0,40}\]")
# A name, unless it is a function's or stands in a string.
_NAME = re.compile(r'"[^"]*"|\b\w+\b(?!\()')


def shapes_line(op: Op, width: int) -> str:
    """The op's rule in Python's names, or for the plainest rules a sentence."""
    labels = {x.spec.name: x.name for x in op.inputs}
    is_single = len(op.outputs) == 1 and not op.outputs[0].spec.is_list
    match = _ONE_INPUT.fullmatch(op.shape_rule)
    if is_single and match and (name := match[1] or match[2]) in labels:
        return f"The result has the shape of `{labels[name]}`."
    if is_single and op.shape_rule == "-> []":
        return "The result is a scalar."
    if _SAYS_NOTHING.fullmatch(op.shape_rule):
        return ""
    labels.update((attr.spec.name, attr.name) for attr in op.attrs)
    rule = _NAME.sub(lambda name: labels.get(name[0], name[0]), op.shape_rule)
    if len(line := f"Shapes: `{rule}`.") <= width:
        return line
    cases = (_laid_out(case, width) for case in rule.split("; "))
    return "Shapes:\n\n```text\n" + ";\n".join(cases) + "\n```"


def _laid_out(case: str, width: int) -> str:
    """The arrow starts a line, and no line ends inside a shape."""
    solid = _INNER_SHAPE.sub(lambda shape: shape[0].replace(" ", "\0"), case)
    lines = [
        line
        for part in solid.replace(" ->", "\n->").split("\n")
        for line in textwrap.wrap(
            part,
            width - 1,
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    ]
    return "\n".join(lines).replace("\0", " ")
