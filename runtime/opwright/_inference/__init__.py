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
from opwright._inference._syntax import RuleError
from opwright._inference.functions.values import constant

__all__ = [
    "UNKNOWN",
    "Fact",
    "Inference",
    "Mismatch",
    "RuleError",
    "anonymous",
    "check",
    "constant",
    "infer",
    "join",
    "named",
    "narrowed",
    "prepare",
    "renewed",
    "spell",
]
