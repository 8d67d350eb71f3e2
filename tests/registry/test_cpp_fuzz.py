"""Generated C++, valid and broken."""

from hypothesis import given, settings
from hypothesis import strategies as st

from opwright_codegen.registry import OpDefBuilder
from opwright_codegen.registry._cpp._document import CppDocument

GAPS = st.sampled_from(
    [
        *("", "", " ", "\n", "\t\f", "\\\n", '/* " */', "/*/ ' // */"),
        *(
            '// REGISTER_OP("No"); /*\n',
            '// \\\n.Input("no: half")\n',
            "/* é\n#if X */",
        ),
    ]
)
CODE = st.sampled_from(
    [
        "",
        "int n = 1'000 + '\"' + '(' + '\\'' + '}';",
        'auto s = R"x(REGISTER_OP("No"); )" /*)x", t = R"()";',
        'auto u = "REGISTER_OP(\\"No\\") // \\\\";',
        "\n#if X\nint f() {\n#else\nint g() {\n#endif\n}",
        '\n#define S "/*" \\\n ((\n',
        'Node("n").Input("no: half");',
    ]
)
SPECS = {
    "Input": (OpDefBuilder.add_input, ["{}: float", "{}: Ref(int32)", "{}: resource"]),
    "Output": (OpDefBuilder.add_output, ["{}: string"]),
    "Attr": (OpDefBuilder.add_attr, ['{}: string = "a\\\\)//"', "{}: list(int) = [1]"]),
}
PIECES = [
    *"(){}[].,;#\"'\\\n x0é\0",
    *('R"(', ')"', "/*", "*/", "//", "\\\n", "u8", "\\x", "\\u12", "namespace", "-1"),
    *("\n#if X\n", "\n#else\n", "\n#endif\n", "\n#define ", "\n#ifndef G\n#define G\n"),
    *("REGISTER_OP", 'REGISTER_OP("A")', '.Input("x: T")', ".Doc(", ".Deprecated("),
]


@st.composite
def literals(draw, text):
    """The text as adjacent strings, each spelled in some way."""
    cut = draw(st.integers(0, len(text)))
    spellings = st.sampled_from(
        [
            lambda s: f'R"-({s})-"',
            lambda s: '"' + "".join(f"\\{byte:o}" for byte in s.encode()) + '"',
            lambda s: 'u8"' + "".join(f"\\x{byte:x}\\\n" for byte in s.encode()) + '"',
            lambda s: '"' + "".join(f"\\U{ord(c):08x}" for c in s) + '"',
        ]
    )
    return f"{draw(spellings)(text[:cut])} {draw(GAPS)}{draw(spellings)(text[cut:])}"


@st.composite
def files(draw):
    """Valid C++ with noise, and its ops."""
    tokens, ops = [], []
    for name in ["A", "Lab>B", "C"][: draw(st.integers(1, 3))]:
        builder = OpDefBuilder(name)
        tokens += [draw(CODE), "REGISTER_OP", "(", draw(literals(name)), ")"]
        for index in range(draw(st.integers(0, 3))):
            method = draw(st.sampled_from(sorted(SPECS)))
            add, specs = SPECS[method]
            spec = draw(st.sampled_from(specs)).format(f"p{index}")
            add(builder, spec)
            tokens += [".", method, "(", draw(literals(spec)), ")"]
        doc = draw(st.text(" a\"'\\/*#()é漢", max_size=8))
        tokens += [".", "SetShapeFn", "(", "[](C* c) {", draw(CODE), "}", ")"]
        tokens += [".", "Doc", "(", draw(literals(doc)), ")", ";"]
        ops.append(builder.set_doc(doc).build())
    return "".join(token + draw(GAPS) for token in tokens), ops


@given(files())
def test_noise_changes_no_op(file):
    text, ops = file
    document = CppDocument("a.cc", text)
    assert document.syntax_errors() == []
    assert list(document.message.op) == ops


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_op_is_lost_silently_after_any_text(text):
    # The line break ends a line comment or a string; all else must end in an error.
    document = CppDocument("a.cc", f'{text}\n\nREGISTER_OP("Last").Input("x: half");')
    errors = document.syntax_errors()
    assert all(error.fix and error.location.line for error in errors)
    told = [error.message for error in errors if error.message.endswith("never closed")]
    told += [
        e.message
        for e in errors
        if e.location.source_line.startswith('REGISTER_OP("Last')
    ]
    assert told or [op.name for op in document.message.op][-1:] == ["Last"]


@given(files(), st.data())
def test_a_damaged_file_gives_ops_or_errors(file, data):
    text, _ = file
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 5))
    piece = data.draw(st.sampled_from(PIECES))
    document = CppDocument("a.cc", text[:start] + piece + text[end:])
    assert document.message.op or document.syntax_errors()
