"""The few ops that the runtime builds by itself. A test holds them to the registry."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, get_args

from opwright._calls._results import ListOutput, NoOutput, OneOutput, Outputs
from opwright._core import _operand
from opwright._schema import _dtypes
from opwright._schema._spec import OpSpec
from opwright_proto.types_pb2 import DataType


def _type_attr(name: str, union: object, default: str = "") -> str:
    allowed = ", ".join(DataType.Name(dtype.enum) for dtype in get_args(union))
    return f"""attr {{
        name: "{name}" type: "type" allowed_values {{ list {{ type: [{allowed}] }} }}
        {default and f"default_value {{ type: {default} }}"}
    }}"""


def _with_default(kind: str, value: str, *names: str) -> str:
    return "".join(
        f'attr {{ name: "{name}" type: "{kind}" default_value {{ {value} }} }}'
        for name in names
    )


def _unary(union: object) -> str:
    return f"""
        input_arg {{ name: "x" type_attr: "T" }}
        output_arg {{ name: "y" type_attr: "T" }}
        {_type_attr("T", union)}"""


def _binary(union: object, output: str = 'name: "z" type_attr: "T"') -> str:
    return f"""
        input_arg {{ name: "x" type_attr: "T" }}
        input_arg {{ name: "y" type_attr: "T" }}
        output_arg {{ {output} }}
        {_type_attr("T", union)}"""


def _attrs(kind: str, *names: str) -> str:
    minimum = "has_minimum: true" if kind == "list(type)" else ""
    return "".join(f'attr {{ name: "{n}" type: "{kind}" {minimum} }}' for n in names)


_STATEFUL = " is_stateful: true"
_OUTPUT_SHAPES = _with_default("list(shape)", "list {}", "output_shapes")
_CALL = f"""
    input_arg {{ name: "args" type_list_attr: "Tin" }}
    output_arg {{ name: "output" type_list_attr: "Tout" }}
    {_attrs("list(type)", "Tin", "Tout")} {_attrs("func", "f")}
    {_with_default("string", 's: ""', "config", "config_proto", "executor_type")}"""
_IF = f"""
    input_arg {{ name: "cond" type_attr: "Tcond" }}
    input_arg {{ name: "input" type_list_attr: "Tin" }}
    output_arg {{ name: "output" type_list_attr: "Tout" }}
    {_attrs("type", "Tcond")} {_attrs("list(type)", "Tin", "Tout")}
    {_attrs("func", "then_branch", "else_branch")} {_OUTPUT_SHAPES}"""
_WHILE = f"""
    input_arg {{ name: "input" type_list_attr: "T" }}
    output_arg {{ name: "output" type_list_attr: "T" }}
    {_attrs("list(type)", "T")} {_attrs("func", "cond", "body")} {_OUTPUT_SHAPES}
    {_with_default("int", "i: 10", "parallel_iterations")}"""
_UPDATE = """
    input_arg { name: "resource" type: DT_RESOURCE }
    input_arg { name: "value" type_attr: "dtype" }
    attr { name: "dtype" type: "type" }
    is_stateful: true """
_COMPARISON = _binary(_dtypes.RealNumber, 'name: "z" type: DT_BOOL')
_LOGICAL = """
    input_arg { name: "x" type: DT_BOOL }
    input_arg { name: "y" type: DT_BOOL }
    output_arg { name: "z" type: DT_BOOL }"""
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask")

DECLARATIONS: Mapping[str, str] = {
    # Constants
    "Const": """
        output_arg { name: "output" type_attr: "dtype" }
        attr { name: "value" type: "tensor" }
        attr { name: "dtype" type: "type" }""",
    "Fill": """
        input_arg { name: "dims" type_attr: "index_type" }
        input_arg { name: "value" type_attr: "T" }
        output_arg { name: "output" type_attr: "T" }
        attr { name: "T" type: "type" }"""
    + _type_attr("index_type", _dtypes.Int32 | _dtypes.Int64, "DT_INT32"),
    # Operators
    "AddV2": _binary(_operand.Arithmetic),
    "Sub": _binary(_operand.Arithmetic),
    "Mul": _binary(_operand.Arithmetic),
    "RealDiv": _binary(_operand.Arithmetic),
    "FloorDiv": _binary(_operand.Arithmetic),
    "FloorMod": _binary(_dtypes.RealNumber),
    "Pow": _binary(_operand.Signed),
    "Neg": _unary(_operand.Signed),
    "BatchMatMulV2": _binary(_operand.Multipliable, 'name: "output" type_attr: "T"')
    + _with_default("bool", "b: false", "adj_x", "adj_y", "grad_x", "grad_y"),
    "Less": _COMPARISON,
    "LessEqual": _COMPARISON,
    "Greater": _COMPARISON,
    "GreaterEqual": _COMPARISON,
    "BitwiseAnd": _binary(_dtypes.Integer),
    "BitwiseOr": _binary(_dtypes.Integer),
    "Invert": _unary(_dtypes.Integer),
    "LogicalAnd": _LOGICAL,
    "LogicalOr": _LOGICAL,
    "LogicalNot": """
        input_arg { name: "x" type: DT_BOOL }
        output_arg { name: "y" type: DT_BOOL }""",
    # Indexing
    "Pack": """
        input_arg { name: "values" type_attr: "T" number_attr: "N" }
        output_arg { name: "output" type_attr: "T" }
        attr { name: "N" type: "int" has_minimum: true minimum: 1 }
        attr { name: "T" type: "type" }"""
    + _with_default("int", "i: 0", "axis"),
    "StridedSlice": """
        input_arg { name: "input" type_attr: "T" }
        input_arg { name: "begin" type_attr: "Index" }
        input_arg { name: "end" type_attr: "Index" }
        input_arg { name: "strides" type_attr: "Index" }
        output_arg { name: "output" type_attr: "T" }
        attr { name: "T" type: "type" }"""
    + _type_attr("Index", _dtypes.Int16 | _dtypes.Int32 | _dtypes.Int64)
    + _with_default("int", "i: 0", *_MASKS, "shrink_axis_mask"),
    # Functions and control flow
    "Placeholder": 'output_arg { name: "output" type_attr: "dtype" }'
    + _attrs("type", "dtype")
    + _with_default("shape", "shape { unknown_rank: true }", "shape"),
    "Identity": """
        input_arg { name: "input" type_attr: "T" }
        output_arg { name: "output" type_attr: "T" }
        attr { name: "T" type: "type" }""",
    "PartitionedCall": _CALL,
    "StatefulPartitionedCall": _CALL
    + _STATEFUL
    + " is_distributed_communication: true",
    "StatelessIf": _IF,
    "If": _IF + _STATEFUL,
    "StatelessWhile": _WHILE,
    "While": _WHILE + _STATEFUL,
    # Variables
    "VarHandleOp": 'output_arg { name: "resource" type: DT_RESOURCE }'
    + _with_default("string", 's: ""', "container", "shared_name", "debug_name")
    + _attrs("type", "dtype")
    + _attrs("shape", "shape")
    + _with_default("list(string)", "list {}", "allowed_devices")
    + _STATEFUL,
    "ReadVariableOp": """
        input_arg { name: "resource" type: DT_RESOURCE }
        output_arg { name: "value" type_attr: "dtype" }
        attr { name: "dtype" type: "type" }
        is_stateful: true""",
    "AssignVariableOp": _UPDATE + _with_default("bool", "b: false", "validate_shape"),
    "AssignAddVariableOp": _UPDATE,
    "AssignSubVariableOp": _UPDATE,
    "DestroyResourceOp": 'input_arg { name: "resource" type: DT_RESOURCE }'
    + _with_default("bool", "b: true", "ignore_lookup_error")
    + _STATEFUL,
}


@cache
def get(name: str) -> Any:
    """An op class for a declared op, to pass to `build`."""
    return op_class_for(OpSpec(f'name: "{name}" {DECLARATIONS[name]}'))


def op_class_for(spec: OpSpec) -> Any:
    """An op class with no factory or options, for an op with no wrapper at hand."""
    base: type
    if len(spec.outputs) == 1:
        base = ListOutput if spec.outputs[0].is_list else OneOutput
    else:
        base = Outputs if spec.outputs else NoOutput
    bases = (base, tuple) if issubclass(base, Outputs) else (base,)
    return type(
        spec.name, bases, {"OP_NAME": spec.name, "_spec": spec, "__slots__": ()}
    )
