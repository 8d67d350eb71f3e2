"""The rules of the runtime's layout that import-linter cannot see."""

import ast

from tests.support.paths import ROOT

RUNTIME = ROOT / "runtime"
MODULES = {path: ast.parse(path.read_text()) for path in RUNTIME.rglob("*.py")}


def folder_of(path):
    parts = path.relative_to(RUNTIME).parts
    return parts[:2] if parts[0] == "opwright" else parts[:1]


def private_stores(tree):
    for node in ast.walk(tree):
        is_store = isinstance(node, ast.Attribute) and not isinstance(
            node.ctx, ast.Load
        )
        if is_store and node.attr.startswith("_") and not node.attr.startswith("__"):
            yield node, getattr(node.value, "id", "") in ("self", "cls")


def test_no_folder_sets_another_folders_private_attributes():
    owners = {}
    for path, tree in MODULES.items():
        names = [node.attr for node, is_own in private_stores(tree) if is_own]
        for each in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
            for item in each.body:
                targets = [getattr(item, "target", item), *getattr(item, "targets", ())]
                names += [getattr(x, "id", getattr(x, "name", "")) for x in targets]
        for name in names:
            owners.setdefault(name, set()).add(folder_of(path))
    foreign = [
        f"{path.relative_to(RUNTIME)}:{node.lineno} {node.attr}"
        for path, tree in MODULES.items()
        for node, is_own in private_stores(tree)
        if not is_own
        and folder_of(path) not in owners.get(node.attr, [folder_of(path)])
    ]
    assert foreign == []
