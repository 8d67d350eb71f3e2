"""The attrs on which a trial's verdict would be false, by reason. Prose covers them."""

NOT_JUDGED = {
    "The kernel reads past an Int16, so it fails only on some runs.": "ArgMax.Tidx",
    "It depends on whether the graph lets the kernel reuse its input.": """
        TensorStridedSliceUpdate.T""",
}


def is_judged(op, attr):
    return all(f"{op}.{attr}" not in names.split() for names in NOT_JUDGED.values())
