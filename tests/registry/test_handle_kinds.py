"""The ApiDef field `handle`: our own kinds, and what `validate` and `diff` say of a user's."""

from pathlib import Path

import pytest

from opwright_codegen._settings import api_sources
from opwright_codegen.compare import diff_registries
from opwright_codegen.registry import STOCK_KINDS, handle_kinds, load_registry
from opwright_proto.types_pb2 import DT_RESOURCE, DT_VARIANT
from tests.support import op_docs

OPS = """
op {
  name: "Open"
  input_arg { name: "x" type: DT_STRING }
  output_arg { name: "it" type: DT_RESOURCE }
}
op {
  name: "Read"
  input_arg { name: "x" type: DT_RESOURCE }
  output_arg { name: "it" type: DT_VARIANT }
}
op {
  name: "Typed"
  input_arg { name: "x" type_attr: "R" }
  input_arg { name: "either" type_attr: "E" }
  input_arg { name: "free" type_attr: "T" }
  attr { name: "R" type: "type" allowed_values { list { type: DT_RESOURCE } } }
  attr {
    name: "E" type: "type" allowed_values { list { type: [DT_RESOURCE, DT_VARIANT] } }
  }
  attr { name: "T" type: "type" }
}
"""
EVERY_OP = "".join(f'op {{ graph_op_name: "{x}" }}' for x in ("Open", "Read", "Typed"))


@pytest.fixture(autouse=True)
def ops(opwright):
    Path("ops.pbtxt").write_text(OPS)


def layer(op, arg, kind):
    field = "out_arg" if arg == "it" else "in_arg"
    return (
        f'op {{ graph_op_name: "{op}" {field} {{ name: "{arg}" handle: "{kind}" }} }}'
    )


def write(*lines):
    Path("api.pbtxt").write_text("\n".join(lines))


def kinds():
    entries = load_registry(["ops.pbtxt"], ["api.pbtxt"]).entries
    return {name: handle_kinds(entry) for name, entry in entries.items()}


def our_handles():
    for name, entry in op_docs.ours().items():
        args = (*entry.op_def.input_arg, *entry.op_def.output_arg)
        items = (*entry.api_def.in_arg, *entry.api_def.out_arg)
        for arg, item in zip(args, items, strict=True):
            if arg.type in (DT_RESOURCE, DT_VARIANT):
                yield f"{name}.{arg.name}", item.handle, arg.type


def test_every_handle_of_ours_has_a_kind_or_takes_any():
    assert [place for place, kind, _ in our_handles() if not kind] == []


def test_the_runtime_has_a_class_for_just_our_kinds():
    used = {(kind, dtype) for _, kind, dtype in our_handles() if kind != "Any"}
    assert used == set(STOCK_KINDS.items())


def test_a_project_with_our_api_defs_gets_the_kinds():
    Path("ops.pbtxt").write_text("""op {
        name: "LookupTableSizeV2"
        input_arg { name: "table_handle" type: DT_RESOURCE }
        output_arg { name: "size" type: DT_INT64 }
    }""")
    (entry,) = load_registry(["ops.pbtxt"], api_sources(["opwright"])).entries.values()
    assert handle_kinds(entry) == {"table_handle": "Table"}


def test_a_recurring_kind_reaches_only_handles():
    write('in_arg { name: "x" handle: "Cursor" }', EVERY_OP)
    assert kinds() == {"Open": {}, "Read": {"x": "Cursor"}, "Typed": {"x": "Cursor"}}


def test_an_ops_own_kind_wins_and_so_does_a_later_layer():
    write(
        'in_arg { name: "x" handle: "Cursor" }',
        layer("Read", "x", "Any"),
        layer("Typed", "x", "Queue"),
        layer("Typed", "x", "Table"),
        EVERY_OP,
    )
    assert kinds() == {"Open": {}, "Read": {}, "Typed": {"x": "Table"}}


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        *(
            (layer("Read", "x", kind), "is no plain class name")
            for kind in ("my.Cursor", "None", "_A", "A\\n", "Tablé", "A]; b[", "A" * 61)
        ),
        (layer("Read", "x", "table"), "did you mean 'Table'?"),
        ('in_arg { name: "x" handle: "a b" }', "is no plain class name"),
        (layer("Open", "x", "Table"), "'x' of 'Open' has a kind, but is no handle"),
        (layer("Typed", "free", "Any"), "is no handle"),
        (layer("Read", "it", "Table"), "but a resource for TensorFlow's ops"),
        (layer("Typed", "either", "Cursor"), "a kind has one dtype"),
        (
            'out_arg { name: "it" handle: "Cursor" }',
            "'Cursor' is a variant for 'it' of 'Read', but a resource for 'it' of 'Open'",
        ),
    ],
)
def test_validate_refuses(opwright, text, phrase):
    write(EVERY_OP, text)
    result = opwright("validate ops.pbtxt --api api.pbtxt")
    assert result.exit_code == 1
    assert result.output.startswith("api.pbtxt:2:")
    assert phrase in result.output


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (layer("Read", "x", "Tabel"), "close to 'Table'"),
        (layer("Read", "it", "DataSet"), "close to 'Dataset'"),
        ('in_arg { name: "free" handle: "Table" }', "is a resource or a variant"),
    ],
)
def test_validate_warns(opwright, text, phrase):
    write(EVERY_OP, text)
    result = opwright("validate ops.pbtxt --api api.pbtxt")
    assert result.exit_code == 0
    assert result.output.startswith("api.pbtxt:2:")
    assert phrase in result.output


def test_a_kind_of_the_users_own_is_valid(opwright):
    write(layer("Open", "it", "Cursor"), layer("Typed", "either", "Any"))
    assert opwright("validate --strict ops.pbtxt --api api.pbtxt").exit_code == 0


@pytest.mark.parametrize(
    ("arg", "old", "new", "reason"),
    [
        ("x", "Table", "Queue", "x now takes only the kind Queue"),
        ("x", "Any", "Queue", "x now takes only the kind Queue"),
        ("x", "Table", "Any", ""),
        ("it", "Dataset", "Optional", "it now has the kind Optional"),
        ("it", "Dataset", "", ""),
    ],
)
def test_diff_shows_a_changed_kind(arg, old, new, reason):
    registries = []
    for kind in old, new:
        write(layer("Read", arg, kind))
        registries.append(load_registry(["ops.pbtxt"], ["api.pbtxt"]))
    (diff,) = diff_registries(*registries)
    (change,) = diff.changes
    assert change.subject == "kinds"
    assert change.breaks_python == ((reason,) if reason else ())
    assert not diff.breaks_graphs


def test_a_recurring_kind_of_the_wrong_dtype_is_one_error(opwright):
    write(EVERY_OP, 'in_arg { name: "x" handle: "Dataset" }')
    result = opwright("validate ops.pbtxt --api api.pbtxt")
    assert result.stderr.count("error:") == 1
