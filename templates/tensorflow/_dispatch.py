"""Lets other types take over a call, as Keras 2's tensors and extension types do."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from . import _private


class Dispatch:
    """Enters a function among TensorFlow's own, as `tf.load_op_library` does."""

    def __init__(self, function: Any) -> None:
        self._function = function
        _private.add_fallback_dispatch(_private.add_type_dispatch(function))
        self._by_type = getattr(function, _private.TYPE_DISPATCHER).Dispatch
        # Keras 2 stores a call by the function's first name here. The second is what a
        # model holds that was saved with TensorFlow's wrapper, unless that is reserved.
        names, short = [f"user_ops.{function.__module__}"], function.__name__
        if not (_private.exported(short) or short.startswith(("estimator", "keras"))):
            names.append(short)
        _private.export(*names)(function)

    @cached_property
    def _positional(self) -> list[str]:
        return inspect.getfullargspec(self._function).args

    def call(self, arguments: Mapping[str, Any], otherwise: Callable[[], Any]) -> Any:
        """Returns what a handler makes of the arguments, which go by their Python names."""
        keywords = dict(arguments)
        result = self._by_type(tuple(map(keywords.pop, self._positional)), keywords)
        if result is not NotImplemented:
            return result
        try:
            return otherwise()
        except (TypeError, ValueError):
            result = _private.fall_back(self._function, (), dict(arguments))
            if result is _private.NOT_SUPPORTED:
                raise
            return result
