"""The cut-down schemas of the eager service against TensorFlow's descriptors."""

import mmap
from importlib.util import find_spec
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from opwright_proto import (
    eager_service_pb2,
    remote_tensor_handle_pb2,
    tensorflow_server_pb2,
)


def _compiled_schema(stem):
    """From TensorFlow's C++ libraries, since its Python has no eager service."""
    start = FileDescriptorProto(name=f"tensorflow/core/protobuf/{stem}.proto")
    end = FileDescriptorProto(syntax="proto3").SerializeToString()
    folder = Path(find_spec("tensorflow").origin).parent
    for path in sorted(folder.glob("libtensorflow_*.so*"), reverse=True):
        with (
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library,
        ):
            if (at := library.find(start.SerializeToString() + b"\x12")) >= 0:
                return library[at : library.find(end, at)]
    raise LookupError(start.name)


def _fields(messages, prefix=""):
    facts = {}
    for message in messages:
        name = f"{prefix}{message.name}."
        facts |= _fields(message.nested_type, name)
        for field in message.field:
            facts[name + field.name] = (
                field.number,
                field.type,
                field.label,
                field.type_name.split(".")[2:],
                field.HasField("oneof_index"),
            )
    return facts


@pytest.mark.parametrize(
    ("module", "stems"),
    [
        (eager_service_pb2, ["eager_service"]),
        (remote_tensor_handle_pb2, ["remote_tensor_handle"]),
        (tensorflow_server_pb2, ["tensorflow_server", "config"]),
    ],
)
def test_each_of_our_fields_is_tensorflows(module, stems):
    ours, *theirs = (
        _fields(FileDescriptorProto.FromString(schema).message_type)
        for schema in (module.DESCRIPTOR.serialized_pb, *map(_compiled_schema, stems))
    )
    known = {name: facts for fields in theirs for name, facts in fields.items()}
    assert ours
    assert ours == {name: known.get(name) for name in ours}
