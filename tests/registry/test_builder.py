"""The builders' own API. `test_against_tensorflow.py` covers what specs mean."""

import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
from opwright_codegen import ArgDefBuilder, OpDefBuilder, OpDefError, _bundled
from opwright_codegen.registry import arg_spec, attr_spec, read_message
from opwright_codegen.registry._specs import parse_arg, parse_attr
from opwright_proto.op_def_pb2 import OpDef, OpList
from opwright_proto.types_pb2 import DT_FLOAT
from tests.support.op_defs import op_from_specs

ARG_FIELDS = {
    "name": "x",
    "description": "Text.",
    "type": DT_FLOAT,
    "type_attr": "T",
    "number_attr": "N",
    "type_list_attr": "Ts",
    "is_ref": True,
}


@pytest.mark.parametrize("field", ARG_FIELDS)
def test_each_field_of_an_arg_is_set_cleared_and_merged_alone(field):
    def values(builder):
        return {name: value for name in ARG_FIELDS if (value := getattr(builder, name))}

    builder = getattr(ArgDefBuilder(), f"set_{field}")(ARG_FIELDS[field])
    assert values(builder) == {field: ARG_FIELDS[field]}
    full = ArgDefBuilder().merge_from(OpDef.ArgDef(**ARG_FIELDS))
    rest = getattr(full.clone(), f"clear_{field}")()
    assert values(rest).keys() == ARG_FIELDS.keys() - {field}
    assert values(full) == values(rest.merge_from(builder)) == ARG_FIELDS


@pytest.mark.parametrize("dtype", [ow.Float32, "float32", "float", DT_FLOAT])
def test_a_dtype_has_several_spellings(dtype):
    assert ArgDefBuilder("x").set_type(dtype).build() == OpDef.ArgDef(
        name="x", type=DT_FLOAT
    )


def test_args_are_added_inserted_replaced_and_removed():
    arg = ArgDefBuilder("c").set_type("bool")
    first = (
        OpDefBuilder("Op").add_input("a: float").add_input(arg).add_output("y: float")
    )
    second = (
        first.clone()
        .insert_input(1, "b: N * int32")
        .replace_input("a", "a: double")
        .remove_input(-1)
        .insert_output(0, "w: float")
        .add_output("z: float")
        .replace_output(1, OpDef.ArgDef(name="x", type=DT_FLOAT))
        .remove_output("w")
        .add_attr("N: int")
        .add_attr("gone: int")
        .remove_attr("gone")
    )
    arg.clear_type()
    assert first.build() == op_from_specs("I a: float", "I c: bool", "O y: float")
    assert second.build() == op_from_specs(
        "I a: double", "I b: N * int32", "O x: float", "O z: float", "A N: int"
    )


def test_what_a_spec_implies_goes_with_it():
    builder = OpDefBuilder("Op").add_input("table: resource")
    assert builder.build().is_stateful
    assert not builder.remove_input("table").build().is_stateful


def test_build_reports_every_fault():
    builder = OpDefBuilder("op").add_input("x: T").add_attr("k: int >= 1 = 0")
    with pytest.raises(OpDefError) as caught:
        builder.set_doc("Summary.\nNote: prose").build()
    assert len(caught.value.diagnostics) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ArgDefBuilder("x").build(), "exactly one of"),
        (lambda: ArgDefBuilder().set_type("flaot"), "did you mean 'float'"),
        (lambda: OpDefBuilder("A").remove_input(0), "no input 0"),
        (
            lambda: OpDefBuilder("A").add_attr("T: {flaot}"),
            "1:5: .*'flaot' is not a dtype",
        ),
        (
            lambda: OpDefBuilder("A").add_attr("k: int = x"),
            "1:10: .*expected an integer",
        ),
        (lambda: OpDefBuilder("A").add_input("x float"), "1:3: .*expected ':'"),
    ],
)
def test_a_mistake_says_what_is_wrong(call, message):
    with pytest.raises(OpDefError, match=message):
        call()


def test_every_op_survives_a_trip_through_specs():
    for op in read_message(_bundled.TENSORFLOW_OPS, OpList).op:
        assert OpDefBuilder().merge_from(op).build() == op
        built = op_from_specs(
            *(f"A {attr_spec(attr)}" for attr in op.attr),
            *(f"I {arg_spec(arg)}" for arg in op.input_arg),
            *(f"O {arg_spec(arg)}" for arg in op.output_arg),
        )
        # No spec states a full type, nor the flags.
        for arg in op.output_arg:
            arg.ClearField("experimental_full_type")
        for field in "attr", "input_arg", "output_arg":
            assert getattr(built, field) == getattr(op, field), op.name
        assert op.is_stateful or not built.is_stateful


_WORDS = [
    *"{}()[],:*='\"\\ -\n",
    "a: ",
    "list(",
    "Ref(",
    "int",
    "float",
    "shape",
    ">=",
    "9" * 20,
]


@settings(max_examples=400)
@given(
    st.sampled_from(
        ["", "a: ", "a: {", "a: int ", "a: tensor = ", "a: list(string) = ["]
    ),
    st.lists(st.sampled_from(_WORDS) | st.characters(), max_size=8).map("".join),
)
def test_any_spec_gives_a_result_or_a_located_error(start, rest):
    spec = start + rest
    for parse in parse_attr, parse_arg:
        try:
            assert spec.startswith(parse(spec).name)
        except OpDefError as error:
            (diagnostic,) = error.diagnostics
            assert 1 <= diagnostic.location.column <= len(spec) + 1
    with suppress(OpDefError):
        assert op_from_specs(f"D {spec.encode(errors='replace').decode()}").name == "Op"


def test_importing_the_package_loads_no_protobuf():
    script = "import sys, opwright_codegen; sys.exit('google.protobuf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
