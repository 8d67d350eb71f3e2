"""A graph, decompiled by opwright. `build(Ops(Graph()))` makes it again."""

from opwright import Int32, Int64, Operand, exact
from opwright_tf import Ops


@exact.function(
    "inner_b1476bb3f67c792b7a15",
    outputs=["output_0"],
    is_stateful=True,
    rest='signature { control_output: "effects" } control_ret { key: "effects" value: "LookupTableSizeV2" }',
)
def inner_b1476bb3f67c792b7a15(ops: Ops) -> tuple[Operand[Int64]]:
    add_v2_x = ops.constant([1, 2], Int32, name="AddV2/x")
    add_v2_y = ops.constant([1, 2, 3], Int32, name="AddV2/y")
    add_v2 = ops.math.add(add_v2_x, add_v2_y, name="AddV2")
    mutable_hash_table_v2 = ops.mutable_hash_table(
        key_dtype=Int64, value_dtype=Int64, name="MutableHashTableV2"
    )
    after = ops.with_control_dependencies(mutable_hash_table_v2)
    lookup_table_size_v2 = after.lookup_table_size(
        mutable_hash_table_v2, name="LookupTableSizeV2"
    )
    after = ops.with_control_dependencies(lookup_table_size_v2)
    identity = after.identity(lookup_table_size_v2, name="Identity")
    return (identity,)


def build(ops: Ops) -> None:
    exact.begin(ops, producer=2474, functions=[inner_b1476bb3f67c792b7a15])
    a = ops.var_handle_op(dtype=Int32, shape=[], name="a")
    b = ops.var_handle_op(dtype=Int32, shape=[None], name="b")
    value = ops.placeholder(dtype=Int32, name="value")
    write = ops.assign_variable_op(b, value, name="write")
    never_runs_x = ops.constant([1, 2], Int32, name="never_runs/x")
    never_runs_y = ops.constant([1, 2, 3], Int32, name="never_runs/y")
    never_runs = ops.math.add(never_runs_x, never_runs_y, name="never_runs")
    stateful_partitioned_call = ops.stateful_partitioned_call(
        [],
        Tout=[Int64],
        f=exact.ref(inner_b1476bb3f67c792b7a15),
        name="StatefulPartitionedCall",
    )
