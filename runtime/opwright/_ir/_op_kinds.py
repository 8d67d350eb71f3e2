"""Which ops call, branch, loop, forward a value, or hold state."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class ControlFlow(NamedTuple):
    """How an op hands its inputs to its functions.

    Attributes:
        functions: The attrs that hold the functions. The last gives the op's outputs.
        first_argument: How many inputs come before the functions' arguments.
        input_dtypes: The attr with the dtypes of the arguments.
        output_dtypes: The attr with the dtypes of the outputs.
    """

    kind: Literal["call", "branch", "loop"]
    functions: tuple[str, ...]
    first_argument: int = 0
    input_dtypes: str = "Tin"
    output_dtypes: str = "Tout"


CALL = ControlFlow("call", ("f",))
IF = ControlFlow("branch", ("then_branch", "else_branch"), 1)
CASE = ControlFlow("branch", ("branches",), 1)
WHILE = ControlFlow("loop", ("cond", "body"), 0, "T", "T")
CONTROL_FLOW: Mapping[str, ControlFlow] = {
    "PartitionedCall": CALL,
    "StatefulPartitionedCall": CALL,
    "If": IF,
    "StatelessIf": IF,
    "Case": CASE,
    "StatelessCase": CASE,
    "While": WHILE,
    "StatelessWhile": WHILE,
}

# The attr of a call, or of its function, which has XLA compile it.
MUST_COMPILE = "_XlaMustCompile"

# TensorFlow 1's branches and loops. Each op has a second form, for references.
SWITCHES = frozenset(["Switch", "RefSwitch"])
MERGES = frozenset(["Merge", "RefMerge"])
ENTERS = frozenset(["Enter", "RefEnter"])
EXITS = frozenset(["Exit", "RefExit"])
BACK_EDGES = frozenset(["NextIteration", "RefNextIteration"])
OLD_CONTROL_FLOW = SWITCHES | MERGES | ENTERS | EXITS | BACK_EDGES
# These give their first input as it is. A merge gives whichever input arrives.
FORWARDERS = (OLD_CONTROL_FLOW - MERGES) | {"Identity", "RefIdentity"}

PLACEHOLDERS = frozenset(["Placeholder", "PlaceholderWithDefault"])

VARIABLES = frozenset(["VarHandleOp", "VariableV2", "Variable"])
MUTABLE_TABLES = frozenset(
    ["MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2"]
)
ASSIGNMENTS = frozenset(["AssignVariableOp", "Assign"])
TABLE_IMPORT = "LookupTableImportV2"
# For each op that reads a variable's handle: the op that does the same to a value, and
# the attr of that op for the value's dtype.
VARIABLE_READS: Mapping[str, tuple[str, str]] = {
    "ReadVariableOp": ("Identity", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
    "VariableShape": ("Shape", "T"),
}
VARIABLE_TESTS = frozenset(["VarIsInitializedOp", "IsVariableInitialized"])
# These take state, and leave it as it is.
STATE_READS = frozenset([*VARIABLE_READS, "LookupTableFindV2", "LookupTableSizeV2"])
