"""Real TensorFlow servers, in a network namespace that nothing else can reach.

A server listens on every interface and runs whatever it is sent. So `run_isolated`
starts a program in a namespace with only loopback, and `Servers` works nowhere else.
From a shell, `python -m tests.support.servers ARGUMENTS` runs Python that way.
"""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support.needs import lacking, need

_ROOT = Path(__file__).parents[2]
_OUTER_NAMESPACE = "OPWRIGHT_OUTER_NETWORK_NAMESPACE"
_LONGEST_LIFE_SECONDS = 1800
_UNSHARE = ["unshare", "--map-root-user", "--net"]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def _namespace():
    return os.readlink("/proc/self/ns/net")


def is_isolated():
    return os.environ.get(_OUTER_NAMESPACE, _namespace()) != _namespace()


@cache
def _refusal():
    """Why `unshare` fails here, as it does in many containers; "" if it works."""
    done = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return done.stderr.strip() or "it failed" if done.returncode else ""


def run_isolated(*arguments, **options):
    """Runs Python in a new network namespace. The options are `subprocess.run`'s."""
    need("unshare")
    if _refusal():
        lacking(f"no network namespace can be made here ({_refusal()})")
    # gRPC would send even loopback calls to a proxy.
    env = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    env[_OUTER_NAMESPACE] = _namespace()
    command = [*_UNSHARE, sys.executable, *arguments]
    return subprocess.run(command, cwd=_ROOT, env=env, **options)


def bring_up_loopback():
    if not is_isolated():
        raise RuntimeError("Start servers only from a program in `run_isolated`.")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def unused_addresses(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            for _ in range(count)
        ]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


@dataclass
class Server:
    cluster: list[str]
    task: int
    pid: int

    @property
    def address(self):
        return self.cluster[self.task]

    def memory(self):
        """Its resident memory, in bytes."""
        pages = Path(f"/proc/{self.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def freeze(self):
        os.kill(self.pid, signal.SIGSTOP)
        # Until each thread has taken the signal, the server can still answer.
        threads = Path(f"/proc/{self.pid}/task")
        while any("\nState:\tT" not in x.read_text() for x in threads.glob("*/status")):
            time.sleep(0.005)

    def thaw(self):
        os.kill(self.pid, signal.SIGCONT)


class Servers:
    """Starts servers, and ends them when it closes or when this process dies.

    They are forked from one child that has imported TensorFlow, which is the slow part.
    """

    def __init__(self, **environment):
        bring_up_loopback()
        self._parent = subprocess.Popen(
            [sys.executable, "-c", f"import {__name__} as s; s._serve_requests()"],
            cwd=_ROOT,
            env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._parent.communicate(timeout=60)

    def start(self):
        return self.start_cluster(1)[0]

    def start_cluster(self, size):
        """The tasks of the job "worker"."""
        cluster = unused_addresses(size)
        return [self._start(cluster, task) for task in range(size)]

    def kill(self, server):
        self._ask(kill=server.pid)

    def restart(self, server):
        self.kill(server)
        server.pid = self._start(server.cluster, server.task).pid

    def _start(self, cluster, task):
        return Server(cluster, task, self._ask(cluster=cluster, task=task))

    def _ask(self, **request):
        print(json.dumps(request), file=self._parent.stdin, flush=True)
        return int(self._parent.stdout.readline())


def _serve_requests():
    import tensorflow as tf

    running = set()
    try:
        for request in map(json.loads, sys.stdin):
            if "kill" not in request:
                running.add(pid := _fork_server(tf, **request))
            elif (pid := request["kill"]) in running:
                running.remove(pid)
                _kill(pid)
            print(pid, flush=True)
    finally:
        for pid in running:
            _kill(pid)
    os._exit(0)  # TensorFlow is slow to unload.


def _fork_server(tf, cluster, task):
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            signal.alarm(_LONGEST_LIFE_SECONDS)
            server = tf.distribute.Server({"worker": cluster}, "worker", task)
            os.write(writer, b".")
            server.join()
        finally:
            os._exit(1)
    os.close(writer)
    with open(reader, "rb") as pipe:
        if not pipe.read(1):
            raise RuntimeError(f"The server at {cluster[task]} did not start.")
    return pid


def _kill(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


if __name__ == "__main__":
    sys.exit(run_isolated(*sys.argv[1:]).returncode)
