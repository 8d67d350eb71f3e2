"""Measures op docs, ours and TensorFlow's. Run it to print the manual's table."""

import re
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from opwright_codegen import _bundled
from opwright_codegen.registry import load_registry
from opwright_proto.api_def_pb2 import ApiDef
from tests.support.paths import REFERENCE

_EXAMPLE = re.compile(r"^ *>>> .*?(?=\n *\n|\Z)|```.*?```", re.MULTILINE | re.DOTALL)


@cache
def ours():
    return load_registry([str(_bundled.OPS)], [str(_bundled.API)]).entries


@cache
def tensorflows():
    """The same ops under TensorFlow's own ApiDefs, from the reference data."""
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(REFERENCE / "api_defs.tar.gz") as archive,
    ):
        for member in archive:
            path = Path(member.name)
            if path.parent.name == "base_api" and member.isfile():
                Path(folder, path.name).write_bytes(archive.extractfile(member).read())
        return load_registry([str(_bundled.OPS)], [folder]).entries


def current_ops():
    """The names of the ops that have a method, and that TensorFlow has not removed."""
    return [
        name
        for name, entry in ours().items()
        if entry.api_def.visibility == ApiDef.VISIBLE and not is_removed(entry)
    ]


def is_removed(entry):
    return entry.op_def.HasField("deprecation")


def arguments(entry):
    """An op's inputs and outputs, and the attrs that do not follow from its inputs."""
    api = entry.api_def
    inferred = {
        attr
        for arg in entry.op_def.input_arg
        for attr in (arg.type_attr, arg.number_attr, arg.type_list_attr)
    }
    return [*api.in_arg, *api.out_arg, *(a for a in api.attr if a.name not in inferred)]


def texts(api):
    parts = [*api.in_arg, *api.out_arg, *api.attr]
    return [api.summary, api.description, *(part.description for part in parts)]


def without_examples(text):
    return _EXAMPLE.sub("", text).strip()


def figures(entries):
    """Percentages over our current ops."""
    chosen = [entries[name] for name in current_ops()]
    apis = [entry.api_def for entry in chosen]
    rows = {
        "Nothing but a summary": [not any(texts(api)[1:]) for api in apis],
        "Arguments described": [a.description for e in chosen for a in arguments(e)],
        "Prose beyond the summary": [without_examples(api.description) for api in apis],
        "An example": [_EXAMPLE.search(api.description) for api in apis],
    }
    return {row: 100 * sum(map(bool, each)) / len(each) for row, each in rows.items()}


def table(*columns):
    """The manual's table, with a column of figures for each registry."""
    shares = [figures(entries) for entries in columns]
    return [
        f"| {row} |" + "".join(f" {each[row]:.0f}% |" for each in shares)
        for row in shares[0]
    ]


if __name__ == "__main__":
    print(f"| Of {len(current_ops()):,} ops | Ours | TensorFlow's |\n|---|--:|--:|")
    print(*table(ours(), tensorflows()), sep="\n")
