"""Runs the nodes of a `Graph`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, overload

from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import ControlDependency, operations_of
from opwright._model._graph import Graph
from opwright._schema._errors import ArgumentError, Misfit, blaming, brief
from opwright.eager._requirement import require_tensorflow

if TYPE_CHECKING:
    from typing import TypeAlias

    from google.protobuf.message import Message
    from numpy.typing import NDArray

    from opwright._schema._literal_types import TensorLike
    from opwright.eager._state import SessionState

    _Feeds: TypeAlias = Mapping[Operand[Any], TensorLike | Operand[Any]]

_TARGET = r"(grpc://\S+:\d+)?"
_MOST_SECONDS = 10**9


class Session:
    """Runs a graph in this process's TensorFlow, and holds its state.

    The graph may grow between runs. Threads may share a session.

    Args:
        config: A `tf.compat.v1.ConfigProto`; by default what `tf.config` has set. A
            loaded graph gets soft placement too.
        target: The address of a TensorFlow server to run on, as "grpc://host:2222".

    Raises:
        ModuleNotFoundError: If TensorFlow is not installed.
    """

    def __init__(
        self, graph: Graph, *, config: Message | None = None, target: str = ""
    ) -> None:
        if not isinstance(graph, Graph):
            raise ArgumentError(f"Session takes a Graph, but got {brief(graph)}.")
        with blaming("Session", "config"):
            kind = getattr(getattr(config, "DESCRIPTOR", None), "name", None)
            if config is not None and kind != "ConfigProto":
                raise Misfit(
                    f"it must be a tf.compat.v1.ConfigProto, but got {brief(config)}"
                )
        with blaming("Session", "target"):
            if not isinstance(target, str) or not re.fullmatch(_TARGET, target):
                raise Misfit(
                    f"it must be like 'grpc://host:2222', but got {brief(target)}"
                )
        require_tensorflow("Session")
        from opwright._ir._feeds import FeedCheck
        from opwright.eager._runner import Runner
        from opwright.eager._state import SessionState

        self._graph, self._check_feeds = graph, FeedCheck(graph)
        self._runner, self._target = Runner(graph, config, target), target
        self._state: SessionState | None = SessionState(graph, self._runner)

    @overload
    def run(
        self,
        fetches: Operand[Any],
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
        timeout: float | None = None,
    ) -> NDArray[Any]: ...
    @overload
    def run(
        self,
        fetches: Operation,
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
        timeout: float | None = None,
    ) -> None: ...
    @overload
    def run(
        self,
        fetches: Sequence[Operand[Any]] = (),
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
        timeout: float | None = None,
    ) -> list[NDArray[Any]]: ...
    @overload
    def run(
        self,
        fetches: Sequence[Operand[Any] | Operation | Sequence[Any]],
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
        timeout: float | None = None,
    ) -> list[Any]: ...
    def run(
        self,
        fetches: Any = (),
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
        timeout: float | None = None,
    ) -> Any:
        """Computes what `fetches` and `targets` need, each node once.

        Before that, what is new in the graph starts: variables get their stored or
        initial values, and the init op of a loaded model runs.

        Args:
            fetches: An operand gives an array, an operation None, and a list or tuple
                a list.
            feeds: Values that replace operands, such as placeholders. Each must fit
                its operand's dtype, as for `ops.constant`, and is copied. A constant
                whose value decided a shape or a gradient cannot be fed.
            targets: Operations, or results of ops, to run for their effects.
            timeout: Seconds until `tf.errors.DeadlineExceededError`.

        Raises:
            tf.errors.OpError: If TensorFlow refuses a node or fails in it. The message
                starts with the node and the line that built it.
        """
        state = self._open()
        is_number = isinstance(timeout, int | float) and not isinstance(timeout, bool)
        if timeout is not None and not (is_number and 0 < timeout <= _MOST_SECONDS):
            problem = f"it must be over 0 and at most {_MOST_SECONDS:,} seconds"
            raise _error("timeout", f"{problem}, but got {brief(timeout)}")
        wanted = [self._own(leaf, "fetches") for leaf in _leaves(fetches)]
        operands = [leaf for leaf in wanted if isinstance(leaf, Operand)]
        operations = [leaf for leaf in wanted if isinstance(leaf, Operation)]
        operations += [self._own(op, "targets") for op in operations_of([targets])]
        for operand in operands:
            operand._require_elements()
        arrays = state.run(operands, self._fed(feeds), operations, timeout)
        return _arranged_like(fetches, iter(arrays))

    def snapshot(self) -> Graph:
        """Returns a new graph, whose stored state is the session's present state.

        Nodes keep their names. Its `export` and its edits also take the operands of the
        session's graph. Seeded random ops, queues and readers start again in it.
        """
        from opwright.eager._saving import snapshot

        return snapshot(self._open(), self._graph)

    def values(self) -> dict[str, NDArray[Any]]:
        """Returns the present value of each variable that has one, by name.

        A table `t` that runs can change is here as `t-keys` and `t-values`.
        """
        from opwright.eager._saving import values

        return values(self._open())

    def save(self, prefix: str | PathLike[str]) -> None:
        """Writes the variables, tables and iterators of one moment as a checkpoint.

        The file `checkpoint` beside it then names it as the latest.
        """
        from opwright.eager._saving import save

        save(self._open(), prefix)

    def restore(self, prefix: str | PathLike[str], *, partial: bool = False) -> None:
        """Reads a checkpoint of `save`, or one with the keys of the loaded model's own.

        Args:
            prefix: The checkpoint, or a folder for its latest.
            partial: Accepts that seeded random ops, queues, readers and iterators which
                cannot be restored start again.

        Raises:
            ValueError: If a variable or a table is missing, corrupt or unfit, or other
                state cannot be restored. Nothing has changed then, unless an iterator's
                dataset rejects its position: that shows only once the variables are set.
        """
        from opwright.eager._restoring import restore

        restore(self._open(), prefix, partial)

    def close(self) -> None:
        """Frees the variables and whatever else the session holds."""
        state, self._state = self._state, None
        if state:
            state.history.close(is_local=not self._target)
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> SessionState:
        if self._state is None:
            raise RuntimeError("This session is closed.")
        return self._state

    def _own(self, item: Any, label: str) -> Any:
        op = item.op if isinstance(item, Operand) else item
        if op._scope._environment is not self._graph:
            raise _error(label, f"{item!r} is not in this session's graph")
        return item

    def _fed(self, feeds: _Feeds | None) -> dict[Operand[Any], NDArray[Any]]:
        from opwright._schema._literals import Literal

        if feeds is not None and not isinstance(feeds, Mapping):
            problem = f"it must map operands to values, but got {brief(feeds)}"
            raise _error("feeds", problem)
        arrays = {}
        for operand, value in (feeds or {}).items():
            if not isinstance(operand, Operand):
                problem = f"a key must be an operand, but got {brief(operand)}"
                raise _error("feeds", problem)
            self._own(operand, "feeds")
            try:
                arrays[operand] = Literal(value).to_array(operand._dtype)
            except Misfit as misfit:
                raise _error("feeds", f"for {operand!r}, {misfit}") from None
        try:
            self._check_feeds({operand: x.shape for operand, x in arrays.items()})
        except Misfit as misfit:
            raise _error("feeds", str(misfit)) from None
        return arrays


def _error(label: str, problem: str) -> ArgumentError:
    return ArgumentError(f"Session.run, argument '{label}': {problem}.")


def _leaves(fetches: object) -> Iterable[Operand[Any] | Operation]:
    if isinstance(fetches, Operand | Operation):
        return [fetches]
    if isinstance(fetches, Sequence) and not isinstance(fetches, str | bytes):
        return [leaf for item in fetches for leaf in _leaves(item)]
    raise _error(
        "fetches",
        f"it must be an operand, an operation or a list of those, but got {brief(fetches)}",
    )


def _arranged_like(fetches: Any, arrays: Iterator[NDArray[Any]]) -> Any:
    if isinstance(fetches, Operand):
        return next(arrays)
    if isinstance(fetches, Operation):
        return None
    return [_arranged_like(item, arrays) for item in fetches]
