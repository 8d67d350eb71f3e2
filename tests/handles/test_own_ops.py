"""A user's ops state kinds and equations as ours do, and `lint` reads both."""

import json
import sys
from contextlib import suppress
from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
from opwright import _inference
from opwright._inference import Fact, Mismatch, RuleError, elements
from opwright._schema import OpSpec
from opwright_tf import Ops
from tests.generator.conftest import project
from tests.handles import programs
from tests.support.linting import run_lint
from tests.support.paths import ROOT

__all__ = ["project"]

OPS = """
op {
  name: "NewCache"
  output_arg { name: "cache" type: DT_RESOURCE }
  attr { name: "dtypes" type: "list(type)" has_minimum: true }
  attr { name: "shapes" type: "list(shape)" }
  is_stateful: true
}
op {
  name: "CachePut"
  input_arg { name: "cache" type: DT_RESOURCE }
  input_arg { name: "values" type_list_attr: "T" }
  attr { name: "T" type: "list(type)" has_minimum: true }
  is_stateful: true
}
op {
  name: "CacheGet"
  input_arg { name: "cache" type: DT_RESOURCE }
  output_arg { name: "values" type_list_attr: "dtypes" }
  attr { name: "dtypes" type: "list(type)" has_minimum: true }
  is_stateful: true
}
"""
API = """
in_arg { name: "cache" handle: "RowCache" }
out_arg { name: "cache" handle: "RowCache" }
op { graph_op_name: "NewCache" }
op { graph_op_name: "CachePut" }
op { graph_op_name: "CacheGet" }
"""
RULES = """
NewCache  -> [] | @cache = dtypes = shapes
CachePut  | T = values = @cache
CacheGet  -> held(cache) | dtypes = @cache
"""


@pytest.fixture
def caches(project):
    project.ops.write_text(OPS)
    project.api.write_text(API)
    (project.root / "ops.shapes").write_text(RULES)
    return project


@pytest.fixture
def package(caches, monkeypatch):
    caches.run("generate")
    monkeypatch.syspath_prepend(caches.root / "out")
    yield import_module("my_ops")
    for name in [x for x in sys.modules if x.partition(".")[0] == "my_ops"]:
        del sys.modules[name]


def test_an_own_handle_is_checked_and_tells_what_it_holds(package, ops):
    mine = package.Ops(ops.scope)
    cache = mine.new_cache([ow.Int64, ow.Float64], [[], [2]])
    assert (ow.Int64, ow.Float64) == mine.cache_put(cache, [1, [2, 3]]).attrs.T
    got = [(x.dtype, x.static_shape) for x in mine.cache_get(cache)]
    assert got == [(ow.Int64, ()), (ow.Float64, (2,))]
    with pytest.raises(ow.ArgumentError, match=r"Float64 \[3\]\), but 'cache' holds"):
        mine.cache_put(cache, [1, [2, 3, 4]])
    with pytest.raises(ow.ArgumentError, match="must be a RowCache, but is a Table"):
        mine.cache_get(programs.table(ops))
    with pytest.raises(ow.ArgumentError, match="must be a Table, but is a RowCache"):
        ops.lookup_table_size(cache)


def test_an_op_that_is_a_function_makes_its_kind_from_another(caches, monkeypatch):
    (caches.root / "cache_functions.py").write_text(
        "def new_cache(ops, dtypes, shapes):\n"
        "    return ops.io.fifo_queue(dtypes, shapes=shapes)\n"
        "def cache_put(ops, cache, values):\n"
        "    ops.io.queue_enqueue(cache, values)\n"
        "def cache_get(ops, cache, dtypes):\n"
        "    return [*ops.io.queue_dequeue(cache)]\n"
    )
    monkeypatch.syspath_prepend(caches.root)
    caches.run(
        "generate", "--package", "by_hand", "--implementations", "cache_functions"
    )
    monkeypatch.syspath_prepend(caches.root / "out")
    mine = import_module("by_hand").Ops(ow.Eager())
    cache = mine.new_cache([ow.Int64], [[]])
    mine.cache_put(cache, [7])
    assert [(x.dtype, int(x)) for x in mine.cache_get(cache)] == [(ow.Int64, 7)]


@pytest.mark.parametrize(
    ("equations", "column", "message"),
    [
        ("dtypes", 18, "expected '=', but the rule ends"),
        ("dtypes = @cach", 22, "no input 'cach'; did you mean 'cache'?"),
        ("dtypes = @values", 22, "'@' takes one resource or variant"),
        ("dtypes = flaot", 21, "expected @handle, an input, an attr of dtypes"),
        ("dtypes = bached(@cache)", 21, "did you mean 'batched'?"),
        ("dtypes = either(@cache)", 21, "expected either(a, b), but got 1 argument"),
        ("dtypes = apply(dtypes, @cache)", 27, "expected an attr that is a function"),
    ],
)
def test_validate_shows_a_faulty_equation_in_its_place(
    caches, equations, column, message
):
    (caches.root / "ops.shapes").write_text(f"CacheGet | {equations}")
    output = caches.run("validate", status=1)
    assert f"ops.shapes:1:{column}" in output
    assert message in output


def lint(graph, path, *options):
    graph.save(path)
    found = json.loads(run_lint(path, "--json", *options).output)["findings"]
    return [(x["kind"], x["message"]) for x in found]


@pytest.mark.filterwarnings("ignore::opwright.ShapeWarning")
@pytest.mark.parametrize("options", [[], ["--ops", ROOT / "proto/registry/ops"]])
def test_lint_finds_the_mistakes_in_a_saved_graph(options, tmp_path):
    ops, built = Ops(graph := ow.Graph(strict=False)), 0
    for program, *_ in programs.MISTAKES.values():
        with suppress(ow.ArgumentError):  # A literal or an attr could not be settled.
            program(ops)
            built += 1
    same = programs.same(ops, ow.Float32)
    ops.data.map_dataset(programs.numbers(ops), [], same, [ow.Float32], [[]])
    found = lint(graph, tmp_path / "graph.pb", *options)
    assert [kind for kind, _ in found] == ["bad-handle"] * (built + 1)
    assert len(found) > 12
    assert "'f' takes Float32, but the op gives it Int64 []" in found[-1][1]
    assert "must be a Table, but is an Iterator" in found[0][1]


@pytest.mark.lenient
def test_lint_knows_a_projects_kinds(package, caches, graph, ops):
    with pytest.warns(ow.ShapeWarning):
        package.Ops(ops.scope).cache_get(programs.table(ops), [ow.Int64])
    sources = "--ops", ROOT / "proto/registry/ops", "--ops", "ops.pbtxt"
    ((kind, message),) = lint(graph, "graph.pb", *sources, "--api", "api.pbtxt")
    assert kind == "bad-handle"
    assert "must be a RowCache, but is a Table" in message


SPEC = OpSpec("""
    name: "Example"
    input_arg { name: "data" type: DT_VARIANT }
    input_arg { name: "others" type: DT_VARIANT number_attr: "N" }
    input_arg { name: "x" type_attr: "T" }
    input_arg { name: "size" type: DT_INT64 }
    output_arg { name: "out" type: DT_VARIANT }
    attr { name: "N" type: "int" }
    attr { name: "T" type: "type" }
    attr { name: "types" type: "list(type)" has_minimum: true }
    attr { name: "shapes" type: "list(shape)" }
    attr { name: "f" type: "func" }
""")
FUNCTIONS = {
    name: function
    for name, function in vars(elements).items()
    if getattr(function, "__module__", "") == elements.__name__ and name[0] != "_"
}
_WORDS = "@data @out @x @others others x $size size N T types shapes f int64 ? [] 2 'a'"


def _compounds(terms):
    arguments = st.lists(terms, min_size=1, max_size=2).map(", ".join)
    calls = st.builds("{}({})".format, st.sampled_from(sorted(FUNCTIONS)), arguments)
    return calls | arguments.map("[{}]".format) | terms.map("[*{}]".format)


_TERMS = st.recursive(st.sampled_from(_WORDS.split()), _compounds, max_leaves=3)


@settings(max_examples=400)
@given(_TERMS, st.sampled_from(["@out", "types", "@data"]), st.integers(0, 2))
def test_any_equation_is_refused_or_gives_facts_or_a_mismatch(term, other, count):
    rule = f"| {other} = {term}"
    try:
        _inference.check(rule, SPEC)
    except RuleError as error:
        assert 0 <= error.offset <= len(rule)
        return
    held = (_inference.Component(ow.Int64, Fact((2,))),) * count
    data = _inference.holding(Fact(()), "Dataset", held)
    attrs = {"N": count, "T": ow.Int64, "types": (ow.Int64,) * count, "shapes": ((),)}
    facts = [data, *[data, Fact()][:count], Fact((2,)), Fact((), (3,))]
    with suppress(Mismatch):
        assert len(_inference.infer(rule, SPEC, attrs, facts)) == 1


def test_the_manual_lists_each_function_of_equations_with_its_parameters():
    manual = (ROOT / "docs/shapes.md").read_text()
    for name, function in FUNCTIONS.items():
        parameters = [x for x in function.__annotations__ if x != "return"]
        assert f"`{name}({', '.join(parameters)})`" in manual


def test_the_cpp_has_a_rules_shapes_and_leaves_out_its_equations(caches):
    caches.run("generate", "--cpp", str(cpp := caches.root / "ops.cc"))
    assert 'rule.Set("cache", {});' in cpp.read_text()
    assert "@cache" not in cpp.read_text()
