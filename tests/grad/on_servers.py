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
    """The losses of one whole run, and of one that is stopped and resumed."""
    sys.modules["tensorflow"] = None
    address, prefix = servers.start().address, Path(folder, "run")
    whole = train(model, address, steps)
    resumed = train(model, address, 5, prefix) | train(
        model, address, steps - 5, prefix
    )
    return [*whole.values()], [*resumed.values()]


def two_servers(servers, model, steps):
    """The losses, the variables' devices, and whether the second server has them."""
    worker, holder = servers.start_cluster(2)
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
        trained = session.values()["logits"]
        with ow.Remote(holder.address) as client:
            own = Ops(client).with_device("/job:worker/task:1")
            handle = own.var_handle_op(ow.Float32, trained.shape, shared_name="logits")
            held = own.read_variable_op(handle, ow.Float32).numpy()
    devices = {variable.handle.op.device for variable in graph.variables.values()}
    return losses, sorted(devices), bool((held == trained).all())


if __name__ == "__main__":
    task, name, steps, *rest = sys.argv[1:]
    with Servers() as servers:
        print(json.dumps(globals()[task](servers, MODELS[name], int(steps), *rest)))
