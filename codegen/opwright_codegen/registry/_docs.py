"""Takes longer prose from the installed TensorFlow."""

import json
import re
from dataclasses import replace
from inspect import cleandoc
from textwrap import dedent

from opwright_codegen.registry._api_defs import implied_api_def, rename_in_docs
from opwright_codegen.registry._entries import Entry, Registry
from opwright_codegen.registry._tensorflow import ask_tensorflow, granted
from opwright_proto.api_def_pb2 import ApiDef
from opwright_proto.op_def_pb2 import OpDef, OpList

_SECTIONS = re.compile(r"(.*)^Args:\n(.*)^Returns:\n(.*)", re.DOTALL | re.MULTILINE)
_ITEM = re.compile(r"^  (\w+): (.*(?:\n(?:   .*|$))*)", re.MULTILINE)
# The sentences about types and defaults that TensorFlow puts before an item's own text.
_SENTENCE = r"(?:`[^`]*`|[^`.])*\.?"
_BOILERPLATE = re.compile(
    rf"{_SENTENCE}(?:\s+(?:Must be one of the|Must have the same|Has the same|Defaults to){_SENTENCE})*"
)


def with_tensorflow_docs(registry: Registry, python: str | None = None) -> Registry:
    """Adds TensorFlow's descriptions before ours, and its text for args that have none.

    Raises:
        InputError: If TensorFlow is not installed.
    """
    ops, docs = map(granted, ask_tensorflow(["ops", "docs"], python))
    docstrings = json.loads(docs)
    entries = dict(registry.entries)
    for op in OpList.FromString(ops).op:
        if op.name in entries:
            if not op.summary and op.name in docstrings:
                _document_from(docstrings[op.name], op)
            entries[op.name] = _with_docs(entries[op.name], implied_api_def(op))
    return replace(registry, entries=entries)


def _document_from(docstring: str, op: OpDef) -> None:
    sections = _SECTIONS.fullmatch(cleandoc(docstring))
    if not sections:
        return
    prose, args, returns = sections.groups()
    if not prose.startswith("TODO: add doc."):
        op.summary, _, op.description = prose.strip().partition("\n\n")
    texts = {name: _own_text(text) for name, text in _ITEM.findall(args + returns)}
    # Inputs come first and in order, though some under other names.
    for arg, text in zip(op.input_arg, texts.values(), strict=False):
        arg.description = text
    for arg in op.output_arg:
        arg.description = texts.get(arg.name, "")
    for attr in op.attr:
        attr.description = texts.get(attr.name, "") if attr.name != "name" else ""


def _own_text(item: str) -> str:
    first, _, rest = item.partition("\n")
    return _BOILERPLATE.sub("", f"{first}\n{dedent(rest)}", count=1).strip()


def _with_docs(entry: Entry, theirs: ApiDef) -> Entry:
    api = ApiDef()
    api.CopyFrom(entry.api_def)
    pairs = []
    for field in "in_arg", "out_arg", "attr":
        ours = {item.name: item for item in getattr(api, field)}
        pairs += [(ours[i.name], i) for i in getattr(theirs, field) if i.name in ours]
    for our_item, their_item in pairs:
        their_item.rename_to = our_item.rename_to
    rename_in_docs(theirs)
    for our_item, their_item in pairs:
        our_item.description = our_item.description or their_item.description
    api.summary = api.summary or theirs.summary
    if theirs.description not in api.description:
        api.description = f"{theirs.description}\n\n{api.description}".rstrip()
    return replace(entry, api_def=api)
