"""The global names of one generated module: its imports and its TypeVars."""

import builtins
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache

from opwright import wrapper
from opwright._schema import DType, shortest_names
from opwright_codegen.op_model._names import HANDLES, free_name
from opwright_codegen.op_model._quoting import python_literal
from opwright_codegen.registry import STOCK_KINDS

_RUNS = re.compile(r"\d+|\D")
_STANDARD = {
    "Sequence": "collections.abc",
    "cached_property": "functools",
    **dict.fromkeys(
        ("Any", "Generic", "Literal", "Never", "Self", "overload"), "typing"
    ),
    "TYPE_CHECKING": "typing",
}


class Namespace:
    """Spells the helpers that a module uses, so that no name from a registry hides one.

    Args:
        taken: The registry's names in the module: classes, members and parameters.
        root: The generated package: dots from a module in it, or its name for a reader.
    """

    def __init__(self, taken: Iterable[str], root: str = ".") -> None:
        self._root = root
        self.taken = set(taken)
        self.type_vars: dict[str, list[str]] = {}  # The arguments of each.
        self._imports: dict[tuple[str, str], str] = {}
        self._spellings: dict[str, str] = {}

    def __getitem__(self, helper: str) -> str:
        """A builtin, or a name from `typing` or the runtime, imported as needed."""
        if helper not in self._spellings:
            module = _home(helper)
            is_visible = module == "builtins" and helper not in self.taken
            self._spellings[helper] = helper if is_visible else self.use(module, helper)
        return self._spellings[helper]

    def kind(self, name: str) -> str:
        """A kind of handle: the runtime's, or else the package's own."""
        if name in STOCK_KINDS:
            return f"{self.use('opwright', HANDLES)}.{name}"
        if self._root.startswith("."):
            return f"{self.use(self._root, HANDLES, 'own_handles')}.{name}"
        return f"{self._root}.{HANDLES}.{name}"

    def use(self, module: str, name: str, alias: str = "") -> str:
        if (module, name) not in self._imports:
            wanted = alias or (f"_{name}" if name in self.taken else name)
            self._imports[module, name] = self.define(wanted)
        return self._imports[module, name]

    def define(self, wanted: str) -> str:
        name = free_name(wanted, self.taken)
        self.taken.add(name)
        return name

    def type_var(
        self,
        wanted: str,
        allowed: Collection[type[DType]] | None,
        *,
        has_default: bool = False,
    ) -> str:
        name = self.define(wanted)
        members = ("DType",) if allowed is None else union_members(frozenset(allowed))
        bound = " | ".join(self[member] for member in members)
        self.type_vars[name] = [python_literal(name), f"bound={bound}"]
        if has_default:
            self.type_vars[name].append(f"default={self['Any']}")
        return name

    @property
    def has_ambiguous_name(self) -> bool:
        """Whether the registry uses a name that linters take for a digit."""
        return not self.taken.isdisjoint(("l", "I", "O"))

    @property
    def import_sections(self) -> list[list[tuple[str, list[str]]]]:
        """Each statement's module and names, in the sections and order of isort."""
        sections: defaultdict[int, list[tuple[str, list[str]]]] = defaultdict(list)
        plain: dict[str, list[str]] = {}
        for module, name in sorted(self._imports, key=_import_order):
            alias = self._imports[module, name]
            statements = sections[_section(module)]
            if alias != name:
                statements.append((module, [f"{name} as {alias}"]))
            elif module in plain:
                plain[module].append(name)
            else:
                plain[module] = [name]
                statements.append((module, plain[module]))
        return [sections[number] for number in sorted(sections)]


@cache
def _home(helper: str) -> str:
    if helper in _STANDARD:
        return _STANDARD[helper]
    if hasattr(builtins, helper):
        return "builtins"
    if helper in ("TypeVar", "deprecated"):  # Python's own has no default before 3.13.
        return "typing_extensions"
    return "opwright.wrapper" if helper in wrapper.__all__ else "opwright"


def _section(module: str) -> int:
    if module.startswith((".", "opwright")):
        return 3 if module.startswith(".") else 2
    return 1 if module == "typing_extensions" else 0


@cache
def _import_order(item: tuple[str, str]) -> tuple[object, ...]:
    module, name = item
    dots = len(module) - len(module.lstrip("."))
    return (
        -dots,
        module,
        name.islower(),
        not name.isupper(),
        natural_order(name.lower()),
    )


def natural_order(name: str) -> list[str]:
    """Sorts `Int8` before `Int16`, as import sorters do."""
    return [part.zfill(8) if part.isdigit() else part for part in _RUNS.findall(name)]


@cache
def union_members(dtypes: frozenset[type[DType]]) -> tuple[str, ...]:
    return shortest_names(dtypes) or ("Never",)
