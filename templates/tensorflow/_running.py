"""Runs an op, or adds it to a graph."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Generic, TypeVar

from . import _types
from ._arguments import Arguments, Parameters
from ._libraries import Library, absence, lines_of, require_same
from ._private import (
    Failure,
    NeedsConversion,
    context,
    execute,
    is_recording,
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
        self._parameters: Parameters | None = None
        # Whether TensorFlow can take the arguments as they come.
        self._is_plain = False
        if libraries:
            _WITH_LIBRARIES.append(self)

    def load(self) -> Parameters:
        """Loads the libraries, and holds the registered op against the signature."""
        with _LOADING:
            if self._parameters is None:
                parameters = Parameters(self._op_def(), self._labels)
                self._parameters = parameters
                self._is_plain = not self._defaults and _is_plain(parameters)
            return self._parameters

    def run(
        self, inputs: Sequence[Any], attrs: Mapping[str, Any], name: str | None
    ) -> _Result:
        """Takes the inputs in the op's order, and every attr that they do not imply."""
        parameters = self._parameters or self.load()
        current = context()
        if not current.executing_eagerly():
            outputs = _add_node(parameters, inputs, attrs, name)
        elif not self._is_plain:
            outputs = _convert_and_run(parameters, inputs, attrs, name)
        else:
            try:
                outputs = execute(
                    current, self._name, name, *inputs, *_flattened(attrs.items())
                )
            except NeedsConversion:
                outputs = _convert_and_run(parameters, inputs, attrs, name)
            except Failure as failure:
                Arguments(parameters, inputs, attrs)  # Names an argument at fault.
                raise public_error(failure) from None
            except (TypeError, ValueError):
                Arguments(parameters, inputs, attrs)
                raise
        result: _Result = outputs if self._result is None else self._result(*outputs)
        return result

    def _op_def(self) -> Any:
        op_def = _registered(self._name)
        if op_def is None:
            for library in self._libraries:
                tf.load_library(library.find(self._name))
            op_def = _registered(self._name)
        if op_def is None and self._libraries:
            raise absence(self._name, self._libraries)
        if op_def is None:
            raise RuntimeError(
                f"{self._name} is not registered in TensorFlow {tf.__version__}. If it "
                "comes from an op library, load that first with `tf.load_library`."
            )
        require_same(self._name, lines_of(self._signature), op_def)
        for attr in op_def.attr:
            if attr.name in self._defaults:
                attr.default_value.ParseFromString(self._defaults[attr.name])
        return op_def


def _registered(name: str) -> Any:
    """A copy of the `OpDef` that TensorFlow has under a name, or None."""
    try:
        return copy.deepcopy(tf.Graph().op_def_for_type(name))
    except RuntimeError:
        return None


def _is_plain(parameters: Parameters) -> bool:
    # TensorFlow takes None for an attr's default, even where it means any rank.
    misreads_none = any(
        attr.takes_none and attr.default is not None and not attr.default.unknown_rank
        for attr in parameters.attrs.values()
    )
    is_heavy = bool(parameters.kinds & {"tensor", "func"})
    return not (misreads_none or is_heavy or parameters.has_references)


def _convert_and_run(
    parameters: Parameters,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None,
) -> Any:
    op_name = parameters.op_name
    if parameters.has_references:
        raise RuntimeError(
            f"{op_name} takes or gives a reference, which exists only in a graph."
        )
    call = Arguments(parameters, inputs, attrs)
    if "tensor" in parameters.kinds:  # Only a node can carry a tensor in an attr.
        return _run_as_function(parameters, call, name)
    current = context()
    current.ensure_initialized()
    try:
        return execute(
            current, op_name, name, *call.inputs, *_flattened(call.attrs.items())
        )
    except Failure as failure:
        raise public_error(failure) from None
    except NeedsConversion as error:
        raise TypeError(
            f"{op_name} cannot run eagerly on these arguments. A tensor from a graph, "
            "or from the trace of a `tf.function`, has no value outside it."
        ) from error


def _run_as_function(parameters: Parameters, call: Arguments, name: str | None) -> Any:
    def body(*inputs: Any) -> Any:
        outputs = _add_node(parameters, inputs, call.attrs, name)
        return outputs if parameters.outputs else None

    return tf.function(body, autograph=False)(*call.inputs)


def _add_node(
    parameters: Parameters,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None,
) -> Any:
    op_name, graph = parameters.op_name, tf.compat.v1.get_default_graph()
    if not graph.building_function and (own := _graph_of(inputs, graph)) is not graph:
        with own.as_default():
            return _add_node(parameters, inputs, attrs, name)
    with graph.name_scope(name or op_name) as scope:
        call = Arguments(parameters, inputs, attrs)
        tensors = tf.nest.flatten(call.inputs)
        if not graph.building_function:  # This refuses an eager tensor, and says why.
            tensors = [tf.convert_to_tensor(tensor) for tensor in tensors]
        node = graph.create_op(op_name, tensors, name=scope, attrs=call.protos())
    if not parameters.outputs:
        return node
    if is_recording():
        values = tuple(_flattened((x, node.get_attr(x)) for x in parameters.attrs))
        record_gradient(op_name, node.inputs, values, node.outputs)
    rest: Iterator[Any] = iter(node.outputs)
    outputs: list[Any] = [
        list(islice(rest, call.length(arg))) if arg.is_list else next(rest)
        for arg in parameters.outputs
    ]
    return outputs if len(outputs) > 1 else outputs[0]


def _graph_of(inputs: Sequence[Any], default: Any) -> Any:
    for value in tf.nest.flatten(list(inputs)):
        if tf.is_symbolic_tensor(value) or isinstance(value, tf.Variable):
            return getattr(value, "graph", default)
    return default
