"""Sources of OpDefs and ApiDefs, and the rules that they must follow."""

from opwright_codegen.registry._arg_builder import ArgDefBuilder
from opwright_codegen.registry._cpp._files import is_cpp
from opwright_codegen.registry._docs import with_tensorflow_docs
from opwright_codegen.registry._documents import (
    TEXT_SUFFIXES,
    Document,
    TextDocument,
    file_error,
    read_message,
)
from opwright_codegen.registry._drift import drift_of, returned_ops
from opwright_codegen.registry._dtypes import REF_OFFSET, dtype_name
from opwright_codegen.registry._entries import Entry, Registry
from opwright_codegen.registry._faults import FieldPath, did_you_mean, quoted
from opwright_codegen.registry._format import (
    format_op,
    format_ops,
    shortest_float32,
    without_prose,
)
from opwright_codegen.registry._handles import STOCK_KINDS, handle_args, handle_kinds
from opwright_codegen.registry._kernel_files import format_kernels, save_kernels
from opwright_codegen.registry._kernels import (
    DEVICES,
    Kernels,
    allowed_dtypes,
    type_attrs,
)
from opwright_codegen.registry._literals import BLANK, STRING
from opwright_codegen.registry._load import load_registry, registry_of
from opwright_codegen.registry._op_builder import OpDefBuilder
from opwright_codegen.registry._rules import ATTR_TYPES, value_faults
from opwright_codegen.registry._saving import add_op, retire_ops, save_ops
from opwright_codegen.registry._shape_rules import OWN_SHAPES, shape_files, shape_rule
from opwright_codegen.registry._sources import excluded_names, is_library, source_files
from opwright_codegen.registry._specs import OpDefError, arg_spec, attr_spec
from opwright_codegen.registry._tensorflow import (
    installed_graph_version,
    interpreter,
    run_script,
)

__all__ = [
    "ATTR_TYPES",
    "BLANK",
    "DEVICES",
    "OWN_SHAPES",
    "REF_OFFSET",
    "STOCK_KINDS",
    "STRING",
    "TEXT_SUFFIXES",
    "ArgDefBuilder",
    "Document",
    "Entry",
    "FieldPath",
    "Kernels",
    "OpDefBuilder",
    "OpDefError",
    "Registry",
    "TextDocument",
    "add_op",
    "allowed_dtypes",
    "arg_spec",
    "attr_spec",
    "did_you_mean",
    "drift_of",
    "dtype_name",
    "excluded_names",
    "file_error",
    "format_kernels",
    "format_op",
    "format_ops",
    "handle_args",
    "handle_kinds",
    "installed_graph_version",
    "interpreter",
    "is_cpp",
    "is_library",
    "load_registry",
    "quoted",
    "read_message",
    "registry_of",
    "retire_ops",
    "returned_ops",
    "run_script",
    "save_kernels",
    "save_ops",
    "shape_files",
    "shape_rule",
    "shortest_float32",
    "source_files",
    "type_attrs",
    "value_faults",
    "with_tensorflow_docs",
    "without_prose",
]
