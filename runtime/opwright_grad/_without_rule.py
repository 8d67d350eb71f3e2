"""The ops that have no rule on purpose."""

# Their results are flat wherever they are smooth, or are constants by definition. So
# is every result that is an integer, a bool or a string: those of `Shape`, `ArgMax`
# and `Less` need no entry.
FLAT = frozenset(
    [
        "Ceil",
        "Floor",
        "FloorDiv",
        "OnesLike",
        "Rint",
        "Round",
        "StopGradient",
        "TruncateDiv",
        "ZerosLike",
    ]
)

_OLD_CONTROL_FLOW = "it is TensorFlow 1's control flow; use `cond` or `while_loop`"
_OLD_ARRAYS = "it belongs to TensorFlow 1's loops; use a TensorList"
_PYTHON = "TensorFlow keeps its gradient in the Python process that built it"
_ENCODED = "the layout of the encoded value's gradient is private to TensorFlow"

# TensorFlow differentiates these and we do not, for these reasons.
REASONS = {
    **{
        f"{ref}{name}": _OLD_CONTROL_FLOW
        for ref in ("", "Ref")
        for name in ("Enter", "Exit", "Merge", "NextIteration", "Switch")
    },
    **{
        f"TensorArray{name}{version}": _OLD_ARRAYS
        for name in ("Concat", "Gather", "Read", "Scatter", "Split", "Write")
        for version in ("", "V2", "V3")
    },
    "CompositeTensorVariantFromComponents": _ENCODED,
    "CompositeTensorVariantToComponents": _ENCODED,
    "EagerPyFunc": _PYTHON,
    "RaggedTensorFromVariant": _ENCODED,
    "RaggedTensorToVariant": _ENCODED,
    "TopK": "its kernel no longer runs; use TopKV2",
    "XlaSpmdShardToFullShape": "it has a meaning only inside XLA's partitioner",
}
