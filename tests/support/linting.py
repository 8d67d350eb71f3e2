"""Lints graphs in memory, and runs `opwright lint`."""

import json
from functools import cache
from pathlib import Path

from click.testing import CliRunner
from google.protobuf import text_format

from opwright_codegen import _bundled
from opwright_codegen.cli import main
from opwright_codegen.model_tools import Model
from opwright_codegen.model_tools.lint import json_report, lint
from opwright_codegen.registry import load_registry
from opwright_proto.graph_pb2 import GraphDef


@cache
def registry(source=_bundled.OPS):
    return load_registry([str(source)])


def findings(model, ops=_bundled.OPS):
    """The findings of the JSON report, for a model, a GraphDef or a GraphDef's text."""
    if isinstance(model, str):
        model = text_format.Parse(model, GraphDef())
    if isinstance(model, GraphDef):
        model = Model(Path("graph.pb"), model)
    return json.loads(json_report(model, lint(model, registry(ops))))["findings"]


def run_lint(*arguments):
    return CliRunner().invoke(
        main, ["lint", *map(str, arguments)], catch_exceptions=False
    )
