"""Puts a whole shape rule in sentences."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from opwright._inference import Case, Condition, Term, names_in
from opwright_codegen.op_model._prose import listed
from opwright_codegen.op_model._shape_phrases import Name, Phrases, rank_range
from opwright_codegen.op_model._shape_terms import call, is_call, is_same, plain

_BROADCAST = "broadcast against each other"
_PLURALS = {
    "is a scalar": "are scalars",
    "is a vector": "are vectors",
    "is a matrix": "are matrices",
    "is a scalar or a vector": "are scalars or vectors",
}
_PLURAL_VERBS = {"is": "are", "has": "have", "holds": "hold"}
# For each sign of a condition: where it holds, and where it does not.
_CONDITIONS = {
    "": ("is true", "is false"),
    "not": ("is false", "is true"),
    "==": ("is", "is not"),
    "!=": ("is not", "is"),
    ">": ("is above", "is at most"),
}


class _Clauses(NamedTuple):
    inputs: list[str]
    outputs: list[str]


def rule_sentences(
    cases: Sequence[Case], names: dict[str, Name], outputs: Sequence[Name]
) -> str:
    """A paragraph on one line. `names` has the op's inputs and attrs, by OpDef name."""
    rule = _Rule(cases, names, outputs, names_runs=False)
    text = rule.text()
    if len(rule.phrases.runs) > 1:
        # `...` reads as the same axes wherever it stands.
        return _Rule(cases, names, outputs, names_runs=True).text()
    return text


class _Rule:
    def __init__(
        self,
        cases: Sequence[Case],
        names: dict[str, Name],
        outputs: Sequence[Name],
        *,
        names_runs: bool,
    ) -> None:
        self._cases, self._names, self._outputs = cases, names, outputs
        shapes = [shape for case in cases for _, shape in case.constraints]
        words = {word for shape in shapes if shape.parts for word in names_in(shape)}
        self.phrases = Phrases(names, words, names_runs=names_runs)

    def text(self) -> str:
        cases = [self._clauses(case) for case in self._cases]
        shared = _Clauses([], [])
        if self._cases[-1].condition is None:
            inputs, outputs = zip(*cases, strict=True)
            shared = _Clauses(_in_all(inputs), _in_all(outputs))
        said = [*map("; ".join, shared), *self._conditional(cases, shared)]
        letters = self.phrases.letters.items()
        # A phrase may have been given up after one of its sizes got a letter.
        if used := [f"`{x}` is {text}" for text, x in letters if _shows(said, x)]:
            said.append(f"here {listed(used)}")
        return " ".join([f"{s[0].upper()}{s[1:]}." for s in said if s])

    def _conditional(self, cases: Sequence[_Clauses], shared: _Clauses) -> list[str]:
        said: list[str] = []
        passed: list[str] = []  # What rules out the cases that have nothing to say.
        for (condition, *_), (inputs, outputs) in zip(self._cases, cases, strict=True):
            own = [x for x in inputs if x not in shared.inputs]
            own += [x for x in outputs if x not in shared.outputs]
            if own:
                tests = [*passed, self._test(condition, True)] if condition else passed
                lead = ["otherwise"] if said else []
                lead += [f"if {listed(tests)}"] if tests else []
                said.append(", ".join([*lead, "; ".join(own)]))
            elif condition:
                passed.append(self._test(condition, False))
        return said

    def _test(self, condition: Condition, holds: bool) -> str:
        attr, sign, operand = condition
        test = f"`{self.phrases.size(attr)}` {_CONDITIONS[sign][not holds]}"
        return f"{test} `{self.phrases.size(operand)}`" if operand else test

    def _clauses(self, case: Case) -> _Clauses:
        wholes = self._wholes(case)
        meanings = {run: self._meaning(*whole) for run, whole in wholes.items()}
        inputs = self._inputs(case, wholes, meanings)
        shapes = [plain(term, meanings) for term in case.outputs]
        for run, (broadcasts, subjects) in wholes.items():
            if broadcasts and meanings[run] not in shapes:
                inputs.append(f"{self._subjects(subjects, 'all of')} {_BROADCAST}")
        is_alone = not inputs and len(shapes) == 1 and not self._outputs[0].is_list
        if is_alone and (tensors := self.phrases.broadcast(shapes[0])):
            both = f"{tensors} {_BROADCAST}, and the result has their common shape"
            return _Clauses([], [both])
        outputs = self._results(shapes)
        runs = {
            self.phrases.runs[item.word]: None
            for _, shape in case.constraints
            for item in shape.parts
            if item.form == "broadcast" and item.word not in wholes
        }
        inputs += [f"the axes `{run}` {_BROADCAST}" for run in runs]
        return _Clauses(inputs, outputs)

    def _wholes(self, case: Case) -> dict[str, tuple[bool, list[Term]]]:
        """For each run that is an input's whole shape: if it broadcasts, and the inputs."""
        wholes: dict[str, tuple[bool, list[Term]]] = {}
        in_patterns: set[str] = set()
        for subject, shape in case.constraints:
            if run := self._whole_run(subject, shape):
                broadcasts = shape.parts[0].form == "broadcast"
                wholes.setdefault(run, (broadcasts, []))[1].append(subject)
            else:
                in_patterns.update(x.word for x in shape.parts if x.form == "broadcast")
        return {
            run: (broadcasts and self._are_several(subjects), subjects)
            for run, (broadcasts, subjects) in wholes.items()
            if run not in in_patterns
        }

    def _whole_run(self, subject: Term, shape: Term) -> str:
        if shape.form != "list" or len(shape.parts) != 1 or subject.form == "$":
            return ""
        (item,) = shape.parts
        if item.form == "run" and (run := item.parts[0]).form == "name":
            return "" if run.word in self._names else run.word
        return item.word if item.form == "broadcast" else ""

    def _meaning(self, broadcasts: bool, subjects: Sequence[Term]) -> Term:
        if broadcasts:
            return call("broadcast", *subjects)
        first = min(subjects, key=lambda x: (self._is_list(x), x.form == "@"))
        return call("first", first) if self._is_list(first) else first

    def _is_list(self, term: Term) -> bool:
        return self._names[term.word].is_list

    def _are_several(self, subjects: Sequence[Term]) -> bool:
        return len(subjects) > 1 or self._is_list(subjects[0])

    def _inputs(
        self,
        case: Case,
        wholes: Mapping[str, tuple[bool, list[Term]]],
        meanings: Mapping[str, Term],
    ) -> list[str]:
        clauses = [
            f"{self._subjects(subjects, 'all of')} have the same shape"
            for broadcasts, subjects in wholes.values()
            if not broadcasts and self._are_several(subjects)
        ]
        valued = {x.word for x, shape in case.constraints if _is_listed(x, shape)}
        groups: dict[str, list[Term]] = {}
        for subject, shape in case.constraints:
            if wholes and self._whole_run(subject, shape) in wholes:
                continue
            if subject.word in valued and _is_length(subject, shape):
                continue  # Its elements are shown, so its length is plain.
            if predicate := self._demand(subject, shape, meanings):
                groups.setdefault(predicate, []).append(subject)
        return clauses + [
            f"{self._subjects(subjects)} {_plural(said) if subjects[1:] else said}"
            for said, subjects in groups.items()
        ]

    def _demand(self, subject: Term, shape: Term, meanings: Mapping[str, Term]) -> str:
        """What a constraint says of its subject."""
        if subject.form == "$":
            if shape.form != "list":
                return ""
            items = [plain(item, meanings) for item in shape.parts]
            return f"holds {self.phrases.pattern(items)}"
        if is_call(shape, "rank_between") and is_same(shape.parts[0], subject):
            _, lowest, highest = shape.parts
            if lowest.form == highest.form == "number":
                return rank_range(int(lowest.word), int(highest.word))
        shape = plain(shape, meanings)
        if shape.form != "list" and subject.word in names_in(shape):
            return ""  # It would explain the input's shape by itself.
        return self.phrases.predicate(shape)

    def _subjects(self, subjects: Iterable[Term], of_list: str = "each of") -> str:
        nouns, holders = [], []
        for subject in subjects:
            name = self._names[subject.word]
            if subject.form == "@":
                holders.append(f"`{name.code}`")
            else:
                nouns.append(f"{of_list} " * name.is_list + f"`{name.code}`")
        if holders:
            nouns.append(f"the tensor{'s' * (len(holders) > 1)} in {listed(holders)}")
        return listed(nouns)

    def _results(self, shapes: Sequence[Term]) -> list[str]:
        groups: dict[str, list[Name]] = {}
        for output, shape in zip(self._outputs, shapes, strict=True):
            if predicate := self._result(output, shape):
                groups.setdefault(predicate, []).append(output)
        if len(self._outputs) == 1:
            noun = "each result" if self._outputs[0].is_list else "the result"
            return [f"{noun} {predicate}" for predicate in groups]
        clauses: list[str] = []
        for predicate, outputs in groups.items():
            nouns = _nouns(outputs)
            if not clauses and any(x.is_list for x in outputs):
                nouns = f"in the result, {nouns}"
            elif not clauses and not outputs[0].code.startswith("output"):
                nouns = f"the output{'s' * (len(outputs) > 1)} {nouns}"
            clauses.append(
                f"{nouns} {_plural(predicate) if outputs[1:] else predicate}"
            )
        return clauses

    def _result(self, output: Name, shape: Term) -> str:
        # That a dataset's or a table's handle is a scalar would mislead about its contents.
        if output.is_handle and shape.form == "list" and not shape.parts:
            return ""
        name = self._names.get(shape.word) if shape.form == "name" else None
        if not (output.is_list and name and name.is_list):
            return self.phrases.predicate(shape)
        if name.is_attr:
            return f"has the matching shape in `{name.code}`, if there is one"
        return f"has the shape of the matching tensor of `{name.code}`"


def _nouns(outputs: Sequence[Name]) -> str:
    """Several outputs take a plural verb, and one a singular."""
    lists = [f"`{x.code}`" for x in outputs if x.is_list]
    nouns = [f"`{x.code}`" for x in outputs if not x.is_list]
    if lists:
        nouns.append(f"{'the tensors' if outputs[1:] else 'each'} of {listed(lists)}")
    return listed(nouns)


def _is_listed(subject: Term, shape: Term) -> bool:
    """Whether the constraint names each element of an input's value."""
    is_value = subject.form == "$" and shape.form == "list"
    return is_value and all(x.form not in ("run", "broadcast") for x in shape.parts)


def _is_length(subject: Term, shape: Term) -> bool:
    """Whether the constraint says only that an input is a vector of a fixed length."""
    forms = subject.form, shape.form, *(item.form for item in shape.parts)
    return forms == ("name", "list", "number")


def _in_all(lists: Sequence[list[str]]) -> list[str]:
    first, *others = lists
    return [x for x in first if all(x in each for each in others)] if others else first


def _plural(predicate: str) -> str:
    verb, _, rest = predicate.partition(" ")
    return _PLURALS.get(predicate) or f"{_PLURAL_VERBS[verb]} {rest}"


def _shows(texts: Iterable[str], letter: str) -> bool:
    code = " ".join(" ".join(texts).split("`")[1::2])
    return letter in code.translate(str.maketrans("[](),", "     ")).split()
