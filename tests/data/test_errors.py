"""A mistake is refused at the call, in the words of the method that was called."""

import re

import numpy as np
import pytest

import opwright as ow
from opwright_data import Dataset, Feature, parse_example
from opwright_tf import Ops

ID = Feature("id", ow.Int64)


def of_floats(ops: Ops, x: ow.Operand[ow.Float32]):
    return x


MISTAKES = {
    "Dataset.range(9, 3)": "Dataset.range, argument 'ops'",
    "Dataset.range(ops, 1.5)": "Dataset.range, argument 'stop'",
    "Dataset.from_tensor_slices(ops, ([1], [1, 2]))": "Dataset.from_tensor_slices: the components must agree",
    "Dataset.from_tensor_slices(ops, {'a': [1]})": "Dataset.from_tensor_slices, argument 'tensors[0]'",
    "Dataset.tf_records(ops, 'f', 'gzip')": "Dataset.tf_records, argument 'compression_type'",
    "Dataset.text_lines(ops, 3)": "Dataset.text_lines, argument 'filenames'",
    "Dataset.csv(ops, 'f', [ow.Bool])": "Dataset.csv, argument 'record_defaults'",
    "Dataset.zip((data, data))": "Dataset.zip, argument 'datasets'",
    "Dataset.from_handle(ops, data.handle, [ow.Int32])": "Dataset.from_handle: 'output_types' is Int32, but 'handle' holds Int64",
    "Dataset.from_handle(ops, data.handle, None, [[2]])": "Dataset.from_handle: 'output_shapes' is [2]",
    "Dataset.from_handle(ops, ops.data.optional_none())": "Dataset.from_handle: 'handle' must be a Dataset",
    "data.map(3)": "Dataset.map, argument 'map_func': it must be a Python function",
    "data.map(lambda x: x)": "Dataset.map, argument 'map_func': it must take an `Ops`",
    "data.map(of_floats)": "Dataset.map, argument 'map_func': it must take an `Ops`",
    "data.map(lambda ops, x: 3)": "Dataset.map, argument 'map_func': it must return",
    "data.map(lambda ops, x: (x, (x, x)))": "Dataset.map, argument 'map_func': it must return",
    "data.map(lambda ops, x: x, 1.5)": "Dataset.map, argument 'num_parallel_calls'",
    "data.map(lambda ops, x: x + 0.5)": "AddV2, argument 'y'",
    "rows.map(lambda ops, x: x + [1, 2, 3])": "AddV2: the sizes 2 and 3",
    "data.filter(lambda ops, x: x)": "Dataset.filter, argument 'predicate': it must return an Operand[Bool]",
    "rows.filter(lambda ops, x: x > 0)": "Dataset.filter, argument 'predicate': it must return a scalar",
    "data.flat_map(lambda ops, x: x)": "Dataset.flat_map, argument 'map_func': it must return a Dataset",
    "data.interleave(lambda ops, x: data, '2')": "Dataset.interleave, argument 'cycle_length'",
    "data.shuffle(np.int64(2**62))": "Dataset.shuffle, argument 'buffer_size'",
    "data.shuffle(3, seed=1.5)": "Dataset.shuffle, argument 'seed'",
    "data.take(ops.constant(2))": "Dataset.take, argument 'count'",
    "rows.padded_batch(2, [1])": "Dataset.padded_batch, argument 'padded_shapes': the component Int64 [2] does not fit",
    "rows.padded_batch(2, [[2], [2]])": "Dataset.padded_batch, argument 'padded_shapes'",
    "rows.padded_batch(2, None, 0.5)": "Dataset.padded_batch, argument 'padding_values[0]'",
    "rows.padded_batch(2, None, [0, 0])": "Dataset.padded_batch, argument 'padding_values'",
    "Feature('a', ow.Int32)": "Feature, argument 'dtype'",
    "Feature('a', ow.Int64, [2, None])": "Feature, argument 'shape'",
    "parse_example(ops, '', ID, ID)": "parse_example, argument 'features': each key",
    "parse_example(ops, '', {'id': ID})": "parse_example, argument 'features'",
    "parse_example(ops, 3, ID)": "parse_example, argument 'serialized'",
    "parse_example(ops, '', Feature('a', ow.Int64, default=0.5))": "Feature 'a', argument 'default'",
    "parse_example(ops, '', Feature('a', ow.Int64, [2], [1, 2, 3]))": "Feature 'a', argument 'default'",
}


@pytest.mark.parametrize("environment", [ow.Graph, ow.Eager])
@pytest.mark.parametrize("call", MISTAKES)
def test_a_mistake(call, environment):
    data = Dataset.range(ops := Ops(environment()), 9)
    names = {"ops": ops, "data": data, "rows": data.batch(2, True), "np": np}
    with pytest.raises(ow.ArgumentError, match=f"^{re.escape(MISTAKES[call])}"):
        eval(call, {**globals(), **names, "parse_example": parse_example})


def test_a_handle_that_says_nothing_needs_dtypes_and_a_rank_for_padding(ops):
    handle = ops.placeholder(ow.Variant)
    with pytest.raises(ow.ArgumentError, match="'output_types': it must be given"):
        Dataset.from_handle(ops, handle)
    with pytest.raises(ow.ArgumentError, match="must give a rank"):
        Dataset.from_handle(ops, handle, [ow.Int64]).padded_batch(2)


def test_there_is_no_bare_dataset():
    with pytest.raises(TypeError, match=r"Dataset\.range"):
        Dataset()
