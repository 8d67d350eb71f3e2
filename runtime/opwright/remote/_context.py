"""A context on one server, and the gRPC calls that make, use and end it."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from opwright.remote._devices import Device
from opwright.remote._encoder import Encoder
from opwright.remote._errors import ContextLostError, RemoteError
from opwright_proto import eager_service_pb2 as service

try:
    import grpc
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "opwright.Remote needs grpcio. Run `pip install grpcio`, or install opwright "
        "with its `remote` extra.",
        name=error.name,
    ) from error

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    # A request that is sent again could run a stateful op twice.
    ("grpc.enable_retries", 0),
    # Otherwise a new channel inherits the back-off of one whose server died.
    ("grpc.use_local_subchannel_pool", 1),
    # An error's text travels as metadata. Past this size gRPC would hide its code.
    ("grpc.max_metadata_size", 2**20),
)
_CREATE_SECONDS = 60.0
# A context that we fail to close expires by itself, so that is not worth a long wait.
_CLOSE_SECONDS = 5.0
# Over thirty years. A deadline much further off overflows in gRPC, and is past at once.
_MOST_SECONDS = 1e9
# An op may fail with these, but they also stand for a lost context or a broken stream.
AMBIGUOUS_CODES = ("ABORTED", "CANCELLED", "INTERNAL", "UNKNOWN")
# gRPC itself refuses a method that nobody serves, even while ops fill every thread.
_UNSERVED_METHOD = "/opwright.Probe/Ping"
_PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")  # In gRPC's order.

_turns: dict[str, threading.Lock] = {}


class Context:
    """Lives until it is closed, or until a call's outcome is unknown.

    Attributes:
        loss: Why it has ended, once it has.
    """

    def __init__(
        self,
        address: str,
        context_id: int,
        credentials: grpc.ChannelCredentials | None,
        timeout: float,
        keep_alive: float,
    ) -> None:
        self.address = address
        self.loss: ContextLostError | None = None
        self._id = context_id
        self._timeout = min(timeout, _MOST_SECONDS)
        self._keep_alive = min(keep_alive, _MOST_SECONDS)
        self._ended = threading.Event()
        self._channel = (
            grpc.insecure_channel(address, _CHANNEL_OPTIONS)
            if credentials is None
            else grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
        )
        # Not StreamingEnqueue: the server runs the streams of all clients on one thread,
        # and runs their ops asynchronously, so an error can name the wrong op.
        self._enqueue = self._method("Enqueue", b"".join)
        try:
            self.devices = self._create()
        except BaseException:
            self._channel.close()
            raise
        self.cpu = next(device for device in self.devices if device.type == "CPU")
        self.encoder = Encoder(context_id, self.cpu.name)
        name = f"opwright keep-alive {address}"
        threading.Thread(target=self._keep_up, name=name, daemon=True).start()

    def enqueue(self, items: Sequence[bytes]) -> service.EnqueueResponse:
        """Sends a request, once. A plain `RemoteError` means that an item failed."""
        try:
            response: service.EnqueueResponse = self._enqueue(items, self._timeout)
        except (grpc.RpcError, ValueError) as error:
            raise self._explain(error) from None
        return response

    def holds(self, op_ids: Sequence[int]) -> list[bool]:
        """For each operation, whether the server has its first output."""
        try:
            # A request each, since a failure hides the other answers in its request.
            calls = [
                self._enqueue.future([self.encoder.probe(op_id)], self._timeout)
                for op_id in op_ids
            ]
        except ValueError as error:
            raise self._explain(error) from None
        for call in calls:
            if call.code().name not in ("OK", "INVALID_ARGUMENT"):
                raise self._lose(call, self._timeout)
        return [call.code().name == "OK" for call in calls]

    def close(self) -> None:
        if self.loss is None:
            message = f"The Remote for {self.address} is closed."
            self.loss = ContextLostError(message, "CANCELLED")
            request = service.CloseContextRequest(context_id=self._id)
            with suppress(grpc.RpcError, ValueError):
                seconds = min(self._timeout, _CLOSE_SECONDS)
                self._method("CloseContext")(request, seconds)
        self._end()

    def _method(
        self, name: str, serialize: Callable[[Any], bytes] | None = None
    ) -> Any:
        return self._channel.unary_unary(
            f"/tensorflow.eager.EagerService/{name}",
            serialize or getattr(service, f"{name}Request").SerializeToString,
            getattr(service, f"{name}Response").FromString,
        )

    def _create(self) -> tuple[Device, ...]:
        # A renewal may have to wait for ops, which may take as long as the timeout.
        lease = math.ceil(self._keep_alive + self._timeout)
        request = service.CreateContextRequest(
            context_id=self._id, keep_alive_secs=lease
        )
        # Otherwise all clients share variables by name, and a dead one's stay for ever.
        request.server_def.default_session_config.isolate_session_state = True
        try:
            with _turn(self.address, min(self._timeout, _CREATE_SECONDS)) as seconds:
                response = self._method("CreateContext")(request, seconds)
        except grpc.RpcError as error:
            raise ContextLostError(
                f"No TensorFlow server answers at {self.address} ({error.details()}). "
                "Check the address and the credentials, and that the server runs."
                f"{_proxy_advice()}",
                error.code().name,
            ) from None
        return tuple(
            Device(d.name, d.device_type, d.memory_limit, d.incarnation)
            for d in response.device_attributes
        )

    def _keep_up(self) -> None:
        """Keeps the context from expiring, and notices a server that has gone silent."""
        # A call that has failed is an `RpcError` too, which its stubs do not say.
        probe: Any = self._channel.unary_unary(_UNSERVED_METHOD)
        renewal = None
        with suppress(ValueError):  # The channel has been closed.
            while not self._ended.wait(self._keep_alive / 4):
                # A renewal waits for one of the threads that run ops, so we do not.
                if renewal is None or renewal.done():
                    if renewal and renewal.code().name == "ABORTED":
                        self._lose(renewal, self._keep_alive)
                    renewal = self._renew()
                silence = probe.future(b"", self._keep_alive, wait_for_ready=True)
                if silence.code().name == "DEADLINE_EXCEEDED":
                    self._lose(silence, self._keep_alive, "keep_alive")

    def _renew(self) -> Any:
        request = service.KeepAliveRequest(context_id=self._id)
        return self._method("KeepAlive").future(request, self._timeout)

    def _explain(self, error: grpc.RpcError | ValueError) -> RemoteError:
        if self.loss:
            return self.loss._again()
        if not isinstance(error, grpc.RpcError):
            raise error
        code = error.code().name
        if code in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            return self._lose(error, self._timeout)
        if code in AMBIGUOUS_CODES:
            try:
                renewal = self._renew()
            except ValueError as closed:
                return self._explain(closed)
            if renewal.code().name != "OK":
                return self._lose(renewal, self._timeout)
        return RemoteError(error.details() or "", code)

    def _lose(
        self, error: grpc.RpcError, seconds: float, setting: str = "timeout"
    ) -> ContextLostError:
        code = error.code().name
        if code == "DEADLINE_EXCEEDED":
            cause = (
                f"did not answer within {seconds:g} s (`{setting}`): it is frozen or "
                "out of reach, or an op blocks or needs longer"
            )
        elif code == "ABORTED":
            cause = "has no such context: it was restarted, or the context expired"
        else:
            cause = f"is out of reach, or has died ({error.details()})"
        self.loss = self.loss or ContextLostError(
            f"The server at {self.address} {cause}. Its values are lost, and the ops "
            "since the last wait may or may not have run. Make a new Remote to go on.",
            code,
        )
        self._end()
        return self.loss._again()

    def _end(self) -> None:
        self._ended.set()
        self._channel.close()  # This also ends the calls that other threads wait in.


@contextmanager
def _turn(address: str, seconds: float) -> Iterator[float]:
    """Lets one thread at a time create a context on a server. Gives the seconds left.

    A server with no context replaces its collective executor manager when it is asked
    for one. Of two that it makes at once, one keeps a freed manager, and crashes it.
    """
    deadline = time.monotonic() + seconds
    turn = _turns.setdefault(address, threading.Lock())
    if not turn.acquire(timeout=seconds):
        raise ContextLostError(
            f"No TensorFlow server answers at {address}: another thread is still "
            f"connecting after {seconds:g} s. Check that the server runs.",
            "DEADLINE_EXCEEDED",
        )
    try:
        yield deadline - time.monotonic()
    finally:
        turn.release()


def _proxy_advice() -> str:
    for variable in _PROXY_VARIABLES:
        if url := os.environ.get(variable):
            host = url.rpartition("@")[2]  # Without a password.
            return (
                f" `{variable}` sends gRPC through the proxy {host}, unless `no_proxy` "
                "names the server."
            )
    return ""
