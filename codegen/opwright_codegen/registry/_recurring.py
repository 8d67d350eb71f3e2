"""Descriptions and kinds that a file of ApiDefs states once, for an argument of many ops."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from opwright_codegen.registry._api_defs import NOUNS
from opwright_codegen.registry._documents import Document
from opwright_codegen.registry._entries import Entry
from opwright_codegen.registry._faults import Fault, did_you_mean, quoted
from opwright_codegen.registry._handles import handle_args
from opwright_proto.api_def_pb2 import ApiDefs


def describe_recurring(
    documents: Sequence[Document[ApiDefs]], entries: Mapping[str, Entry]
) -> list[tuple[str, Document[ApiDefs], Fault]]:
    """Fills the descriptions and the kinds of handle that every layer left empty.

    Returns:
        Each stated name that no op within its file's reach has.
    """
    in_folder: dict[Path, set[str]] = defaultdict(set)
    for document in documents:
        in_folder[_folder(document)] |= _op_names(document)

    unused = []
    # The first to fill a gap wins: a file's own before a folder's, then the later file.
    latest_first = reversed(documents)
    for document in sorted(latest_first, key=lambda d: d.message.whole_folder):
        is_wide = document.message.whole_folder
        names = in_folder[_folder(document)] if is_wide else _op_names(document)
        reached = [entries[name] for name in names if name in entries]
        for name, fault in _fill(reached, document.message):
            unused.append((name, document, fault))
    return unused


def _fill(entries: list[Entry], file: ApiDefs) -> Iterator[tuple[str, Fault]]:
    for field, noun in NOUNS.items():
        stated = getattr(file, field)
        if not stated:
            continue
        descriptions = {x.name: x.description for x in stated if x.description}
        kinds = {x.name: x.handle for x in stated if x.handle}
        known, handles = set(), set()
        for entry in entries:
            for item in getattr(entry.api_def, field):
                known.add(item.name)
                if item.name in descriptions and not item.description:
                    item.description = descriptions[item.name]
                if item.name in kinds and item.name in handle_args(entry.op_def):
                    handles.add(item.name)
                    item.handle = item.handle or kinds[item.name]
        reach = "folder" if file.whole_folder else "file"
        for index, each in enumerate(stated):
            if each.name not in known:
                yield each.name, Fault(
                    (field, index),
                    f"no op of this {reach} has the {noun} {quoted(each.name)}",
                    did_you_mean(
                        each.name,
                        sorted(known)[:100],
                        f"give the op an ApiDef in this {reach}, or remove the entry",
                    ),
                )
            elif each.handle and each.name not in handles:
                yield each.name, Fault(
                    (field, index, "handle"),
                    f"no {noun} {quoted(each.name)} of this {reach} is a resource or a variant",
                    "remove its `handle`",
                )


def _folder(document: Document[ApiDefs]) -> Path:
    return Path(document.name).parent.resolve()


def _op_names(document: Document[ApiDefs]) -> set[str]:
    return {layer.graph_op_name for layer in document.message.op}
