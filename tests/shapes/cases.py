"""The op cases that all tests share, and more whose values differ between runs."""

from functools import cache

import numpy as np

import opwright as ow
from tests.support import op_cases
from tests.support.op_cases_values import (
    FRESH_NAME,
    Families,
    floats,
    int64,
    ints,
    op,
    quantized,
    signed,
    variable,
    words,
)

_FAMILIES = Families()
family = _FAMILIES.add


@cache
def cases():
    return (*op_cases.cases(), *op_cases.cases_of(_FAMILIES))


_FLOAT = {"dtype": ow.Float32}
_SCALAR = np.float32(1)
family(
    """AnonymousMemoryCache DummyIterationCounter DummyMemoryCache DummySeedGenerator
    EmptyTensorMap FixedLengthRecordReaderV2 IdentityReaderV2 MapSize MutexV2 OptionalNone
    ResourceConditionalAccumulator StageSize StatsAggregatorHandleV2 TFRecordReaderV2
    TextLineReaderV2 Timestamp VarHandleOp WholeFileReaderV2 AnonymousHashTable
    AnonymousMutableHashTable AnonymousMutableHashTableOfTensors HashTableV2
    MutableHashTableV2 MutableHashTableOfTensorsV2 AnonymousIteratorV3""",
    **_FLOAT,
    shape=[2],
    dtypes=[ow.Float32],
    record_bytes=4,
    key_dtype=ow.Int64,
    value_dtype=ow.Float32,
    value_shape=[2],
    output_types=[ow.Int64],
    output_shapes=[[]],
)
family("StackV2 TensorArrayV3", other=3, **_FLOAT, elem_type=ow.Float32)
family("ReadVariableOp", resource=variable(floats(4, 2)), **_FLOAT)
family(
    """Multinomial ParameterizedTruncatedNormal RandomGamma
    RandomPoissonV2 RandomShuffle RandomStandardNormal RandomUniform TruncatedNormal""",
    shape=[2, 3],
    num_samples=3,
    logits=floats(2, 4),
    minvals=-1.0,
    other=floats(2),
    **_FLOAT,
)
family("RandomUniformInt NonDeterministicInts", shape=[2, 3], minval=0, maxval=9)
family(
    """AllCandidateSampler LearnedUnigramCandidateSampler LogUniformCandidateSampler
    ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler ComputeAccidentalHits""",
    true_classes=ints(3, 2, dtype=np.int64),
    sampled_candidates=int64([1, 2]),
    num_true=2,
    num_sampled=9,
    unique=False,
    range_max=9,
)
family(
    "FractionalAvgPool FractionalMaxPool",
    value=floats(2, 7, 5, 3),
    pooling_ratio=[1.0, 1.5, 1.5, 1.0],
)
family(
    "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2",
    image_size=[8, 8, 3],
    bounding_boxes=np.float32([[[0, 0, 1, 1]]]),
    min_object_covered=0.1,
)
family(
    "CombinedNonMaxSuppression",
    boxes=floats(2, 5, 1, 4),
    scores=floats(2, 5, 3),
    max_output_size_per_class=2,
    max_total_size=7,
    other=0.5,
)
family("InTopK", predictions=floats(2, 4), targets=[1, 3], k=2)
family(
    "BlockLSTM BlockLSTMV2",
    seq_len_max=int64(3),
    x=floats(3, 1, 5),
    cs_prev=floats(1, 2),
    h_prev=floats(1, 2),
    w=floats(7, 8),
    b=floats(8),
    other=floats(2),
)
family(
    "Conv",
    input=floats(2, 4, 4, 3),
    filter=floats(2, 2, 3, 5),
    strides=[1, 1, 1, 1],
    padding="VALID",
)
family(
    "Conv2D DepthwiseConv2dNative MaxPool AvgPool ExtractImagePatches",
    other=floats(2, 7, 5, 3),
    filter=floats(2, 3, 3, 2),
    ksize=[1, 2, 3, 1],
    ksizes=[1, 2, 3, 1],
    rates=[1, 1, 1, 1],
    strides=[1, 2, 2, 1],
    padding="VALID",
)
family(
    "Conv2D MaxPool",
    other=floats(2, 7, 5, 3),
    filter=floats(2, 3, 3, 2),
    ksize=[1, 2, 3, 1],
    strides=[1, 2, 2, 1],
    padding="EXPLICIT",
    explicit_paddings=[0, 0, 1, 0, 1, 2, 0, 0],
)
family("AudioSpectrogram", input=floats(64, 1), window_size=32, stride=16)
family("MatrixLogarithm", input=np.complex64([[2, 0], [0, 3]]))
family("HistogramSummary TensorSummary", tag="t", other=floats(3))
family("ScalarSummary", tags=words(2), values=floats(2))
family(
    "DenseCountSparseOutput",
    values=ints(2, 3),
    weights=floats(2, 3),
    binary_output=False,
)
family(
    "RaggedTensorToVariant",
    rt_nested_splits=[int64([0, 2, 2, 3])],
    rt_dense_values=floats(3),
    batched_input=True,
)
family("SdcaFprint", input=words(3))
family(
    "QuantizedConcat",
    concat_dim=0,
    values=[quantized("quint8", 2, 3)] * 2,
    input_mins=[_SCALAR - 1] * 2,
    input_maxes=[_SCALAR] * 2,
)
family(
    "QueueSizeV2 QueueIsClosedV2",
    handle=op("FIFOQueueV2", component_types=[ow.Float32], shared_name=FRESH_NAME),
)

for element_shape in (-1, [-1]):
    family(
        """EmptyTensorList TensorListFromTensor TensorListReserve TensorListScatterV2""",
        tensor=floats(3, 2),
        element_shape=element_shape,
        element_dtype=ow.Float32,
        indices=[0, 1, 2],
        other=3,
    )
for element_shape in (-1, [-1, 2]):
    family(
        "TensorListSplit",
        tensor=floats(3, 2),
        element_shape=element_shape,
        lengths=int64([1, 2]),
    )
family("AssignVariableOp", resource=variable(floats(4, 2)), value=floats(4, 2))

# Ops whose integer values are followed.
family(
    """Add AddV2 Sub Mul FloorDiv FloorMod Maximum Minimum Neg Identity Snapshot
    StopGradient Size Rank Shape Squeeze""",
    other=ints(1, 3),
)
family("Cast", x=ints(3), DstT=ow.Int64)
family("Sum Prod", input=ints(3), reduction_indices=[0])
family("Pack ConcatV2", values=[ints(2, 3)] * 2, axis=1)
family("Range", start=1, limit=7, delta=2)
family("Fill", dims=[3], value=2)
family(
    "Reshape ExpandDims Tile Transpose Slice Unpack Split SplitV GatherV2",
    other=ints(2, 4),
    shape=[-1, 2],
    dim=0,
    multiples=[1, 2],
    perm=[1, 0],
    begin=[0, 1],
    size=[1, -1],
    num=2,
    split_dim=1,
    size_splits=[1, -1],
    num_split=2,
    indices=[1, 0],
    axis=0,
)
family("ReverseV2", tensor=ints(4), axis=[0])
family("Reshape", tensor=signed(2, 3, 4), shape=[2, -1])
family("Reshape", tensor=signed(2, 3, 4), shape=[-1, 3, 2])
family(
    "GatherV2", params=signed(2, 3, 4), indices=ints(2, 5, high=3), axis=1, batch_dims=1
)
family("DynamicStitch", indices=[[0, 2], [3, 1]], data=[ints(2)] * 2)
for shrink, new_axis, ellipsis in ((0, 0, 0), (1, 0, 0), (0, 2, 1)):
    family(
        "StridedSlice",
        input=ints(3, 4),
        begin=[1, 0],
        end=[3, -1],
        strides=[1, 2],
        shrink_axis_mask=shrink,
        new_axis_mask=new_axis,
        ellipsis_mask=ellipsis,
    )
family(
    "Einsum", inputs=[signed(5, 2, 3), signed(1, 3, 4)], equation="...ij,...jk->...ik"
)
family("BatchMatMulV2", x=signed(5, 1, 2, 3), y=signed(2, 3, 4))
family("MatrixDiagPartV3", input=signed(2, 3, 4), k=[-1, 1], padding_value=0.0)
family("MatrixSetDiagV3", input=signed(2, 3, 4), diagonal=signed(2, 3, 3), k=[-1, 1])
family(
    "MatrixDiagV3",
    diagonal=signed(2, 3, 3),
    k=[-1, 1],
    num_rows=-1,
    num_cols=-1,
    padding_value=0.0,
)
