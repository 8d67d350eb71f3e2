"""Runs an op, or adds it to a graph."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

from . import _types
from ._arguments import Arguments
from ._libraries import Library, lines_of, require_same
from ._private import (
    Failure,
    NeedsConversion,
    context,
    execute,
    public_error,
    record_gradient,
)

__all__ = ["Library", "Op", "load_libraries"]

tf: Any = _types.tf
_Result = TypeVar("_Result")

_flattened = chain.from_iterable
_LOADING = threading.Lock()
_WITH_LIBRARIES: list[Op[Any]] = []


def load_libraries() -> None:
    """Loads this package's op libraries, as `tf.saved_model.load` needs for their ops.

    Calling an op loads its library too.

    Raises:
        FileNotFoundError: If a library is missing.
        RuntimeError: If a library's op is not the one that its wrapper was made for.
    """
    for op in _WITH_LIBRARIES:
        op.load()


class Op(Generic[_Result]):
    """One op.

    Args:
        name: The name that it is registered under.
        signature: Its inputs, outputs and attrs, as the wrapper takes them to be.
        result: The named tuple for its outputs, if it has several.
        labels: The parameters' names that differ from the op's.
        defaults: The defaults that differ from the op's, each a serialized `AttrValue`.
        libraries: What to load, unless TensorFlow has the op already.
    """

    def __init__(
        self,
        name: str,
        signature: str,
        *,
        result: Callable[..., _Result] | None = None,
        labels: Mapping[str, str] | None = None,
        defaults: Mapping[str, bytes] | None = None,
        libraries: Sequence[Library] = (),
    ) -> None:
        self._name, self._signature, self._result = name, signature, result
        self._labels, self._defaults = labels or {}, defaults or {}
        self._libraries = libraries
        self._op_def: Any = None
        # Whether TensorFlow can take the arguments as they come.
        self._is_plain = False
        if libraries:
            _WITH_LIBRARIES.append(self)

    def load(self) -> None:
        with _LOADING:
            if self._op_def is not None:
                return
            if _registered(self._name) is None:
                for library in self._libraries:
                    tf.load_library(library.find(self._name))
            op_def = _registered(self._name)
            if op_def is None:
                raise RuntimeError(self._absence())
            require_same(self._name, lines_of(self._signature), op_def)
            for attr in op_def.attr:
                if attr.name in self._defaults:
                    attr.default_value.ParseFromString(self._defaults[attr.name])
            self._op_def = op_def
            self._is_plain = not (
                self._defaults
                or self._has_references()
                or self._has_attr_of("shape", "tensor", "func")
            )

    def run(
        self, inputs: Sequence[Any], attrs: Mapping[str, Any], name: str | None
    ) -> _Result:
        """Takes the inputs in the op's order, and every attr that they do not imply."""
        if self._is_plain and (current := context()).executing_eagerly():
            try:
                outputs: Any = execute(
                    current, self._name, name, *inputs, *_flattened(attrs.items())
                )
            except Failure as failure:
                raise public_error(failure) from None
            except NeedsConversion:
                outputs = self._convert_and_run(inputs, attrs, name)
        else:
            outputs = self._convert_and_run(inputs, attrs, name)
        result: _Result = outputs if self._result is None else self._result(*outputs)
        return result

    def _convert_and_run(
        self, inputs: Sequence[Any], attrs: Mapping[str, Any], name: str | None
    ) -> Any:
        self.load()
        if not tf.executing_eagerly():
            graph = _graph_of(inputs)
            with graph.as_default(), graph.name_scope(name or self._name) as scope:
                call = Arguments(self._op_def, self._labels, inputs, attrs)
                return self._add_node(graph, call, scope)
        if self._has_references():
            raise RuntimeError(
                f"{self._name} takes or gives a reference, which exists only in a graph."
            )
        call = Arguments(self._op_def, self._labels, inputs, attrs)
        if self._has_attr_of("tensor"):  # Only a node can carry a tensor in an attr.
            return self._run_as_function(call, name)
        current = context()
        current.ensure_initialized()
        try:
            return execute(
                current, self._name, name, *call.inputs, *_flattened(call.attrs.items())
            )
        except Failure as failure:
            raise public_error(failure) from None
        except NeedsConversion as error:
            raise TypeError(
                f"{self._name} cannot run eagerly on these arguments. A tensor from a "
                "graph, or from the trace of a `tf.function`, has no value outside it."
            ) from error

    def _add_node(self, graph: Any, call: Arguments, name: str) -> Any:
        tensors = tf.nest.flatten(call.inputs)
        node = graph.create_op(self._name, tensors, name=name, attrs=call.protos())
        if not self._op_def.output_arg:
            return node
        attrs = {attr.name: node.get_attr(attr.name) for attr in self._op_def.attr}
        flat = tuple(_flattened(attrs.items()))
        record_gradient(self._name, node.inputs, flat, node.outputs)
        rest = iter(node.outputs)
        outputs = [
            next(rest) if length is None else [next(rest) for _ in range(length)]
            for length in map(call.length, self._op_def.output_arg)
        ]
        return outputs if self._result else outputs[0]

    def _run_as_function(self, call: Arguments, name: str | None) -> Any:
        def body(*inputs: Any) -> Any:
            outputs = self._convert_and_run(inputs, call.attrs, name)
            return outputs if self._op_def.output_arg else None

        return tf.function(body, autograph=False)(*call.inputs)

    def _has_references(self) -> bool:
        args = (*self._op_def.input_arg, *self._op_def.output_arg)
        return any(arg.is_ref for arg in args)

    def _has_attr_of(self, *kinds: str) -> bool:
        return any(kind in attr.type for attr in self._op_def.attr for kind in kinds)

    def _absence(self) -> str:
        if not self._libraries:
            return (
                f"{self._name} is not registered in TensorFlow {tf.__version__}. If it "
                "comes from an op library, load that first with `tf.load_library`."
            )
        paths = ", ".join(library.find(self._name) for library in self._libraries)
        return (
            f"{self._name} is not registered by {paths}. Use the library and the "
            "wrappers of one release."
        )


def _registered(name: str) -> Any:
    """A copy of the `OpDef` that TensorFlow has under a name, or None."""
    try:
        return copy.deepcopy(tf.Graph().op_def_for_type(name))
    except tf.errors.NotFoundError:
        return None


def _graph_of(inputs: Sequence[Any]) -> Any:
    """The function being traced; or else the inputs' graph, or the default one."""
    graph = tf.compat.v1.get_default_graph()
    if not graph.building_function:
        for value in tf.nest.flatten(list(inputs)):
            if tf.is_symbolic_tensor(value) or isinstance(value, tf.Variable):
                return getattr(value, "graph", graph)
    return graph
