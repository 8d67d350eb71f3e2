"""The types and shapes that a dataset op infers fit the elements that it really gives."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import opwright as ow
import opwright_tf
from opwright._inference import equations_of, held_by, spell_elements
from opwright._ir._facts import fact_of
from opwright_codegen import _bundled
from opwright_tf import Ops
from tests.handles import dataset_cases
from tests.handles.dataset_cases import CASES, F32, I64, of_pairs, pairs
from tests.support.environments import values

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def eager():
    return Ops(ow.Eager())


def assert_elements_fit(dataset, most=5):
    """Holds the first elements against what is inferred, and returns how many there were."""
    held = held_by(fact_of(dataset))
    attrs = {
        "output_types": [tf.as_dtype(x.dtype.enum) for x in held],
        "output_shapes": [tf.TensorShape(None)] * len(held),
    }
    # TensorFlow cannot serialize some older ops, as it must to optimize them.
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.autotune.enabled = False
    plain = tf.raw_ops.OptionsDataset(
        input_dataset=dataset._value,
        serialized_options=options._to_proto().SerializeToString(),
        **attrs,
    )
    iterator = tf.raw_ops.AnonymousIteratorV3(**attrs)
    tf.raw_ops.MakeIterator(dataset=plain, iterator=iterator)
    for count in range(most):
        try:
            element = tf.raw_ops.IteratorGetNext(iterator=iterator, **attrs)
        except tf.errors.OutOfRangeError:
            return count
        for tensor, (dtype, fact) in zip(element, held, strict=True):
            assert tensor.dtype.as_datatype_enum == dtype.enum
            assert tensor.shape.is_subtype_of(tf.TensorShape(fact.shape))
    return most


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_what_it_infers(name, ops, eager, tmp_path_factory):
    for each in ops, eager:
        dataset = dataset_cases.call(name, each, tmp_path_factory.mktemp("files"))
        assert spell_elements(held_by(fact_of(dataset))) == CASES[name][0]
    assert assert_elements_fit(dataset)


def test_every_dataset_op_that_infers_has_a_case_or_a_reason():
    specs = [
        opwright_tf.op_class(name)._spec
        for name in _bundled.op_names()
        if "Dataset" in name
    ]
    inferring = {
        spec.name
        for spec in specs
        if [x.handle for x in spec.outputs] == ["Dataset"] and "|" in spec.shape_rule
        if equations_of(spec.shape_rule, spec).implied
        or "output_shapes" not in spec.attrs
    }
    excused = {
        x for names in dataset_cases.WITHOUT_CASE.values() for x in names.split()
    }
    assert inferring - CASES.keys() == excused


def test_a_required_attr_after_the_implied_ones_goes_by_keyword_or_in_its_place(
    ops, tmp_path
):
    given = CASES["SnapshotDatasetV2"][1](ops, tmp_path)
    inputs = pairs(ops), given.pop("path"), [], []
    short = ops.data.snapshot_dataset(*inputs, **given)
    functions = given["reader_func"], given["shard_func"]
    long = ops.data.snapshot_dataset(*inputs, [I64, F32], [[], [2]], *functions)
    assert short.attrs.output_shapes == long.attrs.output_shapes == ((), (2,))
    with pytest.raises(ow.ArgumentError, match="argument 'reader_func'"):
        ops.data.snapshot_dataset(*inputs)


def _reduced(ops):
    def grow(ops, seen, total, n, x):
        return ops.concat([seen, x], 0), ops.reshape(total + n, [])

    function = of_pairs(ops, grow, F32, I64)
    return ops.data.reduce_dataset(pairs(ops), [[0.0], np.int64(0)], [], function)


def _optional(ops):
    iterator = ops.data.anonymous_iterator([I64, F32], [[], [2]])
    ops = ops.with_control_dependencies(ops.data.make_iterator(pairs(ops), iterator))
    return ops.data.optional_get_value(ops.data.iterator_get_next_as_optional(iterator))


def _dequeued(make, *elements):
    def program(ops):
        queue = make(ops)
        for element in elements:
            ops = ops.with_control_dependencies(ops.io.queue_enqueue(queue, element))
        return ops.io.queue_dequeue_many(queue, len(elements))

    return program


READERS = {
    "reduce": (_reduced, [(None,), ()], [[0] + [1] * 8, 6]),
    "optional": (_optional, [(), (2,)], [0, [1, 1]]),
    "index": (
        lambda ops: ops.get_element_at_index(pairs(ops), 2),
        [(), (2,)],
        [2, [1, 1]],
    ),
    "one shot": (
        lambda ops: ops.data.iterator_get_next(
            ops.data.one_shot_iterator(ops.function(pairs))
        ),
        [(), (2,)],
        [0, [1, 1]],
    ),
    "compressed": (
        lambda ops: ops.data.uncompress_element(ops.data.compress_element([[1, 2]])),
        [(2,)],
        [[1, 2]],
    ),
    "priority": (
        _dequeued(
            lambda ops: ops.io.priority_queue([[]], component_types=[F32]),
            [2, 5],
            [1, 6],
        ),
        [(2,), (2,)],
        [[1, 2], [6, 5]],
    ),
    "padding": (
        _dequeued(
            lambda ops: ops.io.padding_fifo_queue([F32], shapes=[[None]]),
            [[1]],
            [[2, 3]],
        ),
        [(2, None)],
        [[[1, 0], [2, 3]]],
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_an_op_that_reads_elements_infers_them(name, graph, ops):
    program, shapes, expected = READERS[name]
    results = [*program(ops)]
    assert [x.static_shape for x in results] == shapes
    with ow.Session(graph) as session:
        assert values(session.run(results)) == expected


def test_a_function_that_takes_no_element_is_held_against_the_attrs(ops):
    with pytest.raises(ow.ArgumentError, match=r"'output_types' is \(Int64, Int64\)"):
        ops.data.one_shot_iterator(ops.function(pairs), [I64, I64])


def _applying(ops, data, function):
    return ops.function(function, [x.dtype for x in held_by(fact_of(data))])


def _mapping(function, op="map_dataset"):
    return lambda ops, data, n: getattr(ops.data, op)(
        data, [], _applying(ops, data, lambda ops, *xs: function(ops, n, *xs))
    )


def _padded(ops, data, n):
    def flat(ops, n, x, *others):
        return ops.reshape(x, [-1])

    rows = _mapping(flat)(ops, data, n)
    return ops.data.padded_batch_dataset(rows, n, [[-1]], [0], n == 2)


def _varying(ops, n, x, *others):
    return ops.zeros(ops.stack([ops.random.random_uniform_int([], 1, 4, seed=1), n]))


_STAGES = [
    lambda ops, data, n: ops.data.batch_dataset(data, n, True),
    lambda ops, data, n: ops.data.batch_dataset(data, n, False),
    lambda ops, data, n: ops.data.sliding_window_dataset(data, n, 1, 1),
    lambda ops, data, n: ops.data.unbatch_dataset(data),
    lambda ops, data, n: ops.data.repeat_dataset(data, n),
    lambda ops, data, n: ops.data.zip_dataset([data, pairs(ops)]),
    lambda ops, data, n: ops.data.concatenate_dataset(
        ops.data.take_dataset(data, 1), ops.data.batch_dataset(data, n, True)
    ),
    _mapping(lambda ops, n, *xs: xs[::-1]),
    _mapping(lambda ops, n, x, *xs: (ops.stack([x] * n), ops.shape(x))),
    _mapping(lambda ops, n, x, *xs: ops.dtypes.cast(x, ow.Float64)),
    _mapping(_varying),
    _mapping(lambda ops, n, *xs: ops.data.tensor_dataset(xs), "flat_map_dataset"),
    _mapping(lambda ops, n, *xs: ops.data.tensor_slice_dataset(xs), "flat_map_dataset"),
    _padded,
]


@given(st.lists(st.tuples(st.sampled_from(_STAGES), st.integers(1, 3)), max_size=5))
def test_a_random_pipeline_gives_what_it_infers(stages):
    ops = Ops(ow.Eager())
    data = pairs(ops)
    for stage, n in stages:
        try:
            longer = stage(ops, data, n)
        except ow.ArgumentError as error:
            assert "axis" in str(error) or "rank" in str(error)
            continue
        try:
            assert_elements_fit(longer, 20)
        except tf.errors.InvalidArgumentError as error:
            # The shapes that were unknown did not fit. Any that we declared did.
            assert "expected" not in error.message.lower()
            continue
        data = longer
