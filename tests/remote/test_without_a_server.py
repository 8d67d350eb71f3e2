"""What happens before a connection is tried."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

import opwright as ow
from opwright.remote import Device, _devices
from opwright_codegen.cli import main

TASK = "/job:worker/replica:0/task:1"
GPU = Device(f"{TASK}/device:GPU:2", "GPU", 0, 0)


def _python(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )


def test_importing_loads_neither_grpc_nor_numpy():
    child = _python("import sys, opwright; print({'grpc', 'numpy'} & {*sys.modules})")
    assert child.stdout == "set()\n", child.stderr


@pytest.mark.parametrize(
    ("call", "start"),
    [
        ("import opwright; opwright.Remote('127.0.0.1:1')", "Traceback"),
        ("import opwright_codegen.cli as c; c.main(['devices', '127.0.0.1:1'])", "err"),
    ],
)
def test_without_grpcio_the_error_says_what_to_install(call, start):
    child = _python(f"import sys; sys.modules['grpc'] = None; {call}")
    assert child.returncode == 1
    assert child.stderr.startswith(start)
    assert "pip install grpcio" in child.stderr


@pytest.mark.parametrize(
    "address", ["", "host", ":1", "host:0", "host:65536", "http://host:1", ["a:1"], 1]
)
def test_a_bad_address(address):
    with pytest.raises(ow.ArgumentError, match="HOST:PORT"):
        ow.Remote(address)


@pytest.mark.parametrize("name", ["timeout", "keep_alive"])
@pytest.mark.parametrize("value", [0, -1, None, float("inf"), float("nan"), "1"])
def test_there_is_no_call_without_a_deadline(name, value):
    with pytest.raises(ow.ArgumentError, match=f"'{name}'.*seconds"):
        ow.Remote("127.0.0.1:1", **{name: value})


def test_the_command_takes_a_bad_address_for_a_wrong_call():
    result = CliRunner().invoke(main, ["devices", "nowhere"])
    assert result.exit_code == 2
    assert "'nowhere' is not a server's address" in result.stderr


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("", TASK),
        ("/job:worker/task:1", TASK),
        ("/job:*/device:*", TASK),
        ("/gpu:2", GPU.name),
        ("GPU:*", GPU.name),
        ("/task:1/device:GPU", GPU.name),
        (GPU.name, GPU.name),
        ("/task:0", None),
        ("/job:work", None),
        ("/device:CPU:2", None),
        ("/device:GPU:0", None),
    ],
)
def test_partial_device_names(wanted, expected):
    assert _devices.complete(wanted, GPU) == expected
