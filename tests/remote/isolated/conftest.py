"""These tests run in a network namespace, in a process that cannot import TensorFlow."""

import sys
import time

import pytest

import opwright as ow
from opwright_tf import Ops
from tests.support.servers import Servers, is_isolated

if is_isolated():
    sys.modules["tensorflow"] = None


@pytest.fixture(scope="session")
def servers():
    with Servers() as servers:
        yield servers


@pytest.fixture(scope="session")
def cluster(servers):
    return servers.start_cluster(2)


@pytest.fixture(scope="session")
def server(cluster):
    return cluster[0]


@pytest.fixture
def own_server(servers):
    """A server that the test may harm."""
    server = servers.start()
    yield server
    servers.kill(server)


@pytest.fixture
def remote(server):
    with ow.Remote(server.address) as remote:
        yield remote


@pytest.fixture
def ops(remote):
    return Ops(remote)


@pytest.fixture
def eventually():
    def wait_for(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait_for
