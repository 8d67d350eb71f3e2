"""Our schemas against the descriptors of the installed TensorFlow."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest
from google.protobuf import descriptor_pool

import opwright_proto

MODULES = [
    module.name
    for module in pkgutil.walk_packages(opwright_proto.__path__, "opwright_proto.")
    if module.name.endswith("_pb2")
]
FILES = [import_module(name).DESCRIPTOR for name in MODULES]

# What we add to TensorFlow's messages, under numbers that it will not reach.
ADDED = {"ApiDefs.in_arg", "ApiDefs.out_arg", "ApiDefs.attr", "ApiDefs.whole_folder"}
ADDED |= {"ApiDef.alias", "ApiDef.without_kernel", "OpList.kernels"}
ADDED |= {"ApiDef.known_as", "ApiDef.has_gradient_rule", "ApiDef.cpu_failure"}
ADDED |= {"ApiDef.Arg.handle"}
OUR_MESSAGES = {"OpKernels", "Recurring", "Failure"}
# These serve the eager service. They are cut down, and its tests cover them.
SERVER_MESSAGES = {"ServerDef", "ClusterDef", "JobDef", "ConfigProto"}


def _with_nested(messages):
    for message in messages:
        if message.name not in OUR_MESSAGES:
            yield message
            yield from _with_nested(message.nested_types)


MIRRORS = [
    file
    for file in FILES
    if file.package == "opwright"
    and SERVER_MESSAGES.isdisjoint(file.message_types_by_name)
]
MESSAGES = [
    m for file in MIRRORS for m in _with_nested(file.message_types_by_name.values())
]
ENUMS = [
    enum
    for owner in (*MIRRORS, *MESSAGES)
    for enum in owner.enum_types_by_name.values()
]


def _short_name(descriptor):
    return descriptor and descriptor.full_name.partition(".")[2]


def _facts(field):
    return (
        field.number,
        field.type,
        field.is_repeated,
        field.is_packed,
        field.has_presence,
        _short_name(field.message_type or field.enum_type),
        _short_name(field.containing_oneof),
    )


@pytest.fixture(scope="module")
def theirs():
    import_module("tensorflow")
    import_module("tensorflow.core.framework.api_def_pb2")
    import_module("tensorflow.core.protobuf.tensor_bundle_pb2")
    import_module("tensorflow.python.training.checkpoint_state_pb2")
    return descriptor_pool.Default()


def test_every_field_is_tensorflows(theirs):
    ours, expected = {}, {}
    for message in MESSAGES:
        twin = theirs.FindMessageTypeByName(f"tensorflow.{_short_name(message)}")
        ours |= {_short_name(field): _facts(field) for field in message.fields}
        expected |= {_short_name(field): _facts(field) for field in twin.fields}
    assert {"OpDef.ArgDef.is_ref", "ApiDef.arg_order", "GraphDef.node"} <= ours.keys()
    for name in ADDED:
        number, *_ = ours.pop(name)
        assert number > 1000
    assert ours == expected


@pytest.mark.parametrize("enum", ENUMS, ids=_short_name)
def test_every_enum_value_is_tensorflows(theirs, enum):
    twin = theirs.FindEnumTypeByName(f"tensorflow.{_short_name(enum)}")
    assert {value.name: value.number for value in enum.values} == {
        value.name: value.number for value in twin.values
    }


@pytest.mark.parametrize(
    "order",
    [[*MODULES, "tensorflow"], ["tensorflow", *MODULES]],
    ids=["ours first", "theirs first"],
)
def test_both_load_in_one_process(order):
    script = f"""
import {", ".join(order)}
ours = opwright_proto.graph_pb2.GraphDef(node=[{{"name": "n"}}])
print(tensorflow.compat.v1.GraphDef.FromString(ours.SerializeToString()).node[0].name)
"""
    child = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )
    assert child.stdout == "n\n", child.stderr
