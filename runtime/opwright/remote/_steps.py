"""What a server can be asked to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from opwright._ir._kernels import with_kernel_advice
from opwright._schema import _origin

if TYPE_CHECKING:
    from opwright._ir._operand import Operand
    from opwright._ir._operation import Operation
    from opwright._schema._binding import Binding
    from opwright.remote._encoder import Encoder
    from opwright.remote._errors import RemoteError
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

    def encode(self, encoder: Encoder) -> bytes:
        raise NotImplementedError

    def describe(self) -> str:
        """The subject of the sentence "... failed"."""
        raise NotImplementedError

    def explain(self, message: str, code: str) -> str:
        """The server's message, with whatever we know of its cause."""
        return message

    def let_go(self) -> None:
        """Frees what only `encode` needs, since a step lives as long as its outputs."""
        self.inputs = ()


class Call(Step):
    """Runs a user's op."""

    def __init__(
        self, op: Operation, binding: Binding, inputs: Sequence[Input], device: str
    ) -> None:
        self.inputs = inputs
        self.outputs = len(binding.output_dtypes)
        self._op = op
        self._binding = binding
        self._device = device

    def encode(self, encoder: Encoder) -> bytes:
        sources = [x if isinstance(x, bytes) else (x[0].id, x[1]) for x in self.inputs]
        return encoder.call(self._binding, self.id, self._device, sources)

    def describe(self) -> str:
        op = self._op
        name = "" if op.name == op.type else f" '{op.name}'"
        place = f", called at {_origin.describe(op._origin)}," if op._origin else ""
        return f"{op._binding.spec}{name}{place}"

    def explain(self, message: str, code: str) -> str:
        may_lack_kernel = code in ("NOT_FOUND", "INVALID_ARGUMENT")
        return with_kernel_advice(self._op, message) if may_lack_kernel else message


class Destruction(Step):
    """Frees a resource. Nobody waits for it, so it has a lane of its own."""

    inputs: Sequence[Output]

    def __init__(self, handle: Output) -> None:
        self.inputs = (handle,)
        self.lane = Lane()

    def encode(self, encoder: Encoder) -> bytes:
        step, index = self.inputs[0]
        return encoder.destruction(step.id, index)

    def describe(self) -> str:
        return "Freeing a resource"


class Query(Step):
    """Asks for an operand's value or shape, which comes with the response."""

    inputs: Sequence[Output]
    result: TensorProto

    def __init__(
        self, op_name: Literal["Identity", "Shape"], operand: Operand[Any], device: str
    ) -> None:
        self.inputs = (operand._value.output,)
        self._op_name = op_name
        self._operand = operand
        self._device = device

    def encode(self, encoder: Encoder) -> bytes:
        step, index = self.inputs[0]
        dtype = self._operand.dtype.enum
        return encoder.query(self._op_name, dtype, self._device, step.id, index)

    def describe(self) -> str:
        return f"Fetching '{self._operand.name}'"


class Upload(Step):
    """Stores a tensor on the server."""

    outputs = 1

    def __init__(
        self, write: Callable[[TensorProto], None], size: int, subject: str
    ) -> None:
        self.size = size
        self._write = write
        self._subject = subject

    def encode(self, encoder: Encoder) -> bytes:
        return encoder.upload(self.id, self._write)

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

    def encode(self, encoder: Encoder) -> bytes:
        return encoder.registration(self._definition)

    def describe(self) -> str:
        return f"Registering the function {self._name}"

    def let_go(self) -> None:
        del self._definition
