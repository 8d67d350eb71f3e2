"""Lays the model out as the text of a package's files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from opwright import wrapper
from opwright_codegen import _bundled, model
from opwright_codegen.emit import _layout
from opwright_codegen.model import CORE, Package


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


def render(package: Package, folder: Path) -> Iterator[Source]:
    """Every file of the package, each before those that import it."""
    templates = _templates()

    def fill(template: str, **values: object) -> str:
        return templates.get_template(f"{template}.py.j2").render(values)

    docstrings = {op.graph_name: model.Docstrings(op) for op in package.ops}
    for op in package.ops:
        module = model.op_module(op, docstrings[op.graph_name], folder)
        path = op.module_path.replace(".", "/")
        yield Source(f"{path}.py", (fill("op", module=module),))

    for group in package.groups:
        values = vars(model.group_module(package, group))
        yield Source("/".join((*group, "__init__.py")), (fill("group", **values),))

    macros: Any = templates.get_template("macros.py.j2").module
    for group in [*(g for g in reversed(list(package.groups)) if g != CORE), CORE]:
        facade = model.facade(package, group, docstrings)
        methods = [macros.function(f, facade.ns, False) for f in facade.methods]
        path = "_ops.py" if group == CORE else "/".join((*group, "_ops.py"))
        yield Source(path, (fill("facade", facade=facade), *methods))

    yield Source("_index.py", (fill("index", ops=package.ops),))
    groups = [name for (name,) in package.subgroups(())]
    exported = ["Ops", *sorted([*groups, "op_class"], key=model.natural_order)]
    text = fill(
        "package", groups=groups, exported=exported, format_version=wrapper.FORMAT
    )
    yield Source("__init__.py", (text,))
    yield Source("py.typed", ("",))


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_bundled.TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.filters.update(
        literal=model.python_literal,
        block=model.block_literal,
        call=_layout.call,
        dictionary=_layout.dictionary,
        import_line=_layout.import_line,
    )
    return templates
