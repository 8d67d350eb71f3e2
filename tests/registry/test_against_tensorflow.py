"""Holds the builder and every rule against TensorFlow's own C++."""

import ctypes
import json
from copy import deepcopy
from pathlib import Path

import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

from opwright_codegen import OpDefBuilder, OpDefError
from opwright_codegen.compare._graphs import graph_breaks
from opwright_codegen.registry import load_registry
from opwright_codegen.registry._rules import op_faults
from opwright_proto.api_def_pb2 import ApiDef
from opwright_proto.op_def_pb2 import OpDef, OpList
from tests.support.op_defs import op_from_specs, op_from_text, valid_op_defs
from tests.support.op_library import compile_library

REGISTERED = {
    "SpecKinds": [
        *(
            f"A {kind[0]}{len(kind)}: {kind}"
            for kind in ("string", "int", "float", "bool")
        ),
        *(f"A {kind}_: {kind}" for kind in ("type", "shape", "tensor", "func")),
        *(f"A {kind}s: list({kind})" for kind in ("string", "shape", "tensor", "func")),
    ],
    "SpecSets": [
        "A T: {float, int32} = DT_FLOAT",
        "A U: {numbertype, bool, float32,}",
        "A V: list({realnumerictype, int4}) >= 2",
        "A W: quantizedtype",
        "A X: list(realnumbertype)",
        "A Y: numerictype",
        r"""A mode: {'a', "b\n", 'it\'s', ''} = 'a'""",
    ],
    "SpecDefaults": [
        "A a: int >= -3 = -2",
        "A b: float = 1e-3",
        "A c: bool=true",
        r"A d: string = '\377\x00é'",
        "A e: shape = { dim { size: 1 } dim { size: -1 } }",
        "A f: shape = { unknown_rank: true }",
        "A g: tensor = { dtype: DT_INT32 int_val: 5 }",
        "A h: list(int) = []",
        "A i: list ( float ) >= 1 = [1, -inf]",
        "A j: list(shape) = [{}, { dim { size: 2 } }]",
        "A k: list(type) = [DT_HALF]",
    ],
    "Spec>Args": [
        "I values: N * T",
        "I in: Ref(T)",
        "I many: Ref ( M*float64 )",
        "I mixed: Ts",
        "O handle: resource",
        "O rest: Us",
        "A N: int",
        "A M: int >= 0",
        "A T: type",
        "A Ts: list(type)",
        "A Us: list(type) >= 0",
    ],
    "SpecDoc": [
        "I x: float",
        "O y: float",
        "A k: int",
        "D \nSums up.  \n\nMore,\n  note: indented.\n\nx: One\n    two\n\n      three\ny :\n k\nk:Last.\n\n",
    ],
}
REGISTERED["SpecFlags"] = []
FLAGS = '.SetIsStateful().SetIsCommutative().SetIsAggregate().SetAllowsUninitializedInput().SetIsDistributedCommunication().Deprecated(7, "Gone")'


class Oracle:
    def __init__(self, path):
        self.path = path
        self._library = ctypes.CDLL(str(path))
        self._library.result_data.restype = ctypes.c_void_p

    def accepts(self, function, *args):
        flat = []
        for arg in args:
            if isinstance(arg, list):
                flat += [(ctypes.c_char_p * len(arg))(*map(str.encode, arg)), len(arg)]
            else:
                flat += [arg.SerializeToString(), arg.ByteSize()]
        return bool(getattr(self._library, function)(*flat))

    def result(self, message_type):
        data, size = self._library.result_data(), self._library.result_size()
        return message_type.FromString(ctypes.string_at(data, size))


@pytest.fixture(scope="module")
def oracle():
    methods = {"A": "Attr", "I": "Input", "O": "Output", "D": "Doc"}
    registrations = "".join(
        f'REGISTER_OP("{name}")'
        + "".join(f".{methods[call[0]]}({json.dumps(call[2:])})" for call in calls)
        + (FLAGS if name == "SpecFlags" else "")
        + ";\n"
        for name, calls in REGISTERED.items()
    )
    source = Path(__file__).with_name("oracle.cc").read_text()
    return Oracle(compile_library(source.replace("// REGISTRATIONS\n", registrations)))


def test_the_builder_agrees_with_register_op(oracle, monkeypatch):
    monkeypatch.setenv("ORACLE_REGISTERS_OPS", "1")
    expected = {
        name: op_from_specs(*calls, name=name) for name, calls in REGISTERED.items()
    }
    expected["SpecFlags"] = (
        OpDefBuilder("SpecFlags")
        .set_is_stateful()
        .set_is_commutative()
        .set_is_aggregate()
        .set_allows_uninitialized_input()
        .set_is_distributed_communication()
        .set_deprecated(7, "Gone")
        .build()
    )
    entries = load_registry([str(oracle.path)]).entries
    assert {name: entry.op_def for name, entry in entries.items()} == expected
    assert {entry.library for entry in entries.values()} == {oracle.path}


def _spec(*parts):
    """One choice from each `|`-separated part, with or without a space after it."""
    choices = [
        st.sampled_from([word + gap for word in part.split("|") for gap in ("", " ")])
        for part in parts
    ]
    return st.tuples(*choices).map("".join)


attr_specs = _spec(
    "a:|a:|a:|B_1 :|_a:|float:|a",
    "int|int|float|string|type|bool|shape|list(int)|list (type )|list(list(int))|list(int"
    "|{}|{float,}|{float int32}|{float_ref}|{'x', \"y\"}|{'x', float}|list({'x'})|int32"
    "|numbertype|realnumerictype|{realnumerictype,string}",
    "||||>= 0|>=2|>= -1|>= 010|>= x|> 1",
    "||||= 1|=-1|= 1.5|= 'x'|= 'z'|= true|= DT_FLOAT|= float|= []|= [1, 2]|= ['x']"
    "|= [DT_INT32]|= {}|= { dim { size: 2 } }|=",
)
arg_specs = _spec(
    "x:|x:|y_1 :|X:|xY:|T:|x",
    "|||Ref(",
    "|||N *|M*|K *|T *|2 *",
    "float|float16|resource|T|Ts|N|U|float_ref|",
    "|||)",
)
docs = st.lists(
    st.sampled_from(
        ["", " ", "Text.", "  More", "   deep", "x: a", "N :", "Note: b", " x: c"]
    ),
    max_size=6,
).map("\n".join)
DECLARED = [
    "A N: int",
    "A M: int >= 0",
    "A K: int >= -1",
    "A T: type",
    "A Ts: list(type)",
]


@settings(max_examples=400)
@given(
    attr_specs.map(lambda spec: [f"A {spec}"])
    | arg_specs.map(lambda spec: [*DECLARED, f"I {spec}"])
    | docs.map(lambda doc: ["A N: int", "O x: float", f"D {doc}"])
)
def test_any_spec_gives_what_it_gives_in_tensorflow(oracle, calls):
    accepted = oracle.accepts("build", [call[0] + call[2:] for call in calls])
    if accepted:
        assert op_from_specs(*calls) == oracle.result(OpDef)
    else:
        with pytest.raises(OpDefError):
            op_from_specs(*calls)


def _attr(text):
    return f'name: "Op" attr {{ name: "a" {text} }}'


def _input(text):
    return f"""name: "Op" input_arg {{ name: "x" {text} }}
        attr {{ name: "T" type: "type" }} attr {{ name: "Ts" type: "list(type)" }}
        attr {{ name: "N" type: "int" has_minimum: true }} attr {{ name: "free" type: "int" }}
        attr {{ name: "low" type: "int" has_minimum: true minimum: -1 }}"""


FLOATS = "allowed_values { list { type: DT_FLOAT } }"
# Each op with a phrase of its one fault, or None if it is valid.
VALIDITY = [
    ('name: "Lab>Twice_2"', None),
    ('name: "_any thing"', None),
    ('name: "lower"', "not a valid op name"),
    ('name: "Lab>twice"', "not a valid op name"),
    ('name: "Op\\n"', "not a valid op name"),
    ("", "not a valid op name"),
    (_attr('type: "int"') + 'output_arg { name: "a" type: DT_BOOL }', "same name"),
    ('name: "Op" attr { name: "float32_ref" type: "int" }', "named like a dtype"),
    ('name: "Op" input_arg { name: "float" type: DT_FLOAT }', None),
    (_attr('type: "list(func)"'), None),
    (_attr('type: "list(list(int))"'), "not an attr type"),
    (_attr('type: "int" has_minimum: true minimum: -4'), None),
    (_attr('type: "list(int)" has_minimum: true minimum: -4'), "cannot be negative"),
    (_attr('type: "float" has_minimum: true'), "only an int or a list"),
    (_attr('type: "int" minimum: 1'), "needs has_minimum"),
    (_attr('type: "int" has_minimum: true minimum: 1 default_value { i: 0 }'), "below"),
    (
        _attr('type: "list(int)" has_minimum: true minimum: 1 default_value { }'),
        "below",
    ),
    (_attr('type: "list(int)" default_value { }'), None),
    (_attr('type: "int" default_value { }'), "wrong kind"),
    (_attr('type: "float" default_value { i: 1 }'), "wrong kind"),
    (_attr('type: "list(int)" default_value { i: 1 }'), "wrong kind"),
    (_attr('type: "list(int)" default_value { list { i: 1 f: 1 } }'), "wrong kind"),
    (_attr('type: "int" default_value { placeholder: "p" }'), "wrong kind"),
    (_attr('type: "type" default_value { type: DT_INVALID }'), "not a dtype"),
    (_attr('type: "type" default_value { type: 77 }'), "not a dtype"),
    (_attr('type: "list(type)" default_value { list { type: DT_BOOL_REF } }'), "a ref"),
    (_attr(f'type: "type" {FLOATS} default_value {{ type: DT_FLOAT }}'), None),
    (_attr(f'type: "type" {FLOATS} default_value {{ type: DT_HALF }}'), "not among"),
    (_attr(f'type: "string" {FLOATS}'), "wrong kind"),
    (_attr('type: "type" allowed_values { type: DT_FLOAT }'), "wrong kind"),
    (_attr('type: "string" allowed_values { } default_value { s: "" }'), "not among"),
    (_attr('type: "int" allowed_values { list { i: 1 } }'), None),
    (
        _attr('type: "int" allowed_values { list { i: 1 } } default_value { i: 1 }'),
        "cannot",
    ),
    (_input('type_attr: "T" number_attr: "N"'), None),
    (_input('type_list_attr: "Ts" is_ref: true'), None),
    (_input(""), "exactly one"),
    (_input('type: DT_FLOAT type_attr: "T"'), "exactly one"),
    (_input("type: DT_FLOAT_REF"), "a ref"),
    (_input('type_attr: "U"'), "no attr"),
    (_input('type_attr: "Ts"'), "needs an attr of type type"),
    (_input('type_list_attr: "T"'), "needs an attr of type list(type)"),
    (_input('type_list_attr: "Ts" number_attr: "N"'), "excludes"),
    (_input('type_attr: "T" number_attr: "T"'), "needs an attr of type int"),
    (_input('type_attr: "T" number_attr: "free"'), "needs a minimum"),
    (_input('type_attr: "T" number_attr: "low"'), "needs a minimum"),
]


@pytest.mark.parametrize(("text", "phrase"), VALIDITY, ids=range(len(VALIDITY)))
def test_validity(oracle, text, phrase):
    op = op_from_text(text)
    messages = [fault.message for fault in op_faults(op)]
    assert oracle.accepts("is_valid", op) == (phrase is None)
    assert [phrase in message for message in messages] == ([True] if phrase else [])


@st.composite
def edited_ops(draw):
    """A valid op, and a copy in which one part lost a field or took a neighbour's."""
    op = draw(valid_op_defs().filter(lambda op: op.attr))
    edited = deepcopy(op)
    parts = draw(
        st.sampled_from(
            [p for p in (edited.attr, edited.input_arg, edited.output_arg) if p]
        )
    )
    target, donor = (draw(st.sampled_from(list(parts))) for _ in range(2))
    fields = {field.name for field, _ in (*target.ListFields(), *donor.ListFields())}
    field = draw(st.sampled_from(sorted(fields - {"name", "description"})))
    taken = {each.name: value for each, value in deepcopy(donor).ListFields()}
    target.ClearField(field)
    if donor is not target and field in taken:
        target.MergeFrom(type(target)(**{field: taken[field]}))
    return op, edited


@settings(max_examples=60)
@given(edited_ops())
def test_any_edit_is_judged_as_tensorflow_judges_it(oracle, ops):
    op, edited = ops
    assert oracle.accepts("is_valid", op) and not list(op_faults(op))
    is_valid = oracle.accepts("is_valid", edited)
    assert is_valid == (not list(op_faults(edited)))
    if is_valid:
        for old, new in (op, edited), (edited, op):
            compatible = oracle.accepts("is_compatible", old, new)
            assert compatible == (not list(graph_breaks(old, new)))


def _ints(values):
    return f"A a: tensor = {{ dtype: DT_INT32 tensor_shape {{ dim {{ size: 2 }} }} {values} }}"


# The specs before and after, joined by ";", and whether old graphs survive.
COMPATIBILITY = [
    ("A a: int", "", False),
    ("A a: int = 1", "", False),
    ("", "A a: int = 1", True),
    ("", "A a: int", False),
    ("A a: int", "A a: float", False),
    ("A a: int;A b: int", "A b: int;A a: int", True),
    ("A a: {float}", "A a: {half, float}", True),
    ("A a: {float}", "A a: type", True),
    ("A a: type", "A a: {float}", False),
    ("A a: {half, float}", "A a: {float}", False),
    ("A a: {'x'}", "A a: {'y', 'x'}", True),
    ("A a: {'y', 'x'}", "A a: {'x'}", False),
    ("A a: int >= 2", "A a: int >= 1", True),
    ("A a: int >= 2", "A a: int", True),
    ("A a: int >= 1", "A a: int >= 2", False),
    ("A a: list(int)", "A a: list(int) >= 0", False),
    ("A a: int", "A a: int = 1", True),
    ("A a: int = 1", "A a: int", False),
    ("A a: int = 1", "A a: int = 2", False),
    (_ints("int_val: 1"), _ints(r"tensor_content: '\1\0\0\0\1\0\0\0'"), True),
    (_ints("int_val: 1"), _ints("int_val: [1, 2]"), False),
    ("I x: float", "I renamed: float", True),
    ("O x: float", "O renamed: float", False),
    ("I x: float", "I x: double", False),
    ("O x: float", "O x: double", False),
    ("I x: float", "I x: float;I y: float", False),
    ("O x: float;O y: float", "O x: float", False),
    ("I x: float;I y: bool", "I y: bool;I x: float", False),
    ("I x: Ref(float)", "I x: float", True),
    ("I x: float", "I x: Ref(float)", False),
    ("O x: float", "O x: Ref(float)", True),
    ("O x: Ref(float)", "O x: float", False),
    ("I x: float", "I x: T;A T: type = DT_FLOAT", True),
    ("I x: float", "I x: T;A T: type = DT_HALF", False),
    ("I x: float;A T: type = DT_FLOAT", "I x: T;A T: type = DT_FLOAT", False),
    ("I x: float", "I x: N * float;A N: int = 1", True),
    ("I x: float", "I x: N * float;A N: int = 2", False),
    ("I x: float;I y: float", "I x: N * float;A N: int = 2", True),
    ("I x: float;I y: bool", "I x: Ts;A Ts: list(type) = [DT_FLOAT, DT_BOOL]", True),
    ("", "I x: N * float;A N: int >= 0 = 0", True),
    ("", "I x: N * float;A N: int >= 0 = 1", False),
    ("", "O x: Ts;A Ts: list(type) >= 0 = []", True),
    ("", "O x: Ts;A Ts: list(type) >= 0 = [DT_FLOAT]", False),
    ("I x: float;D Old.", "I x: float;D New.", True),
]


@pytest.mark.parametrize(("before", "after", "survives"), COMPATIBILITY)
def test_compatibility(oracle, before, after, survives):
    old, new = (
        op_from_specs(*filter(None, specs.split(";"))) for specs in (before, after)
    )
    assert oracle.accepts("is_compatible", old, new) == survives
    assert (not list(graph_breaks(old, new))) == survives


LAYERS = [
    "visibility: HIDDEN",
    "visibility: DEFAULT_VISIBILITY summary: ''",
    "endpoint { name: 'Op' } endpoint { name: 'a.Old' deprecated: true }",
    "endpoint { name: 'Op' }",
    "in_arg { name: 'x' rename_to: 'first' } out_arg { name: 'z' description: 'From `x`.' }",
    "in_arg { name: 'x' description: 'Beside `y`.' }",
    "attr { name: 'k' rename_to: 'count' default_value { i: 4 } }",
    "arg_order: ['y', 'x']",
    "summary: 'Takes `k`.' description: 'Replaced.'",
    "description_prefix: 'Before.' description_suffix: 'After.'",
    '\ndescription: <<END\n  A "quote", \\n and\n END\n\nEND\n',
]


@given(st.lists(st.sampled_from(LAYERS), max_size=5))
def test_layers_merge_as_in_tensorflow(oracle, tmp_path_factory, layers):
    specs = ["I x: float", "I y: float", "O z: float", "A k: int = 1"]
    ops = OpList(op=[op_from_specs(*specs, "D Adds `x`.\nMore.\nx: Text.")])
    texts = [f"op {{ graph_op_name: 'Op' {layer} }}" for layer in layers]
    folder = tmp_path_factory.mktemp("layers")
    (folder / "ops.txt").write_text(text_format.MessageToString(ops))
    for index, text in enumerate(texts):
        (folder / f"{index}.pbtxt").write_text(text)
    registry = load_registry([str(folder / "ops.txt")], [str(folder)])
    assert oracle.accepts("merge", ops, texts)
    assert registry.entries["Op"].api_def == oracle.result(ApiDef)
