"""The notation of shape rules: what each form means, and what is refused."""

import inspect
import random
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwright import _inference
from opwright._inference import Fact, Mismatch, RuleError, functions
from opwright._schema import OpSpec
from tests.shapes.oracle import plain
from tests.support.paths import ROOT

SPEC = OpSpec("""
    name: "Example"
    input_arg { name: "x" type: DT_FLOAT }
    input_arg { name: "y" type: DT_FLOAT }
    input_arg { name: "sizes" type: DT_INT32 }
    input_arg { name: "state" type: DT_RESOURCE }
    output_arg { name: "z" type: DT_FLOAT }
    attr { name: "k" type: "int" }
    attr { name: "keep" type: "bool" }
    attr { name: "mode" type: "string" allowed_values { list { s: ["A", "B"] } } }
    attr { name: "shape" type: "shape" }
    attr { name: "rate" type: "float" }
""")
ATTRS = {"k": 4, "keep": True, "mode": b"B", "shape": (None, 7), "rate": 0.5}


def inferred(rule, x=(2, 3), y=(3, 5)):
    facts = [Fact(x), Fact(y), Fact((2,), (6, -1)), Fact.of_handle((8, 9))]
    (fact,) = _inference.infer(rule, SPEC, ATTRS, facts)
    return _inference.spell(fact.shape)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("-> x", "[2, 3]"),
        ("-> ?", "[...]"),
        ("-> []", "[]"),
        ("-> shape", "[?, 7]"),
        ("-> $sizes", "[6, ?]"),
        ("-> @state", "[8, 9]"),
        ("-> [k, ?, *y]", "[4, ?, 3, 5]"),
        ("x: [m, j], y: [j, n] -> [m, n]", "[2, 5]"),
        ("x: [*b, n] -> [n, *b]", "[3, 2]"),
        (
            "y: [..., n] -> [n + 1, n - 1, 2 * n, n // 2, (n + 1) / 2]",
            "[6, 4, 10, 2, 3]",
        ),
        ("$sizes: [h, w] -> [w, h]", "[?, 6]"),
        ("@state: [?, n] -> [n]", "[9]"),
        ("-> reduce(y, [0], keep)", "[1, 5]"),
        ("if keep: -> x; -> y", "[2, 3]"),
        ("if not keep: -> x; -> y", "[3, 5]"),
        ('if mode == "A": -> x; if k > 3: -> y', "[3, 5]"),
        ('if mode != "B": -> x', "[...]"),
    ],
)
def test_a_rule_gives(rule, expected):
    assert inferred(rule) == expected


@pytest.mark.parametrize(
    ("rule", "x", "y", "expected"),
    [
        ("x, y: [*#s] -> [*s]", (4, 1), (3,), "[4, 3]"),
        ("x, y: [*#s] -> [*s]", (4, 1), None, "[...]"),
        ("x, y: [*#s] -> [*s]", (None, 1), (1, None), "[?, ?]"),
        ("x, y: [*s] -> x", (None, 3), (2, None), "[2, 3]"),
        ("x: [..., 3] -> x", (2, None), None, "[2, 3]"),
        ("x: [n, n] -> x", None, None, "[?, ?]"),
        ("x: [*s, *r], y: [*s] -> [*r]", (2, 3, 4), (2,), "[3, 4]"),
        ("x: [*s, *r], y: [*s] -> [*r]", (2, 3, 4), None, "[...]"),
    ],
)
def test_what_is_unknown_comes_from_elsewhere_or_stays_so(rule, x, y, expected):
    assert inferred(rule, x, y) == expected


@pytest.mark.parametrize(
    ("rule", "problem", "inputs"),
    [
        ("x: [?] -> x", "'x' must have rank 1, but has rank 2", (0,)),
        (
            "y: [?, ?, ?, ...] -> x",
            "'y' must have rank 3 or more, but has rank 2",
            (1,),
        ),
        ("x: [k, ?] -> x", "axis 0 of 'x' must have size 4, but has size 2", (0,)),
        (
            "x, y: [n, ?] -> x",
            "axis 0 of 'x' has size 2, but axis 0 of 'y' has size 3",
            (0, 1),
        ),
        ("x, y: [*#s] -> x", "the sizes 2 and 3 do not broadcast", (0, 1)),
        ("y: [?, n] -> [n / 2]", "the size 5 must be a multiple of 2", (1,)),
    ],
)
def test_a_mismatch_names_the_sizes_and_their_inputs(rule, problem, inputs):
    with pytest.raises(Mismatch) as raised:
        inferred(rule)
    assert (raised.value.problem, raised.value.inputs) == (problem, inputs)


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("x: [n]‸", "expected ',' or '->', but the rule ends"),
        ("‸size: [n] -> x", "no input 'size'; did you mean 'sizes'?"),
        ("x: [n] -> [‸m]", "'m' is no input or attr"),
        ("‸-> x, y", "a shape for each of the op's outputs (z), but got 2"),
        ("-> ‸k", "put a size in square brackets"),
        ("-> $‸x", "'$' takes an integer input"),
        ("-> @‸x", "'@' takes a resource or a variant"),
        ("-> [‸rate]", "cannot read the float attr"),
        ("-> ‸reduc(x)", "did you mean 'reduce'?"),
        ("-> ‸reduce(x)", "expected reduce(shape, axes, keep_dims), but got 1"),
        ("x: [n], y: [*‸n] -> x", "but not a mix"),
        ('if mode == "‸C": -> x', "'mode' is never \"C\""),
        ("-> x‸; -> y", "no other is reached"),
        ("-> ‸__import__(x)", "there is no function '__import__'"),
        ("-> x‸.shape", "found '.'"),
        ("-> " + "[*" * 20 + "[‸" + "[*" * 500, "may nest 20 deep"),
        ("‸" + " " * 5000, "4000 characters at most"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_found_at_the_caret(rule, problem):
    with pytest.raises(RuleError) as raised:
        _inference.check(rule.replace("‸", ""), SPEC)
    assert problem in str(raised.value)
    assert raised.value.offset == rule.index("‸")


_LEAVES = {
    "Dims": "x y shape $sizes @state ? s",
    "Size": "n k 0 1 2 -1 ? $sizes",
    "Ints": "$sizes s shape ?",
    "Fact": "x sizes state",
    "int": "k 0 1 2 -1",
    "bool": "keep false",
    "str": 'mode "SAME" "VALID" "NCHW" "add" "floor_mod"',
}


def _term(kind, rng):
    if kind in ("Dims", "Ints") and rng.random() < 0.5:
        return f"[{', '.join(_term('Size', rng) for _ in range(rng.randrange(6)))}]"
    return rng.choice(_LEAVES[kind].split())


def _facts(rng):
    def some(*choices):
        return tuple(rng.choices(choices, k=rng.randrange(6)))

    x, y, held = (rng.choice([None, *[some(0, 1, 2, 4, None)] * 4]) for _ in range(3))
    numbers = some(-2, -1, 0, 1, 2, 5, None)
    sizes = Fact((len(numbers),), numbers)
    return [*map(_inference.named, (Fact(x), Fact(y))), sizes, Fact.of_handle(held)]


def test_any_call_of_a_function_gives_a_shape_or_a_mismatch():
    rng, fitting = random.Random(0), 0
    for name, function in functions.BY_NAME.items():
        *kinds, result = function.__annotations__.values()
        for _ in range(40 * ({*kinds, result} <= _LEAVES.keys())):
            call = f"{name}({', '.join(_term(kind, rng) for kind in kinds)})"
            rule = f"y: [*s], sizes: [n] -> {f'[{call}]' if result == 'Size' else call}"
            with suppress(Mismatch):
                (fact,) = _inference.infer(rule, SPEC, ATTRS, _facts(rng))
                assert all(
                    size is None or size >= 0 for size in plain(fact.static_shape) or ()
                )
                fitting += 1
    assert fitting > 1000


@given(st.lists(st.sampled_from([*"xykn1[](),:;*#$@?+-/é ", "->", "if ", "..."])))
def test_any_text_is_a_rule_or_is_refused(pieces):
    text = "".join(pieces)
    try:
        _inference.check(text, SPEC)
    except RuleError as error:
        assert 0 <= error.offset <= len(text)


def test_every_function_says_what_it_gives():
    assert all(map(inspect.getdoc, functions.BY_NAME.values()))


def test_the_manual_names_functions_with_their_parameters():
    table = (ROOT / "docs/shapes.md").read_text().partition("| Function | Gives |")[2]
    calls = re.findall(r"`(\w+)\((.*?)\)`", table.partition("\n\n")[0])
    assert len(calls) > 10
    for name, parameters in calls:
        real = ", ".join(inspect.signature(functions.BY_NAME[name]).parameters)
        assert f"{real},".startswith(f"{parameters},"), name


def test_the_manuals_examples_of_the_notation_are_rules():
    table = (ROOT / "docs/shapes.md").read_text().partition("| Meaning | Example |")[2]
    rules = re.findall(r"`([^`]+)` \|$", table.partition("\n\n")[0], re.MULTILINE)
    assert len(rules) > 10
    for rule in rules:
        _inference.check(rule, SPEC)
