"""A graph, decompiled by opwright. `build(Ops(Graph()))` makes it again."""

from opwright import UNKNOWN_RANK, Bool, Float32, Int32, Operand, Resource, exact
from opwright_tf import Ops


@exact.function(
    "lambda_35e51a553451a18195d7",
    outputs=["output_0"],
    is_stateful=True,
    rest='signature { control_output: "effects" } control_ret { key: "effects" value: "ReadVariableOp" }',
)
def lambda_35e51a553451a18195d7(
    ops: Ops, arg_0: Operand[Float32], captured_0: Operand[Resource]
) -> tuple[Operand[Float32]]:
    read_variable_op = ops.read_variable_op(
        captured_0, dtype=Float32, name="ReadVariableOp"
    )
    mul = ops.math.mul(arg_0, read_variable_op, name="Mul")
    after = ops.with_control_dependencies(read_variable_op)
    identity = after.identity(mul, name="Identity")
    return (identity,)


@exact.function("lambda_ff6ac992df5db2c16515", outputs=["output_0"])
def lambda_ff6ac992df5db2c16515(
    ops: Ops, arg_0: Operand[Int32], arg_1: Operand[Float32]
) -> tuple[Operand[Bool]]:
    less_y = ops.constant(3, Int32, name="Less/y")
    less = ops.math.less(arg_0, less_y, name="Less")
    return (less,)


@exact.function("lambda_9961e1bda6732d369f27", outputs=["output_0"])
def lambda_9961e1bda6732d369f27(
    ops: Ops, captured_0: Operand[Float32]
) -> tuple[Operand[Float32]]:
    mul_y = ops.constant(2.0, Float32, name="Mul/y")
    mul = ops.math.mul(captured_0, mul_y, name="Mul")
    return (mul,)


@exact.function("lambda_d45985b9b1bff655f532", outputs=["output_0"])
def lambda_d45985b9b1bff655f532(
    ops: Ops, captured_0: Operand[Float32]
) -> tuple[Operand[Float32]]:
    return (captured_0,)


@exact.function("lambda_ae75c8d60743015c458b", outputs=["output_0", "output_1"])
def lambda_ae75c8d60743015c458b(
    ops: Ops, arg_0: Operand[Int32], arg_1: Operand[Float32]
) -> tuple[Operand[Int32], Operand[Float32]]:
    add_v2_y = ops.constant(1, Int32, name="AddV2/y")
    add_v2 = ops.math.add(arg_0, add_v2_y, name="AddV2")
    less_y = ops.constant(5, Int32, name="Less/y")
    less = ops.math.less(arg_0, less_y, name="Less")
    stateless_if = ops.stateless_if(
        less,
        [arg_1],
        Tout=[Float32],
        then_branch=exact.ref(lambda_9961e1bda6732d369f27),
        else_branch=exact.ref(lambda_d45985b9b1bff655f532),
        name="StatelessIf",
    )
    return (add_v2, stateless_if[0])


def build(ops: Ops) -> None:
    exact.begin(
        ops,
        producer=2474,
        functions=[
            lambda_35e51a553451a18195d7,
            lambda_ff6ac992df5db2c16515,
            lambda_9961e1bda6732d369f27,
            lambda_d45985b9b1bff655f532,
            lambda_ae75c8d60743015c458b,
        ],
    )
    x = ops.placeholder(dtype=Float32, shape=[2], name="x")
    w_initial_value = ops.constant([0.0, 0.0], Float32, name="w/initial_value")
    w = ops.var_handle_op(dtype=Float32, shape=[2], shared_name="w", name="w")
    w_initializer = ops.assign_variable_op(w, w_initial_value, name="w/initializer")
    b_initial_value = ops.constant(4.0, Float32, name="b/initial_value")
    b = ops.var_handle_op(dtype=Float32, shape=[], shared_name="b", name="b")
    b_initializer = ops.assign_variable_op(b, b_initial_value, name="b/initializer")
    stateful_partitioned_call = ops.stateful_partitioned_call(
        [x, w],
        Tout=[Float32],
        f=exact.ref(lambda_35e51a553451a18195d7),
        name="StatefulPartitionedCall",
    )
    const = ops.constant(0, Int32, name="Const")
    stateless_while = ops.stateless_while(
        [const, stateful_partitioned_call[0]],
        cond=exact.ref(lambda_ff6ac992df5db2c16515),
        body=exact.ref(lambda_ae75c8d60743015c458b),
        output_shapes=[UNKNOWN_RANK, UNKNOWN_RANK],
        name="StatelessWhile",
    )
    read_variable_op = ops.read_variable_op(b, dtype=Float32, name="ReadVariableOp")
    add_v2 = ops.math.add(stateless_while[1], read_variable_op, name="AddV2")
    y = ops.identity(add_v2, name="y")
    w_saved_value = ops.constant([5.0, 6.5], Float32, name="w/saved_value")
    w_restore = ops.assign_variable_op(w, w_saved_value, name="w/restore")
    after = ops.with_control_dependencies(w_restore)
    on_load_b_initializer = after.assign_variable_op(
        b, b_initial_value, name="on_load/b/initializer"
    )
    after = ops.with_control_dependencies(on_load_b_initializer)
    on_load = after.no_op(name="on_load")
