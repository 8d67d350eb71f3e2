"""Writes cases to files, a line each, and scores a checker on them."""

from dataclasses import dataclass

from tests.conformance.cases import PRELUDE, STATIC_KINDS
from tests.support import checkers

_CASES_PER_FILE = 500
_CASES_PER_FUNCTION = 10


@dataclass
class Score:
    caught: list
    missed: list
    false_alarms: list  # Of (case, message).
    unnamed: list  # The same, for caught cases whose message lacks their culprit.


def score(checker, cases, folder, *, prelude=PRELUDE, code=lambda case: case.code):
    cases = [case for case in cases if case.kind in ("right", *STATIC_KINDS)]
    places = {}
    for start in range(0, len(cases), _CASES_PER_FILE):
        name, lines = f"cases_{start}.py", prelude.split("\n")
        for number, case in enumerate(cases[start : start + _CASES_PER_FILE]):
            if number % _CASES_PER_FUNCTION == 0:
                lines.append(f"def calls_{number}() -> None:")
            lines.append(f"    {code(case)}")
            places[name, len(lines)] = case
        (folder / name).write_text("\n".join(lines) + "\n")
    found = checkers.errors(checker, folder, strict=False)
    result = Score([], [], [(None, found[p]) for p in found if p not in places], [])
    for place, case in places.items():
        if case.kind != "right":
            (result.caught if place in found else result.missed).append(case)
            if case.culprit not in found.get(place, case.culprit):
                result.unnamed.append((case, found[place]))
        elif place in found:
            result.false_alarms.append((case, found[place]))
    return result
