"""A plain function's docstring: the same prose and facts, in TensorFlow's words."""

import re

from opwright._schema import ALL_DTYPES, DTYPE_FAMILIES, in_order, one_of
from opwright_codegen.op_model._devices import gradient_sentence, where_it_runs
from opwright_codegen.op_model._docstrings import Docstrings, attr_facts
from opwright_codegen.op_model._libraries import is_stock
from opwright_codegen.op_model._op import Arg, Attr, Result
from opwright_codegen.op_model._prose import item, paragraphs, section, sentences

_WORDS = {**{repr(dtype): frozenset([dtype]) for dtype in ALL_DTYPES}, **DTYPE_FAMILIES}
_WORD = rf"\b(?:{'|'.join(_WORDS)})\b"
_DTYPES = re.compile(rf"{_WORD}(?:(?:, | or ){_WORD})*")
_FOR_THE_OTHER_TARGET = re.compile(r"(?<![\w.])(?:ops|ow)\.")
_MEMBER = re.compile(r"(?<=`)(?:ops|ow)\.(\w+)")
_SIZED_DTYPE = re.compile(r"\b(?:Q?U?Int|B?Float|Complex)\d+\b")
# What TensorFlow has in place of the runtime's hand-written helpers.
_COUNTERPARTS = {
    "Session": "tf.compat.v1.Session",
    "call": "tf.function",
    "cond": "tf.cond",
    "constant": "tf.constant",
    "function": "tf.function",
    "variable": "tf.Variable",
    "while_loop": "tf.while_loop",
}


class FunctionDocstrings(Docstrings):
    @property
    def function(self) -> str:
        op = self._op
        intro, example = self._prose
        texts = {arg.name: self._arg_text(arg) for arg in op.inputs}
        texts.update(
            (attr.name, _attr_text(attr)) for attr in op.required + op.optional
        )
        texts["name"] = "The node's name."
        results = self._outputs
        if op.result is Result.OPERATION:
            results = ["    In a graph, the operation. Eagerly, None."]
        sections = (
            intro,
            section("Args", [item(*x) for x in texts.items()]),
            section("Returns", results),
            "" if _FOR_THE_OTHER_TARGET.search(example) else example,
        )
        return self._for_tensorflow(paragraphs(*sections))

    def _for_tensorflow(self, text: str) -> str:
        """Our prose is written for the other target. A user's stays as it is."""
        if not is_stock(self._op.entry):
            return text
        text = _MEMBER.sub(lambda match: _COUNTERPARTS.get(match[1], match[1]), text)
        return _SIZED_DTYPE.sub(lambda match: match[0].lower(), text)

    def _running(self) -> str:
        gradient = gradient_sentence(self._op, on_a_tape_only=True)
        return sentences(_respelt(where_it_runs(self._op)), gradient)

    def _dtype_fact(self, arg: Arg) -> str:
        fact = super()._dtype_fact(arg)
        names_dtypes = fact.split()[0].rstrip(",.") in _WORDS
        return f"Dtype: {_respelt(fact)}" if names_dtypes else fact


def _attr_text(attr: Attr) -> str:
    facts = attr_facts(attr)
    if attr.spec.kind in ("type", "shape", "tensor"):
        facts = _respelt(facts)
    return sentences(attr.description, facts)


def _respelt(facts: str) -> str:
    return _DTYPES.sub(_spelt_dtypes, facts).replace("UNKNOWN_RANK", "None (any rank)")


def _spelt_dtypes(listed: re.Match[str]) -> str:
    dtypes = (x for word in re.split(", | or ", listed[0]) for x in _WORDS[word])
    return one_of(dtype.name for dtype in in_order(dtypes))
