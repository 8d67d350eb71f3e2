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

REFERENCE_VARIABLES = frozenset(["VariableV2", "Variable"])
VARIABLES = REFERENCE_VARIABLES | {"VarHandleOp"}


def _in_both_forms(*names: str) -> frozenset[str]:
    """Each name, alone and with "V2". For a handle, that is a reference and a resource."""
    return frozenset(name + version for name in names for version in ("", "V2"))


DENSE_TABLES = _in_both_forms("MutableDenseHashTable")
MUTABLE_TABLES = DENSE_TABLES | _in_both_forms(
    "MutableHashTable", "MutableHashTableOfTensors"
)
# These can be filled only once.
STATIC_TABLES = _in_both_forms("HashTable")
TABLES = MUTABLE_TABLES | STATIC_TABLES
# For each table, the op that makes one which TensorFlow frees with its last handle.
ANONYMOUS_TABLES: Mapping[str, str] = {
    name: f"Anonymous{name.removesuffix('V2')}"
    for name in TABLES
    if name.endswith("V2")
}
SELF_STARTING_ITERATOR = "OneShotIterator"
ITERATORS = frozenset(["Iterator", "IteratorV2", SELF_STARTING_ITERATOR])
QUEUES = _in_both_forms(
    "FIFOQueue", "PaddingFIFOQueue", "PriorityQueue", "RandomShuffleQueue"
)
# An op that takes one of these may wait for another run.
MEETING_PLACES = QUEUES | {
    "Barrier",
    *(f"{x}ConditionalAccumulator" for x in ("", "Resource", "Sparse")),
}
# No checkpoint of a session holds the state of these.
UNSTORABLE = (
    MEETING_PLACES
    | _in_both_forms("FixedLengthRecordReader", "IdentityReader", "TFRecordReader")
    | _in_both_forms("TextLineReader", "WholeFileReader")
    | {"LMDBReader", "MultiDeviceIterator"}
    | {f"BoostedTrees{x}ResourceHandleOp" for x in ("Ensemble", "QuantileStream")}
)
# Their outputs are handles of state that lasts from run to run.
STATE_MAKERS = (VARIABLES | TABLES | ITERATORS | UNSTORABLE) | _in_both_forms(
    "IteratorFromStringHandle"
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
# So do these.
STATE_QUERIES = (
    VARIABLE_TESTS
    | _in_both_forms("LookupTableExport", "LookupTableFind", "LookupTableSize")
    | {"DisableCopyOnRead", "IteratorGetDevice", "SerializeIterator"}
)
# The ops that give state its content, each with the position of the handle.
FILLS: Mapping[str, int] = {
    **dict.fromkeys(
        ASSIGNMENTS
        | _in_both_forms("InitializeTable", "InitializeTableFromTextFile")
        | _in_both_forms("LookupTableImport", "QueueEnqueue", "QueueEnqueueMany")
        | {"InitializeTableFromDataset", "BarrierInsertMany"},
        0,
    ),
    "MakeIterator": 1,
}
# These take random numbers from a generator whose state is a variable.
GENERATOR_DRAWS = frozenset(
    [
        *("RngReadAndSkip", "RngSkip", "StatefulRandomBinomial"),
        *("StatefulStandardNormal", "StatefulStandardNormalV2"),
        *("StatefulTruncatedNormal", "StatefulUniform"),
        *("StatefulUniformFullInt", "StatefulUniformInt"),
    ]
)
# The ops that read files, each with the positions of its paths.
FILE_READERS: Mapping[str, tuple[int, ...]] = {
    **dict.fromkeys(
        _in_both_forms("CSVDataset", "FixedLengthRecordDataset", "TFRecordDataset")
        | _in_both_forms("Restore")
        | {"MatchingFiles", "ReadFile", "TextLineDataset"},
        (0,),
    ),
    **dict.fromkeys(_in_both_forms("InitializeTableFromTextFile"), (1,)),
    "GenerateVocabRemapping": (0, 1),
}
