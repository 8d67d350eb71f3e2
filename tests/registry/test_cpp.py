"""C++ files as sources of ops."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from opwright_codegen._diagnostics import InputError
from opwright_codegen.registry import load_registry
from opwright_codegen.registry._cpp._document import _CALLBACKS, _METHODS
from opwright_codegen.registry._documents import MAX_BYTES
from tests.support.op_library import compile_library

AWKWARD = Path(__file__).with_name("awkward.cc").read_text(encoding="utf-8")
OP = 'REGISTER_OP("A").Input("x: float").Output("y: float");\n'
DUMP = "dump the compiled library"

pytestmark = pytest.mark.usefixtures("opwright")


def ops_of(text, *others):
    Path("ops.cc").write_bytes(text.encode())
    entries = load_registry(["ops.cc", *others]).entries
    return {name: entry.op_def for name, entry in entries.items()}


def errors_of(text, *others):
    with pytest.raises(InputError) as raised:
        ops_of(text, *others)
    return raised.value.diagnostics


def test_the_ops_are_those_of_the_compiled_library():
    entries = load_registry([str(compile_library(AWKWARD))]).entries
    compiled = {name: entry.op_def for name, entry in entries.items()}
    assert len(compiled) == 10
    assert ops_of(AWKWARD) == compiled
    assert ops_of("\ufeff" + AWKWARD.replace("\n", "\r\n").rstrip()) == compiled


def test_the_cpp_gains_an_attr_and_nobody_dumps_again(opwright):
    Path("ops.cc").write_text(
        AWKWARD.replace('.Attr("fast: bool = false")', ""), "utf-8"
    )
    opwright("dump ops.cc -o ops.pbtxt")
    Path("ops.cc").write_text(AWKWARD, "utf-8")
    for source in "ops.cc", compile_library(AWKWARD):
        result = opwright(f"dump '{source}' -o ops.pbtxt --check")
        assert (result.exit_code, result.stderr.count("error:")) == (1, 1)
        assert "op 'Gains' differs" in result.stderr
        assert '+ attr { name: "fast"' in result.stderr


def test_every_method_of_the_installed_header_is_known():
    import tensorflow as tf

    header = Path(tf.sysconfig.get_include(), "tensorflow/core/framework/op.h")
    methods = set(re.findall(r"OpDefBuilderWrapper& (\w+)\(", header.read_text()))
    assert methods - {*_METHODS, *_CALLBACKS} == {"SetTypeConstructor"}


def test_a_control_output():
    assert ops_of('REGISTER_OP("A").ControlOutput("c");')["A"].control_output == ["c"]


# The line that ends in `//!` has the error, which holds the phrase.
NEEDS_A_COMPILER = [
    ("REGISTER_OP(kName); //!", "'kName', in REGISTER_OP(...), is no literal"),
    ('REGISTER_OP("B")\n.Doc(kDoc); //!', "op 'B': 'kDoc'"),
    ('REGISTER_OP("B")\n.Attr("T: " TYPES); //!', "'TYPES'"),
    ('REGISTER_OP("B")\n.Attr(std::string("n: int")); //!', "no literal"),
    ('REGISTER_OP("B")\n.Attr(1 ? "a: int" : "b: int"); //!', "no literal"),
    ('REGISTER_OP("B")\n.Attr("n: int" //!\n#if X\n" = 1"\n#endif\n);', "no literal"),
    ('REGISTER_OP("B")\n.Deprecated(kVersion, ""); //!', "'kVersion'"),
    ('REGISTER_OP("B")\n.SetTypeConstructor(f); //!', "changes the OpDef"),
    ('REGISTER_OP("B")\n.SetIsNew(); //!', "not a known method"),
    ('REGISTER_OP("B")\n.UNARY(); //!', "'UNARY' is not a known method"),
    ('#define Doc(x) SetIsStateful()\nREGISTER_OP("B").Doc(""); //!', "is a macro"),
    ('REGISTER_OP("B")\n.COMMON; //!', "'COMMON' is not called"),
    ('REGISTER_OP("B")\nCOMMON_ATTRS; //!', "goes on with 'COMMON_ATTRS'"),
    (
        'REGISTER_OP("B")\n#if X //!\n.Input("x: half")\n#endif\n;',
        "'#if' stands inside",
    ),
    ('REGISTER_OP("B")\n#include "attrs.inc" //!\n;', "'#include' stands inside"),
    (
        'REGISTER_OP("B").SetShapeFn( //!\n#if X\nf).Input("x: half"\n#else\nf\n#endif\n);',
        "decides where this call ends",
    ),
    ('auto b = REGISTER_OP("B"); //!\nint n = add(b);', "part of an expression"),
    ('void f() {\nREGISTER_OP("B"); //!\n}', "inside a function"),
    ('IF_CUDA(REGISTER_OP("B");) //!', "a macro's arguments"),
    ('#define OP(x) \\\n REGISTER_OP(x) //!\nOP("B");', "the macro 'OP' defines an op"),
    ('FROM_AFAR("B") //!\n.Input("x: half");', "the macro 'FROM_AFAR' defines an op"),
    ("REGISTER_TF_OP_SHIM(Kernel); //!", "defines an op in code"),
    ('auto b = tensorflow::OpDefBuilder("B"); //!', "defines an op in code"),
    ('#if 0\nREGISTER_OP("B"); //!\n#endif', "under the #if of line 2"),
    ('#ifdef X\n#else\nREGISTER_OP("B"); //!\n#endif', "under the #ifdef"),
    ('/**/ # /**/ if X\nREGISTER_OP("B"); //!\n#endif', "under the #if"),
]
MISTAKES = [
    ('REGISTER_OP("B")\n.Input("x float"); //!', "op 'B': in 'x float', expected ':'"),
    ('REGISTER_OP("B").Input("a: half")\n.Input("x: T"); //!', "there is no attr 'T'"),
    ('REGISTER_OP("B")\n.Attr("n: int >= 2 = 1"); //!', "below the minimum"),
    ('REGISTER_OP("B")\n.Doc("Sums.\\nz: Gone."); //!', "the doc describes 'z'"),
    ('REGISTER_OP("B").Doc("a")\n.Doc("b"); //!', "Doc is called twice"),
    ('REGISTER_OP("B")\n.Imput("x: half"); //!', "did you mean 'Input'?"),
    ('REGISTER_OP("B")\n.SetIsStateful(1); //!', "takes no argument"),
    ('REGISTER_OP("B")\n.Deprecated(1.5, ""); //!', "expected an integer"),
    ('REGISTER_OP("B")\n.Doc(L"wide"); //!', "not a string of char"),
    ('REGISTER_OP("B")\n.Doc("\\xff"); //!', "not UTF-8"),
    ('REGISTER_OP("B")\n.Doc("\\N{DASH}"); //!', "cannot be read"),
    ('REGISTER_OP("B")\n.Doc("open); //!\n', "never closed"),
    ('REGISTER_OP("B")\n.Doc("") //!\nREGISTER_OP("C");', "add a ;"),
    ('REGISTER_OP("lower"); //!', "not a valid op name"),
    ('REGISTER_OP("A"); //!', "already defined at ops.cc:1:1"),
    ('/* //!\nREGISTER_OP("B");', "the comment is never closed"),
    ('auto s = R"x( //!\nREGISTER_OP("B"); )";', "the raw string is never closed"),
    ("#ifdef X //!\n", "has no #endif"),
]


@pytest.mark.parametrize(("text", "phrase"), NEEDS_A_COMPILER + MISTAKES)
def test_an_error_at_its_line(text, phrase):
    error = errors_of(OP + text)[0]
    assert phrase in str(error)
    assert error.location.line == 2 + text[: text.index("//!")].count("\n")
    assert DUMP in error.fix or (text, phrase) in MISTAKES


def test_all_errors_come_at_once():
    text = 'REGISTER_OP("A")\n.Input(x)\n.Attr("n");\nREGISTER_OP("B")\n.Input("x: T");'
    assert [error.location.line for error in errors_of(text)] == [2, 3, 5]


@pytest.mark.parametrize(
    "opening",
    ["#ifndef G", "#if !defined(G)", '// Top.\n#pragma once\n#if ! defined G // "'],
)
def test_an_include_guard_is_no_condition(opening):
    assert list(ops_of(f"{opening}\n#define G\n{OP}#endif\n")) == ["A"]


@pytest.mark.parametrize(
    "text",
    [
        "#ifndef G\n{}#endif",
        "#ifndef G\n#define H\n{}#endif",
        "#ifndef G\n#define G\n{}#else\n#endif",
        "#ifndef G\n#define G\n#if X\n{}#endif\n#endif",
        "#if !defined(G) && X\n#define G\n{}#endif",
        "#define G\n#ifndef G\n#define G\n{}#endif",
        "#ifndef G\n#define G\n{}#endif\nint more;",
    ],
)
def test_what_only_looks_like_a_guard(text):
    [error] = errors_of(text.format(OP))
    assert "op 'A': it is defined under the #if" in error.message


def test_a_named_file_must_have_an_op():
    Path("more.h").write_text(f"// {OP}REGISTER_KERNEL_BUILDER(Name(A), K);")
    [error] = errors_of(OP, "more.h")
    assert str(error).startswith("more.h: error: the file has no REGISTER_OP")


def test_ops_in_an_included_file_are_not_lost(opwright):
    Path("lib/deep").mkdir(parents=True)
    Path("lib/deep/a.h").write_text('#include "lib/deep/a.h"\n#include "lib/b.h"\n')
    Path("lib/b.h").write_bytes(b"// No REGISTER_OP yet, in Latin-1: \xe9.\n")
    text = f'#include "absent.h"\n#include "lib/deep/a.h"\n{OP}'
    assert list(ops_of(text)) == ["A"]
    assert opwright("generate --ops ops.cc --package mine").exit_code == 0
    Path("lib/b.h").write_text("#define OP(x) REGISTER_OP(#x)")
    result = opwright("generate --ops ops.cc --package mine")
    assert "a.h:2: error: the included file b.h defines ops" in result.stderr
    Path("lib/b.h").write_text('REGISTER_OP("B");')
    assert list(ops_of(text, "lib/b.h")) == ["A", "B"]


def test_a_folder_leaves_out_cpp(opwright):
    Path("ops").mkdir()
    Path("ops/ops.cc").write_text(OP)
    assert "name a C++ file itself" in opwright("validate ops").stderr
    opwright("dump ops/ops.cc -o ops/ops.pbtxt")
    assert opwright("validate ops").stdout == "1 op is valid.\n"


@pytest.mark.parametrize("name", ["a.cpp", "a.cxx", "a.h", "a.hpp", "a.cu.cc", "A.CC"])
def test_shape_rules_lie_beside_any_cpp_file(name):
    Path(name).write_text(OP)
    Path(name).with_suffix(".shapes").write_text("A x: [*s] -> [*s]\n")
    assert load_registry([name]).entries["A"].shape_rule == "x: [*s] -> [*s]"


def test_the_commands_of_a_project_in_cpp(opwright):
    Path("pyproject.toml").write_text('[tool.opwright]\nops=["a.cc"]\npackage="mine"')
    Path("a.cc").write_text(OP)
    Path("b.cc").write_text(OP.replace("y: float", "y: half"))
    assert opwright("generate").exit_code == 0
    assert (
        subprocess.run([sys.executable, "-m", "opwright_codegen", "check"]).returncode
        == 0
    )
    assert "Float32" in opwright("show A").stdout
    assert "changed A: breaks" in opwright("diff a.cc b.cc").stdout
    assert (
        "a.cc:1:1: error: op 'A' is already" in opwright("new A --file n.pbtxt").stderr
    )
    assert "holds no ApiDefs" in opwright("validate --api b.cc").stderr
    Path("a.cc").write_text(OP + "int a_kernel;")
    assert opwright("generate --check").exit_code == 0


@pytest.mark.parametrize(
    "command",
    [
        "new B --file a.cc",
        "dump a.cc -o a.cc",
        "dump a.cc -o a.so",
        "dump a.cc -o a.pbtxt --retired a.cc",
    ],
)
def test_no_command_writes_text_over_cpp_or_a_library(opwright, command):
    Path("a.cc").write_text(OP)
    result = opwright(command)
    assert result.exit_code != 0
    assert "name a .pbtxt" in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.cc": OP}


def test_the_size_limit_is_that_of_other_sources(opwright):
    with Path("big.cc").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert "over the limit of 64 MiB" in opwright("validate big.cc").stderr


def test_deep_brackets_need_no_stack():
    nest = "([{" * 5000 + "}])" * 5000
    assert list(ops_of(f'REGISTER_OP("A").SetShapeFn({nest});')) == ["A"]


def test_only_cpp_loads_the_lexer_and_nothing_loads_tensorflow():
    Path("a.pbtxt").write_text('op { name: "A" }')
    Path("a.cc").write_text(OP)
    program = """import sys
from opwright_codegen.registry import load_registry
for source in "a.pbtxt", "a.cc":
    load_registry([source])
    print(sorted({"pygments", "tensorflow"} & set(sys.modules)))"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines() == ["[]", "['pygments']"]
