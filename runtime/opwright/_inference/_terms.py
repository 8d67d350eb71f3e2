"""Checks the terms of a rule against an op, and turns them into functions of a node."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from opwright._inference import _sizes
from opwright._inference._facts import Fact, Facts, dims_of
from opwright._inference._sizes import Dims, Mismatch, Size
from opwright._inference._syntax import RuleError, Term
from opwright._inference.functions import BY_NAME
from opwright._inference.functions.values import count_up

if TYPE_CHECKING:
    from opwright._inference._components import Callee
    from opwright._schema._spec import ArgSpec, AttrSpec, OpSpec


Callees: TypeAlias = Callable[["AttrSpec"], "Callee"]


def no_callee(attr: AttrSpec) -> Callee:
    """For where an op's functions are out of reach, so that nothing is known of them."""
    return lambda arguments: None


class Node:
    """One use of a rule: the op's inputs and attrs, and what its names have matched.

    Attributes:
        spans: For each input arg, the indices of its tensors.
        inputs: Their facts, with whatever more the rule's patterns have told.
        names: A size or a run of sizes for each name.
        origins: The input tensor, and the axis, that each name was matched on.
        callee: Gives what applies the function in an attr.
    """

    __slots__ = ("attrs", "callee", "inputs", "names", "origins", "spans")

    def __init__(
        self,
        inputs: Facts,
        spans: Mapping[str, range],
        attrs: Mapping[str, Any],
        callee: Callees = no_callee,
    ) -> None:
        self.inputs, self.spans, self.attrs = list(inputs), spans, attrs
        self.callee = callee
        self.names: dict[str, Any] = {}
        self.origins: dict[str, tuple[int, str, int]] = {}

    def fact(self, name: str) -> Fact:
        return self.inputs[self.spans[name].start]

    def facts(self, name: str) -> Facts:
        return [self.inputs[index] for index in self.spans[name]]

    def sources(self, names: list[str]) -> Iterator[int]:
        """The input tensors that these names stand for, or were matched on."""
        for name in names:
            if name in self.spans:
                yield from self.spans[name]
            elif name in self.origins:
                yield self.origins[name][0]


Getter: TypeAlias = Callable[[Node], Any]

# The kinds are the annotations of the functions that a rule may call.
_DESCRIPTIONS = {
    "Dims": "a shape",
    "Size": "a size",
    "Ints": "a list of integers",
    "Fact": "a tensor",
    "Facts": "a list of tensors",
    "Shapes": "a list of shapes",
    "int": "a fixed integer",
    "bool": "true or false",
    "str": "a string",
    "Texts": "a list of strings",
    "Tensor": "a tensor attr",
    "DataType": "a dtype",
    "Elements": "a list of components",
    "$": "an input's value",
    "?": "an unknown",
}
_ATTR_KINDS = {
    ("int", False): "int",
    ("int", True): "Ints",
    ("bool", False): "bool",
    ("string", False): "str",
    ("string", True): "Texts",
    ("shape", False): "Dims",
    ("shape", True): "Shapes",
    ("tensor", False): "Tensor",
    ("type", False): "DataType",
}
_ATTR_READERS: Mapping[str, Callable[[Any], Any]] = {
    "str": lambda text: text.decode("latin-1"),
    "Dims": dims_of,
    "Shapes": lambda shapes: [*map(dims_of, shapes)],
}
_CONVERSIONS: Mapping[tuple[str, str], Callable[[Any], Any]] = {
    ("int", "Size"): lambda number: number,
    ("?", "Size"): lambda nothing: None,
    ("?", "Dims"): lambda nothing: None,
    ("?", "Ints"): lambda nothing: None,
    ("?", "Fact"): Fact,
    ("$", "Size"): lambda fact: fact.number,
    ("$", "Ints"): lambda fact: fact.elements,
    ("$", "Dims"): lambda fact: _sizes.as_dims(fact.elements),
    ("$", "Fact"): lambda fact: Fact(_sizes.as_dims(fact.elements)),
    ("Ints", "Dims"): _sizes.as_dims,
    ("Ints", "Fact"): lambda numbers: Fact(_sizes.as_dims(numbers)),
    ("Dims", "Ints"): lambda dims: dims,
    ("Dims", "Fact"): Fact,
    ("Fact", "Dims"): lambda fact: fact.shape,
    ("Facts", "Shapes"): lambda facts: [fact.shape for fact in facts],
    ("Shapes", "Facts"): lambda shapes: [*map(Fact, shapes)],
}
_OPERATORS: Mapping[str, Callable[[Size, Size], Size]] = {
    "+": _sizes.add,
    "-": _sizes.subtract,
    "*": _sizes.multiply,
    "/": _sizes.divide_exactly,
    "//": _sizes.floor_divide,
}


def names_in(term: Term) -> list[str]:
    own = [term.word] if term.form in ("name", "$", "@", "broadcast") else []
    return own + [name for part in term.parts for name in names_in(part)]


def _suggestion(name: str, choices: list[str]) -> str:
    from difflib import get_close_matches

    return "".join(
        f"; did you mean '{n}'?" for n in get_close_matches(name, choices, 1)
    )


class Terms:
    """The compiler for one case of a rule.

    Attributes:
        matched: The kind of each name that a pattern gives a meaning.
        reads_reals: Whether the values of float constants matter.
    """

    functions: Mapping[str, Callable[..., Any]] = BY_NAME

    def __init__(self, spec: OpSpec) -> None:
        self.spec = spec
        self.inputs = {arg.name: arg for arg in spec.inputs}
        self.matched: dict[str, str] = {}
        self.reads_reals = False

    def is_free(self, term: Term) -> bool:
        """Whether this is a name that the op does not have."""
        return (
            term.form in ("name", "broadcast")
            and term.word not in self.inputs
            and term.word not in self.spec.attrs
        )

    def input(self, term: Term) -> ArgSpec:
        arg = self.inputs.get(term.word)
        if arg is None:
            hint = _suggestion(term.word, [*self.inputs])
            raise RuleError(f"the op has no input '{term.word}'{hint}", term.offset)
        if term.form != "name" and arg.is_list:
            problem = f"'{term.form}' takes one tensor, but '{arg.name}' is a list"
            raise RuleError(problem, term.offset)
        wanted = {"$": "int", "@": "opaque"}.get(term.form)
        if wanted and arg.dtype and arg.dtype._kind != wanted:
            what = "an integer input" if wanted == "int" else "a resource or a variant"
            problem = f"'{term.form}' takes {what}, but '{arg.name}' is {arg.dtype}"
            raise RuleError(problem, term.offset)
        return arg

    def compile(self, term: Term, wanted: str) -> Getter:
        return self.convert(term, *self.natural(term), wanted)

    def convert(self, term: Term, kind: str, get: Getter, wanted: str) -> Getter:
        if kind == wanted:
            return get
        change = _CONVERSIONS.get((kind, wanted))
        if change is None:
            subject = f"'{term.word}'" if term.form in ("name", "call") else "this"
            raise RuleError(
                f"expected {_DESCRIPTIONS[wanted]}, but {subject} is "
                f"{_DESCRIPTIONS[kind]}",
                term.offset,
            )
        return lambda node: change(get(node))

    def natural(self, term: Term) -> tuple[str, Getter]:
        """The kind that a term has by itself, and how to get it."""
        word = term.word
        if term.form == "name":
            return self._name(term)
        if term.form == "number":
            number = int(word)
            return "int", lambda node: number
        if term.form == "text":
            return "str", lambda node: word
        if term.form == "?":
            return "?", lambda node: None
        if term.form == "$":
            self.input(term)
            return "$", lambda node: node.fact(word)
        if term.form == "@":
            self.input(term)
            return "Dims", lambda node: node.fact(word).held
        if term.form == "list":
            return "Dims", self._list(term)
        if term.form == "operator":
            return "Size", self._apply(term, _OPERATORS[word], ("Size", "Size"))
        if term.form == "call":
            return self._call(term)
        raise RuleError("'#' belongs in an input's shape, before '->'", term.offset)

    def _name(self, term: Term) -> tuple[str, Getter]:
        name = term.word
        if name in self.inputs:
            if self.inputs[name].is_list:
                return "Facts", lambda node: node.facts(name)
            return "Fact", lambda node: node.fact(name)
        if name in self.spec.attrs:
            attr = self.spec.attrs[name]
            kind = _ATTR_KINDS.get((attr.kind, attr.is_list))
            if kind is None:
                problem = f"a rule cannot read the {attr.kind} attr '{name}'"
                raise RuleError(problem, term.offset)
            read = _ATTR_READERS.get(kind, lambda value: value)
            return kind, lambda node: read(node.attrs[name])
        if name in self.matched:
            return self.matched[name], lambda node: node.names.get(name)
        if name in ("true", "false"):
            return "bool", lambda node: name == "true"
        hint = _suggestion(name, [*self.inputs, *self.spec.attrs, *self.matched])
        raise RuleError(
            f"'{name}' is no input or attr, and no input's shape names it{hint}",
            term.offset,
        )

    def _list(self, term: Term) -> Getter:
        items = [
            (
                (True, self.compile(item.parts[0], "Dims"))
                if item.form == "run"
                else (False, self.compile(item, "Size"))
            )
            for item in term.parts
        ]

        def get(node: Node) -> Dims:
            sizes: list[Size] = []
            is_ranked = True
            for is_run, get_item in items:
                item = get_item(node)
                if not is_run:
                    sizes.append(_sizes.as_size(item))
                elif item is None:
                    is_ranked = False
                else:
                    sizes += item
            return tuple(sizes) if is_ranked else None

        return get

    def _call(self, term: Term) -> tuple[str, Getter]:
        function = self.functions.get(term.word)
        if function is None:
            hint = _suggestion(term.word, [*self.functions])
            raise RuleError(f"there is no function '{term.word}'{hint}", term.offset)
        self.reads_reals |= function is count_up
        kinds = dict(function.__annotations__)
        result = kinds.pop("return")
        least = len(kinds) - len(function.__defaults__ or ())
        if not least <= len(term.parts) <= len(kinds):
            raise RuleError(
                f"expected {term.word}({', '.join(kinds)}), but got "
                f"{len(term.parts)} argument{'s' * (len(term.parts) != 1)}",
                term.offset,
            )
        return result, self._apply(term, function, tuple(kinds.values()))

    def _apply(
        self, term: Term, function: Callable[..., Any], kinds: tuple[str, ...]
    ) -> Getter:
        getters = [*map(self.compile, term.parts, kinds)]
        names = names_in(term)

        def get(node: Node) -> Any:
            arguments = [get_argument(node) for get_argument in getters]
            try:
                return function(*arguments)
            except Mismatch as mismatch:
                raise type(mismatch)(mismatch.problem, node.sources(names)) from None

        return get
