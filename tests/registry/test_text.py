"""Reading and writing text format, with protobuf's own as the oracle."""

import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

from opwright_codegen._diagnostics import InputError
from opwright_codegen.registry import format_op, format_ops, read_message, without_prose
from opwright_codegen.registry._documents import TextDocument
from opwright_codegen.registry._text import MAX_DEPTH, MAX_FAULTS
from opwright_proto.api_def_pb2 import ApiDefs
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.op_def_pb2 import OpList
from tests.support.op_defs import op_from_specs, op_from_text, valid_op_defs
from tests.support.paths import REFERENCE, needs_reference


def parse(text, message_type=OpList):
    document = TextDocument("f", text, message_type)
    assert document.syntax_errors() == []
    return document.message


def errors(text, message_type=OpList):
    found = TextDocument("f", text, message_type).syntax_errors()
    return [f"{error.location}: {error.message}; {error.fix}" for error in found]


def wire(message):
    return message.SerializeToString(deterministic=True)


@given(valid_op_defs())
def test_text_is_lossless_between_us_and_protobuf(op):
    ops = OpList(op=[op, op])
    assert wire(op_from_text(format_op(op))) == wire(op)
    assert wire(parse(format_ops(ops.op))) == wire(ops)
    assert wire(parse(text_format.MessageToString(ops))) == wire(ops)


def test_an_op_takes_a_line_for_each_part():
    op = op_from_specs(
        "I x: T", "A T: {float, int32}", "A rate: float = 0.1", "D Größe."
    )
    assert format_op(op).split("\n") == [
        'name: "Op"',
        'input_arg { name: "x" type_attr: "T" }',
        'attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_INT32] } } }',
        'attr { name: "rate" type: "float" default_value { f: 0.1 } }',
        'summary: "Größe."',
    ]


def test_without_prose_drops_only_prose():
    op = op_from_specs("I x: float", "A k: int", "D One.\nTwo.\nx: Three.\nk: Four.")
    bare = op_from_specs("I x: float", "A k: int")
    op.deprecation.explanation = "Five."
    op.deprecation.version = bare.deprecation.version = 3
    assert without_prose(op) == bare
    assert op.summary == "One."


@pytest.mark.parametrize(
    "text",
    [
        "list: < i: [0x1F, -017, 0], i: 3; >",
        "list { f: [1, .5, 5., 1e3, 2.5f, -inf, Infinity, 3.4028235e38] b: [t, 0, True] }",
        "list { type: [1, DT_HALF, 99] shape: [{}, { dim { size: -1 } }] s: [] }",
        """s: "a#b" # comment "c"\n 'd"' "\\x41\\101\\n\\u00e9é\\\\" """,
        "func { attr { key: 'k' value { i: 1 } } attr { key: 'empty' } }",
        "tensor { uint64_val: 18446744073709551615 double_val: 0.1 }",
    ],
)
def test_every_form_of_the_format(text):
    assert parse(text, AttrValue) == text_format.Parse(text, AttrValue())


@needs_reference
def test_a_real_graph_reads_as_in_protobuf():
    path = REFERENCE / "models/lstm_v1.pbtxt"
    assert read_message(path, GraphDef) == text_format.Parse(
        path.read_text(), GraphDef()
    )


@pytest.mark.parametrize(
    ("block", "text"),
    [
        ('<<END\n"a" \\n # b\nEND', '"a" \\n # b'),
        ("<<END\n\n  END\n}\n\nEND", "\n  END\n}\n"),
        ("<<END\nEND", ""),
        ("<<STOP \nEND\nSTOP ", "END"),
    ],
)
def test_a_block_is_literal(block, text):
    assert parse(f"op {{ summary: {block} }}", ApiDefs).op[0].summary == text


def test_lines_after_a_block_keep_their_numbers():
    assert errors("op {\n summary: <<END\na\nb\nEND\n visiblity: SKIP\n}", ApiDefs) == [
        "f:6:2: ApiDef has no field 'visiblity'; did you mean 'visibility'?"
    ]


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("op { name: Op }", "f:1:12: expected a string"),
        ("op { name: “Op” }", "f:1:12: expected a string"),
        ('op { name: "Op\n}', "f:1:12: the string is not closed"),
        ('op { name: "Op\\"\n}', "f:1:12: the string is not closed"),
        ('op { summary: "\\sum" }', "f:1:15: \\s is not a valid escape"),
        ('op { summary: "\\377" }', "f:1:15: the escapes in this string are not UTF-8"),
        ("op { summary: <<END\n END\n}", "f:1:15: the block '<<END' is never closed"),
        ('op { name "Op" }', "f:1:6: expected ':'"),
        ("op { name: }", "f:1:12: expected a value"),
        ('op { name: "A" name: "B" }', "f:1:16: name is set twice"),
        ('op { name: ["A"] }', "f:1:6: name takes one value"),
        ("op { attr: 1 }", "f:1:6: attr takes a message"),
        ("op { attr { default_value { i: 1 f: 1 } } }", "f:1:34: f excludes i"),
        ("op { attr { minimum: 9223372036854775808 } }", "f:1:22: expected an integer"),
        (
            "op { input_arg { type: float } }",
            "f:1:24: 'float' is not a DataType; did you mean 'DT_FLOAT'?",
        ),
        ("op { is_stateful: yes }", "f:1:19: expected a bool"),
        ("op {\n", "f:1:1: this is never closed"),
        ("op { } }", "f:1:8: expected a field"),
        (
            "// note",
            "f:1:1: expected a field, not '/'; write name: value, and start a comment with #",
        ),
    ],
)
def test_a_fault_has_its_place(text, start):
    assert errors(text)[0].startswith(start)


def test_parsing_goes_on_after_a_missing_brace():
    found = errors('op {\n  name: "A"\nop {\n  nme: "B"\n}\n')
    assert [error.partition(";")[0] for error in found] == [
        "f:3:1: the entry before this op is not closed",
        "f:4:3: OpDef has no field 'nme'",
    ]


def test_a_repeated_faulty_line_is_reported_each_time():
    assert len(errors('op {\n  attr { nme: "T" }\n}\n' * 3)) == 3


_PIECES = [
    *"{}<>[]:,;\"'\\#\n ",
    "op {",
    "summary:",
    "<<END",
    "<<",
    "\nEND",
    "attr",
    "1",
    "é",
]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(_PIECES) | st.text(max_size=2), max_size=25).map("".join)
)
def test_any_text_gives_a_message_or_located_errors(text):
    for prefix in "", "op { summary: ":
        for error in TextDocument("f", prefix + text, ApiDefs).syntax_errors():
            line = (prefix + text).split("\n")[error.location.line - 1]
            assert 1 <= error.location.column <= len(line) + 1
            assert error.fix


def test_nesting_has_a_limit():
    def nested(depth):
        inner = depth - 3
        return (
            "op { input_arg { experimental_full_type {" + "args {" * inner + "}" * depth
        )

    assert errors(nested(MAX_DEPTH)) == []
    for text in nested(MAX_DEPTH + 1), nested(10**5):
        (error,) = errors(text)
        assert f"nested more than {MAX_DEPTH} deep" in error


def test_faults_have_a_limit():
    found = errors("a: 1\n" * 10**5)
    assert len(found) == MAX_FAULTS + 1
    assert "stopped after" in found[-1]


def test_size_has_a_limit(tmp_path):
    path = tmp_path / "huge.pbtxt"
    with path.open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    with pytest.raises(InputError, match="over the limit of 64 MiB"):
        read_message(path, OpList)


def test_unknown_fields_can_be_skipped(tmp_path):
    path = tmp_path / "later.pbtxt"
    path.write_text('op { new { a: [1] [type.x/y.Z] { b: "}" } } name: "A" }')
    assert read_message(path, OpList, skip_unknown=True) == OpList(op=[{"name": "A"}])
