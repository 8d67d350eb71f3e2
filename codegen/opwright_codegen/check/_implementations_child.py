"""The script that imports a project's functions, so that their code cannot touch us.

Usage: python _implementations_child.py ANSWER MODULE FOLDER...

It writes JSON to the file ANSWER: under "functions", the parameters of each function of
MODULE, as a name, a kind and whether it has a default; or under "error", why the module
does not import, with a file and a line. The FOLDERs go first on the path.

It may run in another environment, on Python 3.9 or later.
"""

from __future__ import annotations

import ast
import inspect
import json
import os
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def describe(module_name: str) -> dict[str, Any]:
    try:
        members = vars(import_module(module_name))
    except ModuleNotFoundError as error:
        source = _source_of(module_name)
        if error.name != "tensorflow" or find_spec("tensorflow") or not source:
            raise
        members = _definitions(source)
    functions: dict[str, Any] = {}
    for name, member in members.items():
        functions[name] = None  # It is there, but its parameters are unknown.
        with suppress(TypeError, ValueError):
            parameters = inspect.signature(member).parameters.values()
            functions[name] = [
                [x.name, int(x.kind), x.default is not x.empty] for x in parameters
            ]
        if not callable(member):
            functions[name] = type(member).__name__
    return {"functions": functions}


def _source_of(module_name: str) -> Path | None:
    stems = [Path(folder, *module_name.split(".")) for folder in sys.path]
    files = (x for stem in stems for x in (stem / "__init__.py", Path(f"{stem}.py")))
    return next(filter(Path.is_file, files), None)


def _definitions(source: Path) -> dict[str, Any]:
    """The module's own `def`s, with no bodies, for when TensorFlow is not installed."""
    members: dict[str, Any] = {}
    tree = ast.parse(source.read_bytes(), str(source))
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            members[node.asname or node.name] = lambda *args, **keywords: None
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            members[node.id] = lambda *args, **keywords: None
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            arguments, nothing = node.args, ast.Constant(None)
            arguments.defaults = [nothing for _ in arguments.defaults]
            arguments.kw_defaults = [x and nothing for x in arguments.kw_defaults]
            head = f"def {node.name}({ast.unparse(arguments)}): pass"
            exec(head, members)  # This module's future import leaves annotations alone.
    return members


def failure(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    own = [x for x in frames if os.path.isfile(x.filename) and x.name == "<module>"][1:]
    place = [own[-1].filename, own[-1].lineno] if own else ["", 0]
    if isinstance(error, SyntaxError):
        place = [error.filename or "", error.lineno]
    return {"error": [f"{type(error).__name__}: {error}", *place]}


if __name__ == "__main__":
    answer, name, *folders = sys.argv[1:]
    sys.path[:1] = folders  # In the place of this script's own folder.
    try:
        reply = describe(name)
    except BaseException as raised:
        reply = failure(raised)
    Path(answer).write_text(json.dumps(reply), "utf-8")
    os._exit(0)  # Unloading TensorFlow takes a while and does nothing for us.
