"""A path that is no local one is refused, and makes no folder named after its scheme."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner

import opwright as ow
from opwright_codegen.cli import main

URLS = ["gs://bucket/model", "file:///model", "ram://model", Path("s3://bucket/model")]


@pytest.fixture
def writers(graph, ops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    signature = ow.Signature({}, {"y": ops.variable(1.0, name="v").read()})
    with ow.Session(graph) as session:
        yield {
            "export": lambda path: graph.export(path, {"serving_default": signature}),
            "graph": graph.save,
            "arrays": lambda path: ow.write_checkpoint(path, {"v": 1.0}),
            "session": session.save,
        }


@pytest.mark.parametrize("url", URLS)
def test_a_url_is_refused(writers, url):
    for use in (*writers.values(), ow.Graph.load, ow.read_checkpoint):
        with pytest.raises(ValueError, match="only local paths"):
            use(url)
    assert os.listdir() == []


def test_a_tilde_is_the_home_folder_and_a_colon_may_stand_in_a_name(
    writers, monkeypatch
):
    monkeypatch.setenv("HOME", str(Path("home").resolve()))
    for name, write in writers.items():
        write(f"~/{name}")
    writers["graph"]("run:1")
    assert sorted(os.listdir()) == ["home", "run:1"]
    assert ow.read_checkpoint("~/session")["v"] == 1
    assert ow.Graph.load("~/graph").operation("v").type == "VarHandleOp"


@pytest.mark.parametrize(
    "command",
    [
        "generate --only Abs --out",
        "docs --only Abs --out",
        "dump ops.pbtxt -o",
        "new Twice --file",
        "freeze model -o",
        "decompile model -o",
        "lint model --fix",
    ],
)
def test_no_command_writes_to_a_url(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, [*command.split(), "gs://bucket/out.py"])
    assert (result.exit_code, os.listdir()) == (2, [])
    assert "only local paths" in result.output


def test_the_settings_name_no_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text('[tool.opwright]\nops = "a"\nout = "gs://b"')
    assert "out is a URL" in CliRunner().invoke(main, ["generate"]).output
