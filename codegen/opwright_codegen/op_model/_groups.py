"""What a group's `__init__` exports, and from where."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from opwright_codegen.op_model._namespace import natural_order
from opwright_codegen.op_model._op import Package


@dataclass(frozen=True)
class GroupModule:
    """The same names twice: as imports for checkers, and as targets to load lazily."""

    group: tuple[str, ...]
    exported: Sequence[str]
    imports: Sequence[tuple[str, list[str]]]
    members: Mapping[str, str]


def group_module(package: Package, group: tuple[str, ...]) -> GroupModule:
    members = {name: f".{name}" for *_, name in package.subgroups(group)}
    imports = [(".", [*members])] if members else []
    for endpoint, op in package.groups[group]:
        module = f".{op.home.module_name}"
        if op.home.group != group:
            module = "." * (len(group) + 1) + op.module_path
        name, alias = op.home.class_name, endpoint.class_name
        members[alias] = f"{module}:{name}"
        imports.append((module, [name if alias == name else f"{name} as {alias}"]))
    imports.sort(key=_import_order)
    return GroupModule(
        group=group,
        exported=in_export_order(members),
        imports=imports,
        members=members,
    )


def in_export_order(names: Iterable[str]) -> list[str]:
    """Sorts the names for an `__all__`, as ruff does."""
    return sorted(names, key=lambda name: (not name.isupper(), natural_order(name)))


def _import_order(item: tuple[str, list[str]]) -> tuple[object, ...]:
    module, names = item
    return not module.startswith(".."), natural_order(f"{module} {names[0]}")
