"""Servers that are absent, killed, restarted or frozen, and broken connections."""

import os
import signal
import ssl
import subprocess
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import pytest
from click.testing import CliRunner

import opwright as ow
from opwright.remote import ContextLostError, _context
from opwright_codegen.cli import main
from opwright_tf import Ops, op_class
from tests.support.needs import need
from tests.support.proxy import Proxy
from tests.support.servers import unused_addresses


def _shorten(remote, seconds):
    """Sets the deadline after connecting, which a busy machine may be slow to do."""
    remote._workers[0].context._timeout = seconds


def _block(ops):
    """A value that the server waits for, for ever."""
    queue = op_class("FIFOQueueV2").create(ops.scope, [ow.Int32])
    return op_class("QueueDequeueV2").create(ops.scope, queue, [ow.Int32])[0]


def _sleep(ops, seconds):
    types = {"output_types": [ow.Int64], "output_shapes": [[]]}
    one = ops.data.range_dataset(0, 1, 1, **types)
    slow = op_class("SleepDataset").create(ops.scope, one, seconds * 10**6, **types)
    op_class("DatasetToSingleElement").create(ops.scope, slow, **types)


def test_an_absent_server():
    (address,) = unused_addresses(1)
    with pytest.raises(ContextLostError, match=f"No TensorFlow server.*{address}"):
        ow.Remote(address)
    result = CliRunner().invoke(main, ["devices", address])
    assert result.exit_code == 1
    assert result.stderr.startswith(f"error: No TensorFlow server answers at {address}")


def test_threads_that_connect_at_once_do_not_crash_an_idle_server(servers):
    for _ in range(8):  # It is a race, which an unguarded client loses most times.
        server = servers.start()
        with ExitStack() as stack, ThreadPoolExecutor(6) as pool:
            stack.callback(servers.kill, server)
            remotes = [*pool.map(ow.Remote, [server.address] * 6)]
            for remote in remotes:
                stack.enter_context(remote)
            assert [Ops(r).math.add(1, 2).numpy() for r in remotes] == [3] * 6


def test_a_turn_to_connect_that_never_comes_is_no_hang(own_server):
    ow.Remote(own_server.address).close()
    with (
        _context._turns[own_server.address],
        pytest.raises(ContextLostError, match="another thread") as caught,
    ):
        ow.Remote(own_server.address, timeout=0.3)
    assert caught.value.code == "DEADLINE_EXCEEDED"


def test_a_server_killed_during_an_op(servers, own_server):
    with ow.Remote(own_server.address) as remote:
        x = _block(Ops(remote))
        killer = threading.Timer(0.2, servers.kill, [own_server])
        killer.start()
        with pytest.raises(ContextLostError, match="has died") as caught:
            x.numpy()
        killer.join()
        assert caught.value.code == "UNAVAILABLE"
        with pytest.raises(ContextLostError):
            Ops(remote).no_op()


def test_closing_tells_of_ops_that_never_arrived(servers, own_server):
    with pytest.raises(ContextLostError), ow.Remote(own_server.address) as remote:
        servers.kill(own_server)
        Ops(remote).no_op()


def test_a_restarted_server(servers, own_server):
    with ow.Remote(own_server.address) as old:
        x = Ops(old).identity(1)
        old.sync()
        servers.restart(own_server)
        with ow.Remote(own_server.address) as new:
            assert Ops(new).identity(2).numpy() == 2
            assert new.devices[0].incarnation != old.devices[0].incarnation
            with pytest.raises(ContextLostError, match=r"restarted|has died"):
                x.numpy()


def test_a_frozen_server(own_server):
    with ow.Remote(own_server.address) as remote:
        x = Ops(remote).identity(1)
        remote.sync()
        _shorten(remote, 0.3)
        own_server.freeze()
        with pytest.raises(ContextLostError, match=r"within 0.3 s \(`timeout`\)"):
            x.numpy()
        with pytest.raises(ContextLostError, match="No TensorFlow server"):
            ow.Remote(own_server.address, timeout=0.3)
        own_server.thaw()
        with pytest.raises(ContextLostError):
            x.numpy()


def test_keep_alive_notices_a_frozen_server_before_the_timeout(own_server):
    with ow.Remote(own_server.address, keep_alive=2) as remote:
        own_server.freeze()
        with pytest.raises(ContextLostError, match="`keep_alive`"):
            Ops(remote).identity(1).numpy()


def test_an_op_that_never_ends(own_server):
    with ow.Remote(own_server.address) as remote:
        _shorten(remote, 0.3)
        with pytest.raises(ContextLostError, match="an op blocks"):
            _block(Ops(remote)).numpy()


def test_a_context_expires_only_when_nothing_keeps_it_alive(server, monkeypatch):
    with ow.Remote(server.address, keep_alive=1) as kept:
        monkeypatch.setattr(_context.Context, "_keep_up", lambda self: None)
        with ow.Remote(server.address, keep_alive=1, timeout=3) as silent:
            x, y = Ops(kept).identity(1), Ops(silent).identity(1)
            kept.sync()
            silent.sync()
            # The server looks once a second. Meanwhile it is busy with one long op.
            _sleep(Ops(kept), 6)
            kept.sync()
            assert x.numpy() == 1
            with pytest.raises(ContextLostError, match="expired") as caught:
                y.numpy()
            assert caught.value.code == "ABORTED"


def test_ops_that_fill_the_servers_threads_cost_nobody_a_context(own_server):
    def kept_value(seconds):
        with ow.Remote(own_server.address, keep_alive=2) as remote:
            x = Ops(remote).identity(1)
            remote.sync()
            all_connected.wait()
            _sleep(Ops(remote), seconds) if seconds else time.sleep(5)
            return x.numpy()

    seconds = [0, *[5] * len(os.sched_getaffinity(0))]
    all_connected = threading.Barrier(len(seconds), timeout=60)
    with ThreadPoolExecutor(len(seconds)) as pool:
        assert set(map(int, pool.map(kept_value, seconds))) == {1}


@pytest.mark.filterwarnings("error")
def test_limits_of_any_length(server):
    with ow.Remote(server.address, timeout=1e10, keep_alive=1e13) as remote:
        assert Ops(remote).identity(1).numpy() == 1
        names = [thread.name for thread in threading.enumerate()]
        assert f"opwright keep-alive {server.address}" in names


def test_the_error_names_a_proxy(server, monkeypatch):
    (proxy,) = unused_addresses(1)
    monkeypatch.setenv("http_proxy", f"http://me:secret@{proxy}")
    with pytest.raises(ContextLostError, match=f"`http_proxy`.*{proxy}") as caught:
        ow.Remote(server.address)
    assert "secret" not in str(caught.value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    ow.Remote(server.address).close()


def test_a_stateful_op_is_not_sent_again_when_its_answer_is_lost(
    server, tmp_path, eventually
):
    log = tmp_path / "log"
    with Proxy(server.address) as proxy, ow.Remote(proxy.address) as remote:
        proxy.cut_after = b"PrintV2"
        Ops(remote).print("once", output_stream=f"file://{log}")
        for _ in range(2):
            with pytest.raises(ContextLostError, match="may or may not have run"):
                remote.sync()
    eventually(lambda: log.exists() and log.read_text())
    assert log.read_text() == "once\n"


def test_an_interrupted_wait_loses_nothing(own_server):
    with ow.Remote(own_server.address) as remote:
        count = Ops(remote).variable(0)
        own_server.freeze()
        count.assign_add(1)
        with pytest.raises(KeyboardInterrupt):
            main_thread = threading.get_ident()
            threading.Timer(
                0.1, signal.pthread_kill, [main_thread, signal.SIGINT]
            ).start()
            remote.sync()
        own_server.thaw()
        assert count.read().numpy() == 1


def test_an_interrupt_leaves_the_block_without_waiting_for_ops(own_server):
    with pytest.raises(KeyboardInterrupt), ow.Remote(own_server.address) as remote:
        _block(Ops(remote))
        raise KeyboardInterrupt
    with pytest.raises(ContextLostError, match="is closed"):
        remote.sync()


def test_a_forked_child_gets_an_error(ops):
    x = ops.identity(1)
    x.numpy()
    with warnings.catch_warnings(action="ignore"):
        pid = os.fork()
    if pid == 0:
        signal.alarm(60)
        with suppress(BaseException):
            with pytest.raises(ContextLostError, match="fork"):
                x.numpy()
            os._exit(0)
        os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0
    assert x.numpy() == 1


def test_credentials(server, tmp_path):
    need("openssl")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    tls.set_alpn_protocols(["h2"])
    trusting = grpc.ssl_channel_credentials(certificate.read_bytes())
    with Proxy(server.address, tls) as proxy:
        with ow.Remote(proxy.address, credentials=trusting) as remote:
            assert Ops(remote).math.add(1, 2).numpy() == 3
        for credentials in (None, grpc.ssl_channel_credentials()):
            with pytest.raises(ContextLostError, match="credentials"):
                ow.Remote(proxy.address, credentials=credentials)
