"""Builds a part of one graph again in another scope, with its state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from opwright._calls._apply import Constant
from opwright._calls._inputs import to_input
from opwright._core._environment import ANONYMOUS
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._formats import VARIABLE_OPS, Reference, node_of
from opwright._models._contents import node_def
from opwright._models._startup import needed_by
from opwright._models.edit import _draft
from opwright._models.edit._prune import is_state, part_of, saver_nodes
from opwright._schema import Misfit, brief
from opwright._schema._errors import blaming
from opwright.graph import _shapes, _versions
from opwright.graph._body import FunctionBody
from opwright.graph._copying import copy_node
from opwright.graph._facts import BACK_EDGES, settle
from opwright.graph._graph import Graph
from opwright.graph._undo import all_or_nothing, on_undo
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.node_def_pb2 import NodeDef

# By the name of the placeholder that stands for it in the draft, each given operand.
_Given = Mapping[str, Operand[Any]]


def copy_into(
    graph: Graph, ops: Any, inputs: Mapping[Any, object], outputs: Iterable[Any]
) -> tuple[Operand[Any], ...]:
    scope: Any = getattr(ops, "scope", ops)
    with blaming("copy_into", "ops"):
        if not isinstance(scope, Scope):
            raise Misfit(f"it must be an `Ops`, but got {brief(ops)}")
    with blaming("copy_into", "outputs"):
        if not isinstance(outputs, Iterable) or isinstance(outputs, Mapping | Operand):
            raise Misfit(f"it must be a list of operands, but got {brief(outputs)}")
        wanted = [_draft.own(graph, operand) for operand in outputs]
    with all_or_nothing():
        with blaming("copy_into", "inputs"):
            pairs = _checked(graph, scope, inputs)
        draft, given = _cut_out(graph, pairs, wanted)
        with blaming("copy_into", "ops"):
            roots = [x.op.name for x in wanted if x not in pairs]
            copies = _build(draft, scope._replace(_name=None), given, roots)
    return tuple(
        pairs[x] if x in pairs else copies[x.op.name][x._index] for x in wanted
    )


def _checked(
    graph: Graph, scope: Scope, inputs: Mapping[Any, object]
) -> dict[Operand[Any], Operand[Any]]:
    if not isinstance(inputs, Mapping):
        raise Misfit(f"it must map operands to operands, but got {brief(inputs)}")
    pairs = {}
    for old, value in inputs.items():
        dtype = _draft.own(graph, old)._dtype
        try:
            new = to_input(scope, value, dtype)
        except Misfit as misfit:
            raise Misfit(f"for '{old.name}', {misfit}") from None
        pairs[old] = new.add(scope._for_operators) if isinstance(new, Constant) else new
    return pairs


def _cut_out(
    graph: Graph,
    pairs: Mapping[Operand[Any], Operand[Any]],
    outputs: Sequence[Operand[Any]],
) -> tuple[Graph, _Given]:
    """A draft with what the outputs need, and a placeholder for each given operand."""
    names = {*graph._operations}
    stubs = {old.name: _draft.fresh(f"{old.op.name}/given", names) for old in pairs}
    # To wait for a node that is given whole is to wait for what is given.
    stubs |= {
        f"^{x.op.name}": f"^{stubs[x.name]}" for x in pairs if len(x.op.outputs) == 1
    }

    def rewired(op: Operation) -> list[str]:
        inputs = node_def(op).input
        return [
            stubs.get(x if x[0] == "^" or ":" in x else f"{x}:0", x) for x in inputs
        ]

    def sources(op: Operation) -> list[Operation]:
        return [graph.operation(x) for x in map(node_of, rewired(op)) if x not in given]

    given = {stubs[old.name]: new for old, new in pairs.items()}
    draft = part_of(graph, [x.op for x in outputs if x not in pairs], sources)
    if (
        graph._model.source
        and graph._model.source.has_opaque_state
        and saver_nodes(draft)
    ):
        raise ValueError(
            "copy_into: the outputs need state that only the model's own saver restores."
        )
    for op in draft.operations:
        if (inputs := rewired(op)) != node_def(op).input:
            node = _draft.copy_of(op)
            node.input[:] = inputs
            _draft.put(draft, node)
    for name, new in given.items():
        attrs = {"dtype": AttrValue(type=new.dtype.enum)}
        _draft.put(draft, NodeDef(name=name, op="Placeholder", attr=attrs))
    _draft.finish(draft)
    if not all(_draft.keeps_shape(old, new) for old, new in pairs.items()):
        _draft.forget_shapes(draft, given)
    return draft, given


def _build(
    draft: Graph, scope: Scope, given: _Given, roots: Sequence[str]
) -> Mapping[str, Sequence[Operand[Any]]]:
    """The outputs of each copy, by its original's name."""
    home = scope._environment
    while isinstance(home, FunctionBody):
        home = home._outer._environment
    if isinstance(home, Graph):
        _set_apart(draft, home, scope._prefix)
    if home is scope._environment and isinstance(home, Graph):
        names = _join(draft, draft.operations, scope, given)
        return {name: home.operation(names[name]).outputs for name in roots}

    # A function cannot make state, so that goes into the graph around it.
    order = needed_by(map(draft.operation, roots))
    state = [op for op in draft.operations if op.name not in given and is_state(op)]
    if state and not isinstance(home, Graph):
        raise Misfit(
            f"only a Graph can hold the model's state, {brief([x.name for x in state])}. "
            "`freeze` makes constants of its variables"
        )
    copies: dict[str, Sequence[Any]] = {name: [x] for name, x in given.items()}
    steps = map(draft.operation, draft._model.steps)
    if isinstance(home, Graph) and (outer := needed_by([*state, *steps])):
        if any(op.name in given for op in outer):
            raise Misfit("the model starts from an input, which is inside a function")
        outside = Scope(home)._replace(_prefix=scope._prefix, _device=scope._device)
        names = _join(draft, outer, outside, {})
        for op in state:
            outputs = home.operation(names[op.name]).outputs
            copies[op.name] = [to_input(scope, x, None) for x in outputs]
    nodes: dict[str, Operation] = {name: x[0].op for name, x in copies.items()}
    for op in (op for op in order if op.name not in copies):
        if (
            op.type in BACK_EDGES
            or op._binding.spec.has_refs
            or op.type == "Placeholder"
        ):
            raise Misfit(
                f"{op._where()} can only be copied into a Graph itself"
                + (". Give it a value in 'inputs'" if op.type == "Placeholder" else "")
            )
    for op in (op for op in order if op.name not in copies):
        inputs = [copies[x.op.name][x._index] for x in op._inputs or ()]
        controls = [nodes[control.name] for control in op.control_inputs]
        copies[op.name] = copy = copy_node(op, scope, inputs, controls, checks=True)
        nodes[op.name] = copy.op
    return copies


def _set_apart(draft: Graph, home: Graph, prefix: str) -> None:
    """Renames what is known by name alone: state, frames of old loops, and functions."""
    names: dict[bytes, bytes] = {}

    def rename(node: NodeDef) -> bool:
        attrs = node.attr
        key = "frame_name" if "frame_name" in attrs else "shared_name"
        name = attrs[key].s if key in attrs else b""
        by_node = "use_node_name_sharing" in attrs and attrs["use_node_name_sharing"].b
        if not name and (by_node or node.op in VARIABLE_OPS):
            name = node.name.encode()
        if not name or name == ANONYMOUS.encode():
            return False
        if name not in names:
            names[name] = home._claim_shared_name(prefix.encode() + name)
        attrs[key].s = names[name]
        return True

    def change(function: FunctionDef) -> None:
        for node in function.node_def:
            rename(node)

    is_old = draft._header.versions.producer < _versions.SCALAR_PLACEHOLDERS_SINCE
    for op in draft.operations:
        if op.type != "Const" and rename(node := _draft.copy_of(op)):
            _draft.put(draft, node)
        elif op.type == "Placeholder" and is_old and not node.attr["shape"].shape.dim:
            node.attr["shape"].shape.unknown_rank = True
            _draft.put(draft, node)
    taken = {name: function._definition for name, function in home._functions.items()}
    _draft.rewrite_functions(draft, change, taken)
    _versions.admit(home, draft)


def _join(
    draft: Graph, operations: Sequence[Operation], scope: Scope, given: _Given
) -> dict[str, str]:
    """Adds the nodes to the scope's graph, and gives their new names."""
    home: Any = scope._environment
    for control in scope._control_inputs:
        if control._graph_of() is not home:
            raise Misfit(f"its control dependency {control!r} is not in its graph")
    operations = [op for op in operations if op.name not in given]
    used = {*home._operations}
    names = {op.name: _draft.fresh(scope._prefix + op.name, used) for op in operations}
    startup = {op.name for op in needed_by(map(draft.operation, draft._model.steps))}
    startup |= {*draft._model.weights, *draft._model.tables}
    waits = [f"^{control.name}" for control in scope._control_inputs]

    def renamed(text: str) -> str:
        reference = Reference.parse(text)
        if reference.node not in given:
            return str(reference._replace(node=names[reference.node]))
        operand = given[reference.node]
        return (
            f"^{operand.op.name}"
            if reference.is_control
            else _draft.spelt(operand.name)
        )

    home._packages = [*dict.fromkeys([*home._packages, *draft._packages])]
    home._specs = draft._specs | home._specs
    home._loaded_bytes += draft._loaded_bytes
    for function in draft._functions.values():
        home._add_function(function)
    for op in operations:
        node = _draft.copy_of(op)
        sources = (node_of(text) for text in node.input)
        is_first = all(name in given or name in startup for name in sources)
        node.name, node.device = names[op.name], node.device or scope._device
        node.input[:] = [*map(renamed, node.input)]
        if is_first and op.name not in startup:
            node.input.extend(waits)
        _draft.rename_colocations(node, names.get)
        _draft.put(home, node)
        home._operations[node.name]._take_history(op)
        on_undo(home._operations.pop, node.name)
    copies = [*map(home.operation, names.values())]
    settle(copies)
    if first := next((op for op in copies if op._mismatch), None):
        _shapes.report(scope, first, first._inputs or ())
    for key in "gradient", "registered_gradients":
        for entry in getattr(draft._header.library, key):
            if entry not in getattr(home._header.library, key):
                getattr(home._header.library, key).append(entry)
    home._model.absorb(draft._model, names)
    return names
