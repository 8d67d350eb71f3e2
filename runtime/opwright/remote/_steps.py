"""What a server can be asked to do, and how each is written into a request."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from opwright import _origin

if TYPE_CHECKING:
    from opwright._operation import Operation
    from opwright.remote._errors import RemoteError
    from opwright_proto import eager_service_pb2 as service
    from opwright_proto.function_pb2 import FunctionDef
    from opwright_proto.tensor_pb2 import TensorProto

# A tensor on a server: the step that makes it, and its place among that step's outputs.
Output: TypeAlias = "tuple[Step, int]"
# A scalar constant travels with each op that takes it, as a serialized `TensorProto`.
Input: TypeAlias = "Output | bytes"


class Lane:
    """The steps of one thread on one server, up to the report of a failure.

    After a step fails, the rest of its lane is skipped, as code after a `raise` is.

    Attributes:
        backlog: The weight of the steps since the thread last waited.
    """

    __slots__ = ("backlog", "failure")

    def __init__(self) -> None:
        self.backlog = 0
        self.failure: RemoteError | None = None


class Step:
    """One item for a server. Once queued, only the sending thread changes it.

    Attributes:
        id: The number under which the server keeps the outputs.
        outputs: How many outputs have not been released.
        size: The bytes of a large payload.
        failure: Why it has no outputs, if it failed or was skipped.
    """

    lane: Lane
    id = -1
    outputs = 0
    size = 0
    inputs: Sequence[Input] = ()
    failure: RemoteError | None = None

    def write(self, item: service.QueueItem, cpu: str) -> None:
        """Fills an item for the server whose first CPU is named `cpu`."""
        raise NotImplementedError

    def describe(self) -> str:
        """The subject of the sentence "... failed"."""
        raise NotImplementedError

    def let_go(self) -> None:
        """Frees what only `write` needs, since a step lives as long as its outputs."""
        self.inputs = ()

    def _write_inputs(self, operation: service.Operation, cpu: str) -> None:
        add = operation.op_inputs.add
        for source in self.inputs:
            if isinstance(source, bytes):
                add().tensor.MergeFromString(source)
            else:
                handle = add().remote_handle
                handle.op_id = source[0].id
                handle.output_num = source[1]
                # The server only checks that the device is one of its own.
                handle.device = cpu


class Call(Step):
    """Runs a user's op."""

    def __init__(self, op: Operation, inputs: Sequence[Input], device: str) -> None:
        self.inputs = inputs
        self.outputs = len(op._binding.output_dtypes)
        self._op = op
        self._device = device

    def write(self, item: service.QueueItem, cpu: str) -> None:
        binding, operation = self._op._binding, item.operation
        if template := binding.prepared.get(Call):
            operation.MergeFromString(template)
        else:
            operation.name = binding.spec.name
            binding.write_attrs(operation.attrs)
            binding.prepared[Call] = operation.SerializeToString()
        operation.id = self.id
        operation.device = self._device
        self._write_inputs(operation, cpu)

    def describe(self) -> str:
        op = self._op
        name = "" if op.name == op.type else f" '{op.name}'"
        place = f", called at {_origin.describe(op._origin)}," if op._origin else ""
        return f"{op._binding.spec}{name}{place}"


class Query(Step):
    """Runs an op of one input and one output, whose result comes with the response."""

    result: TensorProto

    def __init__(
        self, op_name: str, source: Output, device: str, subject: str, **types: int
    ) -> None:
        self.inputs = (source,)
        self._op_name = op_name
        self._device = device
        self._subject = subject
        self._types = types

    def write(self, item: service.QueueItem, cpu: str) -> None:
        operation = item.operation
        operation.id = -1
        operation.name = self._op_name
        operation.device = self._device
        for name, enum in self._types.items():
            operation.attrs[name].type = enum  # type: ignore[assignment]
        self._write_inputs(operation, cpu)

    def describe(self) -> str:
        return self._subject


class Upload(Step):
    """Stores a tensor on the server."""

    outputs = 1

    def __init__(
        self, write: Callable[[TensorProto], None], size: int, subject: str
    ) -> None:
        self.size = size
        self._write = write
        self._subject = subject

    def write(self, item: service.QueueItem, cpu: str) -> None:
        item.send_tensor.op_id = self.id
        item.send_tensor.device_name = cpu
        self._write(item.send_tensor.tensors.add())

    def describe(self) -> str:
        return self._subject

    def let_go(self) -> None:
        del self._write


class Registration(Step):
    """Adds a function to the context's library."""

    def __init__(self, definition: FunctionDef) -> None:
        self.size = definition.ByteSize()
        self._name = definition.signature.name
        self._definition = definition

    def write(self, item: service.QueueItem, cpu: str) -> None:
        item.register_function.function_def.CopyFrom(self._definition)

    def describe(self) -> str:
        return f"Registering the function {self._name}"

    def let_go(self) -> None:
        del self._definition
