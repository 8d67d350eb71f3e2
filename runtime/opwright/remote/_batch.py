"""Many steps in one request, and the search for the one that failed.

A server that fails an item does not say which. So each step leaves a witness: its first
output, or a marker if it has none. No witness is released until the next step has run.
The last witness that the server still holds is then that of the last step that ran.
"""

from __future__ import annotations

from opwright.remote._context import AMBIGUOUS_CODES, Context
from opwright.remote._errors import ContextLostError, RemoteError
from opwright.remote._steps import Output, Query, Step
from opwright_proto.tensor_pb2 import TensorProto
from opwright_proto.types_pb2 import DT_BOOL

_MOST_STEPS = 500
_MOST_BYTES = 16 * 2**20


class OpIds:
    """Ids for a context's steps. They are reused, as the server cuts them to 32 bits."""

    def __init__(self) -> None:
        self.free: list[int] = []
        self._highest = 0

    def take(self) -> int:
        if self.free:
            return self.free.pop()
        self._highest += 1
        return self._highest


class Batch:
    """Steps of one lane, and releases of any, in their order."""

    def __init__(self, context: Context, ids: OpIds) -> None:
        self._context = context
        self._ids = ids
        self._encoder = context.encoder
        self._items: list[bytes] = []
        self._item_of_last_step = 0
        self._size = 0
        self._steps: list[Step] = []
        # Each with the number of steps before it.
        self._releases: list[tuple[int, Output]] = []
        self._held_back: list[Output] = []

    def accepts(self, step: Step) -> bool:
        if not self._steps:
            return True
        last = self._steps[-1]
        return (
            step.lane is last.lane
            and type(last) is not Query
            and len(self._steps) < _MOST_STEPS
            and self._size + step.size <= _MOST_BYTES
        )

    def add(self, step: Step) -> None:
        if self._steps and not self._steps[-1].outputs:
            self._add_marker(self._steps[-1])
        if step.outputs:
            step.id = self._ids.take()
        self._item_of_last_step = len(self._items)
        self._items.append(step.encode(self._encoder))
        self._steps.append(step)
        self._size += step.size
        if self._held_back:
            self._release_held_back()

    def release(self, output: Output) -> None:
        if self._steps and output[0] is self._steps[-1]:
            self._held_back.append(output)
        elif not output[0].failure:
            self._write_release(output)

    def send(self) -> tuple[list[Step], list[Output]]:
        """Runs the batch, and sets the `failure` of each step that did not run.

        Returns:
            Those steps, and the releases that a later batch has to make up for.
        """
        self._release_held_back()
        if not self._items:
            return [], []
        ran, failure = self._run()
        for step in self._steps:
            step.let_go()
        for step in self._steps[ran:]:
            step.failure = failure
            # After a broken stream the step may yet run, and take its id.
            if step.outputs and not (failure and failure.code in AMBIGUOUS_CODES):
                self._ids.free.append(step.id)
        left = []
        for steps_before, output in self._releases:
            step = output[0]
            if steps_before > ran:
                left.append(output)
            else:
                step.outputs -= 1
                if not step.outputs:
                    self._ids.free.append(step.id)
        return self._steps[ran:], left

    def _run(self) -> tuple[int, RemoteError | None]:
        """How many steps ran, and why the next did not."""
        try:
            responses = self._context.enqueue(self._items).queue_response
        except ContextLostError as loss:
            return 0, loss._again()
        except RemoteError as error:
            return self._blame(error)
        if self._steps and isinstance(query := self._steps[-1], Query):
            query.result = responses[self._item_of_last_step].tensor[0]
        return len(self._steps), None

    def _blame(self, error: RemoteError) -> tuple[int, RemoteError]:
        if not self._steps:
            raise error  # Only a fault of ours can make a release fail.
        try:
            held = self._context.holds([step.id for step in self._steps[:-1]])
        except ContextLostError as loss:
            return 0, loss._again()
        ran = max((n for n, is_held in enumerate(held, 1) if is_held), default=0)
        step = self._steps[ran]
        reason = step.explain(str(error).strip(), error.code)
        message = f"{step.describe()} failed on {self._context.address}: {reason}"
        return ran, RemoteError(message, error.code)

    def _add_marker(self, step: Step) -> None:
        step.id, step.outputs = self._ids.take(), 1
        self._items.append(self._encoder.upload(step.id, _write_marker))
        self._held_back.append((step, 0))

    def _release_held_back(self) -> None:
        while self._held_back:
            self._write_release(self._held_back.pop())

    def _write_release(self, output: Output) -> None:
        self._items.append(self._encoder.release(output[0].id, output[1]))
        self._releases.append((len(self._steps), output))


def _write_marker(tensor: TensorProto) -> None:
    tensor.dtype = DT_BOOL
