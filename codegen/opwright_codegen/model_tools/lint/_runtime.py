"""The ops that a model may use."""

from collections.abc import Iterator, Mapping
from functools import cache

from opwright_codegen import _bundled
from opwright_codegen.model_tools.lint._findings import Problem
from opwright_codegen.registry import Registry, did_you_mean, load_registry, quoted
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.op_def_pb2 import OpDef

# A search through every op's name is slow, and many misses are no slips of the pen.
_MOST_SUGGESTIONS = 20


class Runtime:
    """The registry under test, beside our own, which knows what it lacks."""

    def __init__(self, registry: Registry) -> None:
        self.ops = _op_defs(registry)
        self._missing: dict[str, Problem] = {}

    def missing_op(self, name: str) -> Problem:
        if name not in self._missing:
            self._missing[name] = self._explain_missing(name)
        return self._missing[name]

    def missing_attr(self, op: str, name: str, value: AttrValue) -> Problem:
        lack = f"the runtime's op has no attr {quoted(name)}"
        if f"{op}.{name}" in _inert_attrs():
            message = f"{lack}, which changes no result"
            return Problem("unknown-attr", message, name, "mendable")
        own_attrs = _own_ops()[op].attr if op in _own_ops() else ()
        for attr in own_attrs:
            if attr.name == name and attr.HasField("default_value"):
                if _same_value(value, attr.default_value):
                    message = f"{lack}, which only holds its default"
                    return Problem("unknown-attr", message, name, "mendable")
                lack += ", and its value is not the default"
        return Problem("unknown-attr", lack, name)

    def _explain_missing(self, name: str) -> Problem:
        if not name:
            return Problem("unknown-op", "the node names no op")
        if name.startswith("_"):
            message = "not checked, since registries leave out internal ops"
            return Problem("internal-op", message, severity="note")
        if name in _own_ops():
            return Problem("unknown-op", "the runtime lacks this op")
        near = self.ops if len(self._missing) < _MOST_SUGGESTIONS else ()
        hint = did_you_mean(name, near, "if it is a custom op, add its source to --ops")
        message = f"neither the runtime nor the model's functions define this; {hint}"
        return Problem("unknown-op", message)


def removal_problems(op: OpDef, producer: int) -> Iterator[Problem]:
    if op.HasField("deprecation") and producer >= op.deprecation.version:
        why = op.deprecation.explanation
        yield Problem(
            "removed-op",
            f"the op was removed at graph version {op.deprecation.version},"
            f" and this graph is of version {producer}"
            + (f": {quoted(why)}" if why else ""),
        )


@cache
def _own_ops() -> Mapping[str, OpDef]:
    return _op_defs(load_registry([str(_bundled.OPS)]))


@cache
def _inert_attrs() -> frozenset[str]:
    lines = _bundled.INERT_ATTRS.read_text(encoding="utf-8").splitlines()
    return frozenset(line.partition("#")[0].strip() for line in lines)


def _op_defs(registry: Registry) -> Mapping[str, OpDef]:
    return {name: entry.op_def for name, entry in registry.entries.items()}


def _same_value(left: AttrValue, right: AttrValue) -> bool:
    # A value with nothing set is an empty list too.
    empty_lists = (AttrValue(), AttrValue(list=AttrValue.ListValue()))
    return left == right or (left in empty_lists and right in empty_lists)
