"""Lays the model out as the text of a package's files."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import jinja2

from opwright import wrapper
from opwright_codegen import _bundled, op_model
from opwright_codegen.emit import _layout
from opwright_codegen.op_model import CORE, Docstrings, Op, Package


@dataclass(frozen=True)
class Source:
    """A file of the package, which is laid out only if it is out of date.

    Attributes:
        path: From the package's folder, with `/`.
        lay_out: Returns its text before formatting.
        inputs: Changes whenever the registry or the selection of ops changes that text.
        group: The files of one group share their docstrings, and so one process.
        is_from_template: If not, it is a copy of one of our own modules.
    """

    path: str
    lay_out: Callable[[], str]
    inputs: str = ""
    group: tuple[str, ...] = ()
    is_from_template: bool = True


PY_TYPED = Source("py.typed", str)


def render(package: Package, folder: Path) -> list[Source]:
    """Every file of the package, each before those that import it."""
    digests = op_model.op_digests(package, folder)
    docstrings = {op.graph_name: Docstrings(op) for op in package.ops}
    sources = [
        Source(
            op.home.file_path,
            partial(_op_text, op, docstrings[op.graph_name], folder),
            digests[op.graph_name],
            op.home.group,
        )
        for op in package.ops
    ]
    for group in {*package.groups, CORE}:
        inputs = group_inputs(package, group, digests)
        if group in package.groups:
            text = partial(_group_text, package, group)
            sources.append(
                Source("/".join((*group, "__init__.py")), text, inputs, group)
            )
        path = "_ops.py" if group == CORE else "/".join((*group, "_ops.py"))
        text = partial(_facade_text, package, group, docstrings)
        sources.append(Source(path, text, inputs, group))
    return sorted([*sources, *_top_sources(package, digests)], key=_import_order)


def group_inputs(
    package: Package, group: tuple[str, ...], digests: Mapping[str, str]
) -> str:
    """What decides the files that list a group's members: its ops, and the groups."""
    members = [digests[op.graph_name] for _, op in package.groups.get(group, [])]
    return ascii([members, [*package.groups]])


def _import_order(source: Source) -> tuple[int, int, str]:
    *groups, name = source.path.split("/")
    stages = {"__init__.py": 1 if groups else 4, "_ops.py": 2, "_index.py": 3}
    return stages.get(name, 0), -len(groups), source.path


def _top_sources(package: Package, digests: Mapping[str, str]) -> Iterator[Source]:
    modules = [name for (name,) in package.subgroups(())]
    if kinds := op_model.in_export_order(package.own_kinds):
        modules = sorted([*modules, op_model.HANDLES])
        text = partial(fill, "handles", kinds=kinds)
        yield Source(f"{op_model.HANDLES}.py", text, ascii(kinds))
    exported = ["Ops", *sorted([*modules, "op_class"], key=op_model.natural_order)]
    values = {"modules": modules, "exported": exported, "format": wrapper.FORMAT}
    yield Source("__init__.py", partial(fill, "package", **values), ascii(modules))
    index = partial(fill, "index", ops=package.ops)
    yield Source("_index.py", index, "".join(digests.values()))
    yield PY_TYPED


def _op_text(op: Op, docstrings: Docstrings, folder: Path) -> str:
    return fill("op", module=op_model.op_module(op, docstrings, folder))


def _group_text(package: Package, group: tuple[str, ...]) -> str:
    return fill("group", **vars(op_model.group_module(package, group)))


def _facade_text(
    package: Package, group: tuple[str, ...], docstrings: Mapping[str, Docstrings]
) -> str:
    return fill("facade", facade=op_model.facade(package, group, docstrings))


def fill(template: str, **values: object) -> str:
    return environment().get_template(f"{template}.py.j2").render(values)


@cache
def environment() -> jinja2.Environment:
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
        string=_layout.string,
    )
    return templates
