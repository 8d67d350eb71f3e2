"""Where each function is, and what each `__init__` exports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opwright_codegen.op_model._names import KEYWORDS, free_name
from opwright_codegen.op_model._namespace import natural_order
from opwright_codegen.op_model._op import CORE, Endpoint, Op, Package, Result
from opwright_codegen.op_model.tensorflow._modules import outputs_class

_LOADER = "load_libraries"
_TOP_DOCSTRING = "TensorFlow ops as typed functions, directly or in a group."


@dataclass(frozen=True)
class Exports:
    """An `__init__`. Each of its imports is a module, with the names taken from it."""

    docstring: str
    imports: Sequence[tuple[str, list[str]]]
    exported: Sequence[str]
    has_deprecated: bool = False


def with_function_names(package: Package) -> Package:
    """Makes each endpoint's `method_name` that of its function.

    The ops of `core` are at the package's top, where fewer names are taken than on `Ops`.
    """
    groups = {group[0] for group in package.groups}
    renamed = {_LOADER: free_name(_LOADER, groups)}
    taken = {*groups, *renamed.values(), _LOADER}
    classes: set[str] = set()

    def placed(endpoint: Endpoint) -> Endpoint:
        top, *rest = endpoint.group
        if endpoint.group != CORE:
            return replace(endpoint, group=(renamed.get(top, top), *rest))
        name = free_name(endpoint.module_name, KEYWORDS, taken)
        # `A>B` and `AB` have two functions, so they need two classes of outputs.
        class_name = free_name(endpoint.class_name, classes)
        classes.add(class_name)
        return replace(endpoint, method_name=name, class_name=class_name)

    ops = (
        replace(op, endpoints=tuple(map(placed, op.endpoints))) for op in package.ops
    )
    return replace(package, ops=tuple(ops))


def module_endpoints(op: Op) -> list[Endpoint]:
    """The home, and each alias that needs a function of its own, for its deprecation."""
    at_home = op.deprecation_at(op.home)
    return [e for e in op.endpoints if e is op.home or op.deprecation_at(e) != at_home]


def group_exports(package: Package, group: tuple[str, ...]) -> Exports:
    """With no group, the top of the package."""
    if group == CORE:
        return Exports("The modules of the functions at the package's top.", [], [])
    subgroups = [child[-1] for child in package.subgroups(group) if child != CORE]
    imports = [(".", subgroups)] if subgroups else []
    exported = list(subgroups)
    if not group:
        imports.append(("._running", [_LOADER]))
        exported.append(_LOADER)
    members = [x for x in package.groups.get(group or CORE, []) if not x[1].is_hidden]
    for endpoint, op in members:
        source = endpoint if endpoint in module_endpoints(op) else op.home
        names = [source.method_name]
        if source.method_name != endpoint.method_name:
            names = [f"{source.method_name} as {endpoint.method_name}"]
        if source is endpoint and op.result is Result.TUPLE:
            names.insert(0, outputs_class(endpoint))
        imports.append((_relative(source, group), names))
        exported += [name.rpartition(" ")[2] for name in names]
    imports.sort(key=_import_order)
    return Exports(
        f"The ops of `{'.'.join(group)}`." if group else _TOP_DOCSTRING,
        imports,
        sorted(exported, key=natural_order),
        any(op.deprecation_at(endpoint) for endpoint, op in members),
    )


def _relative(endpoint: Endpoint, group: tuple[str, ...]) -> str:
    if endpoint.group == group:
        return f".{endpoint.module_name}"
    return "." * (len(group) + 1) + ".".join((*endpoint.group, endpoint.module_name))


def _import_order(item: tuple[str, list[str]]) -> tuple[object, ...]:
    module, names = item
    return not module.startswith(".."), natural_order(module), " as " in names[0]
