"""Building graphs whose shapes are inferred, against `tf.raw_ops`, which infers too."""

from functools import partial
from typing import Any

from benchmarks.harness import at_least, cost, in_new_process, interleave

WIDTH, HEADS, TOKENS = 512, 8, 128


def our_chain(nodes: int) -> bytes:
    import opwright as ow
    from opwright_tf import Ops

    ops = Ops(graph := ow.Graph())
    x = y = ops.placeholder(ow.Float32, shape=[None, WIDTH])
    for _ in range(nodes - 1):
        y = ops.math.add(y, x)
    assert y.static_shape == (None, WIDTH)
    return graph.to_graph_def().SerializeToString()


def peer_chain(nodes: int) -> object:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        x = y = tf.raw_ops.Placeholder(dtype=tf.float32, shape=[None, WIDTH])
        for _ in range(nodes - 1):
            y = tf.raw_ops.AddV2(x=y, y=x)
    return graph.as_graph_def().SerializeToString()


def our_encoder(layers: int) -> bytes:
    import opwright as ow
    from opwright_tf import Ops

    ops = Ops(graph := ow.Graph())

    def weight(*shape: int) -> Any:
        return ops.read_variable_op(ops.var_handle_op(ow.Float32, shape), ow.Float32)

    def dense(x: Any, inputs: int, outputs: int) -> Any:
        product = ops.train.batch_mat_mul(x, weight(inputs, outputs), ow.Float32)
        return ops.nn.bias_add(product, weight(outputs))

    def normalized(x: Any) -> Any:
        centred = ops.math.sub(x, ops.math.mean(x, -1, keep_dims=True))
        variance = ops.math.mean(ops.math.square(centred), -1, keep_dims=True)
        scaled = ops.math.mul(centred, ops.math.rsqrt(ops.math.add(variance, 1e-6)))
        return ops.math.add(ops.math.mul(scaled, weight(WIDTH)), weight(WIDTH))

    def regrouped(x: Any, *sizes: int) -> Any:
        batch = ops.strided_slice(ops.shape(x), [0], [1], [1], shrink_axis_mask=1)
        return ops.reshape(x, ops.stack([batch, *sizes]))

    def heads(x: Any) -> Any:
        split = regrouped(dense(x, WIDTH, WIDTH), TOKENS, HEADS, -1)
        return ops.linalg.transpose(split, [0, 2, 1, 3])

    x: Any = ops.placeholder(ow.Float32, shape=[None, TOKENS, WIDTH])
    for _ in range(layers):
        scores = ops.train.batch_mat_mul(heads(x), heads(x), ow.Float32, adj_y=True)
        weights = ops.nn.softmax(ops.math.mul(scores, 0.125))
        mixed = ops.train.batch_mat_mul(weights, heads(x), ow.Float32)
        joined = regrouped(ops.linalg.transpose(mixed, [0, 2, 1, 3]), TOKENS, -1)
        x = normalized(ops.math.add(x, dense(joined, WIDTH, WIDTH)))
        hidden = ops.nn.relu(dense(x, WIDTH, 4 * WIDTH))
        x = normalized(ops.math.add(x, dense(hidden, 4 * WIDTH, WIDTH)))
    assert x.static_shape == (None, TOKENS, WIDTH)
    return graph.to_graph_def().SerializeToString()


def peer_encoder(layers: int) -> object:
    import tensorflow as tf

    raw = tf.raw_ops

    def weight(*shape: int) -> Any:
        handle = raw.VarHandleOp(dtype=tf.float32, shape=shape)
        return raw.ReadVariableOp(resource=handle, dtype=tf.float32)

    def dense(x: Any, inputs: int, outputs: int) -> Any:
        product = raw.BatchMatMulV3(x=x, y=weight(inputs, outputs), Tout=tf.float32)
        return raw.BiasAdd(value=product, bias=weight(outputs))

    def normalized(x: Any) -> Any:
        centred = raw.Sub(x=x, y=raw.Mean(input=x, axis=-1, keep_dims=True))
        variance = raw.Mean(input=raw.Square(x=centred), axis=-1, keep_dims=True)
        scaled = raw.Mul(x=centred, y=raw.Rsqrt(x=raw.AddV2(x=variance, y=1e-6)))
        return raw.AddV2(x=raw.Mul(x=scaled, y=weight(WIDTH)), y=weight(WIDTH))

    def regrouped(x: Any, *sizes: int) -> Any:
        batch = raw.StridedSlice(
            input=raw.Shape(input=x),
            begin=[0],
            end=[1],
            strides=[1],
            shrink_axis_mask=1,
        )
        return raw.Reshape(tensor=x, shape=raw.Pack(values=[batch, *sizes]))

    def heads(x: Any) -> Any:
        split = regrouped(dense(x, WIDTH, WIDTH), TOKENS, HEADS, -1)
        return raw.Transpose(x=split, perm=[0, 2, 1, 3])

    with tf.Graph().as_default() as graph:
        x = raw.Placeholder(dtype=tf.float32, shape=[None, TOKENS, WIDTH])
        for _ in range(layers):
            scores = raw.BatchMatMulV3(
                x=heads(x), y=heads(x), Tout=tf.float32, adj_y=True
            )
            weights = raw.Softmax(logits=raw.Mul(x=scores, y=0.125))
            mixed = raw.BatchMatMulV3(x=weights, y=heads(x), Tout=tf.float32)
            joined = regrouped(raw.Transpose(x=mixed, perm=[0, 2, 1, 3]), TOKENS, -1)
            x = normalized(raw.AddV2(x=x, y=dense(joined, WIDTH, WIDTH)))
            hidden = raw.Relu(features=dense(x, WIDTH, 4 * WIDTH))
            x = normalized(raw.AddV2(x=x, y=dense(hidden, 4 * WIDTH, WIDTH)))
    return graph.as_graph_def().SerializeToString()


def timed(name: str, warm_up: int, size: int) -> tuple[float, float]:
    build = globals()[name]
    build(warm_up)
    return cost(partial(build, size))


def main() -> None:
    for work, name, warm_up, size, factor in (
        ("A chain of 10,000 nodes with shapes", "chain", 10, 10_000, 25),
        ("A transformer encoder of 12 layers, unknown batch", "encoder", 1, 12, 12),
    ):
        rivals = {
            side: partial(in_new_process, timed, f"{side}_{name}", warm_up, size)
            for side in ("our", "peer")
        }
        ours, peer = interleave(rivals, 5).values()
        at_least(work, ours[0], peer[0], factor)


if __name__ == "__main__":
    main()
