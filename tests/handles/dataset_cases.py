"""A call of each dataset op that leaves out its types and shapes, and what it gives."""

import sqlite3
from contextlib import closing

import numpy as np
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright._calls._build import build

I64, F32 = ow.Int64, ow.Float32
PAIR = "(Int64 [], Float32 [2])"
BATCH = "(Int64 [?], Float32 [?, 2])"
FULL_BATCH = "(Int64 [2], Float32 [2, 2])"
LINE = "String []"

# For each op: what it holds, and a function that gives the arguments that are not usual.
CASES = {}


def family(names, holds, arguments=lambda ops, folder: {}):
    CASES.update(dict.fromkeys(names.split(), (holds, arguments)))


def pairs(ops):
    return ops.data.tensor_slice_dataset([np.arange(4), np.ones((4, 2), np.float32)])


def of_pairs(ops, function, *first):
    return ops.function(function, [*first, I64, F32])


def _usual(ops):
    counts = """count buffer_size batch_size num_shards cycle_length block_length size
        num_parallel_calls buffer_output_elements prefetch_input_elements window_size
        num_threads max_intra_op_parallelism num_replicas num_experiments"""
    ones = "index seed seed2 shift stride window_shift window_stride sleep_microseconds"
    texts = "filename compression_type counter_prefix na_value"
    return {
        **dict.fromkeys(counts.split(), 2),
        **dict.fromkeys(ones.split(), 1),
        **dict.fromkeys(texts.split(), ""),
        **dict.fromkeys(["input_dataset", "another_dataset"], pairs(ops)),
        "input_datasets": [pairs(ops)] * 2,
        "seed_generator": ops.random.dummy_seed_generator(),
        "drop_remainder": True,
        "sloppy": False,
        "tag": "tag",
    }


def call(name, ops, folder):
    """The op's dataset. A list of inputs that the case lacks is empty."""
    op_class = opwright_tf.op_class(name)
    spec, given = op_class._spec, _usual(ops) | CASES[name][1](ops, folder)
    inputs = [
        given.get(x.name, []) if x.is_list else given[x.name] for x in spec.inputs
    ]
    attrs = {
        key: given[key]
        for key, attr in spec.attrs.items()
        if key in given and attr.default is None
    }
    return build(op_class, ops.scope, inputs, attrs)


def _with(**arguments):
    """Arguments, of which each function is first called with `ops`."""
    return lambda ops, folder: {
        name: x(ops) if callable(x) else x for name, x in arguments.items()
    }


_NONE = np.array([], object)
family(
    """CacheDataset CacheDatasetV2 ChooseFastestDataset ExperimentalChooseFastestDataset
    FinalizeDataset GlobalShuffleDataset IgnoreErrorsDataset ModelDataset
    ExperimentalIgnoreErrorsDataset MaxIntraOpParallelismDataset NonSerializableDataset
    ExperimentalMaxIntraOpParallelismDataset ExperimentalNonSerializableDataset
    PrefetchDataset PrivateThreadPoolDataset ExperimentalPrivateThreadPoolDataset
    RepeatDataset ShardDataset ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2
    ShuffleDataset ShuffleDatasetV3 SkipDataset SleepDataset ExperimentalSleepDataset
    TakeDataset AssertCardinalityDataset SamplingDataset OptionsDataset OptimizeDataset
    OptimizeDatasetV2 AssertNextDataset ExperimentalAssertNextDataset AssertPrevDataset
    BytesProducedStatsDataset ExperimentalBytesProducedStatsDataset LatencyStatsDataset
    ExperimentalLatencyStatsDataset AutoShardDataset ExperimentalAutoShardDataset""",
    PAIR,
    _with(
        cache=lambda ops: ops.dummy_memory_cache(),
        cardinality=4,
        rate=1.0,
        serialized_options="",
        num_workers=2,
        transformations=_NONE,
        optimizations=_NONE,
        optimizations_enabled=_NONE,
        optimizations_disabled=_NONE,
        optimizations_default=_NONE,
    ),
)
family(
    "ThreadPoolDataset ExperimentalThreadPoolDataset",
    PAIR,
    _with(thread_pool=lambda ops: ops.data.thread_pool_handle(1, "pool")),
)
family(
    "ShuffleDatasetV2",
    PAIR,
    _with(
        seed_generator=lambda ops: ops.random.anonymous_seed_generator(1, 2, True)[0]
    ),
)
family(
    "UnwrapDatasetVariant",
    PAIR,
    _with(input_handle=lambda ops: ops.data.wrap_dataset_variant(pairs(ops))),
)
family(
    """FilterDataset ParallelFilterDataset TakeWhileDataset
    ExperimentalTakeWhileDataset""",
    PAIR,
    _with(predicate=lambda ops: of_pairs(ops, lambda _, n, x: n < 3)),
)

# Sources
family("RangeDataset", "Int64 []", _with(start=0, stop=3, step=1, output_types=[I64]))
family("RandomDataset RandomDatasetV2 ExperimentalRandomDataset", "Int64 []")
_COMPONENTS = _with(components=[["a", "b"], np.ones((2, 3), np.int8)])
family("TensorDataset", "(String [2], Int8 [2, 3])", _COMPONENTS)
family("TensorSliceDataset", "(String [], Int8 [3])", _COMPONENTS)
family(
    "SparseTensorSliceDataset",
    "(Int64, Float32, Int64)",
    _with(indices=[[0, 1], [1, 2]], values=[1.0, 2.0], dense_shape=[2, 3]),
)
family(
    "GeneratorDataset",
    "Float32 [3]",
    _with(
        init_func=lambda ops: ops.function(lambda ops: ops.constant(1, I64)),
        next_func=lambda ops: ops.function(lambda ops, n: ops.zeros([3]), [I64]),
        finalize_func=lambda ops: ops.function(lambda _, n: n, [I64]),
    ),
)


def _text(ops, folder):
    (path := folder / "rows.csv").write_text("1,a\n2,b\n")
    return {
        **dict.fromkeys(["filenames", "patterns"], str(path)),
        **dict.fromkeys(["header_bytes", "footer_bytes"], 0),
        **dict.fromkeys(["header", "use_quote_delim"], False),
        **dict.fromkeys(["select_cols", "exclude_cols"], np.array([], np.int64)),
        "record_bytes": 4,
        "field_delim": ",",
        "record_defaults": [[0], [""]],
    }


def _records(ops, folder):
    with tf.io.TFRecordWriter(path := str(folder / "records")) as writer:
        writer.write(b"record")
    return {"filenames": [path], "byte_offsets": [0]}


def _database(ops, folder):
    with closing(sqlite3.connect(path := folder / "rows.db")) as database:
        database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1);")
    return {
        "driver_name": "sqlite",
        "data_source_name": str(path),
        "query": "SELECT n, 'a' FROM t",
        "output_types": [ow.Int32, ow.String],
    }


family(
    """TextLineDataset FixedLengthRecordDataset FixedLengthRecordDatasetV2
    MatchingFilesDataset ExperimentalMatchingFilesDataset""",
    LINE,
    _text,
)
family("TFRecordDataset TFRecordDatasetV2", LINE, _records)
family("CSVDataset CSVDatasetV2 ExperimentalCSVDataset", "(Int32 [], String [])", _text)
family("SqlDataset ExperimentalSqlDataset", "(Int32 [], String [])", _database)

# Batches and windows
family("BatchDataset SlidingWindowDataset ExperimentalSlidingWindowDataset", BATCH)
family("BatchDatasetV2 ParallelBatchDataset", FULL_BATCH)
_BATCHED = _with(
    input_dataset=lambda ops: ops.data.batch_dataset(pairs(ops), 4, True),
    batch_sizes=[1, 3],
    drop_remainder=False,
)
family("UnbatchDataset ExperimentalUnbatchDataset", PAIR, _BATCHED)
family("RebatchDataset RebatchDatasetV2 ExperimentalRebatchDataset", BATCH, _BATCHED)
_PADDING = _with(padded_shapes=[np.array([], np.int64), [5]], padding_values=[0, 0])
family("PaddedBatchDataset", "(Int64 [?], Float32 [?, 5])", _PADDING)
family("PaddedBatchDatasetV2", "(Int64 [2], Float32 [2, 5])", _PADDING)
family("WindowDataset", "(Variant [], Variant [])")
family(
    "DenseToSparseBatchDataset ExperimentalDenseToSparseBatchDataset",
    "Variant",
    _with(input_dataset=lambda ops: ops.data.tensor_dataset([[1.0]]), row_shape=[3]),
)

# Several datasets


def _wider(ops):
    return ops.data.tensor_dataset([np.int64(1), ops.zeros([3])])


def _numbers(ops):
    return ops.data.range_dataset(0, 2, 1, [I64])


family("ConcatenateDataset", "(Int64 [], Float32 [?])", _with(another_dataset=_wider))
family("ZipDataset", "(Int64 [], Float32 [2], Int64 [], Float32 [2])")
family(
    "DirectedInterleaveDataset ExperimentalDirectedInterleaveDataset",
    "(Int64 [], Float32 [?])",
    _with(
        selector_input_dataset=_numbers,
        data_input_datasets=lambda ops: [pairs(ops), _wider(ops)],
    ),
)
family("WeightedFlatMapDataset", PAIR, _with(weights=[np.float64(0.5)] * 2))
family(
    "UniqueDataset ExperimentalUniqueDataset", "Int64 []", _with(input_dataset=_numbers)
)

# Functions
_DOUBLED = _with(f=lambda ops: of_pairs(ops, lambda ops, n, x: ops.concat([x, x], 0)))
family(
    "MapDataset ParallelMapDataset ParallelMapDatasetV2",
    "Float32 [4]",
    _DOUBLED,
)
family("MapAndBatchDataset ExperimentalMapAndBatchDataset", "Float32 [2, 4]", _DOUBLED)
family(
    """FlatMapDataset InterleaveDataset ParallelInterleaveDataset
    ParallelInterleaveDatasetV2 ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4
    LegacyParallelInterleaveDatasetV2 ExperimentalParallelInterleaveDataset""",
    "Float32 []",
    _with(
        f=lambda ops: of_pairs(
            ops, lambda ops, n, x: ops.data.tensor_slice_dataset([x])
        )
    ),
)
family(
    "IndexFlatMapDataset",
    "Float32",
    _with(
        map_func=lambda ops: of_pairs(ops, lambda _, n, x: x),
        index_map_func=lambda ops: ops.function(lambda _, n: (n // 2, n % 2), [I64]),
        output_cardinality=8,
    ),
)


def _growing(ops, state, n, x):
    """A state whose shape changes with each element."""
    return ops.concat([state, x], 0), state, x


family(
    "ScanDataset ExperimentalScanDataset",
    "(Float32, Float32 [2])",
    _with(initial_state=[[0.0]], f=lambda ops: of_pairs(ops, _growing, F32)),
)


def _parity(ops):
    return of_pairs(ops, lambda _, n, x: n % 2)


family(
    "GroupByReducerDataset ExperimentalGroupByReducerDataset",
    "(Float32, Int32 [])",
    _with(
        key_func=_parity,
        init_func=lambda ops: ops.function(lambda ops, key: ops.zeros([0]), [I64]),
        reduce_func=lambda ops: of_pairs(ops, lambda *xs: _growing(*xs)[0], F32),
        finalize_func=lambda ops: ops.function(lambda ops, x: (x, ops.size(x)), [F32]),
    ),
)


def _one_batch(ops, key, window):
    return ops.data.batch_dataset(window, 2, False, [I64, F32], [[None], [None, 2]])


family(
    "GroupByWindowDataset ExperimentalGroupByWindowDataset",
    BATCH,
    _with(
        key_func=_parity,
        reduce_func=lambda ops: ops.function(_one_batch, [I64, ow.Variant]),
        window_size_func=lambda ops: ops.function(lambda _, key: key + 1, [I64]),
    ),
)


def _stored(ops, folder):
    def read(ops, shards):
        same = ops.function(lambda _, shard: shard, [ow.Variant])
        return ops.data.flat_map_dataset(shards, [], same, [I64, F32])

    return {
        "path": str(folder / "stored"),
        "shard_func": _parity(ops),
        "reader_func": ops.function(read, [ow.Variant]),
    }


family("SaveDatasetV2 SnapshotDataset SnapshotDatasetV2", PAIR, _stored)

# The ops that infer what they hold, and have no case.
WITHOUT_CASE = {
    "they do not run on a CPU": """
        ExperimentalMapDataset FilterByLastComponentDataset LMDBDataset ExperimentalLMDBDataset""",
    "they need a distributed snapshot, a rewrite's name or a statistics aggregator": """
        ListSnapshotChunksDataset RewriteDataset SetStatsAggregatorDataset
        ExperimentalSetStatsAggregatorDataset""",
}
