"""A graph that an edit is making.

An edit must carry along the ops that no package has, whose nodes cannot be decoded. So it
changes a node as it is written, and the new graph decodes that when it is looked at.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from opwright._calls import _builtin_ops
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._formats import Reference
from opwright._models._contents import node_def
from opwright._schema import Misfit, brief, walk
from opwright.graph._body import LoadedFunction
from opwright.graph._copying import copy_graph
from opwright.graph._facts import fact_of
from opwright.graph._graph import Graph
from opwright.graph._nodes import LoadedOperation, called_names, rename_calls
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.node_def_pb2 import NodeDef

_COLOCATION = b"loc:@"


def draft_of(graph: Graph, operations: Collection[Operation]) -> Graph:
    """A copy with these nodes, in the graph's order. None may be decoded until it is done."""
    draft = copy_graph(graph, [op for op in graph.operations if op in operations])
    draft._packages = [*draft._packages, _builtin_ops]
    draft._model.mark_edited()
    return draft


def put(draft: Graph, node: NodeDef) -> None:
    """Adds a node, or puts it in the place of the one with its name."""
    op = LoadedOperation(node, draft)
    if old := draft._operations.get(node.name):
        op._take_history(old)
    draft._operations[node.name] = op


def copy_of(op: Operation) -> NodeDef:
    node = NodeDef()
    node.CopyFrom(node_def(op))
    return node


def finish(draft: Graph) -> Graph:
    """Drops the functions that nothing calls, and colocations with nodes that are gone."""
    for op in draft.operations:
        if isinstance(op, LoadedOperation) and not all(
            name in draft._operations for name in _colocations(op._node)
        ):
            rename_colocations(node := copy_of(op), _same(draft._operations))
            put(draft, node)
    _drop_unused_functions(draft)
    return draft


def rename_colocations(node: NodeDef, rename: Callable[[str], str | None]) -> None:
    """Those without a new name go."""
    names = [*filter(None, map(rename, _colocations(node)))]
    node.attr.pop("_class", None)
    if names:
        node.attr["_class"].list.s[:] = [_COLOCATION + name.encode() for name in names]


def data_inputs(node: NodeDef) -> Iterator[tuple[int, str]]:
    """The position of each, and its tensor's name as an operand spells it."""
    for position, text in enumerate(node.input):
        if not text.startswith("^"):
            yield position, text if ":" in text else f"{text}:0"


def spelt(name: str) -> str:
    """An operand's name as the input of a graph's node."""
    reference = Reference.parse(name)
    return name if reference.position else reference.node


def own(graph: Graph, value: object) -> Operand[Any]:
    if not isinstance(value, Operand):
        raise Misfit(f"expected an operand, but got {brief(value)}")
    if value._environment is not graph:
        raise Misfit(f"{value!r} is not in this graph")
    return value


def readers_of(operations: Iterable[Operation]) -> dict[Operation, list[Operation]]:
    readers: dict[Operation, list[Operation]] = {}
    for op in operations:
        for source in op._sources():
            readers.setdefault(source, []).append(op)
    return readers


def downstream(graph: Graph, names: Iterable[str]) -> list[Operation]:
    """These nodes, and all that read or wait for them."""
    readers = readers_of(graph.operations)
    return walk(map(graph.operation, names), lambda op: readers.get(op, ()))


def may_write(op: Operation, position: int) -> bool:
    """Whether the node takes this input as a reference, or nothing says that it does not."""
    try:
        binding = op._binding
    except ValueError:
        return True
    for arg, size in zip(binding.spec.inputs, binding.input_sizes, strict=True):
        if (position := position - (1 if size is None else size)) < 0:
            return arg.is_ref
    return False


def rewrite_functions(
    draft: Graph,
    change: Callable[[FunctionDef], None],
    taken: Mapping[str, FunctionDef] | None = None,
) -> None:
    """Changes the functions. Each that comes out different gets a new name.

    Args:
        taken: The functions of a graph that these are to join.
    """
    taken, drafts, stale = taken or {}, {}, []
    callers: dict[str, list[str]] = {}
    for name, function in draft._functions.items():
        drafts[name] = function.to_function_def()
        change(drafts[name])
        if not function._definition == drafts[name] == taken.get(name, drafts[name]):
            stale.append(name)
        for callee in function._callees():
            callers.setdefault(callee.name, []).append(name)
    used = {*taken, *drafts}
    names = {x: fresh(x, used) for x in walk(stale, lambda x: callers.get(x, ()))}
    for old, new in names.items():
        drafts[old].signature.name = new
        for node in drafts[old].node_def:
            rename_calls(node, names)
        del draft._functions[old]
        draft._functions[new] = LoadedFunction(drafts[old], draft)
    for op in draft.operations if names else ():
        if not names.keys().isdisjoint(called_names(node_def(op))):
            rename_calls(node := copy_of(op), names)
            put(draft, node)
    library = draft._header.library
    for entry in library.registered_gradients:
        entry.gradient_func = names.get(entry.gradient_func, entry.gradient_func)
    for each in library.gradient:
        each.gradient_func = names.get(each.gradient_func, each.gradient_func)
        each.function_name = names.get(each.function_name, each.function_name)


def fresh(wanted: str, used: set[str]) -> str:
    """A name that is not among these, and joins them."""
    name, number = wanted, 0
    while name in used:
        name = f"{wanted}_{(number := number + 1)}"
    used.add(name)
    return name


def keeps_shape(old: Operand[Any], new: Operand[Any]) -> bool:
    """Whether `new` has all that is known of `old`, so that shapes after it still hold."""
    if fact_of(old).has_value and fact_of(old) != fact_of(new):
        return False
    before, after = fact_of(old).static_shape, fact_of(new).static_shape
    if not isinstance(before, tuple):
        return True
    return (
        isinstance(after, tuple)
        and len(before) == len(after)
        and all(a in (None, b) for a, b in zip(before, after, strict=True))
    )


def forget_shapes(draft: Graph, names: Iterable[str]) -> None:
    """Drops the shapes noted on these nodes, on all after them and in functions.

    TensorFlow believes them, and would compute with sizes that no longer hold.
    """
    for op in downstream(draft, names):
        if _forget_shapes(node := copy_of(op)):
            put(draft, node)

    def change(function: FunctionDef) -> None:
        function.attr.pop("_input_shapes", None)
        for attrs in function.arg_attr.values():
            attrs.attr.pop("_output_shapes", None)
        for each in function.node_def:
            _forget_shapes(each)

    rewrite_functions(draft, change)


def _forget_shapes(node: NodeDef) -> bool:
    had_any = node.attr.pop("_output_shapes", None) is not None
    is_control_flow = node.op.removeprefix("Stateless") in ("If", "Case", "While")
    if is_control_flow and "output_shapes" in node.attr:
        for shape in node.attr["output_shapes"].list.shape:
            shape.Clear()
            shape.unknown_rank = had_any = True
    return had_any


def _colocations(node: NodeDef) -> list[str]:
    values = node.attr["_class"].list.s if "_class" in node.attr else ()
    return [x.removeprefix(_COLOCATION).decode(errors="replace") for x in values]


def _same(names: Collection[str]) -> Callable[[str], str | None]:
    return lambda name: name if name in names else None


def _drop_unused_functions(draft: Graph) -> None:
    functions, library = draft._functions, draft._header.library
    if not functions:
        return
    # No node names a function's gradient, or its twin for another device.
    companions = {x.function_name: [x.gradient_func] for x in library.gradient}
    twins: dict[bytes, list[str]] = {}
    for name, function in functions.items():
        if "api_implements" in (attrs := function._definition.attr):
            twins.setdefault(attrs["api_implements"].s, []).append(name)
    for group in twins.values():
        for name in group:
            companions.setdefault(name, []).extend(group)

    def needs(name: str) -> list[str]:
        callees = functions[name]._callees() if name in functions else ()
        return [*(callee.name for callee in callees), *companions.get(name, ())]

    roots = [f.name for op in draft.operations for f in op._functions()]
    roots += [entry.gradient_func for entry in library.registered_gradients]
    used = {*walk(roots, needs)}
    draft._functions = {name: f for name, f in functions.items() if name in used}
    if library.gradient:
        kept = [entry for entry in library.gradient if entry.function_name in used]
        library.ClearField("gradient")
        library.gradient.extend(kept)
