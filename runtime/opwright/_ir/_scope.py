"""Where an op goes, and under which name, device and control dependencies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from types import MappingProxyType
from typing import Protocol, TypeAlias

from opwright._formats import portable_device
from opwright._ir._environment import Environment
from opwright._ir._names import UniqueNames
from opwright._ir._operation import Operation
from opwright._schema._errors import ArgumentError, brief
from opwright._schema._names import NODE_NAME


class _HasOp(Protocol):
    @property
    def op(self) -> Operation: ...


ControlDependency: TypeAlias = Operation | _HasOp | Iterable[Operation | _HasOp]


class Scope:
    """An environment, and the settings for the ops built in it. Immutable."""

    # In a decompiled model's scope: where its nodes' names start, and the shared names
    # that stand in for those of the models before it.
    _model_prefix = ""
    _shared_names: Mapping[bytes, bytes] = MappingProxyType({})
    # Whether each call gives its node as TensorFlow means it, however its shapes fit.
    _is_exact = False

    def __init__(self, environment: Environment) -> None:
        if not isinstance(environment, Environment):
            raise ArgumentError(
                "Expected opwright.Graph(), opwright.Eager() or opwright.Remote(...), "
                f"but got {brief(environment)}."
            )
        self._environment = environment
        self._prefix = ""
        self._name: str | None = None
        self._device = ""
        self._control_inputs: tuple[Operation, ...] = ()
        if not environment._keeps_operands:
            self._given_names = UniqueNames()

    @property
    def environment(self) -> Environment:
        """The `Graph`, `Eager` or `Remote` that gets the ops built in this scope."""
        return self._environment

    def with_name(self, name: str) -> Scope:
        """Names the ops built here. A graph adds `_1`, `_2`, ... to a name in use."""
        return self._replace(_name=self._checked_name(name))

    def with_sub_scope(self, name: str) -> Scope:
        """Puts `name/` in front of the names of the ops built here."""
        prefix = self._prefix + self._checked_name(name).rstrip("/") + "/"
        return self._replace(_prefix=prefix, _name=None)

    def with_device(self, device: str) -> Scope:
        """Places ops on a device, such as "/device:CPU:0"; "" leaves it open."""
        if not isinstance(device, str):
            raise ArgumentError(f"A device name is a str, but got {brief(device)}.")
        try:
            return self._replace(_device=portable_device(device))
        except ValueError as error:
            raise ArgumentError(str(error)) from None

    def with_control_dependencies(self, *dependencies: ControlDependency) -> Scope:
        """Makes ops wait for these operations or results, and for any given before."""
        merged = dict.fromkeys([*self._control_inputs, *operations_of(dependencies)])
        return self._replace(_control_inputs=tuple(merged))

    def _replace(self, **changes: object) -> Scope:
        scope = object.__new__(Scope)
        vars(scope).update(vars(self), **changes)
        vars(scope).pop("_for_operators", None)
        return scope

    @cached_property
    def _for_operators(self) -> Scope:
        return self._replace(_name=None, _control_inputs=(), _is_exact=False)

    def _checked_name(self, name: str) -> str:
        if isinstance(name, str) and name and NODE_NAME.fullmatch(self._prefix + name):
            return name
        raise ArgumentError(
            f"{brief(name)} is not a node name. One holds ASCII letters, digits and "
            "_ . / -, and starts with a letter, a digit or a dot."
        )

    def __deepcopy__(self, memo: dict[int, object]) -> Scope:
        return self._replace(
            _environment=deepcopy(self._environment, memo),
            _control_inputs=deepcopy(self._control_inputs, memo),
        )

    def __repr__(self) -> str:
        return f"<Scope {self._prefix!r} of {self._environment!r}>"


def operations_of(dependencies: Iterable[object]) -> Iterator[Operation]:
    for item in dependencies:
        op = getattr(item, "op", item)
        if isinstance(op, Operation):
            yield op
        elif isinstance(item, Iterable) and not isinstance(item, str | bytes):
            yield from operations_of(item)
        else:
            raise ArgumentError(
                "A control dependency is an operation or an op's result, "
                f"but got {brief(item)}."
            )
