"""A pipeline, and the stages that can follow it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Generic, TypeAlias, TypeVar, TypeVarTuple, overload

from opwright import (
    Bool,
    DType,
    Int64,
    Operand,
    ShapeLike,
    TensorLike,
    Variant,
    handles,
)
from opwright._schema._errors import Misfit, blaming, brief
from opwright_data import _iterator, _padding
from opwright_data._functions import a_condition, an_element, trace
from opwright_data._handles import reported_as
from opwright_data._iterator import Iterator
from opwright_data._sources import Int, Many, Sources
from opwright_tf import Ops

_T = TypeVar("_T", bound=DType)
_Ts = TypeVarTuple("_Ts")
_Us = TypeVarTuple("_Us")
_Flag: TypeAlias = Operand[Bool] | bool

# As a number of parallel calls or a prefetch's buffer size, lets TensorFlow choose.
AUTOTUNE = -1

# tf.data pairs a seed with this one, after taking it modulo the second number.
_GRAPH_SEED, _SEEDS = 87654321, 2**31 - 1
# The kernel allocates its whole buffer at once, and aborts the process if it cannot.
_MOST_SHUFFLED = 2**30


class _Untyped:
    """Only `Any` fits it, so it picks out the functions whose results have no static types."""


class Dataset(Sources, Generic[*_Ts]):
    """A sequence of elements, each a tuple of operands: `Dataset[Operand[Int64]]` has one.

    Its methods mean what those of `tf.data.Dataset` do, and return a new dataset. A
    function that they take gets an `Ops` and then an element's components, and may use
    outer operands, variables and tables.

    Attributes:
        handle: What every other dataset op takes.
    """

    handle: Operand[Variant, handles.Dataset]

    @overload
    def map(
        self,
        map_func: Callable[[Ops, *_Ts], tuple[_Untyped]],
        num_parallel_calls: Int | None = None,
        deterministic: bool | None = None,
    ) -> Any: ...
    @overload
    def map(
        self,
        map_func: Callable[[Ops, *_Ts], Operand[_T]],
        num_parallel_calls: Int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset[Operand[_T]]: ...
    @overload
    def map(
        self,
        map_func: Callable[[Ops, *_Ts], tuple[*_Us]],
        num_parallel_calls: Int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset[*_Us]: ...
    def map(
        self,
        map_func: Callable[..., object],
        num_parallel_calls: Int | None = None,
        deterministic: bool | None = None,
    ) -> Any:
        """Replaces each element by a function's results.

        Args:
            num_parallel_calls: How many elements to work on at once, or `AUTOTUNE`.
            deterministic: False lets parallel calls change the order.
        """
        ops, place = self._ops, ("Dataset.map", "map_func")
        f = trace(ops, self._components, map_func, an_element, place)
        # Otherwise an OUT_OF_RANGE error in the function would pass for the end of the data.
        options: dict[str, Any] = {"f": f, "preserve_cardinality": True}
        if num_parallel_calls is None:
            return self._then("map", ops.data.map_dataset, f.captures, **options)
        op, options["deterministic"] = ops.data.parallel_map_dataset, _order(
            deterministic
        )
        return self._then("map", op, f.captures, num_parallel_calls, **options)

    def filter(self, predicate: Callable[[Ops, *_Ts], Operand[Bool]]) -> Dataset[*_Ts]:
        """Keeps the elements for which a function returns a true scalar."""
        ops, place = self._ops, ("Dataset.filter", "predicate")
        f = trace(ops, self._components, predicate, a_condition, place)
        return self._then("filter", ops.data.filter_dataset, f.captures, f)

    def flat_map(self, map_func: Callable[[Ops, *_Ts], Dataset[*_Us]]) -> Dataset[*_Us]:
        """Replaces each element by all those of the dataset that a function returns."""
        ops, place = self._ops, ("Dataset.flat_map", "map_func")
        f = trace(ops, self._components, map_func, _a_dataset, place)
        return self._then("flat_map", ops.data.flat_map_dataset, f.captures, f)

    def interleave(
        self,
        map_func: Callable[[Ops, *_Ts], Dataset[*_Us]],
        cycle_length: Int | None = None,
        block_length: Int = 1,
        num_parallel_calls: Int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset[*_Us]:
        """Like `flat_map`, but takes turns among several of the function's datasets.

        Args:
            cycle_length: How many are open at once. The default depends on the CPU.
            block_length: How many elements to take in a turn.
            num_parallel_calls: How many to read at once, or `AUTOTUNE`.
            deterministic: False lets parallel calls change the order.
        """
        ops, place = self._ops, ("Dataset.interleave", "map_func")
        f = trace(ops, self._components, map_func, _a_dataset, place)
        sizes = [AUTOTUNE if cycle_length is None else cycle_length, block_length]
        op: Callable[..., Any] = ops.data.interleave_dataset
        options = {}
        if num_parallel_calls is not None:
            op = ops.data.parallel_interleave_dataset
            sizes += [AUTOTUNE, AUTOTUNE, num_parallel_calls]
            options = {"deterministic": _order(deterministic)}
        return self._then("interleave", op, f.captures, *sizes, f, **options)

    def shuffle(
        self,
        buffer_size: Int,
        seed: Int | None = None,
        reshuffle_each_iteration: bool = True,
    ) -> Dataset[*_Ts]:
        """Draws each element at random from the next `buffer_size`.

        Args:
            seed: Gives the orders that it gives in `tf.data` with no global seed.
            reshuffle_each_iteration: Whether each iteration and each repeat has a new order.
        """
        with blaming("Dataset.shuffle", "buffer_size"):
            if isinstance(buffer_size, Integral) and int(buffer_size) > _MOST_SHUFFLED:
                raise Misfit(f"it must be at most {_MOST_SHUFFLED:,}")
        ops = self._ops
        return self._then(
            "shuffle",
            ops.data.shuffle_dataset,
            buffer_size,
            *((0, 0) if seed is None else (_GRAPH_SEED, _second_seed(seed))),
            ops.random.dummy_seed_generator(),
            reshuffle_each_iteration=reshuffle_each_iteration,
        )

    def repeat(self, count: Int | None = None) -> Dataset[*_Ts]:
        """Goes through the elements `count` times, or for ever."""
        count = -1 if count is None else count
        return self._then("repeat", self._ops.data.repeat_dataset, count)

    def take(self, count: Int) -> Dataset[*_Ts]:
        """Keeps the first `count` elements, or all for -1."""
        return self._then("take", self._ops.data.take_dataset, count)

    def skip(self, count: Int) -> Dataset[*_Ts]:
        """Drops the first `count` elements, or all for -1."""
        return self._then("skip", self._ops.data.skip_dataset, count)

    def batch(self, batch_size: Int, drop_remainder: _Flag = False) -> Dataset[*_Ts]:
        """Stacks each `batch_size` elements on a new first axis.

        Args:
            drop_remainder: Drops a last batch that is smaller, so that the size is static.
        """
        op = self._ops.data.batch_dataset
        return self._then("batch", op, batch_size, drop_remainder)

    def padded_batch(
        self,
        batch_size: Int,
        padded_shapes: ShapeLike | Sequence[ShapeLike] | None = None,
        padding_values: TensorLike | Sequence[TensorLike | None] | None = None,
        drop_remainder: _Flag = False,
    ) -> Dataset[*_Ts]:
        """Like `batch`, but first pads the elements to one shape.

        Args:
            padded_shapes: A shape for each component, by default its own. A size of None
                is the largest in the batch.
            padding_values: A scalar for each component, or one for all. None is 0 or "".
        """
        with blaming("Dataset.padded_batch", "padded_shapes"):
            shapes = _padding.shapes(self._components, padded_shapes)
        with blaming("Dataset.padded_batch", "padding_values"):
            values = _padding.values(self._components, padding_values)
        op = self._ops.data.padded_batch_dataset
        return self._then(
            "padded_batch", op, batch_size, shapes, values, drop_remainder
        )

    def prefetch(self, buffer_size: Int) -> Dataset[*_Ts]:
        """Prepares up to `buffer_size` elements in the background, or `AUTOTUNE`."""
        return self._then("prefetch", self._ops.data.prefetch_dataset, buffer_size)

    def iterator(self, *, name: str | None = None) -> Iterator[*_Ts]:
        """Makes an iterator at the first element.

        A `Session` starts a graph's iterator by itself, and saves its position. If the
        dataset needs a placeholder, run the iterator's `initializer` with the feed.
        """
        iterator: Iterator[*_Ts] = _iterator.start(
            self._ops, self.handle, self._spec, name
        )
        return iterator

    def __iter__(self) -> Iterator[*_Ts]:
        _iterator.refuse_graph(self.handle)
        return self.iterator()

    def _then(
        self, method: str, op: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Many:
        """The dataset that an op makes of this one."""
        with reported_as(f"Dataset.{method}", input_dataset="dataset", seed2="seed"):
            return self._of(op(self.handle, *arguments, **options))


def _a_dataset(result: object) -> Operand[Variant, handles.Dataset]:
    if not isinstance(result, Dataset):
        raise Misfit(f"it must return a Dataset, but returned {brief(result)}")
    return result.handle


def _order(deterministic: bool | None) -> str:
    return "default" if deterministic is None else "true" if deterministic else "false"


def _second_seed(seed: Any) -> Any:
    """Anything but an integer is left for the op to refuse."""
    is_integer = isinstance(seed, Integral) or getattr(seed, "dtype", None) is Int64
    return seed % _SEEDS if is_integer else seed
