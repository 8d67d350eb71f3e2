"""Puts single shapes and sizes of a rule in words and patterns."""

from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

from opwright._inference import FUNCTIONS, Term
from opwright_codegen.op_model._prose import listed
from opwright_codegen.op_model._shape_functions import WORDINGS, Letter, Python, Words
from opwright_codegen.op_model._shape_terms import (
    arguments,
    is_call,
    is_same,
    parameters,
)

_RANKS = ("a scalar", "a vector", "a matrix")
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2}
_SHAPE_KINDS = ("Dims", "Fact", "Facts", "Shapes")


class Name(NamedTuple):
    """An input, an attr or an output.

    Attributes:
        code: How Python code refers to it; empty if a caller never sees it.
        packs_channels: Whether it may be a layout with two axes for the channels.
        is_handle: Whether it is an output that must be a resource or a variant.
    """

    code: str
    is_list: bool
    is_attr: bool = False
    packs_channels: bool = False
    is_handle: bool = False


def rank_range(lowest: int, highest: int) -> str:
    if (lowest, highest) == (0, 1):
        return "is a scalar or a vector"
    if lowest == highest:
        return f"has rank {lowest}"
    return f"has rank {lowest} {'or' if highest == lowest + 1 else 'to'} {highest}"


class Phrases:
    """The phrases for the `plain` terms of one rule. Each is empty if there is none.

    Attributes:
        runs: What stands for each run of axes that a pattern has shown.
        letters: The letter for each size that needs explaining, by its explanation.
    """

    def __init__(
        self, names: dict[str, Name], words: set[str], *, names_runs: bool
    ) -> None:
        """`words` are those of the rule. Without `names_runs`, every run is `...`."""
        self._names, self._words, self._names_runs = names, words, names_runs
        self._codes = {name.code for name in names.values()}
        self._renamed: dict[str, str] = {}
        self.runs: dict[str | int, str] = {}
        self.letters: dict[str, str] = {}

    def predicate(self, term: Term) -> str:
        """What follows a tensor's name to give its shape, from "is" or "has" on."""
        name = self._names.get(term.word) if term.form in ("name", "$") else None
        if term.form == "list":
            return self._list(term.parts)
        if term.form == "name" and name is None:
            return self._list((Term("run", term.offset, parts=(term,)),))
        if name and (name.is_attr or term.form == "$"):
            return f"has the shape given by `{name.code}`"
        if tensor := self.tensor(term):
            return f"has the shape of {tensor}"
        if tensors := self.broadcast(term):
            return f"has the shape to which {tensors} broadcast"
        if is_call(term, "of_rank") and is_call(rank := term.parts[0], "rank"):
            tensor = self.tensor(rank.parts[0])
            return tensor and f"has the rank of {tensor}"
        words = self._in_words(term) if term.form == "call" else ""
        return words and f"has {words}"

    def tensor(self, term: Term) -> str:
        """The input, or the contents of one, whose shape the term is."""
        if term.form == "@":
            return f"the tensor in `{self._names[term.word].code}`"
        code = self._tensor_code(term)
        return code and f"`{code}`"

    def broadcast(self, term: Term) -> str:
        """The tensors that a term broadcasts against each other."""
        if not is_call(term, "broadcast"):
            return ""
        tensors = [*map(self.tensor, _operands(term))]
        return listed(tensors) if all(tensors) else ""

    def pattern(self, items: Sequence[Term]) -> str:
        return f"`[{', '.join([self._item(item) for item in items])}]`"

    def size(self, term: Term) -> str:
        """A size, or any other value that is no shape, as Python code."""
        form, _, word, parts = term
        if form in ("name", "$"):
            name = self._names.get(word)
            return name.code if name else self._free(word)
        if form == "number":
            return word
        if form == "text":
            return f'"{word}"'
        if form == "list":
            return self.pattern(parts).strip("`")
        if form == "operator":
            level = _PRECEDENCE[word]
            left, right = self._side(parts[0], level), self._side(parts[1], level + 1)
            return left and right and f"{left} {word} {right}"
        wording = WORDINGS[word] if form == "call" else None
        if isinstance(wording, Python):
            codes = {name: self.size(x) for name, x in arguments(term).items()}
            return wording.code.format_map(codes) if all(codes.values()) else ""
        if isinstance(wording, Letter) and (text := self._fill(wording.text, term)):
            if text not in self.letters:
                self.letters[text] = self._fresh(wording.letter)
            return self.letters[text]
        return ""

    def _side(self, term: Term, level: int) -> str:
        code = self.size(term)
        is_looser = term.form == "operator" and _PRECEDENCE[term.word] < level
        return f"({code})" if code and is_looser else code

    def _tensor_code(self, term: Term) -> str:
        if is_call(term, "first"):
            return self._tensor_code(term.parts[0]) and self.size(term)
        name = self._names.get(term.word) if term.form == "name" else None
        return name.code if name and not name.is_attr else ""

    def _list(self, items: Sequence[Term]) -> str:
        sizes = [item for item in items if item.form not in ("run", "broadcast")]
        if any(size.form != "?" and self.size(size) for size in sizes):
            return f"has shape {self.pattern(items)}"
        rank = len(sizes)
        if rank == len(items):
            return f"is {_RANKS[rank]}" if rank < len(_RANKS) else f"has rank {rank}"
        if any(self._is_known_run(item) for item in items):
            return f"has shape {self.pattern(items)}"
        return f"has rank {rank} or more" if rank else ""

    def _is_known_run(self, item: Term) -> bool:
        if item.form != "run":
            return item.form == "broadcast"
        (run,) = item.parts
        return run.form in ("name", "$", "list") or bool(self._tensor_code(run))

    def _item(self, item: Term) -> str:
        if item.form == "broadcast":
            return self._run(item.word)
        if item.form != "run":
            return self.size(item) or "?"
        (run,) = item.parts
        if code := self._tensor_code(run):
            return f"*{code}.shape"
        if run.form == "name" and run.word not in self._names:
            return self._run(run.word)
        if run.form in ("name", "$", "list"):
            return f"*{self.size(run)}"
        return self._run(len(self.runs))

    def _run(self, key: str | int) -> str:
        """For a run's name, or for a new number if it has none."""
        if not self._names_runs:
            self.runs[key] = "..."
        elif key not in self.runs:
            name = self._free(key) if isinstance(key, str) else self._fresh("a")
            self.runs[key] = f"*{name}"
        return self.runs[key]

    def _free(self, word: str) -> str:
        """A name that the rule brings in, or another if a parameter has it in Python."""
        if word in self._codes and word not in self._renamed:
            self._renamed[word] = self._fresh(word)
        return self._renamed.get(word, word)

    def _fresh(self, letter: str) -> str:
        taken = self._words | self._codes
        choices = chain([letter], (f"{letter}{number}" for number in count(2)))
        name = next(choice for choice in choices if choice not in taken)
        self._codes.add(name)
        return name

    def _in_words(self, term: Term) -> str:
        wording, given = WORDINGS[term.word], arguments(term)
        if not isinstance(wording, Words):
            return ""
        if (layout := given.get("layout")) and self._packs_channels(layout):
            return ""
        defaults = parameters(term.word)
        if all(is_same(given[name], defaults[name]) for name in wording.assumes):
            return self._fill(wording.text, term)
        are_attrs = all(given[name].word in self._names for name in wording.assumes)
        if wording.otherwise and are_attrs:
            return self._fill(wording.text + wording.otherwise, term)
        return ""

    def _packs_channels(self, layout: Term) -> bool:
        name = self._names.get(layout.word) if layout.form == "name" else None
        return name.packs_channels if name else "VECT" in layout.word

    def _fill(self, text: str, term: Term) -> str:
        kinds, phrases = FUNCTIONS[term.word].__annotations__, {}
        for name, argument in arguments(term).items():
            if f"{{{name}}}" not in text:
                continue
            if kinds[name] in _SHAPE_KINDS:
                phrases[name] = self.tensor(argument)
            else:
                # A shape that is passed as numbers would read as the tensor's value.
                code = "" if self._tensor_code(argument) else self.size(argument)
                phrases[name] = code and f"`{code}`"
            if not phrases[name]:
                return ""
        return text.format_map(phrases)


def _operands(term: Term) -> list[Term]:
    if not is_call(term, "broadcast"):
        return [term]
    return [operand for part in term.parts for operand in _operands(part)]
