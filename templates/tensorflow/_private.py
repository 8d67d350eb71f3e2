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
