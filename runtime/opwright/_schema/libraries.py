"""Finds an op library, and holds the ops that it registers against their wrappers.

It needs only the standard library of Python 3.9, since packages that run without
opwright carry a copy.
"""

from __future__ import annotations

import glob
import mmap
import os
import re
import textwrap
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from typing import Any, NamedTuple

# The `place` of each library that has been loaded here.
_LOADED: set[str] = set()


class Library(NamedTuple):
    """Where a compiled op library is. Either path may be a pattern.

    Attributes:
        nearby: A module's `__file__`, and the path from its folder.
        installed: The path inside a Python package, starting with that package's name.
        loader: The project's "module:function" that loads it. The function gets the
            library's path, and either loads it or returns another path to load.
    """

    nearby: tuple[str, str] | None = None
    installed: str = ""
    loader: str = ""

    @property
    def place(self) -> str:
        """Its path or pattern, which is the same from each module of a package."""
        if self.nearby is None:
            return self.installed
        folder = os.path.realpath(os.path.dirname(self.nearby[0]))
        return os.path.normpath(os.path.join(folder, self.nearby[1]))

    def load(self, user: str, load_file: Callable[[str], object]) -> None:
        """Raises what `find`, the project's loader or `load_file` raises."""
        if self.loader:
            module, _, function = self.loader.partition(":")
            files = self._files()
            given = files[0] if len(files) == 1 else [*self._places(), self.place][0]
            path = getattr(import_module(module), function)(given)
        else:
            path = self.find(user)
        if isinstance(path, (str, os.PathLike)):
            load_file(os.fspath(path))
        _LOADED.add(self.place)

    def find(self, user: str) -> str:
        """Its path.

        Raises:
            FileNotFoundError: With a message that starts with `user`.
            RuntimeError: If it is a pattern that several files match.
        """
        files = self._files()
        if len(files) == 1:
            return files[0]
        if not (places := self._places()):
            raise FileNotFoundError(
                f"{user} needs the op library {self.installed}. Install the Python "
                f"package {self.installed.partition('/')[0]}, which holds it."
            )
        if files:
            raise RuntimeError(
                f"{user} needs one op library, but {places[0]} matches "
                f"{', '.join(files)}. Remove the others, or narrow the pattern."
            )
        raise FileNotFoundError(
            f"{user} needs the op library {places[0]}, which is missing. Build it "
            "there, or generate the package again from where it is now."
        )

    def mentions(self, op_name: str) -> bool:
        """Whether its file holds an op's name, as one with a kernel for the op does."""
        for path in filter(os.path.getsize, self._files()):
            with open(path, "rb") as file:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            with data:
                if data.find(f"{op_name}\0".encode()) >= 0:
                    return True
        return False

    def _places(self) -> list[str]:
        return [os.path.normpath(os.path.join(*pair)) for pair in self._folders()]

    def _folders(self) -> list[tuple[str, str]]:
        """Each folder to look in, with the path from there."""
        pairs: list[tuple[str, str]] = []
        if self.nearby:
            module, path = self.nearby
            pairs.append((os.path.realpath(os.path.dirname(module)), path))
        package, _, inside = self.installed.partition("/")
        if package and (spec := find_spec(package)):
            pairs += [(x, inside) for x in spec.submodule_search_locations or []]
        return pairs

    def _files(self) -> list[str]:
        """The files that match, in the first folder that has any."""
        for folder, path in self._folders():
            for pattern in glob.escape(path), path:
                found = glob.glob(os.path.join(glob.escape(folder), pattern))
                # A link and its file count once.
                by_file = {os.path.realpath(x): os.path.normpath(x) for x in found}
                if files := sorted(filter(os.path.isfile, by_file.values())):
                    # A source tree may hold a build for each version of Python.
                    ours = [x for x in files if x.endswith(EXTENSION_SUFFIXES[0])]
                    return ours or files
        return []


def load_for(
    op_name: str,
    user: str,
    libraries: Sequence[Library],
    *,
    is_registered: Callable[[], bool],
    has_kernel: Callable[[], bool],
    load_file: Callable[[str], object],
) -> dict[str, Exception]:
    """Loads those of a project's libraries that an op needs.

    They are the ones that hold its name, since its kernels may be spread over several.
    If these leave it without a definition or a kernel, the others are tried in turn.

    Returns:
        Nothing if all went well. Else, by its `place`, why each library is of no use.
        Each error is the cause of the one before it, so raise the first.
    """
    waiting = [library for library in libraries if library.place not in _LOADED]
    if len(waiting) == len(libraries) and is_registered():
        return {}  # The program has loaded a library of its own choice.
    own = [x for x in waiting if len(libraries) == 1 or x.mentions(op_name)]
    failures: dict[str, Exception] = {}
    for library in [*own, *(x for x in waiting if x not in own)]:
        is_settled = (own and failures) or (is_registered() and has_kernel())
        if is_settled and library not in own:
            break
        try:
            library.load(user, load_file)
        except Exception as error:  # A project's loader can raise anything.
            failures[library.place] = error
    if is_registered() and (has_kernel() or not failures):
        return {}
    errors = list(failures.values())
    for index, later in enumerate(errors[1:]):
        errors[index].__cause__ = errors[index].__cause__ or later
    places = ", ".join(library.place for library in libraries)
    absence = RuntimeError(
        f"{user} is not registered by {places}. Use the library and the wrappers of "
        "one release."
    )
    return failures or {places: absence}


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
