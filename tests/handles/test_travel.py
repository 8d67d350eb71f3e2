"""What a handle holds goes wherever the handle goes."""

import copy

import pytest

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright_tf import Ops
from tests.handles.programs import F32, I64, first, numbers, table


def rows(ops):
    return ops.data.tensor_slice_dataset([ops.zeros([4, 3])], name="rows")


def same(ops):
    return ops.function(lambda _, x: x, [ow.Variant])


def looped(ops, data):
    def step(ops, n, data):
        assert repr(data).endswith("a Dataset of Float32>")
        return n + 1, data

    return ops.while_loop(lambda _, n, data: n < 2, step, (0, data))[1]


def unknown_condition(ops):
    return ops.random.uniform([], F32) < 2


WAYS = {
    "identity": lambda ops, data: ops.identity(data),
    "identity of several": lambda ops, data: ops.identity_n([1, data])[1],
    "argument": lambda ops, data: ops.call(same(ops), data),
    "capture": lambda ops, data: ops.call(ops.function(lambda _: data)),
    "result": lambda ops, data: ops.call(ops.function(rows)),
    "branch": lambda ops, data: ops.cond(unknown_condition(ops), lambda _: data, rows),
    "loop": looped,
}


@pytest.mark.parametrize("environment", [ow.Graph, ow.Eager])
@pytest.mark.parametrize("way", WAYS)
def test_kind_dtypes_and_shapes_travel(way, environment):
    ops = Ops(environment())
    for _ in range(3):
        data = WAYS[way](ops, rows(ops))
        assert repr(data).endswith("a Dataset of Float32 [3]>")
        assert first(ops, data)[0].static_shape == (3,)
        with pytest.raises(ow.ArgumentError, match="but is a Dataset"):
            ops.data.optional_has_value(data)


def test_branches_keep_what_they_agree_on(ops):
    def either(other):
        return repr(ops.cond(unknown_condition(ops), rows, other))

    wider = either(lambda ops: ops.data.tensor_dataset([ops.zeros([5])]))
    assert wider.endswith("a Dataset of Float32 [?]>")
    assert either(numbers).endswith("a Dataset>")
    assert either(lambda ops: ops.data.optional_none()).endswith("shape ()>")


@pytest.mark.parametrize("environment", [ow.Graph, ow.Eager])
def test_a_call_holds_a_function_against_the_handle_that_it_passes(environment):
    ops = Ops(environment())
    find = ops.function(
        lambda ops, t: ops.lookup_table_find(t, ["a"], 0.5), [ow.Resource]
    )
    for _ in range(3):
        ops.call(find, table(ops, F32))
        with pytest.raises(ow.ArgumentError, match=r"in its function.*Int64 \[\]"):
            ops.call(find, table(ops, I64))


def saved(graph, folder):
    graph.save(folder / "graph.pb")
    return ow.Graph.load(folder / "graph.pb", opwright_tf)


def copied_into_another(graph, folder):
    ops = Ops(other := ow.Graph())
    (batches,) = graph.copy_into(ops, {}, [graph.operand("batches:0")])
    assert batches.name == "batches:0"
    return other


EDITS = {
    "saved": saved,
    "copied": lambda graph, folder: copy.deepcopy(graph),
    "copied into another": copied_into_another,
    "pruned": lambda graph, folder: graph.prune([graph.operand("batches:0")]),
    "inlined": lambda graph, folder: graph.inline(),
}


@pytest.mark.parametrize("edit", EDITS)
def test_contents_survive_saving_and_edits(edit, graph, ops, tmp_path):
    double = ops.function(lambda ops, x: ops.concat([x, x], 0), [F32])
    mapped = ops.data.map_dataset(
        ops.call(same(ops), rows(ops)), [], double, [F32], [ow.UNKNOWN_RANK]
    )
    ops.data.batch_dataset(mapped, 2, True, [F32], [[None, None]], name="batches")
    edited = EDITS[edit](graph, tmp_path)
    batches, ops = edited.operand("batches:0"), Ops(edited)
    assert first(ops, batches)[0].static_shape == (2, 6)
    with pytest.raises(
        ow.ArgumentError, match="must be a TensorList, but is a Dataset"
    ):
        ops.tensor_list_length(batches)


def test_a_replacement_must_hold_what_its_readers_take(graph, ops):
    handle, other = table(ops), table(ops, F32)
    ops.lookup_table_find(handle, ["a"], -1)
    with pytest.raises(ow.ArgumentError, match=r"holds \(String \[\], Float32 \[\]\)"):
        graph.replace({handle: other})


@pytest.mark.filterwarnings("error")
def test_the_gradient_of_lists_in_a_loop_gives_no_false_alarm(graph, ops):
    x = ops.constant([1, 2, 3], ow.Float64)
    items = ops.tensor_list_from_tensor(x, [])

    def step(ops, n, squares):
        item = ops.tensor_list_get_item(items, n, [], ow.Float64)
        return n + 1, ops.tensor_list_push_back(squares, item * item)

    empty = ops.empty_tensor_list([], -1, ow.Float64)
    _, squares = ops.while_loop(lambda _, n, squares: n < 3, step, (0, empty))
    assert repr(squares).endswith("a TensorList of Float64>")
    total = ops.math.reduce_sum(ops.tensor_list_stack(squares, [], ow.Float64), [0])
    with ow.Session(graph) as session:
        assert session.run(grad.gradients(ops, total, [x])[0]).tolist() == [2, 4, 6]
