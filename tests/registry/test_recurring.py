"""An argument's description, stated once for many ops."""

from pathlib import Path

import pytest

from opwright_codegen import _bundled
from opwright_codegen.registry import load_registry

PARTS = """
    input_arg { name: "x" type: DT_FLOAT }
    output_arg { name: "y" type: DT_FLOAT }
    attr { name: "container" type: "string" }"""


@pytest.fixture(autouse=True)
def ops(opwright):
    Path("ops.pbtxt").write_text(
        "".join(f'op {{ name: "{name}" {PARTS} }}' for name in "ABCD")
    )


def write(**files):
    for name, text in files.items():
        path = Path(name.replace("_", "/") + ".pbtxt")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


def x(description):
    return f'in_arg {{ name: "x" description: "{description}" }}'


def op(name, text=""):
    return f'op {{ graph_op_name: "{name}" {text} }}'


def descriptions(*sources, field="in_arg"):
    entries = load_registry(["ops.pbtxt"], sources).entries.values()
    return [getattr(entry.api_def, field)[0].description for entry in entries]


@pytest.mark.parametrize(
    ("field", "name"), [("in_arg", "x"), ("out_arg", "y"), ("attr", "container")]
)
def test_an_entry_reaches_only_the_ops_of_its_file(field, name):
    entry = f'{field} {{ name: "{name}" description: "file" }}'
    write(api_a=op("A") + entry + op("B"), api_b=op("C"))
    assert descriptions("api", field=field) == ["file", "file", "", ""]


def test_the_nearest_description_wins_and_a_folder_reaches_no_further():
    write(
        api_a=x("file") + op("A", x("own")) + op("B"),
        api_b="whole_folder: true " + x("folder"),
        api_c=op("C"),
        other_d=op("D"),
    )
    assert descriptions("api", "other") == ["own", "file", "folder", ""]


def test_the_later_file_wins():
    write(api_a=x("first") + op("A") + op("B"), api_b=x("second") + op("B"))
    assert descriptions("api") == ["first", "second", "", ""]


def test_our_sentences_stay_off_a_users_ops():
    write(api_a=op("A"))
    entries = load_registry(
        [str(_bundled.OPS), "ops.pbtxt"], [str(_bundled.API), "api"]
    ).entries
    assert [entries[name].api_def.attr[0].description for name in "AB"] == ["", ""]
    assert "group of resources" in entries["VarHandleOp"].api_def.attr[0].description


def test_an_entry_that_fits_no_op_is_a_warning(opwright):
    write(api_a=op("A") + '\nattr { name: "containers" description: "Where." }')
    result = opwright("validate ops.pbtxt --api api --strict")
    assert result.exit_code == 1
    assert "a.pbtxt:2:1" in result.output
    assert "no op of this file has the attr 'containers'" in result.output
    assert "did you mean 'container'" in result.output
