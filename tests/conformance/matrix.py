"""`make typecheck-matrix`: how each checker does on the whole conformance suite."""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.conformance.cases import (
    DTYPES,
    KINDS,
    MADE,
    RUN_TIME_KINDS,
    STATIC_KINDS,
    all_cases,
)
from tests.conformance.scoring import score
from tests.support.checkers import CHECKERS

RAW_OPS_PRELUDE = "\n".join(
    [
        "import tensorflow as tf  # type: ignore[unused-ignore, import-untyped]",
        "import opwright as ow",
        "fn = 'f'",
        *(f"{name}: tf.Tensor = tf.constant(0)" for name in DTYPES.values()),
        *(f"declared{kind}: tf.Tensor = tf.constant(0)" for kind in KINDS),
        *(f"made{kind}: tf.Tensor = tf.constant(0)" for kind in MADE),
    ]
)


def report(title, checker, cases, **spelling):
    with TemporaryDirectory() as folder:
        result = score(checker, cases, Path(folder), **spelling)
    counts = (
        len(result.caught),
        len(result.missed),
        len(result.false_alarms),
        len(result.unnamed),
    )
    print(f"{title:<22}", *(f"{count:>12}" for count in counts), flush=True)
    for kind, count in Counter(case.kind for case in result.missed).items():
        example = next(case for case in result.missed if case.kind == kind)
        print(
            f"    missed {count}: {kind}" + ("" if spelling else f", as {example.code}")
        )
    for kind, count in Counter(case.kind for case, _ in result.unnamed).items():
        print(f"    not named {count}: {kind}")
    for case, message in result.false_alarms[:10]:
        print(f"    false alarm: {case and case.code}: {message[:200]}")


def main(chosen):
    cases = all_cases()
    counts = Counter(case.kind for case in cases)
    for title, kinds in (
        ("Right calls", ["right"]),
        ("Wrong calls", STATIC_KINDS),
        ("Wrong calls that types cannot state", RUN_TIME_KINDS),
    ):
        print(f"{title}: {sum(counts[kind] for kind in kinds)}")
        for kind in kinds if len(kinds) > 1 else ():
            print(f"    {counts[kind]:>5}  {kind}")
    titles = "caught", "missed", "false alarms", "not named"
    print(f"\n{'':<22}", *(f"{title:>12}" for title in titles))
    for checker in CHECKERS:
        if checker in chosen:
            report(checker, checker, cases)
    if "raw_ops" in chosen:
        import tensorflow as tf

        raw = [c for c in cases if c.raw_ops_code and hasattr(tf.raw_ops, c.op)]
        for checker in ("mypy", "pyright"):
            spelling = {"prelude": RAW_OPS_PRELUDE, "code": lambda c: c.raw_ops_code}
            report(f"tf.raw_ops, {checker}", checker, raw, **spelling)


if __name__ == "__main__":
    main(sys.argv[1:] or [*CHECKERS, "raw_ops"])
