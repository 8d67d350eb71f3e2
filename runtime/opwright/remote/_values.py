"""What a `Remote`'s operands hold: a tensor on a server, or a constant still here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from opwright._ir._operand import Operand
from opwright._schema import _dtypes
from opwright._schema._binding import Binding
from opwright._schema._errors import ArgumentError, Misfit
from opwright.remote._errors import RemoteError
from opwright.remote._steps import Input, Output, Query, Step, Upload
from opwright_proto.tensor_pb2 import TensorProto

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._schema._tensors import Tensor
    from opwright.remote._worker import Worker

_MOST_INLINE_BYTES = 1024
# Protobuf's limit, less room for the rest of a request.
_MOST_TENSOR_BYTES = 2**31 - 2**20


class Value:
    """A tensor that any server can be given. A copy, once sent, lives as long as it.

    Attributes:
        worker: The server that made it.
    """

    worker: Worker | None = None
    _copies: dict[Worker, Handle] | None = None

    def input_on(self, worker: Worker, operand: Operand[Any]) -> Input:
        if self._copies is None:
            self._copies = {}
        copy = self._copies.get(worker)
        if copy is None or copy.output[0].failure:
            worker.submit(upload := self._upload(operand))
            fresh = Handle(worker, upload, 0)
            # Another thread may be about to use the copy that it stored meanwhile.
            if self._copies.setdefault(worker, fresh) is copy:
                self._copies[worker] = fresh
        return self._copies[worker].output

    def to_array(self, operand: Operand[Any]) -> NDArray[Any]:
        """Its elements, possibly as a read-only view."""
        raise NotImplementedError

    def shape(self, operand: Operand[Any]) -> tuple[int, ...]:
        raise NotImplementedError

    def _upload(self, operand: Operand[Any]) -> Upload:
        raise NotImplementedError


class Handle(Value):
    """A tensor on a server, which is released when this object dies."""

    worker: Worker
    _shape: tuple[int, ...] | None = None

    def __init__(self, worker: Worker, step: Step, index: int) -> None:
        self.worker = worker
        self.output: Output = (step, index)

    def __del__(self) -> None:
        self.worker.release(self.output)

    def input_on(self, worker: Worker, operand: Operand[Any]) -> Input:
        if worker is self.worker:
            return self.output
        return super().input_on(worker, operand)

    def to_array(self, operand: Operand[Any]) -> NDArray[Any]:
        from opwright._schema.arrays import decode

        array = decode(self._fetch(operand))
        self._shape = array.shape
        return array

    def shape(self, operand: Operand[Any]) -> tuple[int, ...]:
        from opwright._schema.arrays import decode

        if self._shape is None:
            sizes = self.worker.ask(Query("Shape", operand, self.worker.task))
            self._shape = tuple(decode(sizes).tolist())
        return self._shape

    def _upload(self, operand: Operand[Any]) -> Upload:
        proto = self._fetch(operand)
        subject = f"Copying the {operand.dtype} '{operand.name}' from another server"
        return Upload(lambda target: target.CopyFrom(proto), proto.ByteSize(), subject)

    def _fetch(self, operand: Operand[Any]) -> TensorProto:
        worker = self.worker
        proto = worker.ask(Query("Identity", operand, worker.context.cpu.name))
        if proto.dtype != operand.dtype.enum:
            # As on the branch of `Switch` that was not taken.
            raise RemoteError(f"The op gave no value for {operand!r}.", "NOT_FOUND")
        return proto


class OwnedHandle(Handle):
    """The handle of a resource, which lives as long as any value that may hold it."""

    def __init__(self, worker: Worker, step: Step, index: int) -> None:
        super().__init__(worker, step, index)
        self.owners = {_Owner(worker, self.output)}

    def __del__(self) -> None:
        """Its owner releases the tensor, which it needs to free the resource."""


@dataclass(eq=False)
class _Owner:
    worker: Worker
    handle: Output

    def __del__(self) -> None:
        self.worker.free(self.handle)
        self.worker.release(self.handle)


class Constant(Value):
    """The value of a `Const`, which a server sees only once an op takes it."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        array = tensor.to_array()
        self._size = array.nbytes
        if tensor.dtype is _dtypes.String:
            self._size += sum(map(len, array.flat))
        self._inline = b""
        # A kernel may overwrite an inline input, and some then give wrong results
        # (LSTMBlockCellGrad does). Only for a scalar is an upload worth avoiding.
        if not array.ndim and self._size <= _MOST_INLINE_BYTES:
            tensor.write(proto := TensorProto())
            self._inline = proto.SerializeToString()

    @classmethod
    def of(cls, binding: Binding) -> Constant:
        constant: Constant | None = binding.prepared.get(cls)
        if constant is None:
            tensor, dtype = binding.attrs["value"], binding.attrs["dtype"]
            if tensor.dtype is not dtype:
                problem = f"it must be {dtype}, like 'dtype', but got {tensor.dtype}"
                raise binding.spec.error("value", problem)
            try:
                constant = cls(tensor)
            except Misfit as misfit:
                raise binding.spec.error("value", misfit) from None
            # The others have copies on servers, which a shared binding must not pin.
            if constant._inline:
                binding.prepared[cls] = constant
        return constant

    def input_on(self, worker: Worker, operand: Operand[Any]) -> Input:
        return self._inline or super().input_on(worker, operand)

    def to_array(self, operand: Operand[Any]) -> NDArray[Any]:
        return self._tensor.to_array()

    def shape(self, operand: Operand[Any]) -> tuple[int, ...]:
        return self._tensor._shape

    def _upload(self, operand: Operand[Any]) -> Upload:
        if self._size > _MOST_TENSOR_BYTES:
            raise ArgumentError(
                f"{operand!r} has {self._size:,} bytes, and a message holds less than "
                "2 GiB. Send it in parts, and join them with `ops.concat`."
            )
        return Upload(self._tensor.write, self._size, f"Sending '{operand.name}'")
