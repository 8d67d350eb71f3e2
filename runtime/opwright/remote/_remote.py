"""The environment that runs ops on TensorFlow servers."""

from __future__ import annotations

import math
import os
import re
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from opwright._calls import _resources
from opwright._formats import DeviceName
from opwright._ir._environment import Environment
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._schema import _origin
from opwright._schema._binding import Binding
from opwright._schema._dtypes import Resource
from opwright._schema._errors import ArgumentError, brief
from opwright._schema._shapes import UNKNOWN_RANK, Shape
from opwright.remote import _devices
from opwright.remote._devices import Device
from opwright.remote._errors import RemoteError
from opwright.remote._steps import Call
from opwright.remote._values import Constant, Handle, OwnedHandle

if TYPE_CHECKING:
    from grpc import ChannelCredentials
    from numpy.typing import NDArray

    from opwright.remote._worker import Worker

_ADDRESS = re.compile(r"(?:grpc://)?((?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5}))", re.ASCII)


class Remote(Environment):
    """Runs ops on TensorFlow servers. It needs grpcio, and not TensorFlow.

    A call queues its op and returns. Results stay on the server until `numpy` asks for
    them, and an op's error is raised by the next call that waits for its server.

    Args:
        address: A `tf.distribute.Server`, as "host:port".
        more: Further servers, among which `with_device` chooses.
        credentials: For a server behind a proxy that speaks TLS.
        timeout: The seconds that one request may take. It holds up to 500 ops.
        keep_alive: The seconds of silence after which a server is given up. The
            server waits for `timeout` more before it gives a client up.

    Attributes:
        context_id: The number under which the servers know this client.
        devices: Those of all servers, in the order of the addresses.

    Raises:
        ContextLostError: If a server does not answer.
    """

    _is_elsewhere = "does not belong to this Remote"

    def __init__(
        self,
        address: str,
        *more: str,
        credentials: ChannelCredentials | None = None,
        timeout: float = 300.0,
        keep_alive: float = 60.0,
    ) -> None:
        # Only here, so that importing opwright does not import gRPC.
        from opwright.remote._context import Context
        from opwright.remote._worker import Worker

        addresses = [_checked_address(item) for item in (address, *more)]
        _check_seconds("timeout", timeout)
        _check_seconds("keep_alive", keep_alive)
        self.context_id = int.from_bytes(os.urandom(8)) >> 1 | 1
        self.devices: tuple[Device, ...] = ()
        self._workers: list[Worker] = []
        self._placements: dict[tuple[str, Worker], tuple[Worker, str]] = {}
        abandon = weakref.finalize(self, _abandon, self._workers)
        try:
            for item in addresses:
                context = Context(
                    item, self.context_id, credentials, timeout, keep_alive
                )
                self._add(Worker(context))
        except BaseException:
            abandon()
            raise

    def sync(self) -> None:
        """Waits until every op so far has run.

        Raises:
            RemoteError: If one that this thread called has failed.
        """
        for worker in self._workers:
            worker.wait()

    def close(self) -> None:
        """Waits for the ops so far, and then frees all that the servers hold for this client.

        Raises:
            RemoteError: If an op has failed, and that has not been raised yet.
        """
        if failures := self._finish():
            for other in failures[1:]:
                failures[0].add_note(f"Also: {other}")
            raise failures[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: object
    ) -> None:
        if error is None:
            self.close()
            return
        if isinstance(error, KeyboardInterrupt):
            for worker in self._workers:
                worker.context.close()
            self._finish()
            return
        for failure in self._finish():
            error.add_note(f"Before that: {failure}")

    def __repr__(self) -> str:
        return f"<Remote {', '.join(w.context.address for w in self._workers)}>"

    def _add(self, worker: Worker) -> None:
        twins = [other for other in self._workers if other.task == worker.task]
        self._workers.append(worker)
        self.devices += worker.context.devices
        if twins:
            raise ArgumentError(
                f"The servers at {twins[0].context.address} and "
                f"{worker.context.address} are both {worker.task}. Give each its own "
                "job name or task index."
            )

    def _finish(self) -> list[RemoteError]:
        for worker in self._workers:
            worker.stop()
        return [failure for worker in self._workers for failure in worker.finish()]

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        binding, scope = op._binding, op._scope
        if binding.spec.name == "Const":
            self._place(op, ())
            return (Constant.of(binding),)
        if Remote not in binding.prepared:
            _check_runnable(binding)
            binding.prepared[Remote] = _resources.passes_handles(binding)
        worker, device = self._place(op, inputs)
        if scope._control_inputs:
            # One server runs its ops in order anyway.
            for other in self._workers:
                if other is not worker:
                    other.wait()
        for function in binding.functions:
            worker.register(function)
        op._note_caller(_origin.capture(3))
        is_ours_to_free = False
        if binding.spec.makes_resource:
            binding, is_ours_to_free = _resources.for_running(op)
        sources = [x._value.input_on(worker, x) for x in inputs]
        call = Call(op, binding, sources, device)
        count = call.outputs
        worker.submit(call)
        if is_ours_to_free:
            return [
                (OwnedHandle if dtype is Resource else Handle)(worker, call, index)
                for index, dtype in enumerate(binding.output_dtypes)
            ]
        if count == 1:
            handles = [Handle(worker, call, 0)]
        else:
            handles = [Handle(worker, call, index) for index in range(count)]
        if op._binding.prepared[Remote]:
            _resources.share_owners(binding, inputs, handles)
        return handles

    def _place(
        self, op: Operation, inputs: Sequence[Operand[Any]]
    ) -> tuple[Worker, str]:
        """The server for an op, and the device to ask it for."""
        wanted, near, pinned = op._scope._device, self._workers[0], None
        if len(self._workers) > 1:
            pinned = _home_of_resources(op, inputs)
            homes = (x._value.worker for x in inputs)
            near = pinned or next(filter(None, homes), near)
        placement = self._placements.get((wanted, near))
        if placement is None:
            placement = self._placements[wanted, near] = self._match(op, wanted, near)
        if pinned and placement[0] is not pinned:
            return pinned, pinned.task
        return placement

    def _match(self, op: Operation, wanted: str, near: Worker) -> tuple[Worker, str]:
        for worker in (near, *self._workers):
            for device in worker.context.devices:
                if name := _devices.complete(wanted, device):
                    return worker, name
        names = ", ".join(device.name for device in self.devices)
        hint = " Pass `Remote` the address of each server that is to run ops."
        raise ArgumentError(
            f"{op._binding.spec}: no device matches '{wanted}'. There are: {names}."
            + (
                hint
                if any(part is not None for part in DeviceName.parse(wanted).host)
                else ""
            )
        )

    def _numpy(self, operand: Operand[Any]) -> NDArray[Any]:
        operand._require_elements()
        array: NDArray[Any] = operand._value.to_array(operand).copy()
        return array

    def _static_shape(self, operand: Operand[Any]) -> tuple[int, ...]:
        shape: tuple[int, ...] = operand._value.shape(operand)
        return shape

    def _known_shape(self, operand: Operand[Any]) -> Shape:
        shape: Shape | None = operand._value._shape
        return UNKNOWN_RANK if shape is None else shape

    def _describe(self, operand: Operand[Any]) -> str:
        worker = operand._value.worker
        return f" on {worker.context.address}" if worker else ""


def _abandon(workers: Sequence[Worker]) -> None:
    for worker in workers:
        worker.abandon()


def _checked_address(address: object) -> str:
    match = _ADDRESS.fullmatch(address.strip()) if isinstance(address, str) else None
    if not match or not 0 < int(match[2]) < 2**16:
        raise ArgumentError(
            f"{brief(address)} is not a server's address. Write it as HOST:PORT, such "
            "as 'localhost:2222'."
        )
    return match[1]


def _check_seconds(name: str, value: object) -> None:
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ArgumentError(
            f"Remote, argument '{name}': it must be a positive, finite number of "
            f"seconds, but got {brief(value)}."
        )


def _check_runnable(binding: Binding) -> None:
    spec = binding.spec
    for arg in (*spec.inputs, *spec.outputs):
        if arg.is_ref:
            raise ArgumentError(
                f"{spec} cannot run on a Remote, since '{arg.label}' is a reference. "
                "Build it in an opwright.Graph, or use the op that takes a resource."
            )


def _home_of_resources(op: Operation, inputs: Sequence[Operand[Any]]) -> Worker | None:
    homes: dict[Worker, Operand[Any]] = {
        x._value.worker: x for x in inputs if x.dtype is Resource
    }
    if len(homes) > 1:
        first, second, *_ = homes.values()
        raise ArgumentError(
            f"{op._binding.spec} runs on one server, but takes the resources {first!r} "
            f"and {second!r}. Read one of them first, and pass its value."
        )
    return next(iter(homes), None)
