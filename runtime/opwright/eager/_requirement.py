"""Says what to install where TensorFlow is missing, or is one that we cannot count on."""

import warnings
from functools import cache

OLDEST, NEWEST = (2, 15), (2, 22)
# What `_adapter` takes from each module under tensorflow.python.
PRIVATE_NAMES = {
    "autograph.core.config": "CONVERSION_RULES",
    "autograph.core.config_lib": "Action",
    "client.session": "Session._call_tf_sessionrun Session._extend_graph",
    "client.pywrap_tf_session": """
        TF_DeleteImportGraphDefResults TF_DeleteLibraryHandle TF_LoadLibrary
        TF_GraphImportGraphDefWithResults TF_ImportGraphDefOptionsAddInputMapping
        TF_ImportGraphDefOptionsRemapControlDependency
        TF_ImportGraphDefOptionsSetValidateColocationConstraints""",
    "data.ops.dataset_ops": "DatasetV2._flat_shapes DatasetV2._flat_types",
    "eager.context": """
        _context context Context.add_function_def Context.config
        Context.ensure_initialized
        Context.function_call_options Context.has_function Context.remove_function""",
    "eager.core": "_FallbackException _NotOkStatusException _status_to_exception",
    "eager.execute": "execute must_record_gradient record_gradient",
    "framework.c_api_util": "ScopedTFImportGraphDefOptions tf_buffer",
    "framework.composite_tensor": "CompositeTensor._convert_variables_to_tensors",
    "framework.composite_tensor_gradient": "CompositeTensorGradient",
    "framework.kernels": "get_registered_kernels_for_op",
    "framework.op_callbacks": "invoke_op_callbacks should_invoke_op_callbacks",
    "framework.op_def_registry": "get",
    "framework.ops": """
        EagerTensor._datatype_enum Graph._add_new_tf_operations Graph._is_function
        Graph._mutation_lock SymbolicTensor._as_tf_output _gradient_registry""",
    "framework.type_spec": "BatchableTypeSpec",
    "ops.handle_data_util": "create_handle_data set_handle_data",
    "ops.resource_variable_ops": "ResourceVariable",
    "pywrap_tfe": "TFE_Py_FastPathExecute TFE_Py_TapeSetPossibleGradientTypes",
    "saved_model.nested_structure_coder": "register_codec",
}


def require_tensorflow(user: str) -> None:
    try:
        import tensorflow
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
        raise ModuleNotFoundError(
            f"opwright.{user} runs ops in TensorFlow, which is not installed. "
            "Install it with: pip install 'opwright[tensorflow]'",
            name=error.name,
        ) from None
    _vet(tensorflow.__version__)


@cache
def _vet(version: str) -> None:
    from pkgutil import resolve_name

    tested = "TensorFlow {}.{} to {}.{}".format(*OLDEST, *NEWEST)
    for module, names in PRIVATE_NAMES.items():
        for name in names.split():
            try:
                resolve_name(f"tensorflow.python.{module}:{name}")
            except (ImportError, AttributeError) as error:
                raise ImportError(
                    f"opwright needs tensorflow.python.{module}.{name}, which TensorFlow "
                    f"{version} lacks. Install {tested}, or upgrade opwright."
                ) from error
    if tuple(map(int, version.split(".")[:2])) > NEWEST:
        warnings.warn(
            f"opwright was tested with {tested}, and this is {version}. Upgrade "
            "opwright if an op misbehaves.",
            stacklevel=1,
        )
