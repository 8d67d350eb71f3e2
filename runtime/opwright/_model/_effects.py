"""What one kind of run does to a graph's state, told from its nodes alone."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opwright._formats import variable_defs
from opwright._ir import _op_kinds as kinds
from opwright._ir._calling import flow_of
from opwright._ir._operation import Operation
from opwright._ir._storage import storage, storage_name
from opwright._ir._uses import Action, Use, Uses
from opwright._ir._walks import upstream
from opwright._model import _contents
from opwright._model._base import ModelGraph

# Keras keeps a generator's state in a plain variable of this name.
_KERAS_GENERATOR = "seed_generator_state"


class Start(NamedTuple):
    """How an iterator was started.

    Attributes:
        node: The node that did it, or "" if the iterator starts by itself.
        is_repeatable: Whether running that node alone gives the same dataset again,
            while the variables and tables in `reads` are as they were.
    """

    node: str
    is_repeatable: bool = True
    reads: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Effects:
    """State goes by the names of its nodes.

    Attributes:
        written: The variables and tables that the run changes.
        doubtful: Those that it may change, as in a branch.
        touched: Both of those, and the states of random generators.
        unstorable: The nodes that it advances, and whose state no checkpoint holds.
        starts: The iterators that it starts.
        assets: The nodes that it needs paths for.
        moves_state: Whether a checkpoint must be taken before or after it.
        may_block: Whether it may wait for another run, as at a queue.
    """

    written: frozenset[str]
    doubtful: frozenset[str]
    touched: frozenset[str]
    unstorable: frozenset[str]
    starts: Mapping[str, Start]
    assets: Sequence[str]
    moves_state: bool
    may_block: bool


class EffectFinder:
    """Follows a graph as it grows."""

    def __init__(self, graph: ModelGraph) -> None:
        self._graph, self._uses = graph, Uses(graph._state.tables)

    def of_run(
        self, wanted: Sequence[Operation], fed: Collection[Operation]
    ) -> Effects:
        """The effects of running these nodes, with values in place of the `fed` ones."""
        needed = upstream(wanted, {op for op in fed if len(op.outputs) == 1})
        changes = {x for x in self._uses.all_of(needed) if x.action is not Action.READ}
        writes = {x for x in changes if not _is_a_draw(x)}
        written = self._names(x for x in writes if x.is_certain)
        meetings = [x for x in changes if x.state.type in kinds.MEETING_PLACES]
        touched = self._names(changes)
        if unstorable := self._unstorable(changes):
            # What only an initializer needs does not count.
            own = upstream(wanted, {*fed, *self._initializers()})
            unstorable = self._unstorable(self._uses.all_of(own))
        return Effects(
            written,
            self._names(writes) - written,
            touched,
            unstorable,
            self._starts(needed, fed),
            [op.name for op in needed if op.name in self._graph._state.assets],
            # What fills a queue must go on, since others may be waiting for it.
            all(x.action is not Action.FILL for x in meetings)
            and (bool(touched) or any("Iterator" in x.state.type for x in changes)),
            bool(meetings),
        )

    def starts_of(
        self, wanted: Sequence[Operation], fed: Collection[Operation]
    ) -> dict[str, Start]:
        """The `starts` alone of a run."""
        needed = upstream(wanted)
        has_any = any(op.type in kinds.ITERATORS for op in needed)
        return self._starts(needed, fed) if has_any else {}

    def unstorable(self) -> frozenset[str]:
        """All the nodes that `Effects.unstorable` could name."""
        initializers = self._initializers()
        filling = {*upstream(initializers)}
        roots = [op for op in self._graph.operations if op not in filling]
        return self._unstorable(self._uses.all_of(upstream(roots, initializers)))

    def tables_filled_from_state(self) -> set[str]:
        """The static tables that another start of the graph might fill with other entries."""
        startup = upstream(self._graph._nodes_named(self._graph._state.steps))
        return {
            use.state.name
            for op, uses in self._uses.by(startup).items()
            for use in uses
            if use.state.type in kinds.STATIC_TABLES and use.action is Action.FILL
            if any(
                x.state.type not in kinds.STATIC_TABLES
                and x.state.name not in self._graph._state.asset_variables
                for x in self._uses.all_of(upstream([op]))
            )
        }

    def _names(self, uses: Iterable[Use]) -> frozenset[str]:
        """The graph's variables and tables among the states."""
        graph, states = self._graph, {use.state for use in uses}
        own = {op.name for op in states if op._graph is graph}
        if inner := {storage(op) for op in states if op._graph is not graph}:
            own |= {x.name for key, x in self._storages().items() if key in inner}
        return frozenset(
            name
            for name in own
            if _contents.is_variable(graph, name) or _contents.is_table(graph, name)
        )

    def _storages(self) -> dict[Hashable, Operation]:
        nodes = (op for op in self._graph.operations if op.type in kinds.STATE_MAKERS)
        return {storage(op): op for op in nodes}

    def _unstorable(self, uses: Iterable[Use]) -> frozenset[str]:
        states = {use.state for use in uses if use.action is not Action.READ}
        lost = {op for op in states if op.type in kinds.UNSTORABLE or is_seeded(op)}
        # Nothing reaches the state that only a function makes.
        if inner := [
            op for op in states if op._graph is not self._graph and _lasts(op)
        ]:
            reachable = self._storages()
            lost |= {op for op in inner if storage(op) not in reachable}
        return frozenset(f"'{op.name}' ({op.type})" for op in lost)

    def _initializers(self) -> set[Operation]:
        state = self._graph._state
        listed = variable_defs(state.meta_graph, "variables").values()
        names = [*state.initializers.values(), *(x.initializer_name for x in listed)]
        return {*self._graph._nodes_among(filter(None, names))}

    def _starts(
        self, needed: Sequence[Operation], fed: Collection[Operation]
    ) -> dict[str, Start]:
        return {
            use.state.name: self._start(use.state, op, fed)
            for op, uses in self._uses.by(needed).items()
            for use in uses
            if use.state._graph is self._graph and _starts_an_iterator(use)
        }

    def _start(
        self, iterator: Operation, op: Operation, fed: Collection[Operation]
    ) -> Start:
        if iterator.type == kinds.SELF_STARTING_ITERATOR:
            return Start("")
        needed = upstream(op._sources())
        # A dataset's functions run later, when its elements are asked for.
        uses = self._uses.all_of(
            [x for x in needed if flow_of(x) or not x._functions()]
        )
        uses = {x for x in uses if x.state.type not in kinds.STATIC_TABLES}
        is_repeatable = (
            op.type == "MakeIterator"
            and not any(x in fed or self._is_an_input(x) for x in needed)
            and all(x.action is Action.READ for x in uses)
        )
        return Start(op.name, is_repeatable, self._names(uses))

    def _is_an_input(self, op: Operation) -> bool:
        return op.type == "Placeholder" and op.name not in self._graph._state.assets


def is_seeded(op: Operation) -> bool:
    return bool(op._attr("seed", "int") or op._attr("seed2", "int"))


def _lasts(op: Operation) -> bool:
    """Whether what a function writes to this state is still there in its next call."""
    is_named = op.type in kinds.VARIABLES and bool(storage_name(op))
    return is_named or op.type in kinds.MUTABLE_TABLES


def _is_a_draw(use: Use) -> bool:
    return use.action is Action.DRAW or _KERAS_GENERATOR in use.state.name


def _starts_an_iterator(use: Use) -> bool:
    if use.state.type == kinds.SELF_STARTING_ITERATOR:
        return True
    return use.state.type in kinds.ITERATORS and use.action is Action.FILL
