"""A position in a dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVarTuple, cast

from opwright import Operand, Operation, Remote, Resource, Variant, handles
from opwright._calls._build import Plan
from opwright._calls._operators import scope_of
from opwright._ir._walks import upstream
from opwright._model._base import ModelGraph
from opwright_data._handles import HandleWrapper, reported_as
from opwright_tf import Ops, data

_Ts = TypeVarTuple("_Ts")

# The code of the end of the data. TensorFlow gives the errors of a pipeline another.
_OUT_OF_RANGE = 11
_NO_VALUES = (
    "Python cannot iterate over a dataset in a graph or a function, where it has no "
    "values yet. Make `iterator = dataset.iterator()` once, and use "
    "`iterator.get_next()`: each run of that gives one more element."
)


class Iterator(HandleWrapper, Generic[*_Ts]):
    """Gives a dataset's elements in turn. `Dataset.iterator` and `iter` make one.

    Attributes:
        handle: What ops with an `iterator` input take.
        initializer: The operation that starts it. A session may run that to start again.
    """

    handle: Operand[Resource, handles.Iterator]
    initializer: Operation
    # Repeats an eager call. Checking its attrs again would add a third to a small element.
    _shortcut: Callable[..., Any] | None = None

    def get_next(self, *, name: str | None = None) -> tuple[*_Ts]:
        """Returns the next element. In a graph or a function, each run takes one more.

        Past the end, the op fails with the code OUT_OF_RANGE.
        """
        op, scope = data.IteratorGetNext, scope_of(self.handle)
        result: Any = self._shortcut and self._shortcut(op, scope, (self.handle,), name)
        if result is None:
            result = self._ops.data.iterator_get_next(
                self.handle, *self._spec, name=name
            )
            if not self._shortcut and (make := scope.environment._shortcut):
                self._shortcut = make(Plan(result.op._binding, (), ()))
        element: tuple[Any, ...] = (*result,)
        return element

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[*_Ts]:
        refuse_graph(self.handle)
        environment = self.handle._environment
        if isinstance(environment, Remote):
            return self._next_on_server()
        try:
            element = self.get_next()
        except Exception as error:
            if getattr(error, "error_code", None) == _OUT_OF_RANGE:
                raise StopIteration from None
            raise
        if environment._why_no_value(cast(Any, element)[0]):
            raise TypeError(_NO_VALUES)  # It is in a `tf.function`.
        return element

    def _next_on_server(self) -> tuple[Any, ...]:
        """Waits once. An op that failed at the end would be mixed up with earlier ones."""
        ops = self._ops
        element = ops.data.iterator_get_next_as_optional(self.handle, *self._spec)
        if not ops.data.optional_has_value(element):
            raise StopIteration
        return (*ops.data.optional_get_value(element, *self._spec),)


def start(
    ops: Ops,
    dataset: Operand[Variant, handles.Dataset],
    spec: tuple[Any, Any],
    name: str | None,
) -> Any:
    """Makes an iterator at a dataset's first element."""
    graph = ops.scope.environment
    with reported_as("Dataset.iterator"):
        if isinstance(graph, ModelGraph):
            handle = ops.data.iterator("", "", *spec, name=name or "Iterator")
        else:
            # This one is freed with its last handle.
            handle = ops.data.anonymous_iterator(*spec, name=name)
    iterator: Iterator[*tuple[Any, ...]] = Iterator._around(handle)
    name = f"{handle.op.name.removeprefix(ops.scope._prefix)}/initializer"
    iterator.initializer = step = ops.data.make_iterator(dataset, handle, name=name)
    if isinstance(graph, ModelGraph) and not _needs_a_feed(graph, step):
        graph._state.initializers[handle.op.name] = step.name
        graph._state.steps.append(step.name)
    return iterator


def refuse_graph(handle: Operand[Any]) -> None:
    """Raises where ops are only recorded, since a Python loop would never end there."""
    if scope_of(handle).environment._keeps_operands:
        raise TypeError(_NO_VALUES)


def _needs_a_feed(graph: ModelGraph, step: Operation) -> bool:
    return any(
        op.type == "Placeholder" and op.name not in graph._state.assets
        for op in upstream([step])
    )
