import warnings

import pytest

import opwright as ow
from tests.conformance.cases import PRELUDE, RUN_TIME_KINDS, STATIC_KINDS, all_cases
from tests.conformance.scoring import score
from tests.support.checkers import CHECKERS

# Python itself refuses these, before any code of ours runs.
SIGNATURE_KINDS = ("misspelt option", "missing required attr")
WRONG_HANDLE = "wrong kind of handle"  # A graph that is not strict only warns of it.


@pytest.fixture(scope="module")
def cases():
    return all_cases()


def test_every_kind_of_constraint_has_cases(cases):
    assert {case.kind for case in cases} == {"right", *STATIC_KINDS, *RUN_TIME_KINDS}


@pytest.mark.sweep
@pytest.mark.parametrize("checker", CHECKERS)
def test_a_checker_catches_every_wrong_call_with_no_false_alarm(
    checker, cases, tmp_path
):
    result = score(checker, cases, tmp_path)
    missed = {case.kind for case in result.missed}, len(result.missed)
    assert missed == (({"dtypes that differ"}, 47) if checker == "ty" else (set(), 0))
    assert result.false_alarms == []
    assert len(result.caught) > 5000
    assert all("overload" in message for _, message in result.unnamed)


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_checker_does_so_on_a_sample(checker, cases, tmp_path):
    result = score(checker, cases[::23], tmp_path)
    assert (result.missed, result.false_alarms) == ([], [])
    assert {case.kind for case in result.caught} == set(STATIC_KINDS)


@pytest.mark.filterwarnings("ignore::opwright.ShapeWarning")  # Only dtypes are right.
def test_right_calls_run_and_wrong_calls_raise(cases):
    namespace = {}
    exec(PRELUDE, namespace)
    surprises = []
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        for case in (case for case in cases if case.kind != WRONG_HANDLE):
            try:
                exec(case.code, namespace)
                outcome = None
            except TypeError as error:
                outcome = error
            if case.kind == "right":
                is_expected = outcome is None
            elif case.kind in SIGNATURE_KINDS:
                # An attr that comes after an implied one has the default None.
                is_expected = type(outcome) is TypeError or (
                    f"'{case.culprit}': it has no default" in str(outcome)
                )
            else:
                is_expected = type(outcome) is ow.ArgumentError and case.op in str(
                    outcome
                )
            if not is_expected:
                surprises.append((case.kind, case.code, outcome))
    assert surprises == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_strict_graph_refuses_each_wrong_kind_of_handle(cases):
    namespace = {}
    exec(PRELUDE.replace("strict=False", "strict=True"), namespace)
    for case in (case for case in cases if case.kind == WRONG_HANDLE):
        with pytest.raises(ow.ArgumentError, match=f"must be an? {case.culprit}, but"):
            exec(case.code, namespace)
