"""What verifying an op can come to."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal[
    "import",
    "library",
    "crash",
    "hang",
    "error",
    "no kernel",
    "unimplemented",
    "count",
    "dtype",
    "shape",
    "shape function",
    "values",
    "refusal",
    "gradient",
    "example",
]


@dataclass(frozen=True)
class Finding:
    """A fault of an op.

    Attributes:
        program: Python that shows the fault when it is pasted.
    """

    kind: Kind
    problem: str
    program: str = ""
    expected: str = ""
    found: str = ""


@dataclass
class Verdict:
    """What is known of an op after its run.

    Attributes:
        gaps: The reasons why the op is unverified.
        checked: What was held against what.
        notes: What is worth knowing, and is no fault.
    """

    findings: list[Finding] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return "failed" if self.findings else "unverified" if self.gaps else "passed"
