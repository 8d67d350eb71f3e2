"""Works out what a call need not say, since it follows from a handle."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opwright._inference import Mismatch, equations_of, held_by, spell_elements
from opwright._ir._facts import fact_of, input_fact, solve_equations
from opwright._ir._operand import Operand
from opwright._ir._scope import Scope
from opwright._ir._shapes import describe_mismatch
from opwright._schema._binding import Binding, InputDTypes, bind
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError
from opwright._schema._spec import OpSpec


def held_dtype(
    spec: OpSpec, type_variable: tuple[str, int], inputs: Mapping[str, Any]
) -> tuple[type[DType] | None, str]:
    """The dtype that a handle among the inputs holds for a literal, and words for why."""
    attr, index = type_variable
    source = equations_of(spec.shape_rule, spec).dtype_sources.get(attr)
    if source is None or not isinstance(handle := inputs[source[0].name], Operand):
        return None, ""
    (arg, place), fact = source, fact_of(handle)
    components, place = held_by(fact) or (), index if place is None else place
    # The op's rule refuses a handle of another kind, and says so.
    is_other_kind = (
        arg.handle and fact.holds and fact.holds.kind not in ("", arg.handle)
    )
    if is_other_kind or place >= len(components):
        return None, ""
    return components[place].dtype, f"'{arg.label}' holds {spell_elements(components)}"


def omitted_attrs(spec: OpSpec, given: Mapping[str, Any]) -> list[str]:
    """The attrs that a call leaves to follow from its other arguments."""
    implied = equations_of(spec.shape_rule, spec).implied
    return [name for name in spec.attrs if name in implied and name not in given]


def bind_with_implied(
    spec: OpSpec,
    scope: Scope,
    dtypes: InputDTypes,
    given: Mapping[str, Any],
    inputs: Sequence[Any],
) -> Binding:
    """`bind`, with a value for each omitted attr. Each input is an operand or a `Constant`."""
    omitted = omitted_attrs(spec, given)
    if not omitted:
        return bind(spec, dtypes, given)
    draft = bind(spec, dtypes, {**given, **dict.fromkeys(omitted, ())})
    try:
        facts = tuple(map(input_fact, inputs))
        solved = solve_equations(scope._environment, draft, facts)
    except Mismatch as mismatch:
        lines = describe_mismatch(draft, inputs, mismatch)
        raise ArgumentError("\n  ".join(lines)) from None
    attrs = dict(given)
    for name in omitted:
        attr, components = spec.attrs[name], solved[name] or ()
        values = [
            x.dtype if attr.kind == "type" else x.fact.static_shape for x in components
        ]
        if not values or None in values:
            raise spec.error(
                attr.label,
                "it must be given here, since nothing tells what the op's elements "
                "are. A function's parameter or a placeholder does not say what it holds",
            )
        attrs[name] = spec.check_attr(name, values)
    return bind(spec, dtypes, attrs)
