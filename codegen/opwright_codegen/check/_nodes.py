"""Builds nodes through a wrapper, and holds them against its registry entry."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from google.protobuf import text_format

import opwright as ow
from opwright import exact
from opwright._formats import PRODUCER
from opwright_codegen.check import _samples
from opwright_codegen.check._samples import Sample
from opwright_codegen.check._signatures import Parameters
from opwright_codegen.op_model import Op
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.types_pb2 import DataType


class Trial:
    """Calls one op in each of its forms."""

    def __init__(self, op: Op, parameters: Parameters, op_class: Any, ops_class: Any):
        self._op, self._parameters = op, parameters
        self._op_class, self._ops_class = op_class, ops_class

    def faults(self) -> Iterator[str]:
        try:
            plain = _samples.sample(self._op.entry, with_options=False)
            full = _samples.sample(self._op.entry, with_options=True)
        except _samples.NoSampleError:
            return
        forms: list[tuple[str, Sample, Callable[..., Any]]] = [
            ("create", plain, self._op_class.create)
        ]
        if full.arguments.keys() != plain.arguments.keys():
            forms += [
                (f"create with {name}", full, self._factory_with(make))
                for name, make in (
                    ("Options", self._constructed),
                    ("setters", self._chained),
                    ("shortcuts", self._shortcuts),
                )
            ]
        if not self._op.is_hidden:
            forms += [
                (
                    f"ops.{endpoint.method_path}",
                    full,
                    self._method(endpoint.method_path),
                )
                for endpoint in self._op.endpoints
            ]
        for form, sample, call in forms:
            if faults := list(self._try(sample, call)):
                yield from (f"{form} {fault}" for fault in faults)
                return  # The other forms would mostly say the same.

    def _factory_with(self, make: Callable[..., list[Any]]) -> Callable[..., Any]:
        def call(scope: ow.Scope, *positional: Any, **keywords: Any) -> Any:
            names = [self._parameters.names[name] for name in self._parameters.options]
            values = {name: keywords.pop(name) for name in names}
            options = make(values) if values else []
            return self._op_class.create(scope, *positional, *options, **keywords)

        return call

    def _constructed(self, values: dict[str, Any]) -> list[Any]:
        return [self._op_class.Options(**values)]

    def _chained(self, values: dict[str, Any]) -> list[Any]:
        options = self._op_class.Options()
        for name, value in values.items():
            options = getattr(options, name)(value)
        return [options]

    def _shortcuts(self, values: dict[str, Any]) -> list[Any]:
        return [
            getattr(self._op_class, attr.shortcut)(values[attr.name])
            for attr in self._op.options
        ]

    def _method(self, path: str) -> Callable[..., Any]:
        def call(scope: ow.Scope, *positional: Any, **keywords: Any) -> Any:
            method = reduce(getattr, path.split("."), self._ops_class(scope))
            return method(*positional, **keywords)

        return call

    def _try(self, sample: Sample, call: Callable[..., Any]) -> Iterator[str]:
        graph = ow.Graph()
        # A sample call makes no sense as a program, and must give just the op's node.
        exact.begin(ops := self._ops_class(graph), producer=PRODUCER)
        scope = ops.scope
        operands = {
            name: [_samples.operand(scope, dtype) for dtype in dtypes]
            for name, dtypes in sample.input_dtypes.items()
        }
        inputs = {
            arg.name: (
                operands[arg.name] if _samples.is_list(arg) else operands[arg.name][0]
            )
            for arg in self._op.entry.op_def.input_arg
        }
        parameters, keywords = self._parameters, dict(sample.arguments)
        positional = [inputs[name] for name in parameters.inputs]
        positional += [keywords.pop(name) for name in parameters.required]
        result = call(
            scope, *positional, **{parameters.names[k]: v for k, v in keywords.items()}
        )
        node = graph.to_graph_def().node[-1]
        if list(node.input) != [x.op.name for xs in operands.values() for x in xs]:
            yield "passes the inputs in another order than the registry's"
        yield from self._attr_faults(sample, node)
        if not isinstance(result, self._op_class):
            yield f"gives a {type(result).__name__}"
        else:
            yield from self._output_faults(sample, result)

    def _attr_faults(self, sample: Sample, node: NodeDef) -> Iterator[str]:
        if node.op != self._op.graph_name:
            yield f"builds a {node.op} node"
        for name in sorted(node.attr.keys() - sample.attrs.keys()):
            yield f"sets the attr {name}, which the registry lacks"
        for attr in self._op.entry.op_def.attr:
            found, expected = node.attr[attr.name], sample.attrs[attr.name]
            if _samples.normalized(attr, found) != _samples.normalized(attr, expected):
                what = "value" if attr.name in sample.arguments else "default"
                found_text, expected_text = (
                    text_format.MessageToString(value, as_one_line=True)
                    for value in (found, expected)
                )
                yield (
                    f"gives the attr {attr.name} the {what} {{{found_text}}}, "
                    f"not {{{expected_text}}}"
                )

    def _output_faults(self, sample: Sample, result: Any) -> Iterator[str]:
        start = 0
        for output, arg in zip(
            self._op.outputs, self._op.entry.op_def.output_arg, strict=True
        ):
            value = getattr(result, output.name, None)
            if not isinstance(value, tuple if _samples.is_list(arg) else ow.Operand):
                yield f"gives no output {output.name} of the registry's form"
                return
            tensors = value if isinstance(value, tuple) else [value]
            found = [f"{DataType.Name(x.dtype.enum)}:{x._index}" for x in tensors]
            expected = [
                f"{DataType.Name(dtype)}:{index}"
                for index, dtype in enumerate(sample.output_dtypes[arg.name], start)
            ]
            if found != expected:
                yield f"gives the output {output.name} as {found}, not {expected}"
            start += len(expected)
