"""Read by type checkers, never run."""

from typing import Any, TypeVar, assert_type

import numpy as np

import opwright as ow
from opwright import (
    Bool,
    Float32,
    Float64,
    Int32,
    Int64,
    Operand,
    Resource,
    String,
    Variant,
    handles,
)
from opwright_tf import Ops
from opwright_tf.core import LookupTableSize
from opwright_tf.dtypes import AsString
from opwright_tf.nn import TopK

F = TypeVar("F", bound=ow.Floating)

ops = Ops(ow.Graph())
x, i = ops.placeholder(Float32), ops.placeholder(Int32)
text = ops.placeholder(String)


def standardize(values: Operand[F]) -> Operand[F]:
    centred = values - ops.math.mean(values, 0)
    epsilon = ops.constant(1e-6, values.dtype)
    return centred * ops.math.rsqrt(ops.math.mean(centred**2, 0) + epsilon)


def inference(unknown: Operand[Any]) -> None:
    assert_type(standardize(ops.dtypes.cast(i, Float64)), Operand[Float64])
    assert_type(ops.math.sin(ops.math.sub(1.0, ops.math.add(x, 1))), Operand[Float32])
    assert_type(ops.math.add(np.ones(2), x), Operand[Float32])
    assert_type(ops.math.add(x, [[1, 2.0], [3, 4]]), Operand[Float32])
    assert_type(ops.fill([2, 3], 1.0), Operand[Any])
    assert_type(ops.math.add(1, 2), Operand[Any])
    ops.math.sin(ops.math.add(x, ops.math.mul(2.0, 3.0)))
    assert_type(ops.reshape(x, ops.fill([1], -1)), Operand[Float32])
    assert_type(ops.nn.top_k([1.0], 1).indices, Operand[Int32])
    assert_type(ops.shape(x), Operand[Int32])
    assert_type(ops.shape(x, out_type=Int64), Operand[Int64])
    assert_type(ops.math.arg_max(x, 0), Operand[Int64])
    assert_type(ops.concat([x, x], 0), Operand[Float32])
    assert_type(ops.stack([i, 2]).expect(Int32), Operand[Int32])
    assert_type(unknown.expect(String), Operand[String])
    values, indices = ops.nn.top_k(x, 2)
    assert_type(values, Operand[Float32])
    assert_type(indices, Operand[Int32])
    y = ops.math.add(x, x)
    y = ops.math.sin(y)


def reading_back() -> None:
    top = TopK.create(ops.scope, x, 2, TopK.sorted(False))
    assert_type(top.inputs.input, Operand[Float32])
    assert_type(top.attrs.sorted, bool)
    assert_type(x.op.expect(AsString).attrs.precision, int)
    print(top.attrs.sortd)  # wrong


def constants() -> None:
    assert_type(ops.constant(1), Operand[Int32])
    assert_type(ops.constant([[1.0, 2], [3, 4]]), Operand[Float32])
    assert_type(ops.constant([b"a"]), Operand[String])
    assert_type(ops.constant([True]), Operand[Bool])
    assert_type(ops.constant(np.float64(1)), Operand[Any])
    assert_type(ops.zeros([2]), Operand[Float32])
    assert_type(ops.ones(ops.shape(x), Int64), Operand[Int64])


def operators() -> None:
    assert_type(-(1 - x) @ x[0, 1:, ..., None] / 2, Operand[Float32])
    assert_type(~(x < 1) & (i % 2 >= i), Operand[Bool])
    assert_type(i % 2 == 0, Operand[Bool])
    assert_type((x != x) | (text == "a") | (i == [1, 2]), Operand[Bool])
    assert_type(float(x) + int(i), float)
    assert_type({x: text}[x], Operand[String])
    print(x == i)  # wrong, but for ty
    print(x + i)  # wrong
    print(text + text)  # wrong
    print(i / i)  # wrong
    print(~x)  # wrong
    print(x[x])  # wrong


def kinds(unknown: Operand[Any], resource: Operand[Resource]) -> None:
    table = ops.anonymous_mutable_hash_table(String, Int64)
    iterator = ops.data.anonymous_iterator([Int64], [[]])
    data = ops.data.range_dataset(0, 5, 1, [Int64], [[]])
    data = ops.data.take_dataset(data, 2, [Int64], [[]])
    data = ops.identity(data)
    weights = ops.variable(x)
    assert_type(table, Operand[Resource, handles.Table])
    assert_type(table.expect(Resource), Operand[Resource, handles.Table])
    assert_type(weights.handle, Operand[Resource, handles.Variable])
    assert_type(
        ops.tensor_array(2, Int64).handle, Operand[Resource, handles.TensorArray]
    )
    size = table.op.expect(LookupTableSize)
    assert_type(size.inputs.table_handle, Operand[Resource, handles.Table])

    ops.lookup_table_size(resource)
    ops.lookup_table_size(unknown)
    ops.lookup_table_size(unknown.expect(Resource))
    ops.lookup_table_size(ops.placeholder(Resource))
    ops.data.zip_dataset([data, ops.placeholder(Variant)], [Int64] * 2, [[], []])
    kinds(table, iterator)
    for each in table, iterator, weights.handle:
        ops.destroy_resource_op(each)

    ops.lookup_table_size(iterator)  # wrong
    ops.data.iterator_get_next(table, [Int64], [[]])  # wrong
    ops.data.optional_has_value(ops.data.range_dataset(0, 5, 1, [Int64], [[]]))  # wrong
    ops.lookup_table_find(iterator, text, 0)  # wrong
    ops.lookup_table_size(weights.handle)  # wrong
    ops.lookup_table_size(iterator.expect(Resource))  # wrong
    nothing, some = ops.data.optional_none(), ops.placeholder(Variant)
    ops.data.zip_dataset([data, nothing])  # wrong
    ops.data.zip_dataset([some, nothing])  # wrong, but for mypy


def mistakes() -> None:
    standardize(i)  # wrong
    ops.math.sin(ops.nn.top_k(x, 2).indices)  # wrong
    ops.math.add(ops.placeholder(Float32), ops.placeholder(Int32))  # wrong
    ops.math.add(x, "1")  # wrong
    ops.math.add(ops.math.mul(x, 2), ops.math.mul(2, i))  # wrong
    ops.math.sin(ops.math.sub(x, i))  # wrong
    ops.math.sin(ops.math.sub(i, i))  # wrong, but for ty pyrefly
    difference = ops.math.sub(i, i)
    ops.math.sin(difference)  # wrong
    ops.constant(ops.fill([1], 1.0))  # wrong
    ops.math.add(ops.shape(x), ops.placeholder(Int64))  # wrong
    ops.reshape(x, [1.5])  # wrong
    ops.math.add_n([x, i])  # wrong, but for ty
    AsString.precision(2).fil("0")  # wrong
