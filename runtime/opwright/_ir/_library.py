"""Where the nodes of a graph find their ops and their functions."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

from opwright._ir import _builtin_ops
from opwright._ir._undo import on_undo
from opwright._schema._errors import ArgumentError
from opwright._schema._spec import OpSpec
from opwright._schema._walk import walk
from opwright_proto.attr_value_pb2 import NameAttrList

if TYPE_CHECKING:
    from opwright._ir._function import Function
    from opwright._ir._results import OpClass
    from opwright._ir._stored_gradients import StoredGradients


class GeneratedPackage(Protocol):
    """A package from `opwright generate`, such as the module `opwright_tf`."""

    def op_class(self, name: str, /) -> type[OpClass]: ...


class Library:
    """The functions of a graph or a body, and the packages that have its ops.

    Args:
        outer: The library of the graph around a body. What this one lacks is found there.

    Attributes:
        stored_gradients: The custom gradients of a loaded model. They are bound in each
            function that is read after they are set.
    """

    def __init__(self, outer: Library | None = None) -> None:
        self.functions: dict[str, Function] = {}
        self.stored_gradients: StoredGradients | None = None
        self._outer = outer
        self._packages: list[GeneratedPackage] = []
        self._specs: dict[str, OpSpec | None] = {}

    @property
    def has_functions(self) -> bool:
        return bool(self.functions or (self._outer and self._outer.has_functions))

    def function(self, name: str) -> Function | None:
        found = self.functions.get(name)
        return self._outer.function(name) if self._outer and not found else found

    def names(self) -> set[str]:
        """The names of all the functions that it finds."""
        return {*self.functions, *(self._outer.names() if self._outer else ())}

    def resolve(self, value: Any) -> Any:
        """The `Function` that a `func` attr names, or else the attr's value itself."""
        is_name = isinstance(value, NameAttrList) and not value.attr
        return (is_name and self.function(value.name)) or value

    def spec(self, op_name: str) -> OpSpec | None:
        """Describes an op, or a function that is used as one. None if nothing has it."""
        if function := self.function(op_name):
            return function._spec
        if op_name not in self._specs:
            self._specs[op_name] = None
            for package in [*self._all_packages(), _builtin_ops]:
                with suppress(KeyError):
                    self._specs[op_name] = package.op_class(op_name)._spec
                    break
        return self._specs[op_name]

    def add_packages(self, packages: Iterable[GeneratedPackage]) -> None:
        if new := [x for x in packages if x not in self._all_packages()]:
            self._packages, self._specs = [*self._packages, *new], {}

    def add_packages_of(self, other: Library) -> None:
        self.add_packages(other._all_packages())

    def _all_packages(self) -> list[GeneratedPackage]:
        return [*(self._outer._all_packages() if self._outer else ()), *self._packages]

    def add(self, function: Function) -> None:
        """Adds a function, after those that it calls."""

        def new(functions: Iterable[Function]) -> list[Function]:
            return [f for f in functions if self.functions.get(f.name) is not f]

        for each in walk(new([function]), lambda f: new(f._callees())):
            self.add_alone(each)

    def add_alone(self, function: Function) -> None:
        """Adds a function without looking for those that it calls."""
        if function.name not in self.functions:
            on_undo(self.functions.pop, function.name)
        known = self.functions.setdefault(function.name, function)
        if known is not function and known._definition != function._definition:
            raise ArgumentError(
                f"The graph has another function named {function.name}."
            )

    def copy(self) -> Library:
        copy = Library(self._outer)
        copy.functions, copy._packages = dict(self.functions), self._packages
        return copy
