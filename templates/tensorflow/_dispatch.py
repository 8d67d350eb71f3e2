"""Lets other types take over a call, as Keras 2's tensors and extension types do."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from . import _private


class Dispatch:
    """Enters a function among TensorFlow's own, as `tf.load_op_library` does.

    Attributes:
        handlers: Those of `dispatch_for_api`, as TensorFlow keeps them up to date.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        _private.add_fallback_dispatch(_private.add_type_dispatch(function))
        self._by_type = getattr(function, _private.TYPE_DISPATCHER).Dispatch
        self.handlers = _private.TYPE_HANDLERS[function]
        # Keras 2 stores a call by the function's first name here. The second is what a
        # model holds that was saved with TensorFlow's wrapper, unless that is reserved.
        names, short = [f"user_ops.{function.__module__}"], function.__name__
        if not (_private.exported(short) or short.startswith(("estimator", "keras"))):
            names.append(short)
        _private.export(*names)(function)

    @cached_property
    def _positional(self) -> list[str]:
        return inspect.getfullargspec(self._function).args

    def by_type(self, arguments: Mapping[str, Any]) -> Any:
        """What a handler makes of the arguments, given by name, or `NotImplemented`."""
        keywords = dict(arguments)
        return self._by_type(tuple(map(keywords.pop, self._positional)), keywords)

    def fall_back(self, arguments: Mapping[str, Any]) -> Any:
        """As `by_type`, for the handlers that get what the op itself has refused."""
        result = _private.fall_back(self._function, (), dict(arguments))
        return NotImplemented if result is _private.NOT_SUPPORTED else result
