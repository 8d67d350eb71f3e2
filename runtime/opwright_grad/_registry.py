"""Which rule gives an op's gradient."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, TypeVar

import opwright_tf
from opwright import Operand
from opwright.wrapper import OpClass

# What a rule gives for one input. A function is called only if that input is on the
# path, so that no node is built for nothing.
Gradient: TypeAlias = (
    Operand[Any] | Callable[[], "Gradient"] | Sequence["Gradient"] | None
)

_RuleT = TypeVar("_RuleT", bound=Callable[..., Gradient])


class NoFormula(Exception):
    """Raised by a rule, with the reason why it cannot serve this use of its op."""


@dataclass(frozen=True)
class Rule:
    """How to differentiate one op.

    Attributes:
        takes_none: Whether an output that got no gradient gives None, and not zeros.
        takes_wanted: Whether it is told, as `wanted`, which inputs are on the path.
        op_class: The class of a user's op. Others are looked up in `opwright_tf`.
    """

    function: Callable[..., Gradient]
    takes_none: bool = False
    takes_wanted: bool = False
    op_class: type[OpClass] | None = None


# The modules of `_rules` that hold each group of the registry.
MODULES = {
    "core": ("arrays", "indexing", "reductions", "lists", "calls", "loops"),
    "data": ("lists", "activations"),
    "debugging": ("arrays",),
    "dtypes": ("elementwise",),
    "image": ("image",),
    "linalg": ("products", "matrices", "decompositions"),
    "linalg.sparse": ("csr",),
    "math": ("elementwise", "reductions"),
    "math.special": ("special",),
    "nn": ("activations", "convolutions", "nn"),
    "quantization": ("quantization",),
    "ragged": ("sparse",),
    "random": ("random",),
    "signal": ("signal",),
    "sparse": ("sparse",),
    "train": ("products", "arrays"),
    "xla": ("products", "arrays"),
}

BUILT_IN: dict[str, Rule] = {}
USERS: dict[str, Rule] = {}


def gradient_of(
    *op_names: str, takes_none: bool = False, takes_wanted: bool = False
) -> Callable[[_RuleT], _RuleT]:
    """Registers one of our own rules. By name, since loading an op's class takes time."""

    def register(function: _RuleT) -> _RuleT:
        for op_name in op_names:
            BUILT_IN[op_name] = Rule(function, takes_none, takes_wanted)
        return function

    return register


def find(op_name: str) -> Rule | None:
    return USERS.get(op_name) or _built_in(op_name)


@cache
def _built_in(op_name: str) -> Rule | None:
    try:
        module = opwright_tf.op_class(op_name).__module__
    except KeyError:
        return None
    group = module.partition(".")[2].rpartition(".")[0]
    for name in MODULES.get(group, ()):
        if op_name not in BUILT_IN:
            importlib.import_module(f"opwright_grad._rules.{name}")
    return BUILT_IN.get(op_name)
