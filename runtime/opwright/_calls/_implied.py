"""Works out what a call need not say, since it follows from a handle."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opwright._inference import Mismatch, equations_of, held_by, spell_elements
from opwright._ir._facts import fact_of, input_fact, solve_equations
from opwright._ir._function import Function
from opwright._ir._operand import Operand
from opwright._ir._scope import Scope
from opwright._ir._shapes import describe_mismatch, input_labels, source_of
from opwright._schema._binding import Binding, InputDTypes, bind
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError
from opwright._schema._spec import OpSpec


def held_dtype(
    spec: OpSpec, type_variable: tuple[str, int], inputs: Mapping[str, Any]
) -> tuple[type[DType] | None, str]:
    """The dtype that a handle among the inputs holds for a literal, and words for why."""
    attr, index = type_variable
    equations = equations_of(spec.shape_rule, spec)
    source = equations.dtype_sources.get(attr)
    if source is None or not isinstance(handle := inputs[source[0].name], Operand):
        return None, ""
    (arg, place), fact = source, fact_of(handle)
    components, place = held_by(fact) or (), index if place is None else place
    # The op's rule refuses a handle of another kind, and says so.
    if equations.is_wrong_kind(arg, fact) or place >= len(components):
        return None, ""
    return components[place].dtype, f"'{arg.label}' holds {spell_elements(components)}"


def bind_with_implied(
    spec: OpSpec,
    scope: Scope,
    dtypes: InputDTypes,
    given: Mapping[str, Any],
    omitted: Sequence[str],
    inputs: Sequence[Any],
) -> Binding:
    """`bind`, with a value for each omitted attr. Each input is an operand or a `Constant`."""
    draft = bind(spec, dtypes, {**given, **dict.fromkeys(omitted, ())})
    try:
        facts = tuple(map(input_fact, inputs))
        solved = solve_equations(scope._environment, draft, facts)
    except Mismatch as mismatch:
        lines = describe_mismatch(draft, inputs, mismatch)
        raise ArgumentError("\n  ".join(lines)) from None
    attrs = dict(given)
    for name in omitted:
        attr, components = spec.attrs[name], solved[name]
        values = [
            x.dtype if attr.kind == "type" else x.fact.static_shape
            for x in components or ()
        ]
        if components is None or None in values:
            cause = _why_unknown(draft, name, inputs)
            raise spec.error(attr.label, f"it must be given here, since {cause}")
        if not values and attr.minimum:
            problem = (
                "the op's elements would be empty, and they need a tensor at least"
            )
            raise ArgumentError(f"{spec}: {problem}.")
        attrs[name] = spec.check_attr(name, values)
    return bind(spec, dtypes, attrs)


def _why_unknown(binding: Binding, attr: str, inputs: Sequence[Any]) -> str:
    """Names the handle or the function that should have told an attr's value."""
    spec = binding.spec
    sources = equations_of(spec.shape_rule, spec).implied[attr]
    for each in (x for x in spec.attrs.values() if x.kind == "func"):
        if each.name not in sources:
            continue
        function = binding.attrs[each.name]
        if not isinstance(function, Function):
            return f"'{each.label}' only names a function, whose results are unknown"
        if any(dtype._kind == "opaque" for dtype in function.output_dtypes):
            return f"'{each.label}' returns a handle whose contents are unknown"
    for (arg, label), value in zip(input_labels(binding), inputs, strict=True):
        is_handle = arg.name in sources and value._dtype._kind == "opaque"
        if is_handle and held_by(input_fact(value)) is None:
            place = source_of(value.op)._where()
            return f"the contents of '{label}' are unknown. It comes from {place}"
    return "the op's other arguments do not tell it"
