"""The cases of other tests, and more that only have to run, or are known not to."""

from functools import cache

import numpy as np

import opwright as ow
from tests.shapes import cases as shape_cases
from tests.support import op_cases
from tests.support.op_cases_values import (
    Families,
    floats,
    int64,
    ints,
    op,
    positive_definite,
    quantized,
    signed,
    variable,
)

_FAMILIES = Families()
family = _FAMILIES.add


@cache
def cases():
    return (*shape_cases.cases(), *op_cases.cases_of(_FAMILIES))


# A gradient's shape follows the padding, and the shared cases have "SAME".
_WINDOW = {"ksize": [1, 2, 2, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}
_IMAGE, _POOLED = floats(1, 4, 4, 3), floats(1, 3, 3, 3)
_PLANES = {
    **_WINDOW,
    "other": _POOLED,
    "input": _IMAGE,
    "orig_input": _IMAGE,
    "input_sizes": [1, 4, 4, 3],
    "orig_input_shape": [1, 4, 4, 3],
}
family(
    "AvgPoolGrad MaxPoolGrad MaxPoolGradV2 Conv2DBackpropFilter Conv2DBackpropInput",
    **_PLANES,
    filter=signed(2, 2, 3, 3),
    filter_sizes=[2, 2, 3, 3],
)
family("MaxPoolGradGrad MaxPoolGradGradV2", **_PLANES, grad=_IMAGE)
family(
    "DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput",
    **_PLANES,
    filter=signed(2, 2, 3, 1),
    filter_sizes=[2, 2, 3, 1],
)
family(
    "Dilation2DBackpropFilter Dilation2DBackpropInput",
    **_PLANES,
    filter=signed(2, 2, 3),
    rates=[1, 1, 1, 1],
)
family("MaxPoolGradWithArgmax", **_PLANES, argmax=ints(1, 3, 3, 3, dtype=np.int64))
family(
    "MaxPoolGradWithArgmax",
    **{**_PLANES, "padding": "SAME", "other": _IMAGE},
    argmax=ints(1, 4, 4, 3, dtype=np.int64),
)
_VOLUME = floats(1, 3, 3, 3, 2)
_VOLUMES = {
    "other": floats(1, 2, 2, 2, 2),
    "input": _VOLUME,
    "orig_input": _VOLUME,
    "input_sizes": [1, 3, 3, 3, 2],
    "orig_input_shape": [1, 3, 3, 3, 2],
    "filter_sizes": [2, 2, 2, 2, 2],
    "filter": signed(2, 2, 2, 2, 2),
    "ksize": [1, 2, 2, 2, 1],
    "strides": [1, 1, 1, 1, 1],
    "padding": "VALID",
}
family(
    """AvgPool3DGrad MaxPool3DGrad Conv3DBackpropFilterV2 Conv3DBackpropInputV2
    Conv3DBackpropFilter Conv3DBackpropInput""",
    **_VOLUMES,
)
family(
    "Conv3DBackpropFilter Conv3DBackpropInput",
    **{**_VOLUMES, "padding": "SAME", "other": _VOLUME},
)
family("MaxPool3DGradGrad", **_VOLUMES, grad=_VOLUME)
# oneDNN takes over the gradient of max pooling only if it sees the pooling too.
for name, layout, sizes in (("MaxPool", "NCHW", 2), ("MaxPool3D", "NCDHW", 3)):
    pixels = np.ones([1, 2, *[3] * sizes], np.float32)
    pooling = {
        "ksize": [1, 1, *[2] * sizes],
        "strides": [1, 1, *[1] * sizes],
        "padding": "SAME",
        "data_format": layout,
    }
    pooled = op(name, input=pixels, **pooling)
    family(f"{name}Grad", **pooling, orig_output=pooled, other=pixels)
family(
    "FusedBatchNormV3 FusedBatchNormGradV3",
    x=_VOLUME,
    y_backprop=_VOLUME,
    other=floats(2),
    data_format="NDHWC",
)
family(
    "FractionalAvgPoolGrad FractionalMaxPoolGrad",
    orig_input=np.ones((1, 4, 4, 3), np.float32),
    orig_input_tensor_shape=int64([1, 4, 4, 3]),
    row_pooling_sequence=int64([0, 2, 4]),
    col_pooling_sequence=int64([0, 2, 4]),
    other=np.ones((1, 2, 2, 3), np.float32),
)
family(
    "BlockLSTMGrad BlockLSTMGradV2",
    seq_len_max=int64(3),
    x=floats(3, 1, 5),
    **dict.fromkeys(["cs_prev", "h_prev"], floats(1, 2)),
    **dict.fromkeys(["wci", "wcf", "wco"], floats(2)),
    w=floats(7, 8),
    b=floats(8),
    other=floats(3, 1, 2),
    use_peephole=True,
)

# Text and bytes that suit every dtype and format
family("AsString", input=signed(3))
family("StringToNumber", string_tensor=["1"])
family("DecodeCSV", records=["1"], record_defaults=[floats(1)])
family(
    "DecodeRaw DecodePaddedRaw", other=[bytes(16)], fixed_length=16, out_type=ow.UInt8
)
family("EncodeJpeg", image=ints(8, 8, 1, dtype=np.uint8))
family(
    "ParseExample ParseExampleV2",
    serialized=[b""],
    names=np.array([], object),
    sparse_keys=["a"],
    sparse_types=[ow.Int64],
    ragged_keys=["c"],
    ragged_value_types=[ow.Int64],
    ragged_split_types=[ow.Int64],
    num_sparse=1,
    dense_keys=["b"],
    dense_defaults=[floats(2)],
    dense_shapes=[[2]],
)

# Ops that TensorFlow has removed
family(
    """BatchCholesky BatchCholeskyGrad BatchMatrixBandPart BatchMatrixDeterminant
    BatchMatrixDiag BatchMatrixDiagPart BatchMatrixInverse BatchMatrixSetDiag
    BatchMatrixSolve BatchMatrixSolveLs BatchMatrixTriangularSolve BatchSelfAdjointEig
    BatchSelfAdjointEigV2 BatchSvd MatrixExponential SelfAdjointEig QuantizeAndDequantize
    """,
    other=positive_definite(3),
    diagonal=floats(3),
    num_lower=int64(1),
    num_upper=int64(0),
    l2_regularizer=0.1,
)

# Ops that fail before they open a file
family(
    "LMDBDataset ExperimentalLMDBDataset LMDBReader",
    filenames=np.array([], object),
    output_types=[ow.String] * 2,
    output_shapes=[[]] * 2,
)

# References
_REFERENCE = op(
    "Assign",
    ref=op("VariableV2", shape=[4, 2], dtype=ow.Float32),
    value=floats(4, 2),
)
_SLOTS = """ref var m v accum accum_update gradient_accumulator
    gradient_squared_accumulator ms mg mom linear"""
_UPDATE = {
    **dict.fromkeys(_SLOTS.split(), _REFERENCE),
    **dict.fromkeys(["grad", "delta", "value", "updates"], floats(4, 2)),
    "other": floats(),
    "lr_power": -0.5,
    "global_step": 3,
}
_RULES = """Adadelta Adagrad AdagradDA AdagradV2 CenteredRMSProp Ftrl FtrlV2 Momentum
    ProximalAdagrad ProximalGradientDescent RMSProp"""
for rule in _RULES.split():
    family(f"Apply{rule} SparseApply{rule}", **_UPDATE, indices=[3, 0, 1, 2])
family(
    """ApplyAdaMax ApplyAdam ApplyAddSign ApplyGradientDescent ApplyPowerSign Assign
    AssignAdd AssignSub IsVariableInitialized ScatterAdd ScatterDiv ScatterMax ScatterMin
    ScatterMul ScatterSub ScatterUpdate""",
    **_UPDATE,
    indices=[3, 0, 1, 2],
)
family(
    """ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub ScatterNdUpdate
    StridedSliceAssign""",
    **_UPDATE,
    indices=[[3], [0], [1], [2]],
    begin=[0],
    end=[4],
    strides=[1],
)

# Random numbers
family("AnonymousRandomSeedGenerator AnonymousSeedGenerator", other=1, reshuffle=True)
family(
    """StatefulRandomBinomial StatefulStandardNormalV2 StatefulTruncatedNormal
    StatefulUniform StatefulUniformFullInt StatefulUniformInt""",
    resource=variable(int64([1, 2, 3]), ow.Int64, [3]),
    algorithm=1,
    shape=np.int32([2, 3]),
    counts=9.0,
    probs=0.5,
    minval=0,
    maxval=9,
)
family(
    "StochasticCastToInt",
    input=floats(3),
    key=ints(1, dtype=np.uint64),
    counter=ints(2, dtype=np.uint64),
    alg=1,
    Tout=ow.Int32,
)

# Summaries and debugging
family(
    """Copy CopyHost DebugGradientIdentity DebugIdentity DebugIdentityV2 DebugIdentityV3
    DebugNanCount DebugNumericSummary DebugNumericSummaryV2""",
    other=floats(3),
    tensor_name="x:0",
    tensor_debug_mode=2,
)
family("ImageSummary TensorSummaryV2", tensor=_IMAGE, other="tag")

# Sparse and ragged tensors
_PLACES = int64([[0, 0], [0, 2], [1, 1]])
family(
    "SparseAddGrad SparseSliceGrad",
    backprop_val_grad=floats(3),
    input_start=int64([0, 0]),
    other=_PLACES,
)
family(
    "SparseCountSparseOutput RaggedCountSparseOutput",
    indices=_PLACES,
    splits=int64([0, 2, 3]),
    values=ints(3),
    dense_shape=int64([2, 3]),
    weights=floats(3),
    binary_output=False,
)
family("DenseToCSRSparseMatrix", dense_input=floats(2, 3), indices=_PLACES)

# Quantization
_RANGES = {
    f"{prefix}{end}{suffix}": -1.0 if end == "min" else 2.0
    for end in ("min", "max")
    for prefix, suffix in (
        *((f"{part}_", "") for part in ("t", "m", "v", "beta", "gamma")),
        *(("", f"_{part}") for part in ("input", "bias")),
    )
}
family(
    "QuantizedBiasAdd QuantizedBatchNormWithGlobalNormalization",
    **_RANGES,
    **dict.fromkeys(["input", "t"], quantized("quint8", 1, 2, 2, 3)),
    other=quantized("quint8", 3),
    out_type=ow.QInt32,
    variance_epsilon=0.01,
    scale_after_normalization=True,
)
family(
    "QuantizedConcatV2",
    values=[quantized("quint8", 1, 2, 2, 3)] * 2,
    axis=3,
    input_mins=[np.float32(0)] * 2,
    input_maxes=[np.float32(1)] * 2,
)
_LIMITS = {
    f"{part}quantization_{end}_val": limit
    for part in ("", "input_", "output_", "lhs_", "rhs_")
    for end, limit in (("min", -128), ("max", 127))
} | {
    f"{part}{name}": value
    for part in ("", "input_", "output_", "lhs_", "rhs_")
    for name, value in (("scales", 0.1), ("zero_points", 0))
}
family(
    "UniformQuantizedAdd UniformQuantizedClipByValue",
    **_LIMITS,
    other=quantized("qint32", 2, 2),
    **dict.fromkeys(["min", "max"], quantized("qint32")),
)
family("UniformQuantizedDot", **_LIMITS, other=quantized("qint8", 2, 2), Tout=ow.QInt32)
family("UniformRequantize", **_LIMITS, other=quantized("qint32", 2), Tout=ow.QInt8)
family(
    "UniformQuantizedDotHybrid",
    **_LIMITS,
    lhs=floats(2, 2),
    rhs=quantized("qint8", 2, 2),
    Tout=ow.Float32,
)

# Ops that XLA compiles when they run
family(
    """XlaBroadcastHelper XlaDynamicSlice XlaDynamicUpdateSlice XlaEinsum XlaKeyValueSort
    XlaPad XlaReducePrecision XlaSharding XlaSort XlaDot""",
    other=floats(2, 2),
    broadcast_dims=[0, 1],
    **dict.fromkeys(["start_indices", "indices", "padding_interior"], (0, 0)),
    **dict.fromkeys(["size_indices", "padding_low", "padding_high"], (1, 1)),
    padding_value=0.0,
    equation="ab,bc->ac",
    exponent_bits=5,
    mantissa_bits=7,
    dimension_numbers="",
    precision_config="",
)
family(
    "XlaSelfAdjointEig XlaSvd",
    a=positive_definite(2),
    lower=True,
    max_iter=5,
    epsilon=1e-3,
    precision_config="",
)
family("XlaOptimizationBarrier", input=[floats(2)])
family("XlaReplicaId")
family(
    "XlaRngBitGenerator", algorithm=1, initial_state=ints(3, dtype=np.uint64), shape=[2]
)
