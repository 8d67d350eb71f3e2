"""Ops in C++: their registrations, their shape functions, and kernels to fill in."""

from opwright_codegen.op_model.cpp._kernel import Kernel, kernel_of
from opwright_codegen.op_model.cpp._registration import (
    Registration,
    is_registered,
    obstacles,
    registrations_of,
)
from opwright_codegen.op_model.cpp._shape_function import ShapeFunction
from opwright_codegen.op_model.cpp._spelling import comment

__all__ = [
    "Kernel",
    "Registration",
    "ShapeFunction",
    "comment",
    "is_registered",
    "kernel_of",
    "obstacles",
    "registrations_of",
]
