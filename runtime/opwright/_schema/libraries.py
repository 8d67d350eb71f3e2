"""Finds an op library, and holds the ops that it registers against their wrappers.

It needs only the standard library of Python 3.9, since packages that run without
opwright carry a copy.
"""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple


class Library(NamedTuple):
    """Where a compiled op library is.

    Attributes:
        nearby: A module's `__file__`, and the path from its folder.
        installed: The path inside a Python package, starting with that package's name.
    """

    nearby: tuple[str, str] | None = None
    installed: str = ""

    def find(self, user: str) -> str:
        """Its path.

        Raises:
            FileNotFoundError: With a message that starts with `user`.
        """
        places: list[str] = []
        package, _, inside = self.installed.partition("/")
        if self.nearby:
            folder = os.path.realpath(os.path.dirname(self.nearby[0]))
            places.append(os.path.normpath(os.path.join(folder, self.nearby[1])))
        if package and (spec := find_spec(package)):
            folders = spec.submodule_search_locations or []
            places += [os.path.join(folder, inside) for folder in folders]
        for place in places:
            if os.path.isfile(place):
                return place
        if not places:
            raise FileNotFoundError(
                f"{user} needs the op library {self.installed}. Install the Python "
                f"package {package}, which holds it."
            )
        raise FileNotFoundError(
            f"{user} needs the op library {places[0]}, which is missing. Build it "
            "there, or generate the package again from where it is now."
        )


def signature(op_def: Any) -> list[str]:
    """A line for each part of an `OpDef` that a caller can tell, as in REGISTER_OP."""
    lines = [f"input {_arg(arg)}" for arg in op_def.input_arg]
    lines += [f"output {_arg(arg)}" for arg in op_def.output_arg]
    lines += [f"attr {_attr(attr)}" for attr in op_def.attr]
    return [*lines, "stateful"] if op_def.is_stateful else lines


def lines_of(text: str) -> list[str]:
    """The lines of a `signature` from a block, in which indented lines run on."""
    return [x for x in re.split(r"\n(?! )", textwrap.dedent(text)) if x.strip()]


def differences(expected: Sequence[str], op_def: Any) -> list[str]:
    """The lines of a `signature` that an op lacks (-), and those that it adds (+)."""
    ours, theirs = (
        [" ".join(line.split()) for line in lines]
        for lines in (expected, signature(op_def))
    )
    changes = [f"- {line}" for line in ours if line not in theirs]
    changes += [f"+ {line}" for line in theirs if line not in ours]
    if not changes and _args_in(ours) != _args_in(theirs):
        return [f"- {', '.join(_args_in(ours))}", f"+ {', '.join(_args_in(theirs))}"]
    return changes


def require_same(user: str, expected: Sequence[str], op_def: Any) -> None:
    """Raises `RuntimeError` unless the registered op has the expected `signature`."""
    if changes := differences(expected, op_def):
        raise RuntimeError(
            f"{user} was generated for another op (-) than TensorFlow has registered "
            "under its name (+):\n  " + "\n  ".join(changes) + "\n"
            "Use the library and the wrappers of one release, or bring the registry up "
            "to date and generate the package again."
        )


def absence(user: str, libraries: Sequence[Library]) -> RuntimeError:
    """The error for an op that its libraries did not register."""
    paths = ", ".join(library.find(user) for library in libraries)
    return RuntimeError(
        f"{user} is not registered by {paths}. Use the library and the wrappers of "
        "one release."
    )


def _args_in(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line.startswith(("input ", "output "))]


def _arg(arg: Any) -> str:
    kind = arg.type_attr or arg.type_list_attr or _dtype(arg, arg.type)
    if arg.number_attr:
        kind = f"{arg.number_attr} * {kind}"
    return f"{arg.name}: Ref({kind})" if arg.is_ref else f"{arg.name}: {kind}"


def _attr(attr: Any) -> str:
    is_list = attr.type.startswith("list(")
    kind = attr.type[5:-1] if is_list else attr.type
    if allowed := _items(attr.allowed_values):
        kind = "{" + ", ".join(sorted(set(allowed))) + "}"
    text = f"{attr.name}: list({kind})" if is_list else f"{attr.name}: {kind}"
    if attr.has_minimum:
        text += f" >= {attr.minimum}"
    if attr.HasField("default_value"):
        default = ", ".join(_items(attr.default_value))
        text += f" = [{default}]" if is_list else f" = {default}"
    return text


def _items(value: Any) -> list[str]:
    if value.HasField("list"):
        items = [(f.name, x) for f, many in value.list.ListFields() for x in many]
    else:
        items = [(field.name, item) for field, item in value.ListFields()]
    return [_item(value, field, item) for field, item in items]


def _item(owner: Any, field: str, item: Any) -> str:
    if field == "type":
        return _dtype(owner, item)
    if field == "shape":
        return "unknown" if item.unknown_rank else str([dim.size for dim in item.dim])
    if field == "tensor":  # Equal tensors have several encodings.
        sizes = _item(item, "shape", item.tensor_shape)
        return f"tensor({_dtype(owner, item.dtype)}, {sizes})"
    if field == "func":
        return repr(item.name)
    if field == "f":
        return f"{item:.7g}"
    return repr(item)[1:] if field == "s" else str(item).lower()


def _dtype(owner: Any, number: int) -> str:
    names = owner.DESCRIPTOR.fields_by_name["type"].enum_type.values_by_number
    return str(names[number].name[3:].lower() if number in names else number)
