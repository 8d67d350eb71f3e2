"""Inputs for every built-in rule."""

from collections import Counter
from functools import partial

import numpy as np

import opwright as ow
from tests.grad.oracle import OLD_PRODUCER, Case, Fixed, op, random_like

CASES = []
_rng = np.random.default_rng(0)
_uses = Counter()
_FLAGS = ("smooth", "differs", "producer", "shapes")


def case(names, *inputs, via=None, **keywords):
    """A case for each op. `via(ops, build, *inputs)` puts other ops around it."""
    flags = {flag: keywords.pop(flag) for flag in _FLAGS if flag in keywords}
    for name in names.split():
        _uses[name] += 1

        def build(ops, *xs, name=name):
            own = partial(op(name), ops, **keywords)
            return via(ops, own, *xs) if via else own(*xs)

        CASES.append(Case(f"{name}-{_uses[name]}", build, inputs, **flags))


def r(*shape):
    return random_like(_rng, shape, np.float64)


def c(*shape):
    return random_like(_rng, shape, np.complex128)


def f(*shape):
    return random_like(_rng, shape, np.float32)


def u(*shape, low=0.2, high=0.9):
    return np.asarray(_rng.uniform(low, high, shape))


def apart(*shape, dtype=np.float64):
    """Values so far from each other that no small step changes their order."""
    return (_rng.permutation(np.prod(shape)).reshape(shape) / 8 - 0.95).astype(dtype)


def i64(values):
    return np.array(values, np.int64)


def first(ops, build, *xs):
    return build(*xs)[0]


NONE = "TensorFlow has none"
REAL_ONLY = "TensorFlow's formula holds only for real numbers"
REPEATS = "TensorFlow counts an overwritten value"
PARTLY = "TensorFlow leaves an input out"
FAILS = "TensorFlow's rule fails"
STATIC = ("static",)
# TensorFlow's importer refuses some ops under the other kinds of shapes.
NO_SIZES = ("static", "unknown rank")
RANKED = ("static", "unknown sizes")
TIES = np.array([[1.0, 1.0, 0.0], [0.0, 2.0, 2.0]])
ZEROS = np.array([[2.0, 0.0, 3.0], [0.0, 5.0, 0.0], [1.5, 2.0, 3.0]])

# Element by element
HOLOMORPHIC = """Acos Asin Asinh Atan Atanh Cos Cosh Exp Expm1 Inv Log Log1p Neg Reciprocal
    Rsqrt Sigmoid Sin Sinh Sqrt Square Tan Tanh"""
case(HOLOMORPHIC, u(2, 3))
case(HOLOMORPHIC + " Acosh Conj", c(2, 3))
case("Acosh", u(3) + 1)
case(
    """BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Digamma Erfinv Expint Lgamma
    Ndtri Spence""",
    u(2, 3),
)
EVERYWHERE = """Abs BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 Dawsn Elu Erf Erfc
    FresnelCos FresnelSin Relu Relu6 Selu Sign Softplus Softsign"""
case(EVERYWHERE + " L2Loss LogSoftmax Softmax", 4 * r(2, 3))
case("Abs BesselI1 BesselI1e BesselJ1 Relu Relu6", np.array([0.0, 6.0]), smooth=False)
case("Spence", np.array([1.0]))
case("Sign", c(3), differs=REAL_ONLY)
case("LeakyRelu", r(2, 3), alpha=0.25)
case("LeakyReluGrad", r(2, 3), r(2, 3), alpha=0.25)
case("EluGrad Relu6Grad ReluGrad SeluGrad SoftplusGrad SoftsignGrad", r(6), r(6))
case("InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", u(3), r(3))
case("InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", c(3), c(3))
ARITHMETIC = "Add AddV2 Div DivNoNan Mul Pow RealDiv Sub"
for shapes in [((2, 1, 3), (4, 1)), ((), (3,)), ((2, 3), (2, 3))]:
    pair = [u(*shape) for shape in shapes]
    case(
        ARITHMETIC + " Atan2 FloorMod Maximum Minimum MulNoNan SquaredDifference", *pair
    )
    case("Igamma Igammac Xdivy Xlog1py Xlogy", *pair)
    case("Complex", *pair, Tout=ow.Complex128)
case(ARITHMETIC, c(2, 1), c(3))
case("MulNoNan SquaredDifference Xdivy Xlog1py Xlogy", c(2, 1), c(3), differs=REAL_ONLY)
case("Maximum Minimum", TIES, TIES[::-1].copy() * 0 + 1, smooth=False)
case("DivNoNan MulNoNan", r(3), np.array([0.0, 1.0, 0.0]), smooth=False)
case("Xlog1py Xlogy", np.array([0.0, 1.0]), u(2))
case("Xdivy", np.array([0.0, 1.0]), u(2), differs="TensorFlow gives 0 where x is 0")
case("Xdivy Xlogy", np.array([0.0, 1.0]), np.array([0.0, 3.0]), smooth=False)
case("Pow", np.array([-2.0, 0.0, 3.0]), np.array([2.0, 2.0, 0.0]), smooth=False)
case("NextAfter", r(2, 1), r(3))
case("Polygamma", Fixed([[1.0], [2.0]]), u(3))
case("Zeta", Fixed([[2.0], [3.5]]), u(3))
case("Betainc", Fixed(2.0), Fixed([1.5, 3.0, 0.5]), u(3))
case("AddN", [c(2), c(2), c(2)])
case("Angle ComplexAbs Imag Real", c(2, 3), Tout=ow.Float64)
case("Cast", r(3), ow.Float32)
case("Cast", r(3), ow.Complex128)
case("Cast", c(3), ow.Float64)
case("ClipByValue", r(8), np.array(-0.5), np.array(0.6))
case("ClipByValue", r(8), -u(8), u(8))
case("SelectV2", [[True], [False]], r(3), r(4, 1, 1))
case("Select", [True, False], c(2, 3), c(2, 3))

# Reductions
for axes, keep in [(1, False), ([0, -1], False), ([-2], True), (i64([2, 1, 0]), False)]:
    case("EuclideanNorm Max Mean Min Prod Sum", r(2, 3, 4), axes, keep_dims=keep)
case("Mean Prod Sum", c(2, 3), -1)
case("EuclideanNorm", c(2, 3), -1, differs=REAL_ONLY)
case("Max Mean Prod Sum", r(2, 3), np.zeros(0, np.int32))
case("Mean Sum", r(2, 3, 4), via=lambda ops, build, x: build(x, ops.rank(x) - 2))
case("Max Min", TIES, 1, smooth=False)
case("Prod", ZEROS, 1)
for flags in [
    {},
    {"exclusive": True},
    {"reverse": True},
    {"exclusive": True, "reverse": True},
]:
    case("Cumprod Cumsum", r(2, 4), -1, **flags)
    case("Cumprod", ZEROS, 1, **flags)
    case(
        "CumulativeLogsumexp",
        r(2, 4),
        via=lambda ops, build, x: build(x, 1)[:, 1:3],
        **flags,
    )
case("Cumsum", c(4), 0)
case("Cumprod", c(4), 0, differs=REAL_ONLY)
case("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum", r(4, 2), [0, 0, 2, 2])

UNSORTED = (
    "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum"
)
case(UNSORTED, r(2, 3, 2), [[1, 0, 1], [-1, 0, 1]], 2)
case("SegmentMax SegmentMin", TIES.ravel(), [0, 0, 0, 1, 1, 1], smooth=False)
case("SegmentProd", ZEROS.ravel(), [0, 0, 0, 1, 1, 1, 2, 2, 2])
case("UnsortedSegmentSum", c(3), [1, 0, 1], 2)
case("UnsortedSegmentProd", c(3), [1, 0, 1], 2, differs=REAL_ONLY)

# Arrays
case("DebugGradientIdentity", r(2), differs="TensorFlow needs its debugger")
case("DebugIdentityV2 Identity XlaSharding", r(2))
case("DeepCopy GuaranteeConst Snapshot", r(2), differs=NONE)
case("IdentityN", [r(2), c(3), i64([1])])
case("CheckNumerics CheckNumericsV2", r(2), "x")
case("EnsureShape PlaceholderWithDefault", r(2), [2])
case("Print", r(2), [1], first_n=0)
case("Reshape", c(2, 3), [3, -1])
case("ExpandDims", r(2, 3), -1)
case("Squeeze", r(2, 1, 3))
case("BroadcastTo", c(2, 1), [4, 2, 3])
case("Fill", [2, 3], r())
case("OneHot", [[0, 2]], 3, r(), r(), axis=1, differs=NONE)
case("Tile", c(2, 3), i64([2, 3]))
case("Pack", [r(2, 3), r(2, 3)], axis=-2)
case("Unpack", c(2, 3), 3, axis=1)
case("Unpack", r(2, 3), 3, axis=1, via=first)
case("ConcatV2", [c(2, 1), c(2, 3), c(2, 0)], -1)
case(
    "ConcatV2",
    [r(1, 2), r(3, 2)],
    via=lambda ops, build, xs: build(xs, ops.rank(xs[0]) - 2),
)
case("Concat", 0, [r(1, 2), r(3, 2)])
case("Split", -1, c(2, 4), 2)
case("Split", 0, r(2), 1)
case("SplitV", r(2, 4), [1, -1], 1, 2, via=first)
case("Pad", c(2, 3), [[1, 0], [2, 1]])
case("PadV2", r(2, 3), i64([[1, 0], [2, 1]]), Fixed(1.0))
case("PadV2", r(2, 3), [[1, 0], [2, 1]], r(), differs=PARTLY)
for mode in ("REFLECT", "SYMMETRIC"):
    case("MirrorPad", r(2, 3), [[1, 0], [2, 1]], mode)
    case("MirrorPadGrad", r(3, 6), [[1, 0], [2, 1]], mode)
case("ReverseV2", c(2, 3), [-1])
case("Reverse", r(2, 3), [True, False])
case("ReverseSequence", r(3, 2), [2, 3], 0, batch_dim=1)
case("Roll", c(2, 3), [1, -1], [0, 1])
case("Transpose ConjugateTranspose", c(2, 3, 4), [1, 2, 0])
case("Transpose", r(2, 3, 4), via=lambda ops, build, x: build(x, ops.shape(x) % 3))
case("BatchToSpace", r(4, 2, 2, 1), [[1, 0], [0, 1]], 2)
case("SpaceToBatch", r(1, 3, 3, 1), [[1, 0], [0, 1]], 2)
case("BatchToSpaceND", r(4, 2, 1), [2], [[1, 0]])
case("SpaceToBatchND", r(2, 3, 1), [2], [[1, 0]])
case("DepthToSpace SpaceToDepth", r(1, 2, 2, 4), 2)

# Indexing
case("Slice", c(3, 4), i64([1, 1]), i64([-1, 2]))
MASKS = {"shrink_axis_mask": 1, "new_axis_mask": 2, "end_mask": 4}
case("StridedSlice", c(3, 4), [1, 0, 3], [2, 0, 0], [1, 1, -2], **MASKS)
case("StridedSliceGrad", [3, 4], [1, 0, 3], [2, 0, 0], [1, 1, -2], r(1, 2), **MASKS)
case("TensorStridedSliceUpdate", r(3, 4), [1], [3], [1], r(2, 4))
case("TensorStridedSliceUpdate", r(3, 4), [1], [3], [1], r(4))
case("Gather", r(3, 2), [[2, 0], [2, 2]])
case("GatherV2", c(3, 2), [[2, 0], [2, 2]], 0)
case("GatherV2", r(2, 3, 2), 1, 1)
case("GatherV2", r(2, 3, 4), [[2, 0], [2, 2]], -1)
case("GatherV2", r(2, 3, 4), i64([[2, 0], [2, 2]]), 1, batch_dims=1)
case("GatherV2", r(2, 3, 4), [[2, 0], [2, 2]], 2, batch_dims=1)
case("GatherNd", c(3, 2, 2), [[2, 0], [2, 0], [1, 1]])
case("ScatterNd", [[2], [0], [2]], c(3, 2), [4, 2])
SCATTERS = "ScatterNdNonAliasingAdd TensorScatterAdd TensorScatterSub"
case(SCATTERS + " TensorScatterMax TensorScatterMin", r(4, 2), [[2], [0], [2]], r(3, 2))
case("TensorScatterMax TensorScatterMin", TIES, [[0], [0]], TIES, smooth=False)
case("TensorScatterUpdate", r(4, 2), [[2], [0]], r(2, 2))
case("TensorScatterUpdate", r(4, 2), [[2], [2]], r(2, 2), differs=REPEATS)
case("DynamicPartition", r(2, 2, 3), [[1, 0], [1, 1]], 3)
case("DynamicStitch ParallelDynamicStitch", [[2, 0], 1], [r(2, 3), r(3)])
case("DynamicStitch", [[1, 0], [1]], [r(2, 3), r(1, 3)])
case("TopKV2", apart(2, 2, 5), 3)
case("TopKV2", apart(5), 3)
case("ApproxTopK", apart(2, 5, dtype=np.float32), 3, shapes=RANKED)
case("NthElement", apart(2, 5), 1)
case("NthElement", TIES, 1, smooth=False)
case("IsotonicRegression", r(3, 6), output_dtype=ow.Float64)
WINDOW = [1, 2, 2, 1], [1, 1, 2, 1]
WINDOW_3D = [1, 2, 2, 2, 1], [1, 1, 2, 1, 1]
case("ExtractImagePatches", r(2, 3, 4, 2), *WINDOW, [1, 2, 1, 1], "SAME")
case("ExtractVolumePatches", r(1, 2, 3, 2, 2), *WINDOW_3D, "SAME")


# Lists and optionals
def as_list(ops, x):
    return ops.tensor_list_from_tensor(x, ops.shape(x)[1:])


def stacked(ops, handle):
    return ops.tensor_list_stack(handle, [2], ow.Float64)


def list_to_list(ops, build, x, *rest):
    return stacked(ops, build(as_list(ops, x), *rest))


def from_list(ops, build, x, *rest):
    return build(as_list(ops, x), *rest)


def to_list(ops, build, *xs):
    return stacked(ops, build(*xs))


def popped(ops, build, x):
    rest, last = build(as_list(ops, x), [2], ow.Float64)
    return stacked(ops, rest), last


case("TensorListFromTensor", r(3, 2), [2], via=to_list)
case("TensorListStack", r(3, 2), [2], ow.Float64, via=from_list)
case("TensorListPushBack", r(3, 2), r(2), via=list_to_list)
case("TensorListPopBack", r(3, 2), via=popped)
case("TensorListPopBack", r(3, 2), via=lambda *xs: popped(*xs)[0])
case("TensorListPopBack", r(3, 2), via=lambda *xs: popped(*xs)[1])
case("TensorListGetItem", r(3, 2), 1, [2], ow.Float64, via=from_list)
case("TensorListSetItem", r(3, 2), 1, r(2), via=list_to_list)
case(
    "TensorListSetItem",
    r(3, 2),
    4,
    r(2),
    via=list_to_list,
    resize_if_index_out_of_bounds=True,
)
case("TensorListResize", r(3, 2), 2, via=list_to_list)
case("TensorListResize", r(3, 2), 5, via=list_to_list)
case("TensorListGather", r(3, 2), [2, 0], [2], ow.Float64, via=from_list)
case(
    "TensorListGather",
    r(3, 2),
    [2, 2],
    [2],
    ow.Float64,
    via=from_list,
    differs="TensorFlow counts a repeated index once",
)
case("TensorListScatter", r(2, 2), [2, 0], [2], via=to_list)
case("TensorListScatterV2", r(2, 2), [2, 0], [2], 4, via=to_list)
case("TensorListScatterV2", r(2, 2), [2, 2], [2], 4, via=to_list, differs=REPEATS)
case("TensorListScatterIntoExistingList", r(3, 2), r(2, 2), [2, 0], via=list_to_list)
case("TensorListConcat", r(3, 2, 2), ow.Float64, via=from_list, element_shape=[2, 2])
case("TensorListConcatV2", r(3, 2, 2), [2, 2], i64([]), ow.Float64, via=from_list)
case(
    "TensorListSplit",
    r(5, 2),
    via=lambda ops, build, x: ops.tensor_list_get_item(
        build(x, [-1, 2], i64([2, 3])), 1, [-1, 2], ow.Float64
    ),
)
case(
    "OptionalFromValue",
    [r(2), r(3)],
    via=lambda ops, build, xs: ops.data.optional_get_value(
        build(xs), [ow.Float64] * 2, [[2], [3]]
    ),
)
case(
    "OptionalGetValue",
    [r(2), r(3)],
    via=lambda ops, build, xs: build(
        ops.data.optional_from_value(xs), [ow.Float64] * 2, [[2], [3]]
    ),
)

# Products
for flip_a in (False, True):
    for flip_b in (False, True):
        a, b = (3, 2) if flip_a else (2, 3), (4, 3) if flip_b else (3, 4)
        transposes = {"transpose_a": flip_a, "transpose_b": flip_b}
        adjoints = {"adj_x": flip_a, "adj_y": flip_b}
        case("MatMul", c(*a), c(*b), **transposes)
        case("SparseMatMul", f(*a), f(*b), **transposes)
        case("BatchMatMul", c(2, *a), c(2, *b), **adjoints)
        case("BatchMatMulV2", c(2, 1, *a), c(3, *b), **adjoints)
        case("BatchMatMulV2", r(2, *a), r(*b), **adjoints)
        case("BatchMatMulV3", r(*a), r(2, *b), ow.Float64, **adjoints)
        indices = i64([[0, 1], [1, 0], [1, 1]])
        adjoints = {"adjoint_a": flip_a, "adjoint_b": flip_b}
        case("SparseTensorDenseMatMul", indices, c(3), i64(a), c(*b), **adjoints)
for equation, *shapes in [
    ("ij,jk->ik", (2, 3), (3, 4)),
    ("bqhd,bkhd->bhqk", (2, 3, 2, 2), (2, 4, 2, 2)),
    ("...ij,...jk->...ik", (2, 1, 2, 3), (3, 3, 2)),
    ("i...j,jk->k...i", (2, 4, 3), (3, 2)),
    ("ia,jb->ij", (2, 3), (4, 2)),
    ("iij,j->i", (2, 2, 3), (3,)),
    ("ii->", (3, 3)),
    ("i->ii", (3,)),
    ("a...b->...", (2, 3, 4)),
]:
    case("Einsum", [c(*shape) for shape in shapes], equation)
case("XlaEinsum", f(2, 3), f(3, 4), "ab,bc->ac")
case("Cross", r(2, 3), r(2, 3))

# Matrices
case("Diag MatrixDiag", c(2, 3))
case("DiagPart", c(2, 3, 2, 3))
case("MatrixDiagPart", c(2, 3, 4))
case("MatrixBandPart", c(2, 3, 4), 1, 0)
case("MatrixSetDiag", c(2, 3, 4), c(2, 3))
case(
    "MatrixDiagV2 MatrixDiagV3", r(2, 3, 3), [-1, 1], 3, 4, Fixed(0.0), shapes=NO_SIZES
)
case(
    "MatrixDiagV3",
    r(2, 3),
    [0, 1],
    3,
    3,
    r(),
    align="LEFT_RIGHT",
    differs=PARTLY,
    shapes=NO_SIZES,
)
case("MatrixDiagPartV2", r(2, 3, 4), [0, 1], Fixed(0.0))
case(
    "MatrixDiagPartV2", r(3, 4), [-1, 2], Fixed(0.0), differs="TensorFlow misaligns it"
)
case("MatrixDiagPartV3", r(2, 3, 4), [-1, 2], Fixed(0.0))
case("MatrixDiagPartV3", r(3, 4), [-1, 2], r(), align="RIGHT_RIGHT", differs=PARTLY)
case(
    "MatrixSetDiagV2 MatrixSetDiagV3", r(2, 3, 4), r(2, 2, 3), [-1, 0], shapes=NO_SIZES
)


def regular(make, *batch):
    return make(*batch, 3, 3) + 4 * np.eye(3)


def gram(ops, x):
    return ops.linalg.einsum(
        [x, ops.math.conj(x) if x.dtype is ow.Complex128 else x], "...ij,...kj->...ik"
    )


def phase_free(ops, vectors):
    return vectors * (
        ops.math.conj(vectors) if vectors.dtype is ow.Complex128 else vectors
    )


def eigen(ops, build, x):
    values, vectors = build(x)
    return values, phase_free(ops, vectors)


def singular(ops, build, x):
    s, left, right = build(x)
    right = ops.math.conj(right) if x.dtype is ow.Complex128 else right
    return s, ops.linalg.einsum([left, right], "...ik,...jk->...ijk")


for make in (r, c):
    for flip in (False, True):
        case("MatrixInverse", regular(make, 2), adjoint=flip)
        case("MatrixSolve", regular(make, 2), make(2, 3, 2), adjoint=flip)
        for lower in (False, True):
            flags = {"lower": lower, "adjoint": flip}
            case("MatrixTriangularSolve", regular(make, 2, 1), make(3, 3, 2), **flags)
            case("BandedTriangularSolve", make(2, 2, 4) + 4, make(4, 2), **flags)
    complex_only = {"differs": REAL_ONLY} if make is c else {}
    case("MatrixDeterminant", regular(make, 2))
    case("LogMatrixDeterminant", regular(make, 2), **complex_only)
    case("MatrixSquareRoot", regular(make, 2), **complex_only)
    case("Cholesky", regular(make, 2), via=lambda ops, build, x: build(gram(ops, x)))
    for shape in [(4, 3), (3, 3), (2, 4)]:
        case("Qr", make(2, *shape))
        case("Svd", make(2, *shape), via=singular, **complex_only)
        flags = complex_only if shape[0] >= shape[1] else {}
        case("MatrixSolveLs", make(*shape), make(shape[0], 2), Fixed(0.25), **flags)
    case("Svd", make(4, 2), via=first, compute_uv=False, **complex_only)
    case(
        "SelfAdjointEigV2",
        make(2, 3, 3),
        via=lambda ops, build, x: eigen(ops, build, gram(ops, x)),
    )
    case("SelfAdjointEigV2", make(3, 3), via=first, compute_v=False)
    case("Eig", make(2, 3, 3), via=eigen, Tout=ow.Complex128)
    case("Eig", make(3, 3), ow.Complex128, via=first, compute_v=False)
    case(
        "TridiagonalMatMul", make(2, 1, 4), make(2, 1, 4), make(2, 1, 4), make(2, 4, 2)
    )
    case(
        "TridiagonalSolve",
        make(2, 3, 4) + np.array([[0], [5], [0]]),
        make(2, 4, 2),
        **complex_only,
    )
case("BandedTriangularSolve", r(1, 4) + 4, r(4, 2), differs=FAILS)
case("MatrixSolveLs", r(4, 3), r(4, 2), u(), differs=PARTLY)
case("MatrixSolveLs", r(2, 3), r(2, 2), u(), differs=PARTLY)
case("MatrixSolveLs", r(2, 3), r(2, 2), u(), fast=False, differs=NONE)
case("Qr", r(2, 3), full_matrices=True, shapes=STATIC)


# Networks
def convolutions(forward, to_input, to_filter, x, w, y, *window, **options):
    case(forward, f(*x), f(*w), *window, **options)
    case(to_input, list(x), f(*w), f(*y), *window, **options)
    case(to_filter, f(*x), list(w), f(*y), *window, **options)


CONV = "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"
convolutions(*CONV, (2, 4, 5, 2), (2, 3, 2, 3), (2, 4, 3, 3), [1, 1, 2, 1], "SAME")
PADDINGS = [0, 0, 1, 0, 0, 2, 0, 0]
convolutions(
    *CONV,
    (1, 3, 3, 1),
    (2, 2, 1, 2),
    (1, 3, 4, 2),
    [1] * 4,
    "EXPLICIT",
    explicit_paddings=PADDINGS,
)
convolutions(
    *("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    *((1, 3, 3, 3, 2), (2, 2, 2, 2, 1), (1, 2, 2, 2, 1), [1] * 5, "VALID"),
)
convolutions(
    *(
        f"DepthwiseConv2dNative{part}"
        for part in ("", "BackpropInput", "BackpropFilter")
    ),
    *((1, 4, 4, 2), (2, 2, 2, 2), (1, 2, 2, 4), [1, 2, 2, 1], "SAME"),
)
case("Dilation2D", r(1, 4, 4, 2), r(2, 2, 2), [1] * 4, [1, 2, 1, 1], "SAME")
IMAGES, VOLUMES = apart(1, 3, 4, 2, dtype=np.float32), apart(
    1, 2, 4, 2, 1, dtype=np.float32
)
case("AvgPool MaxPool MaxPoolV2 MaxPoolWithArgmax", IMAGES, *WINDOW, "SAME")
case(
    "MaxPoolWithArgmax",
    apart(2, 2, 4, 1),
    *WINDOW,
    "VALID",
    include_batch_in_index=True,
)
case("AvgPool3D MaxPool3D", VOLUMES, *WINDOW_3D, "SAME")
case("AvgPoolGrad", [1, 3, 4, 2], f(1, 3, 2, 2), *WINDOW, "SAME")
case("AvgPool3DGrad", [1, 2, 4, 2, 1], f(1, 2, 2, 2, 1), *WINDOW_3D, "SAME")


def pooled_by(name):
    return lambda ops, build, x, g, *window: build(
        x, op(name)(ops, x, *window), g, *window
    )


case(
    "MaxPoolGrad MaxPoolGradV2",
    IMAGES,
    f(1, 3, 2, 2),
    *WINDOW,
    "SAME",
    via=pooled_by("MaxPool"),
)
case(
    "MaxPoolGradGrad", IMAGES, f(1, 3, 4, 2), *WINDOW, "SAME", via=pooled_by("MaxPool")
)
case(
    "MaxPoolGradGradV2",
    IMAGES,
    f(1, 3, 4, 2),
    *WINDOW,
    "SAME",
    via=pooled_by("MaxPool"),
    differs=NONE,
)
case(
    "MaxPool3DGrad",
    VOLUMES,
    f(1, 2, 2, 2, 1),
    *WINDOW_3D,
    "SAME",
    via=pooled_by("MaxPool3D"),
)
case(
    "MaxPool3DGradGrad",
    VOLUMES,
    f(1, 2, 4, 2, 1),
    *WINDOW_3D,
    "SAME",
    via=pooled_by("MaxPool3D"),
)
case(
    "FractionalAvgPool FractionalMaxPool",
    *(apart(1, 5, 5, 1), [1, 1.5, 1.5, 1]),
    deterministic=True,
    seed=1,
    seed2=2,
    overlapping=True,
)
case("BiasAdd BiasAddV1", r(2, 3, 4), r(4))
case("BiasAdd", r(2, 3, 4, 2), r(3), data_format="NCHW")
case("BiasAddGrad", r(2, 3, 4))
case("BiasAddGrad", r(2, 3, 4, 2), data_format="NCHW")
case("LRN", f(1, 2, 2, 5), depth_radius=1, alpha=0.5)
MOMENTS = f(3), u(3).astype(np.float32)
FIXED_MOMENTS = [Fixed(moment) for moment in MOMENTS]
for layout, shape in [("NHWC", (2, 2, 2, 3)), ("NCHW", (2, 3, 2, 2))]:
    for training in (False, True):
        flags = {"data_format": layout, "is_training": training}
        NORMS = "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"
        case(NORMS, f(*shape), f(3), f(3), *FIXED_MOMENTS, via=first, **flags)
        case(
            "FusedBatchNormV3",
            *(f(*shape), f(3), f(3), *MOMENTS),
            via=lambda ops, build, *xs: build(*xs)[:3],
            exponential_avg_factor=0.25 if training else 1.0,
            differs="TensorFlow leaves the moments out",
            **flags,
        )


def after_batch_norm(count, training):
    def via(ops, build, dy, x, scale):
        reserves = ops.nn.fused_batch_norm(
            x, scale, scale, *MOMENTS, is_training=training
        )[3:]
        reserves = [ops.stop_gradient(reserve) for reserve in reserves]
        if not training:
            reserves[:2] = MOMENTS  # Only oneDNN's kernel fills them in inference.
        return build(dy, x, scale, *reserves[:count], is_training=training)[:3]

    return via


for training in (False, True):
    inputs = f(2, 2, 2, 3), f(2, 2, 2, 3), f(3)
    case(
        "FusedBatchNormGrad FusedBatchNormGradV2",
        *inputs,
        via=after_batch_norm(2, training),
    )
    case("FusedBatchNormGradV3", *inputs, via=after_batch_norm(3, training))
case(
    "BatchNormWithGlobalNormalization",
    *(r(1, 2, 2, 3), r(3), u(3), r(3), r(3), 0.125, True),
    producer=OLD_PRODUCER,
    shapes=STATIC,
)
case("SparseSoftmaxCrossEntropyWithLogits", r(2, 3), [2, 0])
case("SparseSoftmaxCrossEntropyWithLogits", r(2, 3), [2, 0], via=first)
case(
    "SoftmaxCrossEntropyWithLogits",
    r(2, 3),
    r(2, 3),
    via=lambda ops, build, x, y: build(x, ops.nn.softmax(y))[0],
)
case(
    "SoftmaxCrossEntropyWithLogits",
    r(2, 3),
    r(2, 3),
    via=lambda ops, build, x, y: build(x, ops.nn.softmax(y)),
    differs=PARTLY,
)
case("CTCLoss", f(4, 2, 3), i64([[0, 0], [0, 1], [1, 0]]), [0, 1, 1], [4, 3], via=first)
for name, differs in [("BlockLSTM", ""), ("BlockLSTMV2", "TensorFlow swaps two gates")]:
    case(
        name,
        *(i64(3), f(3, 2, 2), f(2, 3), f(2, 3), f(5, 12) / 2, f(3), f(3), f(3), f(12)),
        via=lambda ops, build, *xs: build(*xs)[1::5],
        use_peephole=True,
        cell_clip=-1.0,
        differs=differs,
    )

# Images
for flags in [{}, {"align_corners": True}, {"half_pixel_centers": True}]:
    case(
        "ResizeBicubic ResizeBilinear ResizeNearestNeighbor",
        f(1, 3, 4, 2),
        [5, 3],
        **flags,
    )
case("ScaleAndTranslate", f(1, 3, 4, 2), [5, 3], Fixed([1.5, 0.75]), Fixed([0.25, 0.0]))
BOXES = np.float32([[0.11, 0.21, 0.83, 0.92], [0.6, 0.1, 0.15, 0.8]])
case("CropAndResize", f(2, 4, 4, 2), BOXES, [1, 0], [2, 3])
case("CropAndResize", f(2, 4, 4, 2), Fixed(BOXES), [1, 0], [2, 3], method="nearest")
WARP = Fixed(np.float32([[0.9, 0.3, -0.4, -0.2, 1.2, 0.3, 0.01, 0.02]]))
SHIFT = Fixed(np.float32([[1, 0, 1, 0, 1, -1, 0, 0]]))
INVERSE = "TensorFlow warps back, which is not the adjoint"
case("ImageProjectiveTransformV2", f(2, 4, 5, 2), SHIFT, [4, 5], "BILINEAR")
case("ImageProjectiveTransformV3", f(2, 4, 5, 2), SHIFT, [4, 5], Fixed(0.0), "NEAREST")
for method in ("NEAREST", "BILINEAR"):
    for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
        inputs = f(2, 4, 5, 2), WARP, [5, 6], f(), method
        case("ImageProjectiveTransformV3", *inputs, fill_mode=mode, differs=INVERSE)
case("AdjustContrastv2", f(2, 3, 3, 2), f())
case("RGBToHSV", u(8, 3))

# Signals
case("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", c(2, 2, 3, 4))
for length in (4, 5):
    case("RFFT", r(2, length), [length], Tcomplex=ow.Complex128)
    case("RFFT2D", r(2, 3, length), [3, length], Tcomplex=ow.Complex128)
    case("IRFFT", c(2, 3), [length], Treal=ow.Float64)
    case("IRFFT2D", c(2, 3, 3), [3, length], Treal=ow.Float64)
CROPS = "TensorFlow's gradient has the shape of the cropped input"
case("RFFT", r(2, 7), [4], Tcomplex=ow.Complex128, differs=CROPS)
case("IRFFT", c(2, 7), [4], Treal=ow.Float64, differs=CROPS)
case("RFFT3D", r(2, 3, 4), [2, 3, 4], Tcomplex=ow.Complex128, differs=NONE)
case("IRFFT3D", c(2, 3, 3), [2, 3, 4], Treal=ow.Float64, differs=NONE)

# Quantization
LOW, HIGH = np.float32(-0.5)[...], np.float32(0.75)[...]
case("FakeQuantWithMinMaxArgs", f(8), min=-0.5, max=0.75, smooth=False)
case("FakeQuantWithMinMaxVars", f(8), LOW, HIGH, num_bits=4, smooth=False)
case(
    "FakeQuantWithMinMaxVarsPerChannel",
    f(4, 2),
    LOW.repeat(2),
    HIGH.repeat(2),
    smooth=False,
)
case("QuantizeAndDequantize", f(8), smooth=False, producer=OLD_PRODUCER, shapes=STATIC)
case("QuantizeAndDequantizeV2", f(8), Fixed(LOW), Fixed(HIGH), smooth=False)
case("QuantizeAndDequantizeV3", f(8), Fixed(LOW), Fixed(HIGH), 8, smooth=False)
case("QuantizeAndDequantizeV4", f(8), LOW, HIGH, range_given=True, smooth=False)

case(
    "QuantizeAndDequantizeV4Grad",
    *(f(8), Fixed(f(8)), Fixed(LOW), Fixed(HIGH)),
    via=first,
    differs=FAILS,
)

# Samples. The samplers reject and retry, so one sample is no smooth function.
case("RandomGamma", [4], u(2, 3) + 1, seed=1, smooth=False)
case("StatelessRandomGammaV2", [4, 2, 3], [1, 2], u(2, 3) + 1, smooth=False)
case(
    "StatelessRandomGammaV3",
    [4, 3],
    np.uint64([1]),
    np.uint64([2, 3]),
    1,
    u(3) + 1,
    smooth=False,
)
case(
    "StatelessParameterizedTruncatedNormal",
    *([4, 3], [1, 2], Fixed(np.array(0.0)), Fixed(1.0), -u(), u(3)),
    smooth=False,
)
case(
    "StatelessParameterizedTruncatedNormal",
    *([4, 2, 3], [1, 2], r(3) / 4, u(2, 1), -u(), np.array([1.0, np.inf, 2.0])),
    smooth=False,
    differs="TensorFlow moves the bounds with the mean",
)

# Sparse and ragged tensors
INDICES, SHAPE = i64([[0, 1], [0, 3], [2, 0], [2, 1]]), i64([3, 4])
case(
    "SparseAdd",
    INDICES,
    c(4),
    SHAPE,
    i64([[0, 1], [1, 1]]),
    c(2),
    SHAPE,
    Fixed(np.array(0.0)),
)
case("SparseTensorDenseAdd", INDICES, r(4), SHAPE, r(3, 4))
for dense in (r(3, 4), r(4), r(3, 1)):
    case("SparseDenseCwiseDiv SparseDenseCwiseMul", INDICES, r(4), SHAPE, dense)

case("SparseReduceSum", INDICES, r(4), SHAPE, [-1])
case("SparseReduceSum", INDICES, c(4), SHAPE, [0], keep_dims=True)
case("SparseReorder", INDICES[[2, 0, 3, 1]], r(4), SHAPE)
case("SparseSlice", INDICES, r(4), SHAPE, i64([0, 1]), i64([3, 2]))
case("SparseSoftmax", INDICES, r(4), SHAPE)
case(
    "SparseSoftmax",
    INDICES[[2, 0, 3, 1]],
    r(4),
    SHAPE,
    differs="TensorFlow assumes sorted indices",
)
case("SparseToDense", INDICES, SHAPE, r(4), r())
case(
    "SparseToDense",
    [1, 3],
    [5],
    r(),
    r(),
    differs="TensorFlow needs a value and a row of indices for each element",
)
case("SparseFillEmptyRows", INDICES, r(4), SHAPE, r())
for kind in ("Mean", "SqrtN", "Sum"):
    case(f"SparseSegment{kind}", r(4, 2), [3, 0, 3], [0, 0, 2])
    case(f"SparseSegment{kind}WithNumSegments", r(4, 2), [3, 0, 3], [0, 0, 2], 4)
SPLITS = i64([0, 2, 2, 5])
case("RaggedFillEmptyRows", i64([0, 0, 2]), r(3), i64(4), r())
case("RaggedGather", [SPLITS], r(5, 2), [2, 0, 2], 1)
case("RaggedTensorToSparse", [SPLITS], r(5, 2))
case(
    "RaggedTensorToTensor",
    i64([3, 2, 2]),
    r(5, 2),
    r(),
    [SPLITS],
    ["ROW_SPLITS"],
    shapes=RANKED,
)


def csr(ops, values):
    return ops.linalg.sparse.sparse_tensor_to_csr_sparse_matrix(INDICES, values, SHAPE)


def densely(ops, matrix, like):
    return ops.linalg.sparse.csr_sparse_matrix_to_dense(matrix, like.dtype)


case(
    "SparseTensorToCSRSparseMatrix",
    r(4),
    via=lambda ops, build, x: densely(ops, build(INDICES, x, SHAPE), x),
)
case(
    "DenseToCSRSparseMatrix",
    r(3, 4),
    via=lambda ops, build, x: densely(ops, build(x, INDICES), x),
    shapes=RANKED,
)
case(
    "CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor",
    c(4),
    via=lambda ops, build, x: build(csr(ops, x), x.dtype),
)
case(
    "SparseMatrixTranspose",
    c(4),
    via=lambda ops, build, x: densely(ops, build(csr(ops, x), x.dtype), x),
    conjugate=True,
)
for shape, flags in [
    ((4, 2), {}),
    ((2, 3), {"adjoint_a": True, "transpose_b": True}),
    ((4, 2), {"transpose_output": True, "conjugate_output": True}),
]:
    case(
        "SparseMatrixMatMul",
        c(4),
        c(*shape),
        via=lambda ops, build, a, b: build(csr(ops, a), b),
        **flags,
    )
for flags in [{"transpose_a": True}, {"adjoint_b": True}]:
    case(
        "SparseMatrixSparseMatMul",
        *(c(4), c(4)),
        via=lambda ops, build, a, b: densely(
            ops, build(csr(ops, a), csr(ops, b), a.dtype), a
        ),
        **flags,
    )
