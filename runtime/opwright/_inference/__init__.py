"""Works out shapes from the rules that wrappers carry. It needs no TensorFlow."""

from opwright._inference._facts import (
    UNKNOWN,
    Fact,
    anonymous,
    join,
    named,
    narrowed,
    renewed,
)
from opwright._inference._rules import Inference, check, infer, prepare
from opwright._inference._sizes import Mismatch, spell
from opwright._inference._syntax import Case, Condition, RuleError, Term, parse
from opwright._inference._terms import names_in
from opwright._inference.functions import BY_NAME as FUNCTIONS
from opwright._inference.functions.values import constant

__all__ = [
    "FUNCTIONS",
    "UNKNOWN",
    "Case",
    "Condition",
    "Fact",
    "Inference",
    "Mismatch",
    "RuleError",
    "Term",
    "anonymous",
    "check",
    "constant",
    "infer",
    "join",
    "named",
    "names_in",
    "narrowed",
    "parse",
    "prepare",
    "renewed",
    "spell",
]
