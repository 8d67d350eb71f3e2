"""The text of the module: its imports, a function for each of the library's, `build`."""

from collections.abc import Iterator, Sequence

from opwright._model._survey import SpecPackage, Survey
from opwright._schema import Misfit
from opwright_codegen.emit import format_with_black
from opwright_codegen.model_tools.decompile._body import Statements
from opwright_codegen.model_tools.decompile._context import FACADE_PACKAGE, Context
from opwright_codegen.model_tools.decompile._layout import (
    Source,
    after,
    call,
    flat,
    list_of,
    statement,
    tuple_of,
)
from opwright_codegen.model_tools.decompile._values import dict_of, rest_of
from opwright_codegen.op_model import python_literal
from opwright_codegen.registry import quoted
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.op_def_pb2 import OpDef

_DOCSTRING = (
    '"""A graph, decompiled by opwright. `build(Ops(Graph()))` makes it again."""'
)
_ARRAY_IMPORTS = """\
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
"""
_ARRAY_LOADING = """
with np.load(Path(__file__).with_suffix(".npz")) as _file:
    ARRAYS: dict[str, NDArray[Any]] = dict(_file)
"""


class Module:
    """Spells a graph that lint has passed.

    Attributes:
        problems: What cannot be said in Python, and where.
    """

    def __init__(self, graph: GraphDef, context: Context) -> None:
        self._context = context
        self.problems: list[str] = []
        parts = []
        self._graph = Survey(
            graph, SpecPackage(lambda name: context.wrappers[name].op.spec)
        ).graph
        for function in graph.library.function:
            place = f"function {quoted(function.signature.name)}"
            try:
                parts.append(self._function(function, f" in {place}"))
            except Misfit as misfit:
                self.problems.append(f"{place}: {misfit}")
        parts.append(self._build(graph))
        self.text = "\n\n".join([format_with_black("\n".join(self._head())), *parts])

    def _head(self) -> Iterator[str]:
        context = self._context
        yield _DOCSTRING + "\n"
        if context.values.arrays:
            yield _ARRAY_IMPORTS
        names = sorted(context.values.imports, key=lambda n: (not n.isupper(), n))
        yield f"from opwright import {', '.join([*names, 'exact'])}"
        yield f"from {FACADE_PACKAGE} import Ops"
        for module, classes in sorted(context.class_imports.items()):
            members = (
                name if name == alias else f"{name} as {alias}"
                for name, alias in sorted(classes.items())
            )
            yield f"from {module} import {', '.join(members)}"
        if context.values.arrays:
            yield _ARRAY_LOADING

    def _build(self, graph: GraphDef) -> str:
        # Debug info is the stack of the Python program that made the graph.
        rest = GraphDef(version=graph.version)
        if graph.versions.min_consumer or graph.versions.bad_consumers:
            rest.versions.CopyFrom(graph.versions)
            rest.versions.ClearField("producer")
        if graph.library.gradient or graph.library.registered_gradients:
            rest.library.gradient.extend(graph.library.gradient)
            rest.library.registered_gradients.extend(graph.library.registered_gradients)
        arguments: list[Source] = ["ops", f"producer={graph.versions.producer}"]
        if functions := [*self._context.variables.values()]:
            arguments.append(after("functions=", list_of(functions)))
        body = Statements(self._context)
        body.add(call("exact.begin", *arguments, *rest_of(rest, "rest=")))
        body.add_nodes(self._graph.operations)
        return "def build(ops: Ops) -> None:\n" + self._finished(body, "")

    def _function(self, function: FunctionDef, place: str) -> str:
        signature = function.signature
        args = [*signature.input_arg, *signature.output_arg]
        if signature.attr or any(arg.is_ref for arg in args):
            raise Misfit("its signature has attrs or references, and ours cannot")
        body = Statements(self._context)
        stored = self._graph._library.functions[signature.name]._body
        parameters = {
            body.add_parameter(op): self._annotation(arg)
            for op, arg in zip(stored.inputs, signature.input_arg, strict=True)
        }
        body.add_nodes(stored.operations)
        body.add(after("return ", tuple_of([*map(body.tensor, stored.outputs)])))

        name = self._context.variables[signature.name]
        typed = [f"{variable}: {hint}" for variable, hint in parameters.items()]
        returns = ", ".join(map(self._annotation, signature.output_arg)) or "()"
        head = f"def {flat(call(name, 'ops: Ops', *typed))} -> tuple[{returns}]:\n"
        return (
            statement(self._decorator(function, [*parameters]), "")
            + format_with_black(head)
            + self._finished(body, place)
        )

    def _decorator(self, function: FunctionDef, parameters: Sequence[str]) -> Source:
        signature = function.signature
        rest = FunctionDef(resource_arg_unique_id=function.resource_arg_unique_id)
        rest.signature.CopyFrom(signature)
        for field in ("name", "input_arg", "output_arg", "is_stateful"):
            rest.signature.ClearField(field)

        keywords: dict[str, Source] = {}
        inputs = list(map(_arg, signature.input_arg))
        if inputs != list(map(python_literal, parameters)):
            keywords["inputs"] = list_of(inputs)
        if signature.output_arg:
            keywords["outputs"] = list_of(list(map(_arg, signature.output_arg)))
        controls = signature.control_output
        if dict(function.control_ret) != {name: name for name in controls}:
            rest.control_ret.update(function.control_ret)
        elif controls:
            keywords["control_outputs"] = list_of(list(map(python_literal, controls)))
            rest.signature.ClearField("control_output")
        if signature.is_stateful:
            keywords["is_stateful"] = "True"
        if attrs := self._context.values.undeclared(function.attr, rest.attr):
            keywords["attrs"] = dict_of(attrs)
        if not rest.signature.ByteSize():
            rest.ClearField("signature")
        return call(
            "@exact.function",
            python_literal(signature.name),
            *(after(f"{name}=", value) for name, value in keywords.items()),
            *rest_of(rest, "rest="),
        )

    def _annotation(self, arg: OpDef.ArgDef) -> str:
        self._context.values.imports.add("Operand")
        return f"Operand[{self._context.values.dtype(arg.type)}]"

    def _finished(self, body: Statements, place: str) -> str:
        self.problems += (f"node {quoted(n)}{place}: {why}" for n, why in body.problems)
        return "".join(body.statements)


def _arg(arg: OpDef.ArgDef) -> Source:
    rest = OpDef.ArgDef()
    rest.CopyFrom(arg)
    rest.ClearField("name")
    rest.ClearField("type")
    name = python_literal(arg.name)
    return tuple_of([name, *more]) if (more := rest_of(rest)) else name
