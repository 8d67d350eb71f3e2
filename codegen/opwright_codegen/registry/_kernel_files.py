"""Writes where ops run, as a source of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from opwright._formats import write_file
from opwright_codegen.registry._documents import BINARY_SUFFIXES
from opwright_codegen.registry._format import format_value
from opwright_codegen.registry._kernels import Kernels, kernels_message
from opwright_codegen.registry._saving import _HEADER
from opwright_proto.op_def_pb2 import OpList

_FIELD: Any = OpList.DESCRIPTOR.fields_by_name["kernels"]


def format_kernels(kernels: Mapping[str, Kernels]) -> str:
    """The text of an OpList, with a line for each op."""
    messages = _op_list(kernels).kernels
    return "".join(f"kernels {format_value(_FIELD, each)}\n" for each in messages)


def save_kernels(path: Path, kernels: Mapping[str, Kernels]) -> None:
    if path.suffix.lower() in BINARY_SUFFIXES:
        write_file(path, _op_list(kernels).SerializeToString(deterministic=True))
    else:
        write_file(path, (_HEADER + format_kernels(kernels)).encode())


def _op_list(kernels: Mapping[str, Kernels]) -> OpList:
    return OpList(kernels=[kernels_message(*item) for item in kernels.items()])
