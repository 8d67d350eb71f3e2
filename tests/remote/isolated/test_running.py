"""Ops, values, functions and variables on one server."""

import gc
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import opwright as ow
from opwright._schema import _dtypes, arrays
from opwright.remote import ContextLostError, _context
from opwright_codegen.cli import main
from opwright_proto.eager_service_pb2 import EnqueueRequest
from opwright_tf import Ops, op_class
from tests.support.resources import filled_queue, large_table
from tests.support.servers import Servers

NUMBERS = [d for d in _dtypes.ALL if d._kind not in ("opaque", "string", "bool")]
MIB = 2**20


@pytest.fixture
def requests(monkeypatch):
    """The requests that reach the server from now on."""
    seen, enqueue = [], _context.Context.enqueue

    def record(context, items):
        seen.append(EnqueueRequest.FromString(b"".join(items)))
        return enqueue(context, items)

    monkeypatch.setattr(_context.Context, "enqueue", record)
    return seen


def test_tensorflow_cannot_be_imported_here():
    with pytest.raises(ImportError):
        import tensorflow  # noqa: F401


def test_the_context_and_its_devices(remote, server):
    (device,) = remote.devices
    assert device.name == "/job:worker/replica:0/task:0/device:CPU:0"
    assert device.type == "CPU"
    assert device.memory_limit > 0
    with ow.Remote(f"grpc://{server.address}") as other:
        assert other.context_id != remote.context_id
        assert other.devices == remote.devices


def test_the_devices_command(remote, server):
    result = CliRunner().invoke(main, ["devices", server.address])
    (device,) = remote.devices
    assert result.exit_code == 0
    assert [line.split() for line in result.stdout.splitlines()] == [
        ["NAME", "TYPE", "MEMORY", "INCARNATION"],
        [device.name, "CPU", "256", "MiB", f"{device.incarnation:016x}"],
    ]


def test_each_form_of_result(ops):
    x = ops.constant([3.0, 1.0, 2.0]) * 2.0
    values, indices = ops.nn.top_k(x, 2)
    assert values.numpy().tolist() == [6, 4]
    assert indices.numpy().tolist() == [0, 2]
    assert [part.numpy() for part in ops.unstack(x, 3)] == [6, 2, 4]
    assert ops.math.add_n([x, x, [1, 1, 1]]).numpy().tolist() == [13, 5, 9]
    assert isinstance(ops.no_op(), ow.Operation)
    assert x[0] > 5.0
    assert (x.shape, x[0].shape, ops.constant([[1]]).shape) == ((3,), (), (1, 1))


def test_an_array_is_the_callers_own(ops):
    for operand in (ops.constant([1, 2]), ops.identity([1, 2])):
        operand.numpy()[0] = 9
        assert operand.numpy().tolist() == [1, 2]


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_numbers_come_back_bit_for_bit(ops, dtype):
    element = arrays.numpy_dtype(dtype)
    # The narrow dtypes use only the low bits of their byte.
    top = (
        4
        if dtype.name.startswith(("int2", "uint2", "int4", "uint4", "float4"))
        else 256
    )
    for shape in [(), (0, 2), (2, 3), (3000,)]:
        size = int(np.prod(shape)) * element.itemsize
        content = np.random.default_rng(0).integers(top, size=size, dtype=np.uint8)
        array = np.frombuffer(content.tobytes(), element).reshape(shape)
        back = ops.identity(array).numpy()
        assert (back.dtype, back.shape) == (element, shape)
        assert back.tobytes() == array.tobytes()


def test_strings_come_back(ops):
    @given(st.lists(st.binary(max_size=300)))
    def check(strings):
        assert (
            ops.identity(ops.constant(strings, ow.String)).numpy().tolist() == strings
        )

    check()


def test_a_tensor_far_past_4_mb_goes_both_ways(ops):
    array = np.arange(16 * MIB, dtype=np.int32)
    assert np.array_equal((ops.constant(array) + 1).numpy(), array + 1)


def test_a_tensor_past_2_gib_is_refused(ops):
    from opwright_proto.tensor_pb2 import TensorProto

    huge = TensorProto(dtype=ow.Int8.enum, tensor_shape={"dim": [{"size": 2**31}]})
    constant = op_class("Const").create(ops.scope, huge, ow.Int8)
    with pytest.raises(ow.ArgumentError, match="less than 2 GiB"):
        ops.identity(constant)


def test_a_chain_costs_no_round_trip_for_each_op(ops, requests):
    x = ops.constant(0)
    for _ in range(2000):
        x += 1
    assert x.numpy() == 2000
    assert len(requests) < 500


def test_a_large_constant_is_sent_once(ops, requests):
    x = ops.constant(np.ones(MIB, np.int8))
    assert [ops.size(x).numpy() for _ in range(3)] == [MIB] * 3
    assert MIB < sum(request.ByteSize() for request in requests) < 2 * MIB


def test_ops_run_though_nobody_waits(ops, tmp_path, eventually):
    ops.io.write_file(str(tmp_path / "f"), "text")
    eventually((tmp_path / "f").exists)


def test_ids_are_reused_and_never_while_in_use(ops, requests):
    kept = [ops.identity(n) for n in range(10)]
    for _ in range(30):
        for _ in range(50):
            ops.no_op()
            ops.unstack([1, 2], 2)
        assert ops.identity(-1).numpy() == -1
    assert [x.numpy() for x in kept] == list(range(10))
    assert max(item.operation.id for r in requests for item in r.queue) < 300


def test_calls_that_differ_in_one_thing_are_told_apart(ops):
    """Each result is dropped, so the next call gets the same id."""
    pairs = [ops.unstack(values, 2) for values in ([1, 2], [3, 4])]
    values = [*zip([*pairs[0], *pairs[1], 5, 6], range(1, 7), strict=True)]

    @given(st.data())
    def check(data):
        for _ in range(5):
            (x, a), (y, b) = (data.draw(st.sampled_from(values)) for _ in "xy")
            assert ops.math.sub(x, y).numpy() == a - b
            assert ops.math.add(x, y).numpy() == a + b
            axis = data.draw(st.sampled_from([0, 1]))
            assert ops.stack([[a, b]], axis=axis).shape == ((1, 2), (2, 1))[axis]

    check()


def test_a_call_with_many_inputs_is_not_kept(remote, ops):
    texts = [f"{n:1000}" for n in range(1000)]
    ops.stack(texts).numpy()
    tracemalloc.start()
    try:
        for n in range(10):
            assert ops.stack([str(n), *texts[1:]]).shape == (1000,)
        remote.sync()
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 5 * MIB  # Each of the ten requests has a megabyte.


def test_threads_share_a_remote(ops):
    total = ops.variable(0)

    def count(start):
        x = ops.constant(start)
        for _ in range(300):
            x += 1
            total.assign_add(1)
        return x.numpy()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [300, 301, 302, 303]
    assert total.read().numpy() == 1200


def test_functions_and_control_flow(ops):
    offset = ops.identity(1)
    double = ops.function(lambda ops, x: x * 2, [ow.Int32])
    outer = ops.function(lambda ops, x: ops.call(double, x) + offset, [ow.Int32])
    assert ops.call(outer, 20).numpy() == 41
    assert ops.call(double, 21).numpy() == 42
    assert ops.cond(offset > 0, lambda o: offset + 1, lambda o: -offset).numpy() == 2
    total = ops.variable(0)

    def body(ops, i):
        total.assign_add(i)
        return i + offset

    assert ops.while_loop(lambda ops, i: i < 5, body, 0).numpy() == 5
    assert total.read().numpy() == 10


def test_a_dataset_keeps_the_variable_that_it_captured(ops):
    types = {"output_types": [ow.Int64], "output_shapes": [[]]}
    factor = ops.variable(10, ow.Int64)
    scale = ops.function(lambda ops, x, v=factor: x * v.read(), [ow.Int64])
    numbers = ops.data.range_dataset(1, 4, 1, **types)
    scaled = ops.data.map_dataset(numbers, scale.captures, scale, **types)
    iterator = op_class("AnonymousIteratorV3").create(ops.scope, **types)
    ops.data.make_iterator(scaled, iterator)
    del factor, scale, scaled
    gc.collect()
    items = [ops.data.iterator_get_next(iterator, **types)[0] for _ in range(3)]
    assert [item.numpy() for item in items] == [10, 20, 30]


def test_a_variable_takes_one_handle_op(remote, ops, requests):
    ops.variable(1)
    remote.sync()
    names = [item.operation.name for r in requests for item in r.queue]
    assert names.count("VarHandleOp") == 1


def test_variables_do_not_alias(ops, server):
    a, b = ops.variable(1, name="v"), ops.variable(2, name="v")
    a.assign(3)
    assert (a.read().numpy(), b.read().numpy()) == (3, 2)
    with pytest.raises(TypeError, match="no NumPy form"):
        a.handle.numpy()


def test_clients_do_not_share_named_resources(ops, server):
    def handle(ops):
        return ops.var_handle_op(ow.Int32, [], shared_name="same")

    ops.assign_variable_op(handle(ops), 1)
    assert ops.var_is_initialized_op(handle(ops))
    with ow.Remote(server.address) as other:
        assert not Ops(other).var_is_initialized_op(handle(Ops(other)))


@pytest.fixture(scope="module")
def servers_that_give_memory_back():
    """oneDNN's allocator keeps what is freed for its next use, where nothing shows it."""
    with Servers(TF_ENABLE_ONEDNN_OPTS="0") as servers:
        yield servers


@pytest.mark.parametrize("how", ["operand", "variable", "close", "collect"])
def test_the_server_gets_its_memory_back(
    servers_that_give_memory_back, eventually, how
):
    own_server = servers_that_give_memory_back.start()
    ops = Ops(ow.Remote(own_server.address))
    ops.variable(ops.ones([1])).read().numpy()
    before = own_server.memory()
    held = ops.ones([32 * MIB])
    if how != "operand":
        held = ops.variable(held)
    ops.scope.environment.sync()
    assert own_server.memory() > before + 100 * MIB
    if how == "close":
        ops.scope.environment.close()
    elif how == "collect":
        handle = ops.var_handle_op(ow.Float32, [32 * MIB], shared_name="named")
        ops.assign_variable_op(handle, held.read())
        del ops, held, handle
        gc.collect()
    else:
        del held
    eventually(lambda: own_server.memory() < before + 50 * MIB)


@pytest.mark.parametrize("make", [large_table, filled_queue])
def test_the_server_frees_a_resource(servers_that_give_memory_back, eventually, make):
    own_server = servers_that_give_memory_back.start()
    with ow.Remote(own_server.address) as remote:
        make(ops := Ops(remote), 1)
        remote.sync()
        before = own_server.memory()
        held = make(ops, 32 * MIB)
        remote.sync()
        assert own_server.memory() > before + 100 * MIB
        del held
        eventually(lambda: own_server.memory() < before + 50 * MIB)


def test_a_closed_remote_says_so_and_leaves_no_thread(server, eventually):
    before = set(threading.enumerate())
    with ow.Remote(server.address) as remote:
        x = Ops(remote).identity(1)
    for use in (x.numpy, lambda: x + 1, remote.sync):
        with pytest.raises(ContextLostError, match="is closed"):
            use()
    remote.close()
    eventually(lambda: set(threading.enumerate()) <= before)


def test_a_program_that_never_closes(server, tmp_path):
    script = f"""
import opwright, opwright_tf
ops = opwright_tf.Ops(opwright.Remote({server.address!r}))
ops.io.write_file({str(tmp_path / "last")!r}, "words")
ops.reshape([1], [5])
"""
    child = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert (tmp_path / "last").read_text() == "words"
    assert "RuntimeWarning: core.Reshape, called at <string>:5, failed" in child.stderr


def test_a_dropped_remote_tells_of_its_failure(server, eventually):
    with pytest.warns(RuntimeWarning, match="core.Reshape, called at") as caught:
        Ops(ow.Remote(server.address)).reshape([1], [5])
        gc.collect()
        eventually(lambda: len(caught))


def test_wrong_calls_fail_at_once(ops, server):
    with pytest.raises(ow.ArgumentError, match=r"reference.*opwright\.Graph"):
        op_class("VariableV2").create(ops.scope, [], ow.Float32)
    with pytest.raises(ow.ArgumentError, match=r"no device matches '/gpu:0'.*CPU:0"):
        ops.with_device("/gpu:0").no_op()
    with pytest.raises(ow.ArgumentError, match="control dependency"):
        ops.with_control_dependencies(Ops(ow.Graph()).no_op()).no_op()
    with ow.Remote(server.address) as other, pytest.raises(ow.ArgumentError):
        ops.identity(Ops(other).identity(1))


def test_operands_compare_elements_and_become_numbers(ops):
    n = ops.constant(2) * 2
    assert int(ops.cond(n % 2 == 0, lambda _: n // 2, lambda _: 3 * n + 1)) == 2
    assert (ops.math.neg([0, 1]) != 0).numpy().tolist() == [False, True]
    assert f"{ops.math.sqrt(2.0):.3f}" == "1.414"
