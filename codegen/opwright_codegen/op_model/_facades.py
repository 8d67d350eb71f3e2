"""What the template lays out for a group's facade."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opwright_codegen.op_model._docstrings import Docstrings
from opwright_codegen.op_model._functions import (
    Function,
    by_graph_name,
    input_list,
    parameter_names,
)
from opwright_codegen.op_model._names import pascal_case
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import CORE, Endpoint, Op, Package
from opwright_codegen.op_model._signatures import Signatures

_OPS_DOCSTRING = """Builds ops: a method for each, directly or in a group.

Args:
    environment: A `Graph`, `Eager` or `Remote`, or a `Scope` of one."""


@dataclass(frozen=True)
class Subgroup:
    name: str
    class_name: str


@dataclass(frozen=True)
class Facade:
    """The class behind `ops.<group>`; for `core`, `Ops` itself."""

    group: tuple[str, ...]
    ns: Namespace
    class_name: str
    base: str
    docstring: str
    subgroups: Sequence[Subgroup]
    methods: Sequence[Function]


def facade(
    package: Package, group: tuple[str, ...], docstrings: Mapping[str, Docstrings]
) -> Facade:
    members = [(e, op) for e, op in package.groups.get(group, []) if not op.is_hidden]
    children = package.subgroups(() if group == CORE else group)
    subgroups = [Subgroup(c[-1], _facade_name(c)) for c in children if c != CORE]
    to_root = "." if group == CORE else "." * (len(group) + 1)
    ns = Namespace(
        [
            _facade_name(group),
            *(name for child in subgroups for name in (child.name, child.class_name)),
            *(endpoint.method_name for endpoint, _ in members),
            *(name for _, op in members for name in parameter_names(op)),
        ],
        to_root,
    )
    # An op and its aliases share their TypeVars.
    ops = {op.graph_name: op for _, op in members}
    methods = {
        name: _method(op, ns, to_root, docstrings[name]) for name, op in ops.items()
    }
    return Facade(
        group=group,
        ns=ns,
        class_name=_facade_name(group),
        base=ns["BaseOps" if group == CORE else "OpGroup"],
        docstring=(
            _OPS_DOCSTRING if group == CORE else f"The ops of `{'.'.join(group)}`."
        ),
        subgroups=subgroups,
        methods=[_at(endpoint, op, methods[op.graph_name]) for endpoint, op in members],
    )


def _facade_name(group: tuple[str, ...]) -> str:
    return "Ops" if group == CORE else f"{pascal_case('_'.join(group))}Ops"


def _method(op: Op, ns: Namespace, to_root: str, docstrings: Docstrings) -> Function:
    # A group loads a class on first use, and after that costs less than a local import.
    *parents, group = op.home.group
    alias = "_" + "_".join(op.home.group)
    op_class = (
        f"{ns.use(to_root + '.'.join(parents), group, alias)}.{op.home.class_name}"
    )
    overloads, signature = Signatures(op, ns, op_class, is_facade=True).all()
    return Function(
        name=op.home.method_name,
        overloads=overloads,
        signature=signature,
        docstring=docstrings.facade,
        arguments=[op_class, "self._scope"],
        inputs=input_list(op),
        attrs=by_graph_name(op.required + op.output_types + op.options),
        keywords=["options=options", "name=name"] if op.options else ["name=name"],
        deprecation=op.deprecation,
    )


def _at(endpoint: Endpoint, op: Op, method: Function) -> Function:
    """The op's method under an endpoint's name, which may be deprecated by itself."""
    advice = op.deprecation_at(endpoint)
    return replace(
        method,
        name=endpoint.method_name,
        deprecation=advice,
        warns=advice != op.deprecation,
    )
