"""Loads an op, and chooses the way to run it."""

from __future__ import annotations

import copy
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any, Generic, TypeVar

from . import _types
from ._arguments import Arguments, Parameters
from ._calls import add_node, call_function, convert_and_run, flattened
from ._dispatch import Dispatch
from ._implementations import Implementation
from ._libraries import Library, lines_of, load_for, require_same
from ._private import (
    Failure,
    NeedsConversion,
    context,
    execute,
    kernels_of,
    public_error,
)

__all__ = ["Implementation", "Library", "Op", "load_libraries"]

tf: Any = _types.tf
_Result = TypeVar("_Result")
_Function = TypeVar("_Function")

# A project's loader may call an op.
_LOADING = threading.RLock()
_WITH_LIBRARIES: list[Op[Any]] = []
# The place of each library whose failure to load has had its warning.
_REPORTED: set[str] = set()


def load_libraries() -> None:
    """Loads this package's op libraries, as `tf.saved_model.load` needs for their ops.

    Calling an op loads its library too. No Python function can stand in for an op of a
    saved model, so this raises even where a call would use one. It first loads every
    library that it can.

    Raises:
        FileNotFoundError: If a library is missing.
        RuntimeError: If a library's op is not the one that its wrapper was made for.
    """
    errors: list[Exception] = []
    for op in _WITH_LIBRARIES:
        try:
            op.load()
        except Exception as error:  # A project's loader can raise anything.
            errors.append(error)
    if errors:
        raise errors[0]


class Op(Generic[_Result]):
    """One op.

    Args:
        name: The name that it is registered under.
        signature: Its inputs, outputs and attrs, as the wrapper takes them to be.
        result: The named tuple for its outputs, if it has several.
        labels: The parameters' names that differ from the op's.
        defaults: The defaults that differ from the op's, each a serialized `AttrValue`.
        libraries: Those that may hold it, unless TensorFlow has the op already.
        implementation: Where to look for a function that does the op's work.
        op_def: The `OpDef` that a call of that function is held to, as text.
    """

    _dispatch: Dispatch

    def __init__(
        self,
        name: str,
        signature: str,
        *,
        result: Callable[..., _Result] | None = None,
        labels: Mapping[str, str] | None = None,
        defaults: Mapping[str, bytes] | None = None,
        libraries: Sequence[Library] = (),
        implementation: Implementation | None = None,
        op_def: str = "",
    ) -> None:
        self._name, self._signature, self._result = name, signature, result
        self._labels, self._defaults = labels or {}, defaults or {}
        self._libraries = libraries
        self._implementation, self._op_def = implementation, op_def
        # Those of the registered op, once calls go to its kernel.
        self._parameters: Parameters | None = None
        self._uses_function = False
        # Whether TensorFlow can take the arguments as they come.
        self._is_plain = False
        if libraries:
            _WITH_LIBRARIES.append(self)

    def load(self) -> Parameters:
        """Loads the op's library, and holds the registered op against the signature."""
        with _LOADING:
            if self._parameters is None and (failures := self._load_library()):
                raise next(iter(failures.values()))
            return self._parameters or self._use_kernel()

    def wrapper(self, function: _Function) -> _Function:
        """Marks the function that users call, and returns that very function."""
        vars(function)["autograph_info__"] = None  # `tf.function` need not rewrite it.
        self._dispatch = Dispatch(function)
        return function

    def run(
        self, inputs: Sequence[Any], attrs: Mapping[str, Any], name: str | None
    ) -> _Result:
        """Takes the inputs in the op's order, and every attr that they do not imply."""
        parameters = self._parameters or self._choose()
        current = context()
        if self._is_plain and parameters and current.executing_eagerly():
            try:
                outputs = execute(
                    current, self._name, name, *inputs, *flattened(attrs.items())
                )
            except NeedsConversion:
                pass
            except Failure as failure:
                Arguments(parameters, inputs, attrs)  # Names an argument at fault.
                raise public_error(failure) from None
            except (TypeError, ValueError):
                Arguments(parameters, inputs, attrs)
                raise
            else:
                named = self._result
                result: _Result = outputs if named is None else named(*outputs)
                return result
        if self._dispatch.handlers:
            result = self._dispatch.by_type(self._arguments(inputs, attrs, name))
            if result is not NotImplemented:
                return result
        try:
            if parameters is None:
                return self.run_function(inputs, attrs, name)
            run = convert_and_run if current.executing_eagerly() else add_node
            return self._named(run(parameters, inputs, attrs, name))
        except (TypeError, ValueError):
            result = self._dispatch.fall_back(self._arguments(inputs, attrs, name))
            if result is NotImplemented:
                raise
            return result

    def run_function(
        self, inputs: Sequence[Any], attrs: Mapping[str, Any], name: str | None
    ) -> _Result:
        """As `run`, but by the op's Python function, even where it has a kernel."""
        function = self._function()
        if function is None:
            raise RuntimeError(f"{self._name} has no Python function.")
        return self._named(call_function(function, self._declared, inputs, attrs, name))

    def _arguments(
        self, inputs: Sequence[Any], attrs: Mapping[str, Any], name: str | None
    ) -> dict[str, Any]:
        parameters = self._parameters or self._declared
        return {**parameters.by_label(inputs, attrs), "name": name}

    def _named(self, outputs: Any) -> _Result:
        result: _Result = outputs if self._result is None else self._result(*outputs)
        return result

    def _function(self) -> Implementation | None:
        place = self._implementation
        return place if place and place.find() else None

    def _choose(self) -> Parameters | None:
        """The registered op's parameters, or None if calls go to the function."""
        if self._uses_function:
            return None
        with _LOADING:
            failures = self._load_library()
        if (self._libraries and not failures) or not self._function():
            if failures:
                raise next(iter(failures.values()))
            return self._use_kernel()
        for place, error in failures.items():
            if place not in _REPORTED:
                warnings.warn(
                    f"{self._name} runs as the Python function {self._implementation}, "
                    f"and no other op that needs {place} will warn. "
                    f"{type(error).__name__}: {error}",
                    RuntimeWarning,
                    stacklevel=4,
                )
                _REPORTED.add(place)
        self._uses_function = True
        return None

    def _load_library(self) -> dict[str, Exception]:
        if not self._libraries:
            return {}
        return load_for(
            self._name,
            self._name,
            self._libraries,
            is_registered=lambda: _registered(self._name) is not None,
            has_kernel=lambda: bool(kernels_of(self._name).kernel),
            load_file=tf.load_library,
        )

    def _use_kernel(self) -> Parameters:
        op_def = _registered(self._name)
        if op_def is None:
            function = self._implementation
            raise RuntimeError(
                f"{self._name} is not registered in TensorFlow {tf.__version__}. If it "
                "comes from an op library, load that first with `tf.load_library`."
                + (f" Or define the function {function}." if function else "")
            )
        require_same(self._name, lines_of(self._signature), op_def)
        parameters = self._parameters_of(op_def)
        is_heavy = parameters.kinds & {"tensor", "func"} or parameters.has_references
        self._is_plain = not (is_heavy or self._defaults)
        self._parameters = parameters
        return parameters

    @cached_property
    def _declared(self) -> Parameters:
        """The parameters of the op as the registry has it."""
        empty = tf.compat.v1.GraphDef().library.function.add().signature
        # By name, since a user's type checker may have no types for protobuf.
        parse = import_module("google.protobuf.text_format").Parse
        return self._parameters_of(parse(self._op_def, empty, allow_unknown_field=True))

    def _parameters_of(self, op_def: Any) -> Parameters:
        for attr in op_def.attr:
            if attr.name in self._defaults:
                attr.default_value.ParseFromString(self._defaults[attr.name])
        return Parameters(op_def, self._labels)


def _registered(name: str) -> Any:
    """A copy of the `OpDef` that TensorFlow has under a name, or None."""
    try:
        return copy.deepcopy(tf.Graph().op_def_for_type(name))
    except RuntimeError:
        return None
