"""The queue for one server, and the thread that sends it.

Callers only ever put things in the queue, which is safe from any thread, from `__del__`
and under Ctrl-C. The sending thread alone knows what the server has been told.
"""

from __future__ import annotations

import atexit
import threading
import time
import warnings
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakSet

from opwright._ir._function import Function
from opwright.remote._batch import Batch, OpIds
from opwright.remote._context import Context
from opwright.remote._devices import task_of
from opwright.remote._errors import ContextLostError, RemoteError
from opwright.remote._steps import Destruction, Lane, Output, Query, Registration, Step
from opwright_proto.tensor_pb2 import TensorProto

# How long a batch that nobody waits for stays open for more steps.
_LINGER_SECONDS = 0.002
# A caller waits after 4,096 ops or 64 MiB, so that the queue cannot grow for ever.
_MOST_BACKLOG = 64 * 2**20
_WEIGHT_OF_A_STEP = _MOST_BACKLOG // 4096
_STOP = object()

_workers: WeakSet[Worker] = WeakSet()


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.lane = Lane()


class Worker:
    """One server of a `Remote`.

    Attributes:
        task: The start of its devices' names.
        release: Frees an `Output` on the server, after the steps queued so far.
    """

    def __init__(self, context: Context) -> None:
        self.context = context
        self.task = task_of(context.cpu)
        # Steps, outputs to release, locks that a caller waits on, and `_STOP`.
        self._queue: SimpleQueue[Any] = SimpleQueue()
        self.release = self._queue.put
        self._caller = _PerThread()
        self._functions: dict[str, Registration] = {}
        self._unreported: dict[Lane, RemoteError] = {}
        self._ids = OpIds()
        self._batch = Batch(context, self._ids)
        self._has_failed = self._is_abandoned = False
        self._thread = threading.Thread(
            target=self._serve, name=f"opwright sender {context.address}", daemon=True
        )
        self._thread.start()
        _workers.add(self)

    def submit(self, step: Step) -> None:
        lane = step.lane = self._caller.lane
        if lane.backlog >= _MOST_BACKLOG or self.context.loss:
            self.wait()
        lane.backlog += _WEIGHT_OF_A_STEP + step.size
        self._queue.put(step)

    def free(self, handle: Output) -> None:
        """Destroys a resource after the steps queued so far. It never waits."""
        self._queue.put(Destruction(handle))

    def register(self, function: Function) -> None:
        for name, definition in function._definitions.items():
            if name not in self._functions or self._functions[name].failure:
                self.submit(step := Registration(definition))
                self._functions[name] = step

    def ask(self, query: Query) -> TensorProto:
        self.submit(query)
        self.wait()
        return query.result

    def wait(self) -> None:
        """Waits for all that is queued, and raises this thread's first failure."""
        done = threading.Lock()
        done.acquire()
        self._queue.put(done)
        # Each request has a deadline, so only a thread that has gone could hang us.
        while self._thread.is_alive() and not done.acquire(timeout=1):
            pass
        lane = self._caller.lane
        lane.backlog = 0
        if lane.failure:
            self._caller.lane = Lane()
            self._unreported.pop(lane, None)
            raise lane.failure._again()
        if self.context.loss:
            raise self.context.loss._again()
        if not self._thread.is_alive():
            raise ContextLostError(
                "A Remote does not survive a fork. Make a new one in this process."
            )

    def stop(self) -> None:
        """Has what is queued sent, and the context closed. It does not wait."""
        self._queue.put(_STOP)

    def abandon(self) -> None:
        """Stops for a `Remote` that was never closed, so that failures can only warn."""
        self._is_abandoned = True
        self.stop()

    def finish(self) -> list[RemoteError]:
        """Stops, waits, and gives the failures that no thread has been told of."""
        self.stop()
        self._thread.join()
        return self._take_failures()

    def _take_failures(self) -> list[RemoteError]:
        failures, self._unreported = self._unreported, {}
        return [failure._again() for failure in failures.values()]

    def _serve(self) -> None:
        try:
            while self._serve_until_idle():
                pass
        finally:
            self.context.close()
        for failure in self._take_failures() if self._is_abandoned else ():
            warnings.warn(str(failure), RuntimeWarning, stacklevel=1)

    def _serve_until_idle(self) -> bool:
        """Takes items until it has sent a batch. False means that it is to stop."""
        item = self._queue.get()
        due = time.monotonic() + _LINGER_SECONDS
        while True:
            if type(item) is tuple:
                self._batch.release(item)
            elif isinstance(item, Step):
                self._add(item)
            else:
                self._send()
                if item is not _STOP:
                    item.release()
                return item is not _STOP
            try:
                if self._queue.empty():
                    item = self._queue.get(timeout=max(due - time.monotonic(), 0))
                else:
                    item = self._queue.get()
            except Empty:
                self._send()
                return True

    def _add(self, step: Step) -> None:
        if not self._batch.accepts(step):
            self._send()
        if self._has_failed and (failure := _reason_to_skip(step)):
            # Earlier steps of its lane come first, and so does their failure.
            self._send()
            step.failure = step.lane.failure or failure
            step.let_go()
            self._fail(step, step.failure)
        else:
            self._batch.add(step)

    def _send(self) -> None:
        while True:
            batch, self._batch = self._batch, Batch(self.context, self._ids)
            failed, releases = batch.send()
            if failed and failed[0].failure:
                self._fail(failed[0], failed[0].failure)
            if not releases or self.context.loss:
                return
            for output in releases:
                self._batch.release(output)

    def _fail(self, step: Step, failure: RemoteError) -> None:
        self._has_failed = True
        # A resource that cannot be freed was never made, or went with its context.
        if not step.lane.failure and not isinstance(step, Destruction):
            step.lane.failure = self._unreported[step.lane] = failure


def _reason_to_skip(step: Step) -> RemoteError | None:
    failures = (x[0].failure for x in step.inputs if not isinstance(x, bytes))
    return step.lane.failure or next(filter(None, failures), None)


@atexit.register
def _finish_all() -> None:
    """Sends the last ops of a program that never closed its `Remote`."""
    for worker in list(_workers):
        worker.abandon()
        worker.finish()
