"""Training on real servers. `test_training.py` runs this in a network namespace."""

import json
import sys
from pathlib import Path

import opwright as ow
import opwright_grad as grad
from examples.train_anywhere import LEARNING_RATE, MODELS, cross_entropy, train
from opwright_tf import Ops
from tests.support.servers import Servers


def remote(servers, model, steps, folder):
    """The losses of one whole run, and of one that is stopped and resumed.

    Then the slope of the fourth power at 2, through a loop and a branch.
    """
    sys.modules["tensorflow"] = None
    address, prefix = servers.start().address, Path(folder, "run")
    whole = train(model, address, steps)
    resumed = train(model, address, 5, prefix) | train(
        model, address, steps - 5, prefix
    )
    with ow.Remote(address) as client:
        ops = Ops(client)
        slope = ops.call(ops.function(_slope, [ow.Float32]), 2.0).numpy()
    return [*whole.values()], [*resumed.values()], float(slope)


def _slope(ops, x):
    cube = ops.while_loop(lambda _, a: a < 5, lambda _, a: a * x, x)
    y = ops.cond(cube > 0, lambda _: cube * x, lambda _: cube)
    return grad.gradients(ops, y, [x])[0]


def two_servers(servers, model, steps):
    """The losses, the variables' devices, and whether each server holds a weight."""
    worker, _ = servers.start_cluster(2)
    graph = ow.Graph()
    ops, there = (Ops(graph).with_device(f"/job:worker/task:{n}") for n in (0, 1))
    weights = {
        name: there.variable(value, name=name)
        for name, value in model.initial_weights().items()
    }
    inputs, labels = (
        ops.placeholder(ow.Int32, shape=[None, *x.shape[1:]]) for x in model.batch(0)
    )
    w = {name: ops.identity(variable.read()) for name, variable in weights.items()}
    loss = cross_entropy(ops, model.logits(ops, w, inputs), labels)
    step = grad.Adam(ops, weights.values(), LEARNING_RATE).minimize(ops, loss)

    with ow.Session(graph, target=f"grpc://{worker.address}") as session:
        losses = []
        for n in range(steps):
            feeds = dict(zip((inputs, labels), model.batch(n), strict=True))
            losses.append(float(session.run(loss, feeds, targets=step)))
        devices = {variable.handle.op.device for variable in graph.variables.values()}
        probes = [
            task.var_is_initialized_op(
                task.var_handle_op(ow.Float32, ow.UNKNOWN_RANK, shared_name="logits")
            )
            for task in (ops, there)
        ]
        return losses, sorted(devices), [*map(bool, session.run(probes))]


if __name__ == "__main__":
    task, name, steps, *rest = sys.argv[1:]
    with Servers() as servers:
        print(json.dumps(globals()[task](servers, MODELS[name], int(steps), *rest)))
