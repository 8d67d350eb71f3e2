"""Sources, layers and the reports about them."""

import subprocess
import tarfile
from pathlib import Path

import pytest

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import InputError
from opwright_codegen.registry import (
    format_ops,
    load_registry,
    source_files,
    with_tensorflow_docs,
)
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.op_def_pb2 import OpList
from tests.support.needs import need
from tests.support.op_defs import op_from_specs
from tests.support.paths import REFERENCE, needs_reference

SCALE = op_from_specs("I x: float", "I y: float", "A k: int >= 1 = 1", name="Scale")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scale.pbtxt").write_text(format_ops([SCALE]))


def failure(*sources):
    with pytest.raises(InputError) as caught:
        load_registry(*sources)
    return [f"{error.location}: {error.message}" for error in caught.value.diagnostics]


def with_api(text, **options):
    Path("api.pbtxt").write_text(text)
    return load_registry(["scale.pbtxt"], ["api.pbtxt"], **options)


def test_files_and_folders_mix():
    Path("ops").mkdir()
    Path("ops/b.pbtxt").write_text('op { name: "B" } op { name: "_Internal" }')
    Path("ops/a.pb").write_bytes(OpList(op=[{"name": "Z"}]).SerializeToString())
    for ignored in "README.md", ".b.pbtxt", "lib.so":
        Path("ops", ignored).write_text("not ops")
    sources = ["scale.pbtxt", "ops", "./ops/b.pbtxt"]
    assert list(load_registry(sources).entries) == ["B", "Scale", "Z"]
    assert source_files([*sources, "tensorflow"]) == [
        Path(name) for name in ("scale.pbtxt", "ops/a.pb", "ops/b.pbtxt")
    ]


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_files_as_other_systems_save_them(newline):
    text = '# Größe\n\nop {\n\tname: "A"\n\tsummary: <<END\né\nb\nEND\n}'
    Path("a.pbtxt").write_text(text, "utf-8-sig", newline=newline)
    assert load_registry(["a.pbtxt"]).entries["A"].op_def.summary == "é\nb"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pbtxt", "op {}".encode("utf-16"), "not UTF-8"),
        ("a.pbtxt", b"# Nothing yet.", "found no ops"),
        ("a.pbtxt", b'op { graph_op_name: "A" }', "holds ApiDefs"),
        ("a.pb", b'op { name: "A" }', "not a binary OpList"),
        ("a.pb", OpList(op=[SCALE]).SerializeToString()[:-1], "cut short"),
        (
            "a.pb",
            GraphDef(versions={"producer": 1}).SerializeToString(),
            "another message",
        ),
    ],
)
def test_a_wrong_file_is_named_for_what_it_is(name, content, message):
    Path(name).write_bytes(content)
    (error,) = failure([name])
    assert message in error


def test_one_run_reports_every_fault_without_echoes():
    Path("bad.pbtxt").write_text("""op {
  name: "Scale"
  input_arg { name: "x" typeattr: "T" }
  output_arg { name: "y" type_attr: "t" }
  attr { name: "T" type: "type" }
}
op { name: "lower" }
""")
    Path("api.pbtxt").write_text("""op {
  graph_op_name: "Scale"
  arg_order: "y"
  attr { name: "k" default_value { i: 0 } }
}
op { summary: "Of what?" }
""")
    assert failure(["absent", "scale.pbtxt", "bad.pbtxt"], ["api.pbtxt"]) == [
        "absent: no such file or folder",
        "bad.pbtxt:2:3: op 'Scale' is already defined at scale.pbtxt:1:1",
        "bad.pbtxt:3:25: ArgDef has no field 'typeattr'",
        "bad.pbtxt:4:26: op 'Scale': output 'y': there is no attr 't'",
        "bad.pbtxt:7:6: op 'lower': this is not a valid op name",
        "api.pbtxt:3:3: ApiDef of 'Scale': arg_order must name each input once",
        "api.pbtxt:4:20: ApiDef of 'Scale': attr 'k': in the default, 0 is below the minimum of 1",
        "api.pbtxt:6:1: the ApiDef names no op",
    ]


def test_api_defs_for_what_is_missing_only_warn():
    text = """op { graph_op_name: "Scael" }
op { graph_op_name: "Scale" in_arg { name: "z" } arg_order: ["w", "x"] summary: "Kept." }"""
    registry = with_api(text)
    (warning,) = registry.warnings
    assert warning.message.endswith(
        "3 ops or args that the registry lacks: 'Scael', 'Scale.z', 'Scale.w'"
    )
    api = registry.entries["Scale"].api_def
    assert (api.summary, api.arg_order) == ("Kept.", ["x", "y"])
    itemized = with_api(text, itemize=True).warnings
    assert [str(each.location) for each in itemized] == [
        "api.pbtxt:1:6",
        "api.pbtxt:2:29",
        "api.pbtxt:2:62",
    ]
    assert itemized[0].fix == "did you mean 'Scale'?"


def test_the_merge_keeps_deprecations_and_op_names():
    entry = with_api(
        """op { graph_op_name: "Scale" deprecation_message: "Old." deprecation_version: 2 }
op { graph_op_name: "Scale" endpoint { name: "math.Grow" } summary: "Like `Scale`." }"""
    ).entries["Scale"]
    api = entry.api_def
    assert (api.deprecation_message, api.deprecation_version) == ("Old.", 2)
    assert api.summary == "Like `Scale`."
    assert (str(entry.endpoint_location), entry.endpoint_rank) == ("api.pbtxt:2:1", 1)


@needs_reference
def test_upstream_files_load_as_they_are():
    with tarfile.open(REFERENCE / "api_defs.tar.gz") as archive:
        archive.extractall(filter="data")
    registry = load_registry(
        [str(REFERENCE / "ops-1.4.pbtxt")], ["base_api", "java_api"]
    )
    assert len(registry.warnings) == 1
    top_k = registry.entries["TopKV2"].api_def
    assert top_k.endpoint[0].name == "nn.TopK"
    assert top_k.in_arg[0].description.startswith("1-D or higher")


def test_a_library_that_fails_is_a_message():
    need("g++")
    Path("text.so").write_text("Not a library at all. " * 10)
    sources = {
        "empty.so": "int nothing;",
        "crash.so": "__attribute__((constructor)) void f() { __builtin_abort(); }",
    }
    for name, source in sources.items():
        command = ["g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", name]
        subprocess.run(command, input=source, text=True, check=True)
    text, empty, crash = failure(["text.so", *sources])
    assert text.startswith("text.so: TensorFlow cannot load it:")
    assert empty == "empty.so: the library registers no new op"
    assert crash.startswith("crash.so: loading it ended the process (Abort")


def test_tensorflows_docs_fill_the_gaps_in_ours():
    Path("api.pbtxt").write_text("""op {
  graph_op_name: "TopKV2" summary: "Ours." description: "Our example."
  in_arg { name: "input" rename_to: "data" description: "Our data." }
}
op { graph_op_name: "Sum" in_arg { name: "reduction_indices" rename_to: "axis" } }""")
    sources = [str(_bundled.TENSORFLOW_OPS), "scale.pbtxt"]
    plain = load_registry(sources, ["api.pbtxt"])
    entries = with_tensorflow_docs(plain).entries
    top_k = entries["TopKV2"].api_def
    assert (top_k.summary, top_k.in_arg[0].description) == ("Ours.", "Our data.")
    assert "`data`" in top_k.description and top_k.description.endswith(
        "\n\nOur example."
    )
    assert top_k.in_arg[1].description.startswith("0-D.")
    assert entries["Sum"].api_def.in_arg[1].description
    assert entries["XlaSort"].api_def.out_arg[0].description
    assert entries["Scale"] == plain.entries["Scale"]
    texts = [
        item.description
        for entry in entries.values()
        for item in (*entry.api_def.in_arg, *entry.api_def.attr)
    ]
    assert not [text for text in texts if text.startswith(("An optional `", "`."))]
    assert plain.entries["TopKV2"].api_def.description == "Our example."
