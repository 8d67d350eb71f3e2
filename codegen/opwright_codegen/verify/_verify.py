"""Verifies one op: finds valid calls, covers its dtypes and choices, and sums up."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from statistics import mode
from typing import Any, TypeAlias

import numpy as np

from opwright._schema import AttrSpec, as_text, is_dtype
from opwright_codegen.op_model import is_stock
from opwright_codegen.verify._call import Call
from opwright_codegen.verify._drawing import Drawer, choices, obstacle
from opwright_codegen.verify._examples import run_examples
from opwright_codegen.verify._findings import Finding, Kind, Verdict
from opwright_codegen.verify._gradients import can_differentiate, compare_gradients
from opwright_codegen.verify._judging import Judge, Outcome, Refusal
from opwright_codegen.verify._process import Runner
from opwright_codegen.verify._programs import Programs, Side
from opwright_codegen.verify._shrinking import shrink

_VALID_CALLS, _MOST_CALLS, _MOST_DEAD_ENDS = 60, 400, 8
# For each dtype and each allowed string.
_VALID_CALLS_EACH, _MOST_CALLS_EACH = 3, 20
_GRADIENT_CALLS, _MOST_GRADIENT_CALLS = 10, 30

# An attr, with one of its dtypes or allowed strings.
_Choice: TypeAlias = tuple[AttrSpec, Any]


def verify_op(
    programs: Programs, runner: Runner, *, seed: int, gradients: bool = True
) -> Verdict:
    verdict = Verdict()
    sides = _prepare(programs, runner, verdict)
    if sides:
        random = Random(f"{seed} {programs.op.graph_name}")
        with np.errstate(all="ignore"):  # An op's results may overflow our sums.
            _Run(Judge(programs, runner, sides), random, verdict).run(gradients)
    verdict.findings = [
        replace(x, program=x.program and programs.shown(x.program))
        for x in verdict.findings
    ]
    return verdict


def _prepare(programs: Programs, runner: Runner, verdict: Verdict) -> list[Side]:
    """Starts a worker for the op, and returns what can run it; nothing after a fault."""
    entry = programs.op.entry
    sides: list[Side] = ["kernel"] if entry.libraries or is_stock(entry) else []
    load = programs.load if sides else ""
    if (reply := runner.restart(f"{programs.imports}\n{load}")).classes:
        found = f"{reply.classes[0]}: {reply.message}"
        if runner.restart(programs.imports).classes:
            finding = Finding("import", "the project does not import", found=found)
        else:
            finding = Finding("library", "its library does not load", load, found=found)
        verdict.findings.append(finding)
        return []
    if runner.run(programs.has_function).found:
        sides.append("function")
    if not sides:
        verdict.gaps.append("it has neither a library nor a function")
    return sides


class _Run:
    """The calls of one op so far."""

    def __init__(self, judge: Judge, random: Random, verdict: Verdict) -> None:
        self._judge, self._random, self._verdict = judge, random, verdict
        self._op, self._drawer = judge.op, Drawer(judge.op, random)
        self._tried: list[tuple[Call, Outcome]] = []
        self._valid: list[Call] = []
        self._choices = [
            (attr, value)
            for attr in self._op.spec.attrs.values()
            for value in choices(attr)
        ]

    def run(self, gradients: bool) -> None:
        verdict = self._verdict
        examples = run_examples(self._judge.programs, self._judge.runner)
        if reason := obstacle(self._op):
            verdict.gaps.append(f"no input can be drawn: {reason}")
        else:
            for call in examples.calls:
                self._try(call)
            self._explore()
            self._cover()
            if not self._has_ended:
                self._report_refusals()
                self._report_checks()
                if gradients and self._valid:
                    self._differentiate()
        # A fault that the calls show explains a failing example, and is smaller.
        if examples.finding and not verdict.findings:
            verdict.findings.append(examples.finding)
        elif examples.statements and not examples.finding:
            verdict.checked.append("the examples in its docstring")

    @property
    def _has_ended(self) -> bool:
        return any(x.kind in ("crash", "hang") for x in self._verdict.findings)

    def _try(self, call: Call) -> None:
        if self._has_ended:
            return
        outcome = self._judge.judge(call)
        self._tried.append((call, outcome))
        if self._judge.sides[0] in outcome.ran:
            self._valid.append(call)
        finding = outcome.finding
        if finding and finding.kind == "crash" and not self._finding(call):
            doubt = (
                "but not a fresh one, so an earlier call may have damaged its memory"
            )
            finding = replace(finding, problem=f"{finding.problem}, {doubt}")
        if finding:
            self._add(call, finding, self._finding)

    def _finding(self, call: Call) -> Finding | None:
        return self._judge.judge(call).finding

    def _add(
        self, call: Call, finding: Finding, test: Callable[[Call], Finding | None]
    ) -> None:
        if all(finding.kind != other.kind for other in self._verdict.findings):
            self._verdict.findings.append(shrink(self._op, call, finding, test))

    def _explore(self) -> None:
        """Draws calls afresh, and as changes to valid ones, which may be hard to find."""
        dead_ends = 0
        while len(self._valid) < _VALID_CALLS and len(self._tried) < _MOST_CALLS:
            is_fresh = not self._valid or self._random.random() < 0.6
            like = None if is_fresh else self._random.choice(self._valid)
            if call := self._drawer.draw(like, 0.7):
                self._try(call)
            dead_ends += call is None
            if self._has_ended or dead_ends > _MOST_DEAD_ENDS + len(self._tried):
                break

    def _cover(self) -> None:
        """Tries each dtype and allowed string, in calls that are otherwise valid."""
        for choice in self._choices:
            attr, value = choice
            for attempt in range(_MOST_CALLS_EACH if self._tried else 0):
                if sum(_has(x, choice) for x in self._valid) >= _VALID_CALLS_EACH:
                    break
                like = self._random.choice(self._valid or [self._tried[0][0]])
                length = len(like.attrs[attr.name]) or 1 if attr.is_list else 0
                fixed = {attr.name: (value,) * length if attr.is_list else value}
                if call := self._drawer.draw(like, 0.7 if attempt % 2 else 1, fixed):
                    self._try(call)

    def _report_refusals(self) -> None:
        """Finds the op, or the choices, for which nothing ever ran, and says why."""
        verdict, side = self._verdict, self._judge.sides[0]
        refused = [(call, x.refusal) for call, x in self._tried if x.refusal]
        refused = [(call, x) for call, x in refused if x.side == side]
        # With no valid call at all, the cause is that of the whole op.
        by_cause: dict[str, list[_Choice]] = {}
        if not self._valid:
            by_cause[_cause(x for _, x in refused)] = []
        for choice in self._choices:
            if not any(_has(call, choice) for call in self._valid):
                cause = _cause(x for call, x in refused if _has(call, choice))
                if self._valid or (cause == "no kernel" and by_cause.get(cause) != []):
                    by_cause.setdefault(cause, []).append(choice)
        for cause, group in by_cause.items():
            cases = [
                (call, x)
                for call, x in refused
                if x.why == cause and (not group or any(_has(call, c) for c in group))
            ]
            which = f" for {_spelt(group)}" if group else ""
            if cause == "no kernel":
                self._add_refusal("no kernel", f"there is no kernel{which}", *cases[0])
            elif cause == "unimplemented":
                problem = f"the {side} is not implemented{which}"
                self._add_refusal("unimplemented", problem, *cases[0])
            elif cause == "other device":
                verdict.gaps.append(f"only another device has a kernel{which}")
            else:
                errors = [x.error for _, x in cases] or ["the shape rule refuses all"]
                verdict.gaps.append(f"no valid input was found{which}: {mode(errors)}")
        # An OpDef cannot say which dtypes go together.
        if pairs := [x.error for _, x in refused if x.why == "no kernel"]:
            verdict.notes.append(f"some dtypes have no kernel together: {pairs[0]}")
        stricter = [x for _, x in self._tried if x.refusal and x.ran == ["function"]]
        if errors := [x.refusal.error for x in stricter if x.refusal]:
            verdict.notes.append(
                f"the kernel refuses {len(errors)} of the calls that the function takes, "
                f"as with {errors[0]}"
            )

    def _add_refusal(
        self, kind: Kind, problem: str, call: Call, refusal: Refusal
    ) -> None:
        def finding(call: Call, refusal: Refusal) -> Finding:
            program = self._judge.programs.run(call, refusal.side)
            return Finding(kind, problem, program, "a result", refusal.error)

        def test(smaller: Call) -> Finding | None:
            other = self._judge.judge(smaller).refusal
            is_same = other and other[:2] == refusal[:2]
            return finding(smaller, other) if other and is_same else None

        self._add(call, finding(call, refusal), test)

    def _report_checks(self) -> None:
        if not self._valid:
            return
        verdict, sides = self._verdict, self._judge.sides
        compared = {name for _, x in self._tried for name in x.compared}
        ran = [x for x in self._choices if any(_has(call, x) for call in self._valid)]
        calls = f"{len(self._valid)} calls of the {' and the '.join(sides)}"
        verdict.checked += [calls + (f", with {_spelt(ran)}" if ran else ""), "dtypes"]
        if shapes := sorted(compared - {"values"}, reverse=True):
            verdict.checked.append(f"shapes, against {' and '.join(shapes)}")
        else:
            verdict.notes.append("shapes are not checked, since nothing declares them")
        if "values" in compared:
            verdict.checked.append("the kernel's values, against the function's")
        elif len(sides) > 1 and self._op.entry.op_def.is_stateful:
            verdict.notes.append("values are not compared, since the op is stateful")

    def _differentiate(self) -> None:
        verdict, judge = self._verdict, self._judge
        if self._op.entry.op_def.is_stateful:
            verdict.notes.append("no gradient is checked, since the op is stateful")
            return
        sound = [x for x, y in self._tried if not y.finding and judge.sides[0] in y.ran]
        calls = [x for x in sound if can_differentiate(judge, x)]
        if not calls:
            verdict.notes.append(
                "no gradient is checked, since no call has float32 or float64 going "
                "in and out"
            )
        for side in judge.sides if calls else ():
            agreed, absent, count = set[str](), set[str](), 0
            for call in calls[:_MOST_GRADIENT_CALLS]:
                comparison = compare_gradients(judge, call, side)
                if comparison.finding:
                    self._add(call, comparison.finding, partial(self._gradient, side))
                    return
                agreed, absent = agreed | comparison.agreed, absent | comparison.absent
                count += bool(comparison.agreed or comparison.absent)
                if count == _GRADIENT_CALLS:
                    break
            if agreed:
                whose = f"the {side}'s gradient for {_quoted(agreed)}"
                verdict.checked.append(f"{whose}, against finite differences")
            if absent := absent - agreed:
                verdict.notes.append(
                    f"the {side} has no gradient for {_quoted(absent)}"
                )
            elif not agreed:
                verdict.notes.append(
                    f"the {side}'s gradient is not checked, since no call was smooth"
                )

    def _gradient(self, side: Side, call: Call) -> Finding | None:
        return compare_gradients(self._judge, call, side).finding


def _cause(refusals: Iterable[Refusal]) -> str:
    """Why none of some calls ran. Kernels also say Unimplemented of a few odd attrs."""
    causes = [refusal.why for refusal in refusals]
    if reached := [x for x in causes if x in ("invalid", "unimplemented")]:
        return mode(reached)
    return "other device" if "other device" in causes else next(iter(causes), "invalid")


def _has(call: Call, choice: _Choice) -> bool:
    attr, value = choice
    given = call.attrs[attr.name]
    return bool(value in given if attr.is_list else value == given)


def _spelt(group: Sequence[_Choice]) -> str:
    by_attr: dict[str, list[str]] = {}
    for attr, value in group:
        text = value.name if is_dtype(value) else repr(as_text(value))
        by_attr.setdefault(attr.label, []).append(text)
    return "; ".join(f"{name} = {', '.join(x)}" for name, x in by_attr.items())


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in sorted(names))
