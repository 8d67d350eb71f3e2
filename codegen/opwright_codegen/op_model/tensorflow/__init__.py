"""The second target: plain functions on `tf.Tensor`, in a package that needs no opwright."""

from opwright_codegen.op_model.tensorflow._groups import (
    group_exports,
    module_endpoints,
    with_function_names,
)
from opwright_codegen.op_model.tensorflow._modules import (
    FunctionModule,
    function_module,
)

__all__ = [
    "FunctionModule",
    "function_module",
    "group_exports",
    "module_endpoints",
    "with_function_names",
]
