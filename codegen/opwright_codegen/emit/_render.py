"""Lays the model out as the text of a package's files."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2

from opwright import wrapper
from opwright_codegen import _bundled, op_model
from opwright_codegen.emit import _layout
from opwright_codegen.emit._workers import parallel_map
from opwright_codegen.op_model import CORE, Package

# Fewer ops than this are done before a pool of processes has started.
_LEAST_OPS_FOR_A_POOL = 100


@dataclass(frozen=True)
class Source:
    """A file's text before formatting.

    Attributes:
        path: From the package's folder, with `/`.
        parts: Each can be formatted alone. Those after the first are methods of the
            class that ends it, so that one changed op costs one method of a facade.
    """

    path: str
    parts: tuple[str, ...]


def render(package: Package, folder: Path) -> list[Source]:
    """Every file of the package, each before those that import it."""
    members = {CORE: [], **package.groups}
    groups = sorted(members, key=lambda group: -len(members[group]))
    each = parallel_map if len(package.ops) >= _LEAST_OPS_FOR_A_POOL else map
    by_group = each(partial(_group_sources, package, folder), groups)
    sources = [source for sources in by_group for source in sources]
    return sorted([*sources, *_top_sources(package)], key=_import_order)


def _import_order(source: Source) -> tuple[int, int, str]:
    *groups, name = source.path.split("/")
    stage = {"__init__.py": 1 if groups else 4, "_ops.py": 2, "_index.py": 3}.get(
        name, 0
    )
    return stage, -len(groups), source.path


def _group_sources(
    package: Package, folder: Path, group: tuple[str, ...]
) -> list[Source]:
    members = package.groups.get(group, [])
    docstrings = {op.graph_name: op_model.Docstrings(op) for _, op in members}
    sources = []
    for endpoint, op in members:
        if endpoint == op.home:
            module = op_model.op_module(op, docstrings[op.graph_name], folder)
            sources.append(Source(op.file_path, (fill("op", module=module),)))
    if group in package.groups:
        text = fill("group", **vars(op_model.group_module(package, group)))
        sources.append(Source("/".join((*group, "__init__.py")), (text,)))

    facade = op_model.facade(package, group, docstrings)
    macros: Any = _templates().get_template("macros.py.j2").module
    # The methods come first, since laying them out is what collects the imports.
    methods = [str(macros.function(f, facade.ns, False)) for f in facade.methods]
    path = "_ops.py" if group == CORE else "/".join((*group, "_ops.py"))
    return [*sources, Source(path, (fill("facade", facade=facade), *methods))]


def _top_sources(package: Package) -> Iterator[Source]:
    groups = [name for (name,) in package.subgroups(())]
    exported = ["Ops", *sorted([*groups, "op_class"], key=op_model.natural_order)]
    text = fill("package", groups=groups, exported=exported, format=wrapper.FORMAT)
    yield Source("__init__.py", (text,))
    yield Source("_index.py", (fill("index", ops=package.ops),))
    yield Source("py.typed", ("",))


def fill(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.py.j2").render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_bundled.TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.filters.update(
        literal=op_model.python_literal,
        block=op_model.block_literal,
        call=_layout.call,
        dictionary=_layout.dictionary,
        display=_layout.display,
        import_line=_layout.import_line,
    )
    return templates
