"""Each source and stage gives what tf.data gives."""

import gzip
import zlib

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
from opwright_data import AUTOTUNE, Dataset
from opwright_tf import Ops
from tests.data.reading import eagerly, in_a_graph, lists, write_records

Theirs = tf.data.Dataset
COMPRESSIONS = {None: bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}
sizes = st.integers(1, 4)


@pytest.fixture
def eager():
    return Ops(ow.Eager())


def alike(name, *arguments):
    return (lambda data: getattr(data, name)(*arguments),) * 2


def mapped(k, calls):
    return (
        lambda data: data.map(lambda ops, x: x * k + 1, calls),
        lambda data: data.map(lambda x: x * k + 1, calls),
    )


def filtered(k):
    return (
        lambda data: data.filter(lambda ops, x: x % k != 1),
        lambda data: data.filter(lambda x: x % k != 1),
    )


def expanded(name, *arguments):
    return (
        lambda data: getattr(data, name)(
            lambda ops, x: Dataset.range(ops, x, x + x % 3), *arguments
        ),
        lambda data: getattr(data, name)(
            lambda x: Theirs.range(x, x + x % 3), *arguments
        ),
    )


def zipped(k):
    return (
        lambda data: Dataset.zip(data, data.skip(k)).map(lambda ops, x, y: x - 2 * y),
        lambda data: Theirs.zip((data, data.skip(k))).map(lambda x, y: x - 2 * y),
    )


def padded(size, drops):
    return (
        lambda data: data.map(lambda ops, x: (ops.range(0, x % 4, 1), x)).padded_batch(
            size, drop_remainder=drops
        ),
        lambda data: data.map(lambda x: (tf.range(x % 4), x)).padded_batch(
            size, drop_remainder=drops
        ),
    )


calls = st.sampled_from([None, 2, AUTOTUNE])
stages = st.one_of(
    st.builds(mapped, sizes, calls),
    st.builds(filtered, sizes),
    st.just(expanded("flat_map")),
    st.builds(
        expanded, st.just("interleave"), sizes, sizes, st.sampled_from([None, 1])
    ),
    st.builds(
        alike, st.just("shuffle"), st.integers(1, 9), st.integers(), st.booleans()
    ),
    st.builds(alike, st.just("repeat"), st.integers(0, 3)),
    st.builds(alike, st.sampled_from(["take", "skip"]), st.integers(-1, 9)),
    st.builds(alike, st.just("prefetch"), sizes | st.just(AUTOTUNE)),
    st.builds(zipped, sizes),
)
endings = st.one_of(
    st.just(alike("take", -1)),
    st.builds(alike, st.just("batch"), sizes, st.booleans()),
    st.builds(padded, sizes, st.booleans()),
)


@settings(max_examples=20)
@given(st.integers(0, 14), st.lists(stages, max_size=4), endings)
def test_a_random_pipeline(count, stages, ending):
    def build(data, side):
        for stage in [*stages, ending]:
            data = stage[side](data)
        return data

    def ours(ops):
        return build(Dataset.range(ops, count), 0)

    theirs = build(Theirs.range(count), 1)
    expected = lists(theirs)
    assert eagerly(ours) == expected
    element = ours(Ops(ow.Graph())).iterator().get_next()
    specs = tf.nest.flatten(theirs.element_spec)
    assert [x.static_shape for x in element] == [tuple(x.shape) for x in specs]
    assert in_a_graph(ours) == expected


@pytest.mark.parametrize("bounds", [(3,), (2, 5), (5, -2, -3), (0,)])
def test_range(read, bounds):
    assert read(lambda ops: Dataset.range(ops, *bounds)) == lists(Theirs.range(*bounds))


def test_range_of_another_dtype(read):
    found = read(lambda ops: Dataset.range(ops, 3, output_type=ow.Float32))
    assert found == lists(Theirs.range(3, output_type=tf.float32))


@pytest.mark.parametrize(
    "tensors", [[[1, 2], [3, 4]], ([1.5, 2.5], ["a", "b"], np.eye(2)), ([True],)]
)
def test_slices(read, tensors):
    found = read(lambda ops: Dataset.from_tensor_slices(ops, tensors))
    assert found == lists(Theirs.from_tensor_slices(tensors))


def files(folder, compression, *contents):
    paths = [folder / f"é{index}" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(COMPRESSIONS[compression](content))
    return paths


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_text_lines(read, tmp_path, compression):
    paths = files(tmp_path, compression, b"a\r\n\nb", b"", "ü\n".encode())
    expected = lists(tf.data.TextLineDataset(paths, compression))
    assert len(expected) == 4
    assert read(lambda ops: Dataset.text_lines(ops, paths, compression)) == expected


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_tf_records(read, tmp_path, compression):
    path = write_records(tmp_path / "records", [b"a", b"", b"bc"], compression)
    expected = lists(tf.data.TFRecordDataset(path, compression))
    assert len(expected) == 3
    assert read(lambda ops: Dataset.tf_records(ops, path, compression)) == expected


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_fixed_length_records(read, tmp_path, compression):
    paths = files(tmp_path, compression, b"<abcdef>>", b"<ghi>>")
    arguments = paths, 3, 1, 2, 64, compression
    expected = lists(tf.data.FixedLengthRecordDataset(*arguments))
    assert len(expected) == 3
    assert read(lambda ops: Dataset.fixed_length_records(ops, *arguments)) == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (b'1,,"a,b"\n2,0.5,\n', {}),
        (
            b"x;y;z\r\n1;NA;a\r\n",
            {"header": True, "field_delim": ";", "na_value": "NA"},
        ),
        (b'0,1,2,"a"\n', {"select_cols": [1, 2, 3], "use_quote_delim": False}),
        (b"1,0,2,a\n", {"exclude_cols": [1], "compression_type": "GZIP"}),
    ],
)
def test_csv(read, tmp_path, text, options):
    (path,) = files(tmp_path, options.get("compression_type"), text)
    theirs = tf.data.experimental.CsvDataset(str(path), [tf.int64, 9.5, "?"], **options)
    found = read(lambda ops: Dataset.csv(ops, path, (ow.Int64, 9.5, "?"), **options))
    assert found == lists(theirs) != []


def test_an_integer_default_of_a_column_is_int32(read, tmp_path):
    (path,) = files(tmp_path, None, b",1\n")
    found = read(lambda ops: Dataset.csv(ops, path, [7, ops.constant(0, ow.Int64)]))
    assert found == [[("int32", 7), ("int64", 1)]]


@pytest.mark.parametrize("seed", [0, 7, -5, 2**40])
@pytest.mark.parametrize("reshuffles", [True, False])
def test_each_iteration_of_a_seeded_shuffle(eager, seed, reshuffles):
    ours = Dataset.range(eager, 12).shuffle(12, seed, reshuffles).repeat(2)
    theirs = Theirs.range(12).shuffle(12, seed, reshuffles).repeat(2)
    passes = [lists(ours) for _ in range(2)]
    assert passes == [lists(theirs) for _ in range(2)]
    assert (passes[0] != passes[1]) is reshuffles


def test_a_seed_may_be_an_operand(read):
    found = read(
        lambda ops: Dataset.range(ops, 9).shuffle(9, ops.constant(2**40, ow.Int64))
    )
    assert found == lists(Theirs.range(9).shuffle(9, 2**40))


def test_an_unseeded_shuffle_differs_in_each_repeat_and_each_run(read):
    runs = [
        read(lambda ops: Dataset.range(ops, 30).shuffle(30).repeat(2)) for _ in "ab"
    ]
    epochs = [run[start : start + 30] for run in runs for start in (0, 30)]
    assert len({*map(str, epochs)}) == 4
    assert all(sorted(epoch) == lists(Theirs.range(30)) for epoch in epochs)


def test_repeat_has_no_end_by_default(read):
    found = read(lambda ops: Dataset.range(ops, 2).repeat().take(5))
    assert found == lists(Theirs.range(2).repeat().take(5))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"padded_shapes": ([5], [None], [None], [-1])},
        {"padding_values": (-1, "-", None, 0.5)},
    ],
)
def test_padding(read, options):
    row = np.int64([1, 2, 3]), np.array([b"a"] * 3), np.ones(3, bool), np.ones(3)

    def ours(ops):
        rows = Dataset.range(ops, 3).map(
            lambda ops, n: tuple(ops.constant(x)[:n] for x in row)
        )
        return rows.padded_batch(2, **options)

    theirs = dict(options)
    if "padding_values" in options:
        theirs["padding_values"] = np.int64(-1), "-", None, np.float64(0.5)
    rows = Theirs.range(3).map(lambda n: tuple(tf.constant(x)[:n] for x in row))
    assert read(ours) == lists(rows.padded_batch(2, **theirs))


def test_one_component_takes_a_bare_shape_and_value(read):
    def ours(ops):
        rows = Dataset.range(ops, 2).map(lambda ops, n: ops.range(0, n, 1))
        return rows.padded_batch(2, [3], -1)

    assert read(ours) == [[("int64", [[-1, -1, -1], [0, -1, -1]])]]


def test_a_function_sees_static_shapes_at_no_cost(graph, ops):
    seen = []
    data = Dataset.from_tensor_slices(ops, np.zeros((6, 2, 3), np.float32))
    for batches in data.batch(4), data.batch(4, drop_remainder=True):
        batches.map(lambda ops, x: seen.append(x.static_shape) or x + 1.0)
    assert seen == [(None, 2, 3), (4, 2, 3)]
    assert b"EnsureShape" not in graph.to_graph_def().SerializeToString()


def test_captures_pass_by_themselves(read):
    def ours(ops):
        scale, shift = ops.constant(10, ow.Int64), ops.variable(5, ow.Int64)
        table = ops.mutable_hash_table(ow.Int64, ow.Int64)
        tail = Dataset.range(ops, 2)
        return (
            Dataset.range(ops, 3)
            .filter(lambda ops, n: n * scale != 10)
            .map(lambda ops, n: ops.lookup_table_find(table, n, n) * scale)
            .flat_map(lambda ops, n: tail.map(lambda ops, k: n + k + shift.read()))
        )

    assert read(ours) == [[("int64", n)] for n in (5, 6, 25, 26)]


def test_a_function_reads_a_variable_anew(eager):
    shift = eager.variable(0, ow.Int64)
    data = Dataset.range(eager, 1).map(lambda ops, n: n + shift.read())
    shift.assign(4)
    assert lists(data) == [[("int64", 4)]]


@pytest.mark.parametrize("stage", ["map", "parallel", "filter", "flat_map"])
def test_out_of_range_in_a_function_is_no_end_of_the_data(eager, stage):
    other = Dataset.range(eager, 1).iterator()
    data = Dataset.range(eager, 3)
    data = {
        "map": lambda: data.map(lambda ops, n: other.get_next()),
        "parallel": lambda: data.map(lambda ops, n: other.get_next(), 2),
        "filter": lambda: data.filter(lambda ops, n: other.get_next()[0] == 0),
        "flat_map": lambda: data.flat_map(
            lambda ops, n: Dataset.range(ops, *other.get_next())
        ),
    }[stage]()
    with pytest.raises(tf.errors.OpError, match="End of sequence"):
        list(data)


def test_a_handle_reaches_other_ops_and_comes_back(read):
    def ours(ops):
        handle = ops.data.shard_dataset(Dataset.range(ops, 9).batch(2).handle, 2, 1)
        return Dataset.from_handle(ops, handle, (ow.Int64,)).padded_batch(2)

    assert read(ours) == lists(Theirs.range(9).batch(2).shard(2, 1).padded_batch(2))


def test_a_handle_of_unknown_contents(read):
    def ours(ops):
        windows = ops.data.window_dataset(Dataset.range(ops, 4).handle, 2, 1, 1, True)
        return Dataset.from_handle(ops, windows).flat_map(
            lambda ops, window: Dataset.from_handle(ops, window, [ow.Int64]).batch(2)
        )

    assert read(ours) == [[("int64", [n, n + 1])] for n in range(3)]


def test_a_dataset_of_tf_data(eager):
    spec = tf.TensorSpec([], tf.int32), tf.TensorSpec([None], tf.string)
    theirs = Theirs.from_generator(lambda: [(1, ["a"]), (2, [])], output_signature=spec)
    ours = Dataset.from_handle(eager, theirs, (ow.Int32, ow.String)).padded_batch(2)
    assert repr(ours) == "<Dataset of (Int32 [?], String [?, ?])>"
    assert lists(ours) == lists(theirs.padded_batch(2))


def test_a_byte_order_mark_is_no_part_of_a_line(read, tmp_path):
    texts = ["", "\ufeffé\r\n\r\nb\ufeff\r\n", "\nc", "\ufeffd"]
    paths = [tmp_path / str(i) for i in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    expected = [[x.encode()] for x in ["é", "", "b\ufeff", "", "c", "d"]]
    assert read(lambda ops: Dataset.text_lines(ops, paths)) == lists(expected)


def test_a_csv_file_as_a_spreadsheet_saves_it(read, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(
        '\ufeffa,b\r\né,1\r\n"x\ny",2\r\n'.encode()
    )
    found = read(lambda ops: Dataset.csv(ops, path, (ow.String, ow.Int64), header=True))
    assert found == lists([("é".encode(), 1), (b"x\ny", 2)])


@pytest.mark.parametrize("text, header", [("a,1", False), ('"a","b"\nx,1', True)])
def test_a_mark_that_would_spoil_a_csv_field_is_refused(read, tmp_path, text, header):
    (path := tmp_path / "a.csv").write_text(text, "utf-8-sig")
    with pytest.raises(ow.ArgumentError, match=r"a\.csv' starts with a byte order"):
        read(lambda ops: Dataset.csv(ops, path, (ow.String, ow.Int64), header=header))
