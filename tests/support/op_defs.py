"""OpDefs for tests: from text, from specs, and made up by Hypothesis."""

import keyword

from google.protobuf import text_format
from hypothesis import strategies as st

from opwright_codegen import OpDefBuilder
from opwright_codegen.registry._dtypes import DTYPES_BY_NAME, PLAIN_DTYPES
from opwright_codegen.registry._rules import ATTR_TYPES
from opwright_proto import types_pb2
from opwright_proto.attr_value_pb2 import AttrValue, NameAttrList
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.tensor_pb2 import TensorProto
from opwright_proto.tensor_shape_pb2 import TensorShapeProto


def op_from_text(text):
    return text_format.Parse(text, OpDef())


def op_from_specs(*calls, name="Op"):
    """Each call is a letter (Attr, Input, Output or Doc), a space and a spec."""
    builder = OpDefBuilder(name)
    methods = {
        "A": builder.add_attr,
        "I": builder.add_input,
        "O": builder.add_output,
        "D": builder.set_doc,
    }
    for call in calls:
        methods[call[0]](call[2:])
    return builder.build()


_TRAPS = [
    *['"""', "'''", '"', "\\", "\\N{", "\\u12", "\\\n", "\n", "\r", "\t", "\0", "\x0c"],
    *[
        "{{ 1 }}",
        "{% raw %}",
        "{0}",
        "%s",
        "# fmt: off",
        "# type: int",
        "\u2028",
        "é漢😀",
    ],
    *[
        '"""; raise SystemExit; """',
        "\nraise SystemExit\n",
        "../..",
        "<<END",
        " ",
        "word",
    ],
]
texts = st.one_of(
    st.lists(st.sampled_from(_TRAPS), max_size=4).map("".join), st.text(max_size=10)
)
_AWKWARD_NAMES = [
    "self",
    "scope",
    "options",
    "name",
    "create",
    "op_def",
    "op",
    "dtype",
    "shape",
    "numpy",
    "expect",
    "inputs",
    "attrs",
    "count",
    "index",
    "cls",
    "Options",
    "OP_NAME",
    "Operand",
    "ow",
    "opwright",
    "Any",
    "tuple",
    "list",
    "str",
    "int_",
    "T",
    "N",
    "x",
    "X",
    "x_",
    "_x",
    "__x",
    "__init__",
    "__class__",
    "_",
    "in_",
    "lambda_",
    "name_",
    "staticmethod",
    "property",
    "overload",
    "print",
    "1st",
    "a-b",
    "a.b",
    "a/b",
    "é",
    "ﬁ",
    "fi",
]
part_names = st.one_of(
    st.sampled_from(_AWKWARD_NAMES),
    st.sampled_from(keyword.kwlist + keyword.softkwlist),
    st.from_regex(r"[A-Za-z][A-Za-z0-9_]{0,5}", fullmatch=True),
    texts,
).filter(lambda name: name and name not in DTYPES_BY_NAME)
op_names = st.one_of(
    st.sampled_from(
        [
            "None",
            "True",
            "If",
            "Import",
            "Ops",
            "Options",
            "Operand",
            "Any",
            "Scope",
            "Constant",
            "Core",
            "T",
            "N",
            "A_",
            "Lab>Twice",
        ]
    ),
    st.from_regex(r"[A-Z][A-Za-z0-9_]{0,6}(>[A-Z][a-z]{0,3})?", fullmatch=True),
)
dtypes = st.sampled_from(sorted(PLAIN_DTYPES))
_int64s = st.integers(-(2**63), 2**63 - 1)
_floats = st.floats(width=32, allow_nan=False) | st.just(float("nan"))


def _shape(sizes):
    return TensorShapeProto(dim=[{"size": size} for size in sizes])


def _vector(dtype, field, elements):
    return st.lists(elements, max_size=3).map(
        lambda values: TensorProto(
            dtype=dtype, tensor_shape=_shape([len(values)]), **{field: values}
        )
    )


_ELEMENTS = {
    "s": st.binary(max_size=5) | texts.map(str.encode),
    "i": _int64s,
    "f": _floats,
    "b": st.booleans(),
    "type": dtypes,
    "shape": st.lists(st.integers(-1, 9), max_size=3).map(_shape)
    | st.just(TensorShapeProto(unknown_rank=True)),
    "tensor": _vector(types_pb2.DT_FLOAT, "float_val", _floats)
    | _vector(types_pb2.DT_INT64, "int64_val", _int64s)
    | _vector(types_pb2.DT_STRING, "string_val", st.binary(max_size=3)),
    "func": st.builds(
        NameAttrList,
        name=texts,
        attr=st.dictionaries(texts, st.builds(AttrValue, i=_int64s), max_size=2),
    ),
}


@st.composite
def _attr_defs(draw, name):
    kinds = st.sampled_from(list(ATTR_TYPES))
    kind = draw(kinds | st.sampled_from(["type", "int", "list(type)"]))
    attr = OpDef.AttrDef(name=name, type=kind, description=draw(texts))
    field, is_list = ATTR_TYPES[kind]
    elements = _ELEMENTS[field]
    if field in ("s", "type") and draw(st.booleans()):
        allowed = draw(st.lists(elements, min_size=1, max_size=3))
        getattr(attr.allowed_values.list, field).extend(allowed)
        elements = st.sampled_from(allowed)
    if (is_list or kind == "int") and draw(st.booleans()):
        attr.has_minimum = True
        attr.minimum = draw(st.integers(0 if is_list else -1, 2))
        if not is_list:
            elements = st.integers(attr.minimum, 4)
    if draw(st.booleans()):
        if is_list:
            items = draw(st.lists(elements, min_size=attr.minimum, max_size=3))
            attr.default_value.CopyFrom(AttrValue(list={field: items}))
        else:
            attr.default_value.CopyFrom(AttrValue(**{field: draw(elements)}))
    return attr


@st.composite
def _arg_defs(draw, name, attrs):
    arg = OpDef.ArgDef(name=name, description=draw(texts))
    arg.is_ref = draw(st.integers(0, 5)) == 5
    sources = [attr for attr in attrs if attr.type in ("type", "list(type)")]
    source = draw(st.sampled_from([*sources, None]))
    if source is None:
        arg.type = draw(dtypes)
    elif source.type == "type":
        arg.type_attr = source.name
    else:
        arg.type_list_attr = source.name
        return arg
    lengths = [
        attr.name
        for attr in attrs
        if attr.type == "int" and attr.has_minimum and attr.minimum >= 0
    ]
    arg.number_attr = draw(st.sampled_from(["", *lengths]))
    return arg


@st.composite
def valid_op_defs(draw):
    """Any op that TensorFlow accepts, with names and prose that invite trouble."""
    names = draw(st.lists(part_names, unique=True, max_size=9))
    roles = {name: draw(st.sampled_from("AAIO")) for name in names}
    attrs = [draw(_attr_defs(name)) for name in names if roles[name] == "A"]
    op = OpDef(
        name=draw(op_names),
        attr=attrs,
        input_arg=[
            draw(_arg_defs(name, attrs)) for name in names if roles[name] == "I"
        ],
        output_arg=[
            draw(_arg_defs(name, attrs)) for name in names if roles[name] == "O"
        ],
        summary=draw(texts),
        description=draw(texts),
        is_stateful=draw(st.booleans()),
    )
    if draw(st.integers(0, 5)) == 5:
        op.deprecation.version = draw(st.integers(0, 2**31 - 1))
        op.deprecation.explanation = draw(texts)
    return op
