"""A registry's text and names come out whole, wherever on a line they fall."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from opwright_codegen import OpDefBuilder
from opwright_codegen.registry import format_ops
from opwright_proto.op_def_pb2 import OpDef
from tests.support import checkers
from tests.support.command import python
from tests.support.op_defs import texts

# What a careless break of a line would take for the edge of a token.
EDGES = [" ", "  ", ",", ", ", '"', "'", "[", "]", "{ ", ": ", "\\", "#", "\xa0", "a b"]
strings = st.lists(st.sampled_from(EDGES) | texts, max_size=4).map("".join)
READ_BACK = """
    import json, typing, my_ops
    found = {}
    for name in %r:
        op = my_ops.op_class(name)
        choice, _ = typing.get_args(typing.get_type_hints(op.Options.__init__)["choice"])
        found[name] = op.op_def().SerializeToString().hex(), typing.get_args(choice)
    print(json.dumps(found))"""


def drawn_lists(count):
    drawn = []

    @settings(max_examples=count, phases=[Phase.generate])
    @given(st.lists(strings, min_size=2, max_size=5, unique=True))
    def collect(items):
        drawn.append(items)

    collect()
    return drawn


def op_with(name, items, column):
    """The attrs' names push their values to the column."""
    values, pad = [item.encode() for item in items], "x" * column
    allowed = {"allowed_values": {"list": {"s": values}}}
    one = {"type": "string", "default_value": {"s": values[0]}}
    many = {"type": "list(string)", "default_value": {"list": {"s": values}}}
    attrs = [
        {"name": "choice", **one, **allowed},
        {"name": f"a{pad}", **one},
        {"name": f"b{pad}", **many},
        {"name": f"c{pad}", **many, **allowed},
    ]
    return OpDef(name=name, attr=attrs)


@pytest.mark.parametrize(
    ("flags", "step"),
    [(["--no-format"], 1), ([], 7), pytest.param([], 1, marks=pytest.mark.sweep)],
)
def test_no_layout_step_alters_a_string(project, flags, step):
    drawn = drawn_lists(90)
    ops = [
        op_with(f"Op{column}", drawn[column % len(drawn)], column)
        for column in range(0, 90, step)
    ]
    project.ops.write_text(format_ops(ops), "utf-8")
    project.api.write_text("")
    project.run("generate", *flags)
    found = json.loads(python(READ_BACK % [op.name for op in ops], cwd="out"))
    for op in ops:
        embedded, choices = found[op.name]
        assert OpDef.FromString(bytes.fromhex(embedded)) == op
        assert {x.encode() for x in choices} == set(op.attr[0].allowed_values.list.s)


def test_a_list_that_starts_with_a_space(project):
    attr = "delimiters: list(string) = [' ', ',']"
    project.run(
        "new", "Tok", "--output", "y: float", "--attr", attr, "--file", "t.pbtxt"
    )
    project.run("generate", "--ops", "t.pbtxt", "--package", "my_ops", "--out", "out")
    program = """
        import opwright as ow, my_ops
        print(my_ops.Ops(ow.Graph()).tok().op.attrs.delimiters)"""
    assert python(program, cwd="out") == "(' ', ',')\n"


def test_a_choice_of_two_words(project):
    op = OpDefBuilder("Zoom")
    op.add_output("y: float")
    op.add_attr("interpolation: {'nearest neighbor', 'bilinear'}")
    project.ops.write_text(format_ops([op.build()]))
    project.run("generate")
    program = """
        import opwright as ow, my_ops
        print(my_ops.Ops(ow.Graph()).zoom("nearest neighbor").attrs.interpolation)"""
    assert python(program, cwd="out") == "nearest neighbor\n"


def test_a_class_that_its_own_member_hides_passes_mypy(project):
    typed = 'input_arg { name: "x" type_attr: "T" } attr { name: "T" type: "type" }'
    one, two = (f'output_arg {{ name: "{name}" type_attr: "T" }}' for name in "yz")
    option = 'attr { name: "Own" type: "int" default_value { i: 1 } }'
    project.ops.write_text(f"""
        op {{ name: "Options" {typed} {one} {two} {option} }}
        op {{ name: "Own" {typed} {one} {option} }}""")
    project.api.write_text('op { graph_op_name: "Own" endpoint { name: "a.b.Own" } }')
    project.run("generate")
    project.run("check")
    (project.root / "out/use.py").write_text(
        "import opwright as ow, my_ops\n"
        "ops = my_ops.Ops(ow.Graph())\n"
        "x = ops.constant(1, ow.Int32)\n"
        "y: ow.Operand[ow.Int32] = my_ops.core.Options.create(ops.scope, x).z\n"
        "my_ops.a.b.Own.create(ops.scope, y, my_ops.a.b.Own.Options(Own=2))\n"
    )
    assert checkers.errors("mypy", project.root / "out") == {}
    python("import use", cwd="out")


def test_diff_and_show_spell_out_what_a_terminal_would_obey(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root / "cache"))
    (project.root / "old.pbtxt").write_text('op { name: "Odd" }')
    arg = {"name": "x\x1b[2J\u202e", "type": "DT_FLOAT"}
    op = OpDef(name="Odd", input_arg=[arg], summary="Left \u202e right \x9b.")
    project.ops.write_text(format_ops([op]))
    project.api.write_text("")
    printed = project.run("diff", "old.pbtxt", "ops.pbtxt", status=1)
    assert r"x\x1b[2J\u202e" in printed
    printed += project.run("show", "Odd")
    assert r"Left \u202e right \x9b." in printed
    assert printed.replace("\n", "").isprintable()
