"""Serializes the items of `Enqueue` requests.

Each item is a whole request by itself. Protobuf merges messages whose bytes are joined,
so the request for a batch is its items, joined.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from opwright._schema._binding import Binding
from opwright_proto.eager_service_pb2 import EnqueueRequest, Operation
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.tensor_pb2 import TensorProto
from opwright_proto.types_pb2 import DT_INT64, DataType

# An operation's id and a place among its outputs, or a serialized `TensorProto`.
Source: TypeAlias = tuple[int, int] | bytes

# An operation with this id leaves nothing on the server, and answers with its outputs.
_INLINE = -1
# Ids are reused, so a loop needs the same items again and again. Small ones are cached.
_MOST_CACHED_ITEMS = 1024
_MOST_CACHED_SOURCES = 8
_MOST_CACHED_TEMPLATE_BYTES = 1024


class Encoder:
    """The items for one context, on a server whose first CPU is named `cpu`."""

    def __init__(self, context_id: int, cpu: str) -> None:
        self._context_id = context_id
        self._cpu = cpu
        cached = lru_cache(_MOST_CACHED_ITEMS)
        self._small_operation = cached(self._operation)
        self.query = cached(self._query)
        self.release = cached(self._release)

    def call(
        self, binding: Binding, op_id: int, device: str, sources: list[Source]
    ) -> bytes:
        template = binding.prepared.get(Encoder)
        if template is None:
            operation = Operation(name=binding.spec.name)
            binding.write_attrs(operation.attrs)
            template = binding.prepared[Encoder] = operation.SerializeToString()
        if (
            len(sources) <= _MOST_CACHED_SOURCES
            and len(template) <= _MOST_CACHED_TEMPLATE_BYTES
        ):
            return self._small_operation(template, op_id, device, *sources)
        return self._operation(template, op_id, device, *sources)

    def probe(self, op_id: int) -> bytes:
        """An item that fails unless the server has an operation's first output."""
        template = Operation(name="Rank").SerializeToString()
        return self._operation(template, _INLINE, "", (op_id, 0))

    def destruction(self, op_id: int, index: int) -> bytes:
        operation = Operation(name="DestroyResourceOp")
        operation.attrs["ignore_lookup_error"].b = True
        template = operation.SerializeToString()
        return self._operation(template, _INLINE, "", (op_id, index))

    def upload(self, op_id: int, write: Callable[[TensorProto], None]) -> bytes:
        request = EnqueueRequest(context_id=self._context_id)
        upload = request.queue.add().send_tensor
        upload.op_id, upload.device_name = op_id, self._cpu
        write(upload.tensors.add())
        return request.SerializeToString()

    def registration(self, definition: FunctionDef) -> bytes:
        request = EnqueueRequest(context_id=self._context_id)
        request.queue.add().register_function.function_def.CopyFrom(definition)
        return request.SerializeToString()

    def _query(
        self, op_name: str, dtype: DataType, device: str, op_id: int, index: int
    ) -> bytes:
        operation = Operation(name=op_name)
        operation.attrs["T"].type = dtype
        if op_name == "Shape":
            operation.attrs["out_type"].type = DT_INT64
        template = operation.SerializeToString()
        return self._operation(template, _INLINE, device, (op_id, index))

    def _release(self, op_id: int, index: int) -> bytes:
        request = EnqueueRequest(context_id=self._context_id)
        handle = request.queue.add().handle_to_decref
        handle.op_id, handle.output_num = op_id, index
        return request.SerializeToString()

    def _operation(
        self, template: bytes, op_id: int, device: str, *sources: Source
    ) -> bytes:
        request = EnqueueRequest(context_id=self._context_id)
        operation = request.queue.add().operation
        operation.MergeFromString(template)
        operation.id, operation.device = op_id, device
        add_input = operation.op_inputs.add
        for source in sources:
            if isinstance(source, bytes):
                add_input().tensor.MergeFromString(source)
            else:
                handle = add_input().remote_handle
                handle.op_id, handle.output_num = source
                # The server only checks that the device is one of its own.
                handle.device = self._cpu
        return request.SerializeToString()
