"""Infers a model's shapes by the rules of a registry."""

from functools import cache, partial

from opwright._formats import all_nodes
from opwright._model._survey import SpecPackage, Survey
from opwright._schema import OpSpec
from opwright_codegen import _bundled
from opwright_codegen.registry import (
    Entry,
    Registry,
    handle_args,
    handle_kinds,
    registry_of,
    shape_rule,
)
from opwright_proto.graph_pb2 import GraphDef

# One attr can ask for any number of outputs, and each of them takes memory.
_MOST_OUTPUTS_PER_NODE = 16
_SPARE_OUTPUTS = 100_000


def survey(graph: GraphDef, registry: Registry) -> Survey | None:
    """None if the graph has too many outputs. Its names and attrs must be valid."""
    spare = _SPARE_OUTPUTS
    for node in all_nodes(graph):
        entry = registry.entries.get(node.op)
        spare += _MOST_OUTPUTS_PER_NODE
        for arg in entry.op_def.output_arg if entry else ():
            if arg.number_attr in node.attr:
                spare -= node.attr[arg.number_attr].i
    return (
        Survey(graph, SpecPackage(partial(_spec_of, registry))) if spare >= 0 else None
    )


def _spec_of(registry: Registry, name: str) -> OpSpec:
    entry = registry.entries[name]
    rule = shape_rule(entry, OpSpec(entry.op_def))
    return OpSpec(entry.op_def, shape=rule, handles=_kinds(entry))


def _kinds(entry: Entry) -> dict[str, str]:
    """The kinds that the op's ApiDefs give its handles; else ours, if it is TensorFlow's."""
    handles = handle_args(entry.op_def)
    is_stated = any(x.handle for x in (*entry.api_def.in_arg, *entry.api_def.out_arg))
    if handles and not is_stated and not entry.library:
        entry = _own_registry().entries.get(entry.op_def.name, entry)
    return {arg: kind for arg, kind in handle_kinds(entry).items() if arg in handles}


@cache
def _own_registry() -> Registry:
    return registry_of(_bundled.SETTINGS)
