"""The calls for which TensorFlow has no public name. Its own wrappers use them too."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ._types import tf


def _find(module: str, name: str) -> Any:
    try:
        return getattr(import_module(f"tensorflow.python.{module}"), name)
    except (ImportError, AttributeError) as error:
        version = vars(tf)["__version__"]
        raise ImportError(
            f"{__package__} needs tensorflow.python.{module}.{name}, which TensorFlow "
            f"{version} lacks. Upgrade the package, or install an earlier TensorFlow."
        ) from error


context = _find("eager.context", "context")
execute = _find("pywrap_tfe", "TFE_Py_FastPathExecute")
is_recording = _find("eager.execute", "must_record_gradient")
record_gradient = _find("eager.backprop", "record_gradient")
NeedsConversion = _find("eager.core", "_FallbackException")
Failure = _find("eager.core", "_NotOkStatusException")
public_error = _find("eager.core", "_status_to_exception")
convert = _find("autograph.impl.api", "tf_convert")
autograph_status = _find("autograph.core.ag_ctx", "control_status_ctx")
kernels_of = _find("framework.kernels", "get_registered_kernels_for_op")
has_callbacks = _find("framework.op_callbacks", "should_invoke_op_callbacks")
invoke_callbacks = _find("framework.op_callbacks", "invoke_op_callbacks")
add_type_dispatch = _find("util.dispatch", "add_type_based_api_dispatcher")
add_fallback_dispatch = _find("util.dispatch", "add_fallback_dispatch_list")
fall_back = _find("util.dispatch", "dispatch")
TYPE_DISPATCHER = _find("util.dispatch", "TYPE_BASED_DISPATCH_ATTR")
TYPE_HANDLERS = _find("util.dispatch", "_TYPE_BASED_DISPATCH_SIGNATURES")
NOT_SUPPORTED = _find("util.dispatch", "OpDispatcher").NOT_SUPPORTED
export = _find("util.tf_export", "tf_export")
exported = _find("util.tf_export", "get_symbol_from_name")
