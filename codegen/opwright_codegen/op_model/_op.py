"""An op in Python's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from opwright._inference import equations_of
from opwright._schema import ArgSpec, AttrSpec, OpSpec
from opwright_codegen._diagnostics import Diagnostic
from opwright_codegen.op_model._prose import whole_summary
from opwright_codegen.registry import STOCK_KINDS, Entry, handle_kinds, shape_rule

CORE = ("core",)


@dataclass(frozen=True)
class Endpoint:
    """A place where an op can be reached."""

    group: tuple[str, ...]
    class_name: str
    module_name: str
    method_name: str
    is_deprecated: bool = False

    @property
    def class_path(self) -> str:
        """From the package: `nn.TopK`, `core.Placeholder`."""
        return ".".join((*self.group, self.class_name))

    @property
    def file_path(self) -> str:
        """From the package's folder: `nn/top_k.py`."""
        return "/".join((*self.group, f"{self.module_name}.py"))

    @property
    def method_path(self) -> str:
        """From `Ops`: `nn.top_k`, `placeholder`."""
        return ".".join((*(() if self.group == CORE else self.group), self.method_name))


@dataclass(frozen=True)
class Arg:
    """An input or an output, under its Python name."""

    name: str
    spec: ArgSpec
    description: str


class Role(Enum):
    """How an attr gets its value."""

    INFERRED = "from the inputs"
    REQUIRED = "a parameter after the inputs"
    OUTPUT_TYPE = "a keyword of `create`, since it decides an output's static type"
    OPTION = "through `Options`"


@dataclass(frozen=True)
class Attr:
    """An attr, under its Python name. An option's `shortcut` is its name on the class."""

    name: str
    spec: AttrSpec
    description: str
    role: Role
    shortcut: str = ""


class Result(Enum):
    """The form of an op's result. The value names the op class's base."""

    OPERATION = "NoOutput"
    OPERAND = "OneOutput"
    LIST = "ListOutput"
    TUPLE = "Outputs"


class FunctionPlace(NamedTuple):
    """Where an op's Python function is: the arguments of the runtime's `Implementation`."""

    module: str
    name: str
    order: tuple[int, ...]


@dataclass(frozen=True)
class Op:
    """One op.

    Attributes:
        endpoints: The first holds the module; the rest are aliases.
        inputs: In the order of the parameters, which need not be the OpDef's.
        deprecation: What to do instead; empty if the op is not deprecated.
        changed_defaults: The ApiDef's defaults that differ, as `AttrValue` text.
        implementation: Where to look for its function, if the settings name a module.
        loader: The project's "module:function" that loads its libraries, if any.
    """

    entry: Entry
    spec: OpSpec
    endpoints: tuple[Endpoint, ...]
    is_hidden: bool
    inputs: tuple[Arg, ...]
    attrs: tuple[Attr, ...]
    outputs: tuple[Arg, ...]
    result: Result
    deprecation: str
    changed_defaults: Mapping[str, str]
    implementation: FunctionPlace | None = None
    loader: str = ""

    @property
    def graph_name(self) -> str:
        return self.spec.name

    @property
    def home(self) -> Endpoint:
        return self.endpoints[0]

    @property
    def module_path(self) -> str:
        """From the package: `nn.top_k`."""
        return ".".join((*self.home.group, self.home.module_name))

    @property
    def summary(self) -> str:
        return self._prose[0]

    @property
    def description(self) -> str:
        return self._prose[1]

    @cached_property
    def _prose(self) -> tuple[str, str]:
        return whole_summary(self.entry.api_def.summary, self.entry.api_def.description)

    @cached_property
    def shape_rule(self) -> str:
        return shape_rule(self.entry, self.spec)

    @cached_property
    def own_kinds(self) -> set[str]:
        """The kinds of its handles that the runtime does not define."""
        return {*handle_kinds(self.entry).values()} - STOCK_KINDS.keys()

    @cached_property
    def required(self) -> tuple[Attr, ...]:
        return self._with_role(Role.REQUIRED)

    @cached_property
    def implied(self) -> tuple[Attr, ...]:
        """The required attrs that a call may leave out, since they follow from a handle."""
        if "|" not in self.shape_rule:
            return ()
        names = equations_of(self.shape_rule, self.spec).implied
        return tuple(attr for attr in self.required if attr.spec.name in names)

    @cached_property
    def from_first_implied(self) -> tuple[Attr, ...]:
        """The required attrs that must have a default in Python, as one before them has."""
        start = self.required.index(self.implied[0]) if self.implied else None
        return () if start is None else self.required[start:]

    @cached_property
    def output_types(self) -> tuple[Attr, ...]:
        return self._with_role(Role.OUTPUT_TYPE)

    @cached_property
    def options(self) -> tuple[Attr, ...]:
        return self._with_role(Role.OPTION)

    @cached_property
    def optional(self) -> tuple[Attr, ...]:
        """The output types and the options, in the OpDef's order."""
        roles = Role.OUTPUT_TYPE, Role.OPTION
        return tuple(attr for attr in self.attrs if attr.role in roles)

    def deprecation_at(self, endpoint: Endpoint) -> str:
        """What to do instead of calling the op there; empty if it is fine."""
        if self.deprecation or not endpoint.is_deprecated:
            return self.deprecation
        current = [e.method_path for e in self.endpoints if not e.is_deprecated]
        return f"Use `{current[0]}`." if current else "This name is deprecated."

    def _with_role(self, role: Role) -> tuple[Attr, ...]:
        return tuple(attr for attr in self.attrs if attr.role is role)


@dataclass(frozen=True)
class Package:
    """The ops that get wrappers, sorted by graph name."""

    ops: tuple[Op, ...]
    warnings: tuple[Diagnostic, ...] = ()

    @cached_property
    def groups(self) -> Mapping[tuple[str, ...], list[tuple[Endpoint, Op]]]:
        """Each group's endpoints, sorted. A group's parents are there too."""
        groups: dict[tuple[str, ...], list[tuple[Endpoint, Op]]] = {}
        for op in self.ops:
            for endpoint in op.endpoints:
                for depth in range(1, len(endpoint.group) + 1):
                    groups.setdefault(endpoint.group[:depth], [])
                groups[endpoint.group].append((endpoint, op))
        return {
            group: sorted(members, key=lambda member: member[0].method_name)
            for group, members in sorted(groups.items())
        }

    @cached_property
    def own_kinds(self) -> list[str]:
        """The kinds of handle that the package defines, sorted."""
        return sorted({kind for op in self.ops for kind in op.own_kinds})

    def subgroups(self, parent: tuple[str, ...]) -> list[tuple[str, ...]]:
        return [group for group in self.groups if group[:-1] == parent]
