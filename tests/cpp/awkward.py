"""Ops whose names, attrs, text and shape rules are hard to put into C++."""

from google.protobuf import text_format
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from opwright_codegen.registry import OpDefBuilder
from opwright_proto.op_def_pb2 import OpDef


def op(name, inputs="", outputs="", *attrs, more=""):
    builder = OpDefBuilder(name)
    for add, specs in (builder.add_input, inputs), (builder.add_output, outputs):
        for spec in filter(None, specs.split(", ")):
            add(spec)
    for spec in attrs:
        builder.add_attr(spec)
    return text_format.Merge(more, builder.build())


EVERY_ATTR = [
    r"s: string = 'a\0\"\\??/\n\377'",
    r"choice: {'a\"b', 'c\\', '\303\251'} = 'c\\'",
    "i: int >= -5 = -5",
    "big: int = -9223372036854775808",
    "f: float = 1e-07",
    "b: bool = true",
    "t: type = DT_HALF",
    "sh: shape = { dim { size: -1 } dim { size: 2 } }",
    "te: tensor = { dtype: DT_INT32 tensor_shape { dim { size: 2 } } int_val: [1, 2] }",
    "fn: func = { name: 'f' }",
    "ss: list(string) = ['', ']']",
    "ints: list(int) >= 1 = [1, -2]",
    "fs: list(float) = [inf, -inf, 0.1]",
    "bs: list(bool) = []",
    "ts: list({float, string}) = [DT_STRING]",
    "shs: list(shape) = [{ unknown_rank: true }, {}]",
    "tes: list(tensor) = [{ dtype: DT_FLOAT float_val: 1 }]",
    "fns: list(func) = []",
]
MANY = "{string, half, bfloat16, complex64, qint8, bool, resource, variant}"

# Each gets a scaffold too.
WITH_KERNELS = [
    (op("Lab>Same", "x: T", "y: T", f"T: {MANY}"), "-> x"),
    (op("LabAttrs", "", "", *EVERY_ATTR), ""),
    (
        op(
            "LabKeywords",
            "class: Name, context: EOF, errno: float, tf: float, x_: float, st_mtime: float",
            "shapes: float, int: float, linux: float",
            *("Name: {float}", "EOF: {float}", "x: int = 1", "NULL: int = 2"),
            "registration: bool = true",
        ),
        "class: [new, rule, c, N, n], context: [] -> [new, rule, NULL], [c, N, n], [?]",
    ),
    (
        op("LabLists", "xs: N * T, any: L, k: int32", "ys: N * T, zs: L, w: T", "N: int", "T: type", "L: list(type)"),
        "xs: [n], k: [] -> [n, $k], any, [2 * n]",
    ),
    (
        op("LabRefs", "v: Ref(T), vs: Ref(N * int32)", "same: Ref(T), y: T", "T: {float}", "N: int"),
        "v: [n] -> v, [n + 1]",
    ),
    (op("LabTypes", "a: A, b: B", "y: A", "A: {float, int64}", "B: {half, double}", "C: {int32, int64} = DT_INT32"), ""),
    (op("LabPairs", "x: float", "y: float"), "x: [*b, n] -> [*b, n / 2, 2]"),
]  # fmt: skip

_ATTRS = ("N: int", "k: int", "keep: bool", "mode: {'a', 'b'}", "sizes: list(int)")
_RULES = [
    "x, y: [*#b] -> [*b], x",
    "x: [*#b, m, j], y: [*#b, j, n] -> [*b, m, n], [j, *y]",
    "x: [?, 3], y: x -> y, [*x, *[1, k], *sizes]",
    "x: [*a, *r], y: [*a] -> [*r], [?, *a]",
    "x: [n, ..., m, ...] -> [n], [m]",
    "x: [n, n + 1], y: [m] -> [(n - m) * 2, n - 5 + 7], [(n - 3) // 2 + 2, n / m]",
    "x: [n] -> [n * 999999999999999999 * 9, 99999 * 99999], [0 * n, n // k, -1]",
    "xs: [n, *r] -> [N, n, *r], shape",
    "xs: [*#b], x: shape -> [*b], x",
    "v: [2], $v: [h, w], x: [h, ...] -> [h, w], $v",
    "x: [$v] -> [$v + 1], [*$v, 1]",
    'if keep: -> x, y; if mode == "a": x: [n] -> [n], ?; if k > 1: -> [k], []',
    "if not keep: x: [n] -> [n], []; if k != 1: x: [n, ?] -> [n], x; -> y, sizes",
]
WITH_RULES = [
    *(
        (op(f"LabRule{i}", "x: float, y: float, xs: N * float, v: int64", "p: float, q: float", *_ATTRS, "shape: shape"), rule)
        for i, rule in enumerate(_RULES)
    ),
    (op("LabShapes", "", "ys: N * float", "N: int >= 0", "shapes: list(shape)"), "-> shapes"),
]  # fmt: skip

OTHERS = [
    (op("LabCalls", "x: float", "y: float"), "-> reduce(x, [0], false)"),
    (
        op(
            "LabFlags", "x: float", "y: variant",
            more="""
                is_commutative: true is_aggregate: true is_stateful: true
                allows_uninitialized_input: true is_distributed_communication: true
                deprecation { version: 999999 explanation: "Use \\"Other\\".\\n??/" }
                output_arg {
                  name: "z" type: DT_VARIANT
                  experimental_full_type { type_id: TFT_DATASET args { type_id: TFT_VAR s: "T" } }
                }
            """,
        ),
        "",
    ),
    (
        op(
            "LabDocs",
            more=r"""
                summary: "Ends )doc\" and */ early??/"
                description: "A path\\\n\n  Note: caf\303\251 1\\"
                input_arg { name: "x" type: DT_FLOAT description: "One.\ny: two\n\n  Three." }
            """,
        ),
        "",
    ),
]  # fmt: skip

PROSE = op(
    "LabProse", more=r'summary: "Two\nlines." description: "Note: one.\nx : two."'
)
NO_SUMMARY = op("LabNoSummary", more='attr { name: "k" type: "int" description: "K." }')

_PIECES = ['"', '"""', "\\", "\\\n", "\n", "??/", "?", ')doc"', "*/", "\0", "7", "Note:", "x:", " ", "\r", "\u2028"]  # fmt: skip
_TEXTS = st.lists(st.sampled_from(_PIECES) | st.characters(codec="utf-8")).map("".join)


def ops_with_drawn_text():
    """Examples are collected and not tested one by one, since g++ takes so long."""
    ops = []

    @settings(max_examples=60, derandomize=True, database=None, phases=[Phase.generate])
    @given(_TEXTS, _TEXTS, _TEXTS, st.binary())
    def draw(summary, description, text, data):
        drawn = OpDef(name=f"LabText{len(ops)}", summary=f"A{summary}")
        drawn.description = description
        drawn.deprecation.explanation = text
        attr = drawn.attr.add(name="x", type="string", description=text)
        attr.default_value.s = data
        attr.allowed_values.list.s.extend([data, text.encode()])
        ops.append(drawn)

    draw()
    return ops
