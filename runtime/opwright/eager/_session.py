"""Runs the nodes of a `Graph`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import ControlDependency, operations_of
from opwright._schema._errors import ArgumentError, Misfit, brief
from opwright.eager._requirement import require_tensorflow
from opwright.graph import Graph

if TYPE_CHECKING:
    from typing import TypeAlias

    from numpy.typing import NDArray

    from opwright._schema._literal_types import TensorLike

    _Feeds: TypeAlias = Mapping[Operand[Any], TensorLike | Operand[Any]]


class Session:
    """Runs a graph in this process's TensorFlow, and holds its variables' values.

    The graph may grow between runs. Threads may share a session.

    Raises:
        ModuleNotFoundError: If TensorFlow is not installed.
    """

    def __init__(self, graph: Graph) -> None:
        if not isinstance(graph, Graph):
            raise ArgumentError(f"Session takes a Graph, but got {brief(graph)}.")
        require_tensorflow("Session")
        from opwright.eager._runner import Runner

        self._graph = graph
        self._runner: Runner | None = Runner(graph)

    @overload
    def run(
        self,
        fetches: Operand[Any],
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
    ) -> NDArray[Any]: ...
    @overload
    def run(
        self,
        fetches: Operation,
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
    ) -> None: ...
    @overload
    def run(
        self,
        fetches: Sequence[Operand[Any]] = (),
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
    ) -> list[NDArray[Any]]: ...
    @overload
    def run(
        self,
        fetches: Sequence[Operand[Any] | Operation | Sequence[Any]],
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
    ) -> list[Any]: ...
    def run(
        self,
        fetches: Any = (),
        feeds: _Feeds | None = None,
        *,
        targets: ControlDependency = (),
    ) -> Any:
        """Computes what `fetches` and `targets` need, each node once.

        A variable gets its initial value before the first run after it was built.

        Args:
            fetches: An operand gives an array, an operation None, and a list or tuple
                a list.
            feeds: Values that replace operands, such as placeholders. Each must fit
                its operand's dtype, as for `ops.constant`.
            targets: Operations, or results of ops, to run for their effects.

        Raises:
            tf.errors.OpError: If TensorFlow refuses a node or fails in it. The message
                starts with the node and the line that built it.
        """
        runner = self._runner
        if runner is None:
            raise RuntimeError("This session is closed.")
        wanted = [self._own(leaf, "fetches") for leaf in _leaves(fetches)]
        operands = [leaf for leaf in wanted if isinstance(leaf, Operand)]
        operations = [leaf for leaf in wanted if isinstance(leaf, Operation)]
        operations += [self._own(op, "targets") for op in operations_of([targets])]
        arrays = runner.run(operands, self._fed(feeds), operations)
        return _arranged_like(fetches, iter(arrays))

    def close(self) -> None:
        """Frees the variables and whatever else the session holds."""
        runner, self._runner = self._runner, None
        if runner is not None:
            runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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
