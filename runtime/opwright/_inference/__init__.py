"""Works out shapes from the rules that wrappers carry. It needs no TensorFlow."""

from opwright._inference._components import (
    Component,
    Elements,
    differ,
    held_by,
    holding,
    spell_elements,
    spell_handle,
)
from opwright._inference._equations import equations_of
from opwright._inference._facts import (
    UNKNOWN,
    Fact,
    anonymous,
    join,
    named,
    narrowed,
    renewed,
    without_shapes,
)
from opwright._inference._rules import Inference, check, infer, prepare, solve
from opwright._inference._sizes import HandleMismatch, Mismatch, spell
from opwright._inference._syntax import (
    Case,
    Condition,
    RuleError,
    Term,
    parse,
    without_equations,
)
from opwright._inference._terms import names_in
from opwright._inference.functions import BY_NAME as FUNCTIONS
from opwright._inference.functions.values import constant

__all__ = [
    "FUNCTIONS",
    "UNKNOWN",
    "Case",
    "Component",
    "Condition",
    "Elements",
    "Fact",
    "HandleMismatch",
    "Inference",
    "Mismatch",
    "RuleError",
    "Term",
    "anonymous",
    "check",
    "constant",
    "differ",
    "equations_of",
    "held_by",
    "holding",
    "infer",
    "join",
    "named",
    "names_in",
    "narrowed",
    "parse",
    "prepare",
    "renewed",
    "solve",
    "spell",
    "spell_elements",
    "spell_handle",
    "without_equations",
    "without_shapes",
]
