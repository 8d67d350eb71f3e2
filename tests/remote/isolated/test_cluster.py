"""Two servers."""

import numpy as np
import pytest

import opwright as ow
from opwright.remote import ContextLostError, RemoteError
from opwright_tf import Ops


@pytest.fixture
def remote(cluster):
    with ow.Remote(*(server.address for server in cluster)) as remote:
        yield remote


@pytest.fixture
def tasks(ops):
    return [ops.with_device(f"/job:worker/task:{n}") for n in range(2)]


def test_the_devices_of_both(remote):
    assert [device.name for device in remote.devices] == [
        f"/job:worker/replica:0/task:{n}/device:CPU:0" for n in range(2)
    ]


def test_an_op_runs_on_the_server_that_it_names(tasks, cluster):
    for ops, server in zip(tasks, cluster, strict=True):
        x = ops.identity(1)
        assert server.address in repr(x)
        # Only that process has the named variable.
        handle = ops.var_handle_op(ow.Int32, [], shared_name="where")
        assert not ops.var_is_initialized_op(handle)
        ops.assign_variable_op(handle, 1)
        assert ops.var_is_initialized_op(handle)


@pytest.mark.parametrize(
    "value", [np.float32(1.5), np.array([b"a\0", b""], object), np.arange(2**20)]
)
def test_values_move_there_and_back(tasks, value):
    x = tasks[0].identity(tasks[1].identity(tasks[0].identity(value)))
    assert np.array_equal(x.numpy(), value)


def test_a_tensor_list_moves_and_a_dataset_does_not(tasks):
    items = tasks[0].tensor_list_from_tensor([1, 2], scalar := np.zeros(0, np.int32))
    assert tasks[1].tensor_list_stack(items, scalar, ow.Int32).numpy().tolist() == [
        1,
        2,
    ]
    dataset = tasks[0].data.range_dataset(0, 3, 1, [ow.Int64], [[]])
    with pytest.raises(RemoteError, match="Copying the Variant 'RangeDataset:0'"):
        tasks[1].data.dataset_cardinality(dataset).numpy()


def test_an_op_with_no_device_follows_its_input(ops, tasks, cluster):
    assert cluster[0].address in repr(ops.identity(1))
    assert cluster[1].address in repr(ops.math.add(1, tasks[1].identity(1)))


def test_an_op_goes_to_its_resource(tasks):
    variable = tasks[1].variable(1)
    tasks[0].assign_add_variable_op(variable.handle, tasks[0].identity(2))
    add = tasks[0].function(lambda ops, x: x + variable.read(), [ow.Int32])
    assert tasks[0].call(add, tasks[0].identity(10)).numpy() == 13


def test_a_function_runs_on_either(tasks):
    double = tasks[0].function(lambda ops, x: x * 2, [ow.Int32])
    assert tasks[1].call(double, tasks[0].call(double, 1)).numpy() == 4


def test_a_function_cannot_span_servers(ops, tasks):
    a, b = (task.variable(1) for task in tasks)
    with pytest.raises(ow.ArgumentError, match="runs on one server"):
        ops.call(ops.function(lambda ops: a.read() + b.read(), []))
    away = ops.function(lambda o, x: o.with_device("/task:1").math.neg(x), [ow.Int32])
    with pytest.raises(RemoteError, match="task:1"):
        tasks[0].call(away, 1).numpy()


def test_a_control_dependency_holds_across_servers(tasks, tmp_path):
    path = str(tmp_path / "file")
    tasks[0].while_loop(lambda ops, i: i < 20_000, lambda ops, i: i + 1, 0)
    written = tasks[0].io.write_file(path, "text")
    after = tasks[1].with_control_dependencies(written)
    assert after.io.read_file(path).numpy() == b"text"


def test_a_failed_value_does_not_move(tasks):
    bad = tasks[0].reshape([1], [2])
    with pytest.raises(RemoteError, match="Reshape"):
        tasks[1].identity(bad)


def test_one_server_outlives_the_other(servers):
    first, second = servers.start_cluster(2)
    with ow.Remote(first.address, second.address) as remote:
        here, there = (Ops(remote).with_device(f"/task:{n}") for n in range(2))
        x, y = here.identity(1), there.identity(2)
        remote.sync()
        servers.kill(second)
        with pytest.raises(ContextLostError, match=second.address):
            here.math.add(x, y)
        assert (x + 1).numpy() == 2
    servers.kill(first)


def test_a_server_that_was_not_given(server):
    with ow.Remote(server.address) as remote, pytest.raises(ow.ArgumentError) as caught:
        Ops(remote).with_device("/job:worker/task:1").no_op()
    assert "the address of each server" in str(caught.value)


def test_two_servers_with_one_name(server, own_server):
    with pytest.raises(ow.ArgumentError, match="are both /job:worker/replica:0/task:0"):
        ow.Remote(server.address, own_server.address)
