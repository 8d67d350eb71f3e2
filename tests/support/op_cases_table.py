"""Families of ops that take the same valid arguments, by the names in their OpDefs."""

import zlib

import ml_dtypes
import numpy as np

import opwright as ow
from tests.support.op_cases_values import (
    FRESH_NAME,
    Families,
    Then,
    bools,
    complexes,
    floats,
    int64,
    ints,
    op,
    positive_definite,
    quantized,
    signed,
    variable,
    words,
)

FAMILIES = Families()
family = FAMILIES.add

# Element by element
family(
    """Abs Acos Add AddV2 ApproximateEqual Asin Asinh Atan Atan2 Atanh BesselI0 BesselI0e
    BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0
    BesselY1 Betainc Cos Cosh Dawsn Digamma Div DivNoNan Erf Erfc Erfinv Exp Expint Expm1
    FresnelCos FresnelSin Igamma IgammaGradA Igammac Inv InvGrad Lgamma Log Log1p Mul
    MulNoNan Ndtri NextAfter Pow RandomGammaGrad RealDiv Reciprocal ReciprocalGrad Rsqrt
    RsqrtGrad Sigmoid SigmoidGrad Sin Sinh Spence Sqrt SqrtGrad Square SquaredDifference
    Sub Tan Tanh TanhGrad Xdivy Xlog1py Xlogy""",
    other=floats(2, 3),
)
family(
    """Ceil Cross DeepCopy Elu EluGrad Floor GuaranteeConst Identity IsFinite IsInf IsNan
    IsotonicRegression L2Loss LeakyRelu LeakyReluGrad LogSoftmax Maximum Minimum Neg
    OnesLike PreventGradient Rank Relu Relu6 Relu6Grad ReluGrad Rint Round Selu SeluGrad
    Shape Sign Size Snapshot Softmax SoftmaxCrossEntropyWithLogits Softplus SoftplusGrad
    Softsign SoftsignGrad StopGradient ToBool ZerosLike CheckNumerics CheckNumericsV2
    EnsureShape PlaceholderWithDefault Bucketize SerializeTensor BiasAddGrad""",
    other=signed(2, 3),
    alpha=0.3,
    message="not finite",
    shape=[None, 3],
    boundaries=[-1.0, 0.5],
)
family("Acosh Zeta", other=floats(3, low=1.5, high=4, dtype=np.float64))
family("Polygamma", a=np.float32([1, 2]), x=floats(2))
family(
    """BitwiseAnd BitwiseOr BitwiseXor Equal FloorDiv FloorMod Greater GreaterEqual Invert
    LeftShift Less LessEqual ListDiff Mod NotEqual PopulationCount RightShift TruncateDiv
    TruncateMod Unique UniqueWithCounts""",
    other=ints(6),
)
for dtype in (np.float16, ml_dtypes.bfloat16, np.float64):
    family("AddV2 Mul Tanh Less MatMul", other=floats(2, 2, dtype=dtype))
for dtype in (np.int8, np.int16, np.int64, np.uint8, np.uint16, np.uint32, np.uint64):
    family("AddV2 BitwiseXor Maximum", other=ints(4, dtype=dtype))
family("LogicalAnd LogicalNot LogicalOr Where", other=bools(6))
family("Angle ComplexAbs Conj Imag Real", other=complexes(3))
family("Complex", other=floats(3, dtype=np.float64), Tout=ow.Complex128)
family("Select SelectV2", condition=bools(4), other=signed(4))
family("ClipByValue", t=signed(5), clip_value_min=-1, clip_value_max=0.5)
family("Cast Bitcast", other=signed(4), DstT=ow.BFloat16, type=ow.UInt8)

# Reductions and scans
family(
    "EuclideanNorm Max Mean Min Prod Sum ArgMax ArgMin Cumprod Cumsum CumulativeLogsumexp",
    other=signed(2, 3),
    reduction_indices=[1],
    dimension=1,
    axis=1,
    keep_dims=True,
    exclusive=True,
)
family("All Any", input=bools(2, 3), reduction_indices=0)
family(
    "AddN Pack Concat ConcatV2 IdentityN ShapeN",
    other=[signed(2, 3)] * 3,
    axis=1,
    concat_dim=0,
    out_type=ow.Int64,
)
family(
    """SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum UnsortedSegmentMax
    UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum
    SparseSegmentMean SparseSegmentMeanGrad
    SparseSegmentMeanGradV2 SparseSegmentMeanWithNumSegments SparseSegmentSqrtN
    SparseSegmentSqrtNGrad SparseSegmentSqrtNGradV2 SparseSegmentSqrtNWithNumSegments
    SparseSegmentSum SparseSegmentSumGrad SparseSegmentSumGradV2
    SparseSegmentSumWithNumSegments""",
    data=signed(4, 2),
    grad=signed(3, 2),
    indices=[0, 1, 3, 2],
    segment_ids=[0, 0, 1, 2],
    num_segments=3,
    output_dim0=4,
    dense_output_dim0=4,
)
family("Bincount DenseBincount", other=ints(8), size=9, weights=floats(8))
family("HistogramFixedWidth", values=floats(9), value_range=[0, 1], nbins=3)
family("TopKV2 NthElement", input=signed(2, 5), k=2, n=1)
family("InTopKV2", predictions=floats(2, 4), targets=[1, 3], k=2)
family("LowerBound UpperBound", sorted_inputs=[[1, 3, 3, 7]], values=ints(1, 3))
family("UniqueV2 UniqueWithCountsV2", x=ints(5, 2, high=3), axis=[0])

# Shapes, slices and scatters
family(
    """Reshape BroadcastTo ExpandDims Squeeze Tile Transpose ConjugateTranspose Pad PadV2
    MirrorPad MirrorPadGrad Reverse Slice Unpack""",
    other=signed(1, 4),
    shape=[1, 1, 4],
    dim=-1,
    multiples=[2, 1],
    perm=[1, 0],
    paddings=[[0, 0], [1, 0]],
    constant_values=7,
    mode="REFLECT",
    dims=[False, True],
    begin=[0, 1],
    size=[1, 2],
    num=1,
)
family("ReverseV2 Roll", other=signed(2, 3), axis=[1], shift=[2])
family("ReverseSequence", input=signed(2, 3), seq_lengths=int64([2, 3]), seq_dim=1)
family("Split SplitV", value=signed(4, 2), split_dim=0, size_splits=[1, 3], num_split=2)
family("Gather GatherV2 GatherNd", params=signed(4, 3), indices=[[2], [0]], axis=1)
_SLICE = {"begin": [0, 0], "end": [4, 1], "strides": [2, 1]}
family(
    "StridedSlice StridedSliceGrad TensorStridedSliceUpdate",
    **_SLICE,
    input=signed(4, 2),
    shape=[4, 2],
    other=signed(2, 1),
)
family(
    """ScatterNd ScatterNdNonAliasingAdd TensorScatterAdd TensorScatterMax
    TensorScatterMin TensorScatterSub TensorScatterUpdate""",
    other=signed(4, 2),
    indices=[[3], [1]],
    updates=signed(2, 2),
    shape=[4, 2],
)
family("InplaceAdd InplaceSub InplaceUpdate", x=signed(3, 2), i=[1], v=signed(1, 2))
family("DynamicPartition", data=signed(4), partitions=[0, 1, 1, 0], num_partitions=2)
family(
    "DynamicStitch ParallelDynamicStitch",
    indices=[[0, 2], [3, 1]],
    data=[signed(2)] * 2,
)
family("Fill", dims=[2, 3], value=b"\x00\xff")
family("Empty", shape=[2, 2], dtype=ow.Int64, init=True)
family("OneHot", indices=ints(3, high=4), depth=4, on_value=2.0, off_value=-1.0)
family("Range LinSpace", start=floats(), limit=4.0, delta=0.5, stop=2.0, num=5)
family("BroadcastArgs BroadcastGradientArgs", s0=[2, 1], s1=[1, 3])
family("ConcatOffset", concat_dim=0, shape=[[2, 3], [4, 3]])
family("InvertPermutation DataFormatDimMap DataFormatVecPermute", x=[2, 0, 3, 1])
family("UnravelIndex", indices=ints(3), dims=[3, 4])
family("Fingerprint", data=ints(2, 3), method="farmhash64")
family(
    "BatchToSpace BatchToSpaceND DepthToSpace SpaceToBatch SpaceToBatchND SpaceToDepth",
    input=signed(4, 2, 2, 4),
    block_size=2,
    block_shape=[2, 2],
    other=[[0, 0], [0, 0]],
)

# Linear algebra and Fourier transforms
family(
    """BatchMatMul BatchMatMulV2 BatchMatMulV3 Cholesky CholeskyGrad DiagPart
    LogMatrixDeterminant Lu MatMul MatrixBandPart MatrixDeterminant MatrixDiagPart
    MatrixInverse MatrixSolve MatrixSolveLs MatrixSquareRoot MatrixTriangularSolve Qr
    SelfAdjointEigV2 SparseMatMul Svd BandedTriangularSolve TridiagonalSolve""",
    other=positive_definite(3),
    Tout=ow.Float32,
    transpose_b=True,
    num_lower=int64(1),
    num_upper=int64(0),
    l2_regularizer=0.1,
)
family("Eig", input=positive_definite(3), Tout=ow.Complex64)
family("Einsum", inputs=[signed(2, 3), signed(3, 2)], equation="ij,jk->ki")
family("TridiagonalMatMul", other=signed(1, 3), rhs=signed(3, 2))
family(
    """Diag MatrixDiag MatrixDiagV2 MatrixDiagV3 MatrixDiagPartV2 MatrixDiagPartV3
    MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3""",
    input=signed(3, 3),
    diagonal=signed(3),
    k=0,
    num_rows=-1,
    num_cols=-1,
    padding_value=9.0,
)
family("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", input=complexes(2, 2, 4))
for suffix, lengths in (("", [4]), ("2D", [2, 4]), ("3D", [2, 2, 4])):
    family(f"RFFT{suffix}", input=signed(2, 2, 4), fft_length=lengths)
    family(f"IRFFT{suffix}", input=complexes(2, 2, 3), fft_length=lengths)

# Neural networks
_IMAGE = floats(1, 4, 4, 3)
family(
    """AvgPool AvgPoolGrad MaxPool MaxPoolV2 MaxPoolGrad MaxPoolGradV2 MaxPoolGradGrad
    MaxPoolGradGradV2 MaxPoolWithArgmax Conv2D Conv2DBackpropFilter Conv2DBackpropInput
    ExtractImagePatches LRN LRNGrad FusedPadConv2D
    FusedResizeAndPadConv2D""",
    other=_IMAGE,
    filter=signed(2, 2, 3, 3),
    filter_sizes=[2, 2, 3, 3],
    input_sizes=[1, 4, 4, 3],
    orig_input_shape=[1, 4, 4, 3],
    ksize=[1, 2, 2, 1],
    ksizes=[1, 2, 2, 1],
    strides=[1, 1, 1, 1],
    rates=[1, 1, 1, 1],
    padding="SAME",
    paddings=[[0, 0], [1, 1], [1, 1], [0, 0]],
    mode="REFLECT",
    size=[3, 3],
)
family("BiasAdd BiasAddV1", value=_IMAGE, bias=signed(3))
family(
    """DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter
    DepthwiseConv2dNativeBackpropInput""",
    other=_IMAGE,
    filter=signed(2, 2, 3, 1),
    filter_sizes=[2, 2, 3, 1],
    input_sizes=[1, 4, 4, 3],
    strides=[1, 1, 1, 1],
    padding="SAME",
)
family(
    "Dilation2D Dilation2DBackpropFilter Dilation2DBackpropInput",
    other=_IMAGE,
    filter=signed(2, 2, 3),
    strides=[1, 1, 1, 1],
    rates=[1, 1, 1, 1],
    padding="SAME",
)
family(
    """AvgPool3D AvgPool3DGrad MaxPool3D MaxPool3DGrad MaxPool3DGradGrad Conv3D
    Conv3DBackpropFilterV2 Conv3DBackpropInputV2 ExtractVolumePatches""",
    other=floats(1, 3, 3, 3, 2),
    filter=signed(2, 2, 2, 2, 2),
    filter_sizes=[2, 2, 2, 2, 2],
    input_sizes=[1, 3, 3, 3, 2],
    orig_input_shape=[1, 3, 3, 3, 2],
    ksize=[1, 2, 2, 2, 1],
    ksizes=[1, 2, 2, 2, 1],
    strides=[1, 1, 1, 1, 1],
    padding="SAME",
)
family(
    """FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 FusedBatchNormGrad
    FusedBatchNormGradV2 FusedBatchNormGradV3""",
    x=_IMAGE,
    y_backprop=_IMAGE,
    other=floats(3),
)
family("SparseSoftmaxCrossEntropyWithLogits", features=signed(2, 3), labels=[2, 0])
family(
    "GRUBlockCell GRUBlockCellGrad LSTMBlockCell LSTMBlockCellGrad",
    other=floats(1, 2),
    w=signed(4, 8),
    b=signed(8),
    wci=signed(2),
    wcf=signed(2),
    wco=signed(2),
    w_ru=signed(4, 4),
    w_c=signed(4, 2),
    b_ru=signed(4),
    b_c=signed(2),
    use_peephole=True,
)
family(
    "CTCGreedyDecoder CTCBeamSearchDecoder CTCLoss",
    inputs=floats(4, 1, 3),
    sequence_length=[4],
    labels_indices=[[0, 0], [0, 1]],
    labels_values=[0, 1],
    beam_width=3,
    top_paths=2,
)
family("NearestNeighbors", points=signed(4, 2), centers=signed(3, 2), k=2)

# Images and audio
family(
    """AdjustContrastv2 AdjustHue AdjustSaturation HSVToRGB RGBToHSV ResizeArea
    ResizeBicubic ResizeBicubicGrad ResizeBilinear ResizeBilinearGrad
    ResizeNearestNeighbor ResizeNearestNeighborGrad ExtractGlimpse ExtractGlimpseV2
    ImageProjectiveTransformV2 ImageProjectiveTransformV3 DrawBoundingBoxes
    DrawBoundingBoxesV2""",
    other=_IMAGE,
    contrast_factor=1.5,
    delta=0.2,
    scale=0.5,
    size=[2, 3],
    offsets=[[0.0, 0.0]],
    uniform_noise=False,
    noise="zero",
    transforms=[[1, 0, 1, 0, 1, 0, 0, 0]],
    output_shape=[3, 3],
    fill_value=0.5,
    interpolation="BILINEAR",
    boxes=[[[0.1, 0.1, 0.7, 0.9]]],
    colors=floats(1, 4),
)
family(
    "ScaleAndTranslate ScaleAndTranslateGrad",
    other=_IMAGE,
    size=[3, 3],
    scale=floats(2),
    translation=floats(2),
)
family(
    "CropAndResize CropAndResizeGradBoxes CropAndResizeGradImage",
    other=_IMAGE,
    boxes=[[0.1, 0.1, 0.7, 0.9]],
    box_ind=[0],
    crop_size=[2, 2],
    image_size=[1, 4, 4, 3],
    T=ow.Float32,
)
family(
    """NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4
    NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps""",
    boxes=floats(5, 4),
    overlaps=floats(5, 5),
    scores=floats(5),
    max_output_size=3,
    other=0.3,
)
_PIXELS = ints(8, 8, 3, high=255, dtype=np.uint8)
family("EncodePng EncodeJpeg", image=_PIXELS)
family("EncodeJpegVariableQuality", images=_PIXELS, quality=80)
family("DecodePng DecodeImage", contents=op("EncodePng", image=_PIXELS))
family(
    "DecodeJpeg DecodeAndCropJpeg ExtractJpegShape",
    contents=op("EncodeJpeg", image=_PIXELS),
    crop_window=[1, 1, 4, 4],
)
_SOUND = floats(64, 1)
_WINDOW = {"window_size": 32, "stride": 16}
family("DecodeWav", contents=op("EncodeWav", audio=_SOUND, sample_rate=8000))
family(
    "Mfcc",
    spectrogram=op("AudioSpectrogram", input=_SOUND, **_WINDOW),
    sample_rate=8000,
)

# Strings and parsing
family(
    """EncodeBase64 ReduceJoin RegexFullMatch RegexReplace StaticRegexFullMatch
    StaticRegexReplace StringLength StringLower StringSplit StringSplitV2 StringStrip
    StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringUpper Substr
    UnicodeDecode UnicodeDecodeWithOffsets UnicodeTranscode UnsortedSegmentJoin
    DecodePaddedRaw""",
    other=words(4),
    reduction_indices=[0],
    pattern="[a-h]+",
    rewrite="<\\0>",
    delimiter=" ",
    sep=",",
    separator="-",
    num_buckets=97,
    key=[1, 2],
    pos=1,
    len=2,
    input_encoding="UTF-8",
    output_encoding="UTF-16-BE",
    segment_ids=[0, 1, 0, 1],
    num_segments=2,
    fixed_length=4,
    out_type=ow.UInt8,
)
family("StringJoin StringFormat", inputs=[words(2)], template="<%s>", separator="+")
family("AsString", input=signed(3), precision=2, width=7, fill="0")
family("StringToNumber", string_tensor=["1.5", "-2e3"], out_type=ow.Float64)
family("DecodeBase64", input=op("EncodeBase64", input=words(2)))
family("DecodeRaw", bytes=[b"\x01\x00\xff\x00"], out_type=ow.Int16)
family("DecodeCompressed", bytes=zlib.compress(b"abc\x00"), compression_type="ZLIB")
family(
    "DecodeCSV",
    records=["1,,a", ",2.5,b"],
    record_defaults=[np.int32([7]), np.float32([0.5]), np.array([b""], object)],
)
family(
    "UnicodeEncode UnicodeScript",
    other=[97, 233, 0x4E2D],
    input_splits=int64([0, 1, 3]),
    output_encoding="UTF-8",
)
family(
    "StringNGrams",
    data=words(4),
    data_splits=int64([0, 3, 4]),
    separator="|",
    ngram_widths=[2],
    left_pad="<",
    right_pad=">",
    pad_width=1,
    preserve_short_sequences=False,
)
family("ShardedFilename ShardedFilespec", basename="part", shard=1, num_shards=4)
family(
    "ParseTensor", serialized=op("SerializeTensor", tensor=ints(3)), out_type=ow.Int32
)
_EXAMPLE = op(
    "DecodeJSONExample",
    json_examples=['{"features": {"feature": {"a": {"int64List": {"value": [4]}}}}}'],
)
_FEATURES = {
    "serialized": _EXAMPLE,
    "names": np.array([], object),
    "sparse_keys": ["a"],
    "sparse_types": [ow.Int64],
    "dense_keys": ["b"],
    "dense_defaults": [floats(2)],
    "dense_shapes": [[2]],
}
family("ParseExample", **_FEATURES)
family(
    "ParseExampleV2",
    **_FEATURES,
    num_sparse=1,
    ragged_keys=np.array([], object),
    ragged_value_types=[],
    ragged_split_types=[],
)

# Sparse and ragged tensors
_PLACES = int64([[0, 0], [0, 2], [1, 1]])
_OWNERS = "a b sp sparse input set set1 set2 hypothesis truth"
_SPARSE = {
    f"{prefix}{part}": value
    for prefix in ("", *(f"{owner}_" for owner in _OWNERS.split()))
    for part, value in (
        ("indices", _PLACES),
        ("values", floats(3)),
        ("shape", int64([2, 3])),
    )
} | {"dense_shape": int64([2, 3])}
family(
    """SerializeManySparse SerializeSparse SparseAdd SparseDenseCwiseAdd
    SparseDenseCwiseDiv SparseDenseCwiseMul SparseFillEmptyRows SparseReduceMax
    SparseReduceMaxSparse SparseReduceSum SparseReduceSumSparse SparseReorder
    SparseReshape SparseSlice SparseSoftmax SparseSparseMaximum SparseSparseMinimum
    SparseSplit SparseTensorDenseAdd SparseTensorDenseMatMul SparseToDense""",
    **_SPARSE,
    other=floats(2, 3),
    thresh=0.0,
    default_value=0.0,
    reduction_axes=[1],
    new_shape=[3, 2],
    output_shape=[2, 3],
    start=[0, 1],
    size=[2, 2],
    split_dim=1,
    num_split=2,
    adjoint_b=True,
)
family(
    """SetSize DenseToDenseSetOperation DenseToSparseSetOperation
    SparseToSparseSetOperation EditDistance SparseBincount""",
    **{name: ints(3) if "values" in name else x for name, x in _SPARSE.items()},
    other=ints(2, 3),
    set_operation="union",
    size=9,
    weights=floats(3),
)
family(
    "DeserializeSparse DeserializeManySparse",
    serialized_sparse=op("SerializeManySparse", **_SPARSE),
    dtype=ow.Float32,
)
family(
    "SparseConcat SparseCrossV2 SparseCrossHashed",
    indices=[_PLACES] * 2,
    values=[words(3)] * 2,
    shapes=[int64([2, 3])] * 2,
    concat_dim=0,
    dense_inputs=[words(2, 1)],
    sep="x",
    num_buckets=50,
    strong_hash=False,
    salt=[1, 2],
)
family(
    "SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad",
    reverse_index_map=[0, 2],
    grad_values=floats(3),
)
_CSR = op("SparseTensorToCSRSparseMatrix", **_SPARSE)
family(
    """CSRSparseMatrixComponents CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor
    SparseMatrixNNZ SparseMatrixMatMul""",
    other=_CSR,
    b=floats(3, 2),
    index=0,
    type=ow.Float32,
)
family(
    "SparseMatrixTranspose SparseMatrixSparseMatMul",
    other=_CSR,
    transpose_b=True,
    type=ow.Float32,
    then=Then(op("CSRSparseMatrixToDense", type=ow.Float32), into="sparse_input"),
)
_ROWS = {"rt_nested_splits": [int64([0, 2, 2, 3])], "rt_dense_values": floats(3)}
family("RaggedTensorToSparse", **_ROWS)
family(
    "RaggedTensorFromVariant",
    encoded_ragged=op("RaggedTensorToVariant", **_ROWS, batched_input=False),
    input_ragged_rank=1,
    output_ragged_rank=1,
    Tvalues=ow.Float32,
)
family(
    "RaggedGather RaggedRange RaggedTensorToTensor RaggedFillEmptyRows RaggedBincount",
    params_nested_splits=[int64([0, 2, 2, 3])],
    row_partition_tensors=[int64([0, 2, 2, 3])],
    row_partition_types=["ROW_SPLITS"],
    splits=[0, 2, 2, 3],
    value_rowids=[0, 0, 2],
    other=ints(3),
    indices=[2, 0],
    limits=[9, 10, 11],
    shape=int64([3, 2]),
    nrows=3,
    default_value=0,
    size=9,
    OUTPUT_RAGGED_RANK=1,
)

# Random numbers that a seed decides
family(
    """StatelessMultinomial StatelessParameterizedTruncatedNormal StatelessRandomBinomial
    StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomGetKeyCounter
    StatelessRandomGetKeyCounterAlg StatelessRandomGetAlg StatelessRandomNormal
    StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformV2
    StatelessTruncatedNormal StatelessTruncatedNormalV2 StatelessRandomUniformInt
    StatelessRandomUniformIntV2 StatelessRandomUniformFullInt
    StatelessRandomUniformFullIntV2 StatelessShuffle""",
    shape=[2, 3],
    seed=ints(2, dtype=np.int64),
    key=ints(1, dtype=np.uint64),
    counter=ints(2, dtype=np.uint64),
    alg=1,
    other=floats(),
    logits=floats(2, 3),
    value=floats(5),
    num_samples=4,
    counts=9.0,
    minvals=-1.0,
    maxvals=2.0,
    minval=0,
    maxval=50,
)
family("StatelessRandomPoisson", shape=[3], seed=[1, 2], lam=4.0, dtype=ow.Int32)
family("RandomIndexShuffle", index=ints(3), seed=ints(3), max_index=20)
family("SobolSample", dim=2, num_results=4, skip=1)

# Quantization
_RANGED = "input x y a b filter bias features range"
_RANGES = {
    name: -1.0 if "min" in name else 2.0
    for part in _RANGED.split()
    for end in ("min", "max")
    for name in (end, f"{end}_{part}", f"{part}_{end}", f"requested_output_{end}")
}
family(
    """FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsGradient QuantizeAndDequantizeV2 QuantizeAndDequantizeV3
    QuantizeAndDequantizeV4 QuantizeAndDequantizeV4Grad QuantizeV2""",
    **_RANGES,
    other=signed(2, 3),
    num_bits=6,
    T=ow.QInt8,
)
family(
    "FakeQuantWithMinMaxVarsPerChannel FakeQuantWithMinMaxVarsPerChannelGradient",
    other=signed(2, 2),
    min=[-1, 0],
    max=[1, 2],
)
family(
    """Dequantize QuantizedAdd QuantizedMul QuantizedMaxPool
    QuantizedConv2D QuantizedRelu QuantizedRelu6 QuantizedReshape
    QuantizedResizeBilinear QuantizedInstanceNorm""",
    **_RANGES,
    other=quantized("quint8", 2, 2, 2, 2),
    ksize=[1, 2, 2, 1],
    strides=[1, 1, 1, 1],
    padding="SAME",
    shape=[4, 4],
    size=[3, 3],
)
# oneDNN's kernel rounds a mean and the plain one truncates it, so each mean is whole.
family(
    "QuantizedAvgPool",
    **_RANGES,
    other=quantized("quint8", 2, 2, 2, 2, step=4),
    ksize=[1, 2, 2, 1],
    strides=[1, 1, 1, 1],
    padding="SAME",
)
family("QuantizedMatMul", **_RANGES, other=quantized("quint8", 2, 2))
family(
    "QuantizeDownAndShrinkRange RequantizationRange Requantize",
    **_RANGES,
    input=quantized("qint32", 4),
    out_type=ow.QUInt8,
)
_UNIFORM = {
    "scales": 0.1,
    "zero_points": 3,
    "quantization_min_val": -128,
    "quantization_max_val": 127,
}
family("UniformQuantize", **_UNIFORM, input=signed(4), Tout=ow.QInt8)
family("UniformDequantize", **_UNIFORM, input=quantized("qint8", 4), Tout=ow.Float32)

# Variables
_VARIABLE = variable(floats(4, 2))
_READ = op("ReadVariableOp", dtype=ow.Float32)
_SLOT_NAMES = """var m v vhat accum accum_update gradient_accumulator
    gradient_squared_accumulator mg mom linear"""
_SLOTS = dict.fromkeys(_SLOT_NAMES.split(), _VARIABLE)
_SLOTS["ms"] = variable(floats(4, 2, low=2, high=3))
_OPTIMIZER = {
    **_SLOTS,
    "other": floats(),
    "grad": signed(4, 2),
    "delta": signed(4, 2),
    "lr_power": -0.5,
    "rho": 0.9,
    "global_step": 3,
    "then": Then(_READ, reads="var", into="resource"),
}
for prefix in ("ResourceApply", "ResourceSparseApply"):
    rules = """Adadelta Adagrad AdagradDA AdagradV2 CenteredRMSProp Ftrl FtrlV2
        KerasMomentum Momentum ProximalAdagrad ProximalGradientDescent RMSProp"""
    names = " ".join(prefix + rule for rule in rules.split())
    family(names, **_OPTIMIZER, indices=[3, 0, 1, 2])
family(
    """ResourceApplyAdaMax ResourceApplyAdam ResourceApplyAdamWithAmsgrad
    ResourceApplyAddSign ResourceApplyGradientDescent ResourceApplyPowerSign""",
    **_OPTIMIZER,
)
family(
    """AssignAddVariableOp AssignSubVariableOp ResourceScatterAdd ResourceScatterDiv
    ResourceScatterMax ResourceScatterMin ResourceScatterMul ResourceScatterSub
    ResourceScatterUpdate""",
    resource=_VARIABLE,
    value=signed(4, 2),
    indices=[3, 1],
    updates=floats(2, 2),
    then=Then(_READ, reads="resource", into="resource"),
)
family(
    """ResourceScatterNdAdd ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub
    ResourceScatterNdUpdate ResourceStridedSliceAssign""",
    **_SLICE,
    ref=_VARIABLE,
    indices=[[3], [1]],
    updates=floats(2, 2),
    value=signed(2, 1),
    then=Then(_READ, reads="ref", into="resource"),
)
family(
    "ResourceGather ResourceGatherNd VarIsInitializedOp VariableShape",
    other=_VARIABLE,
    indices=[[3], [1]],
    dtype=ow.Float32,
)

# Tables, lists, maps and optionals
_TABLE = Then(
    op(
        "LookupTableImportV2",
        table_handle=op(
            "MutableHashTableV2",
            key_dtype=ow.Int64,
            value_dtype=ow.Float32,
            shared_name=FRESH_NAME,
        ),
        keys=int64([1, 2]),
        values=floats(2),
    ),
    "table_handle",
)
family("LookupTableSizeV2", table_handle=_TABLE)
family(
    "LookupTableInsertV2 LookupTableRemoveV2",
    table_handle=_TABLE,
    keys=int64([2, 3]),
    values=floats(2),
    then=Then(
        op("LookupTableFindV2", keys=int64([1, 2, 3]), default_value=-1.0),
        reads="table_handle",
        into="table_handle",
    ),
)
_ITEMS = {"element_shape": [2], "element_dtype": ow.Float32}
_LIST = op("TensorListFromTensor", tensor=signed(3, 2), **_ITEMS)
family(
    """TensorListConcat TensorListConcatV2 TensorListElementShape TensorListGather
    TensorListGetItem TensorListLength""",
    **_ITEMS,
    input_handle=_LIST,
    leading_dims=int64([]),
    shape_type=ow.Int32,
    indices=[2, 0],
    index=1,
)
_STACKED = Then(op("TensorListStack", **_ITEMS), into="input_handle")
family(
    """EmptyTensorList TensorListPopBack TensorListPushBack TensorListReserve
    TensorListResize TensorListSetItem""",
    **_ITEMS,
    input_handle=_LIST,
    other=signed(2),
    max_num_elements=-1,
    num_elements=2,
    size=2,
    index=1,
    then=_STACKED,
)
family(
    "TensorListScatter TensorListScatterV2 TensorListScatterIntoExistingList",
    **_ITEMS,
    input_handle=_LIST,
    tensor=signed(2, 2),
    indices=[1, 0],
    num_elements=2,
    then=_STACKED,
)
family(
    "TensorMapHasKey TensorMapLookup TensorMapSize TensorMapStackKeys",
    input_handle=op(
        "TensorMapInsert", input_handle=op("EmptyTensorMap"), key=4, value=signed(2)
    ),
    key=4,
    key_dtype=ow.Int32,
    value_dtype=ow.Float32,
)
_ELEMENT = {"output_types": [ow.Int64], "output_shapes": [[]]}
family("OptionalHasValue", optional=op("OptionalNone"))
family(
    "OptionalGetValue UncompressElement",
    **_ELEMENT,
    optional=op("OptionalFromValue", components=[int64(5)]),
    compressed=op("CompressElement", components=[int64(5)]),
)

# Datasets
_RANGE = op("RangeDataset", start=2, stop=9, step=1, **_ELEMENT)
family(
    """ConcatenateDataset PrefetchDataset RepeatDataset ShardDataset SkipDataset
    TakeDataset TensorSliceDataset ZipDataset""",
    **_ELEMENT,
    other=_RANGE,
    input_datasets=[_RANGE],
    components=[ints(3, dtype=np.int64)],
    count=3,
    buffer_size=2,
    num_shards=2,
    index=1,
    then=Then(op("DatasetCardinality"), into="input_dataset"),
)
family(
    "BatchDataset",
    **{**_ELEMENT, "output_shapes": [[None]]},
    input_dataset=_RANGE,
    batch_size=2,
    then=Then(op("DatasetCardinality"), into="input_dataset"),
)
