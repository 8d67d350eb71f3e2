"""Holds a package of the `tensorflow` target against its registry, with no TensorFlow.

The wrappers reach TensorFlow only through the modules that every such package has. Those
are held by their digests, and here stand-ins record what each wrapper asks of them.
"""

import inspect
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from google.protobuf import text_format

from opwright import UNKNOWN_RANK
from opwright._schema import kind_of, libraries, read_attr
from opwright._schema.implementations import Implementation
from opwright_codegen.check._implementations import implementation_faults
from opwright_codegen.check._importing import describe
from opwright_codegen.check._libraries import library_faults
from opwright_codegen.check._signatures import Parameters
from opwright_codegen.op_model import Op, tensorflow
from opwright_codegen.registry import without_prose
from opwright_proto.op_def_pb2 import OpDef


@dataclass
class _RecordingOp:
    name: str
    signature: str
    result: Any = None
    labels: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, bytes] = field(default_factory=dict)
    libraries: Sequence[Any] = ()
    implementation: Implementation | None = None
    op_def: str = ""

    def wrapper(self, function: Any) -> Any:
        return function

    def run(self, inputs: Any, attrs: Any, name: Any) -> tuple[Any, ...]:
        return self, inputs, attrs, name


class _DTypeNames:
    """For `tf`, of which a wrapper evaluates only dtypes."""

    as_dtype = str

    def __getattr__(self, name: str) -> str:
        return name


def _deprecated(advice: str) -> Callable[[Any], Any]:
    def mark(function: Any) -> Any:
        function.__deprecated__ = advice
        return function

    return mark


def stand_ins() -> dict[str, ModuleType]:
    """By name, what to import in place of a package's own support modules."""
    types, running = ModuleType("_types"), ModuleType("_running")
    kinds = ("Bool", "Int", "Float", "Complex", "String", "Tensor", "Shape")
    vars(types).update(
        dict.fromkeys(["Function", *(f"{kind}Like" for kind in kinds)], Any),
        tf=_DTypeNames(),
        deprecated=_deprecated,
        unconverted=lambda function: function,  # In packages of format 2.
    )
    vars(running).update(
        Op=_RecordingOp,
        Implementation=Implementation,
        Library=libraries.Library,
        load_libraries=None,
    )
    return {"_types": types, "_running": running}


def function_faults(
    op: Op, root: ModuleType, folder: Path
) -> Iterator[tuple[str, str]]:
    """The kind and the text of each fault in one op's functions."""
    try:
        own = tensorflow.module_endpoints(op)
        for endpoint in op.endpoints:
            source = endpoint if endpoint in own else op.home
            path = ".".join(("", *source.group, source.module_name))
            function = getattr(import_module(path, root.__name__), source.method_name)
            exported: object = root
            for name in endpoint.method_path.split("."):
                exported = getattr(exported, name, None)
            if op.is_hidden and exported is function:
                yield "registry", f"{endpoint.method_path} is there, but the op is hidden"
            elif not op.is_hidden and exported is not function:
                yield "registry", f"{endpoint.method_path} is not its function"
            advice = getattr(function, "__deprecated__", "")
            if advice != op.deprecation_at(endpoint):
                yield "registry", f"its deprecation is {advice!r}"
            if source is endpoint:
                yield from _faults_of(function, op, folder)
    except Exception as error:  # An edited module can raise anything.
        yield "broken", describe(error, folder)


def _faults_of(function: Any, op: Op, folder: Path) -> Iterator[tuple[str, str]]:
    parameters = Parameters(op)
    positional = parameters.inputs + parameters.required
    optional = parameters.optional
    defaults = {name: _default(op, name) for name in optional}
    expected = [parameters.names[name] for name in positional]
    expected += [f"{parameters.names[name]}={defaults[name]!r}" for name in optional]
    expected.append("name=None")
    found = list(map(_spell, inspect.signature(function).parameters.values()))
    if found != expected:
        yield "signature", (
            f"it takes ({', '.join(found)}), "
            f"but the registry calls for ({', '.join(expected)})"
        )
        return
    # Each argument is its own name in the OpDef, which shows where it ends up.
    keywords = {parameters.names[name]: name for name in optional}
    callee, inputs, attrs, node_name = function(*positional, **keywords, name="given")
    if inputs != [arg.name for arg in op.entry.op_def.input_arg]:
        yield "node", "it passes the inputs in another order than the registry's"
    if attrs != {name: name for name in parameters.required + optional}:
        yield "node", f"it passes the attrs as {attrs}"
    if node_name != "given":
        yield "node", "it does not pass the name on"
    yield from (("registry", text) for text in _identity_faults(op, callee))
    yield from (
        ("stale", text) for text in library_faults(op, callee.libraries, folder)
    )
    found_function = callee.implementation
    yield from (("stale", text) for text in implementation_faults(op, found_function))


def _identity_faults(op: Op, callee: _RecordingOp) -> Iterator[str]:
    if callee.name != op.graph_name:
        yield f"it runs the op {callee.name}"
    found = libraries.lines_of(callee.signature)
    if changes := libraries.differences(found, op.entry.op_def):
        yield f"its signature (-) differs from the registry (+): {'; '.join(changes)}"
    # As text, since a default may be NaN.
    if callee.implementation and str(text_format.Parse(callee.op_def, OpDef())) != str(
        without_prose(op.entry.op_def)
    ):
        yield "its op_def differs from the registry"
    fields = list(callee.result._fields) if callee.result else []
    if fields != ([arg.name for arg in op.outputs] if len(op.outputs) > 1 else []):
        yield f"it names the outputs {fields}"
    if callee.defaults.keys() != op.changed_defaults.keys():
        yield f"it changes the defaults of {sorted(callee.defaults)}"


def _default(op: Op, name: str) -> Any:
    """An attr's default, from its entry, in the form that `_plain` gives."""
    attr = next(attr for attr in op.entry.op_def.attr if attr.name == name)
    api = next(attr for attr in op.entry.api_def.attr if attr.name == name)
    kind, is_list = kind_of(attr.type)
    if kind in ("tensor", "func"):
        return None
    return _plain(read_attr(kind, is_list, api.default_value))


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if isinstance(value, float):
        return struct.unpack("f", struct.pack("f", value))[0]
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return None if value is UNKNOWN_RANK else getattr(value, "name", value)


def _spell(parameter: inspect.Parameter) -> str:
    if parameter.default is not parameter.empty:
        return f"{parameter.name}={_plain(parameter.default)!r}"
    if parameter.kind is parameter.KEYWORD_ONLY:
        return f"{parameter.name}=<required>"
    return str(parameter.replace(annotation=parameter.empty))
