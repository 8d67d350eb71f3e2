"""Lists the public names with their parameters. `python -m` prints the list."""

import inspect
from importlib import import_module

import opwright as ow
import opwright_tf
from opwright.wrapper import OpGroup
from opwright_codegen.cli import main

MODULES = [
    "opwright",
    "opwright.eager",
    "opwright.exact",
    "opwright.graph",
    "opwright.remote",
    "opwright.wrapper",
    "opwright_codegen",
]
MARKS = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": ":"}


def parameters(value):
    """Such as ["a", "b=", "*rest", ":key="]. A colon marks a keyword-only one."""
    return [
        MARKS.get(p.kind.name, "") + p.name + ("" if p.default is p.empty else "=")
        for p in inspect.signature(value).parameters.values()
    ]


def _members(path, value):
    if not inspect.isclass(value):
        yield path, parameters(value) if inspect.isfunction(value) else []
        return
    is_ours = inspect.isfunction(value.__init__) and path != "opwright.Function"
    yield path, parameters(value.__init__)[1:] if is_ours else []
    for name in dir(value):
        if not name.startswith("_"):
            member = inspect.getattr_static(value, name)
            member = getattr(member, "__func__", member)
            if inspect.isfunction(member):
                yield f"{path}.{name}", parameters(member)
            elif not inspect.isroutine(member) or not callable(member):
                yield f"{path}.{name}", []


def _methods(path, facade):
    for name in dir(facade):
        member = None if name.startswith("_") else getattr(facade, name)
        if isinstance(member, OpGroup):
            yield from _methods(f"{path}.{name}", member)
        elif inspect.ismethod(member):
            yield f"{path}.{name}", parameters(member)


def _commands():
    context = main.make_context("opwright", [], resilient_parsing=True)
    for name in main.list_commands(context):
        for parameter in main.get_command(context, name).params:
            for flag in parameter.opts:
                yield f"command.{name}.{flag}", []


def surface():
    found = dict([*_methods("ops", opwright_tf.Ops(ow.Graph())), *_commands()])
    for module in map(import_module, MODULES):
        for name in module.__all__:
            found.update(_members(f"{module.__name__}.{name}", getattr(module, name)))
    return found


if __name__ == "__main__":
    for path, names in sorted(surface().items()):
        print(path, *names)
