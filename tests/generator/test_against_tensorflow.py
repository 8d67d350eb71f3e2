"""Every wrapper builds the node that TensorFlow builds from the same arguments."""

import warnings

import pytest
import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2, node_def_pb2
from tensorflow.python.framework import op_def_library, op_def_registry

import opwright as ow
import opwright_tf
from opwright import exact
from opwright._formats import PRODUCER
from opwright_codegen import _bundled
from opwright_codegen.check import _samples
from opwright_codegen.check._signatures import Parameters
from opwright_codegen.op_model import resolve
from opwright_codegen.registry import load_registry
from tests.support.command import opwright
from tests.support.paths import ROOT


def build_ours(op, sample):
    """The node, in TensorFlow's own message class, and its output dtypes."""
    graph = ow.Graph()
    exact.begin(ops := opwright_tf.Ops(graph), producer=PRODUCER)
    scope = ops.scope
    op_class, parameters = opwright_tf.op_class(op.graph_name), Parameters(op)
    inputs = grouped(op, sample, lambda dtype, _: _samples.operand(scope, dtype))
    given = {parameters.names[name]: value for name, value in sample.arguments.items()}
    positional = [inputs[name] for name in parameters.inputs]
    positional += [given.pop(parameters.names[name]) for name in parameters.required]
    options = {a.name: given.pop(a.name) for a in op.options if a.name in given}
    positional += [op_class.Options(**options)] if options else []
    result = op_class.create(scope, *positional, **given)
    node = graph.to_graph_def().node[-1].SerializeToString()
    dtypes = [output.dtype.enum for output in result.op.outputs]
    return node_def_pb2.NodeDef.FromString(node), dtypes


def build_tensorflows(op, sample):
    def tensor(dtype, arg):
        if arg.is_ref:
            return tf.raw_ops.VariableV2(shape=tf.TensorShape(None), dtype=dtype)
        return tf.raw_ops.Placeholder(dtype=dtype)

    with tf.Graph().as_default() as graph:
        # None asks for TensorFlow's own default.
        arguments = {attr.spec.name: None for attr in op.options + op.output_types}
        arguments.update(grouped(op, sample, tensor))
        for attr in op.entry.op_def.attr:
            if attr.name in sample.arguments:
                arguments[attr.name] = as_tensorflow_value(
                    attr, sample.attrs[attr.name]
                )
        # `name` is the node's, so an arg of that name takes an underscore.
        arguments = {k + "_" * (k == "name"): v for k, v in arguments.items()}
        op_def_library.apply_op(op.graph_name, **arguments)
    built = graph.get_operations()[-1]
    return built.node_def, [x.dtype.base_dtype.as_datatype_enum for x in built.outputs]


def grouped(op, sample, make):
    inputs = {}
    for arg in op.entry.op_def.input_arg:
        tensors = [make(dtype, arg) for dtype in sample.input_dtypes[arg.name]]
        inputs[arg.name] = tensors if _samples.is_list(arg) else tensors[0]
    return inputs


def as_tensorflow_value(attr, ours):
    value = attr_value_pb2.AttrValue.FromString(ours.SerializeToString())
    if attr.type.startswith("list("):
        return [item for _, items in value.list.ListFields() for item in items]
    return getattr(value, value.WhichOneof("value"))


def assert_fits_tensorflows_op_def(node, dtypes):
    op_def = op_def_registry.get(node.op)
    assert set(node.attr) == {attr.name for attr in op_def.attr}
    for attr in op_def.attr:
        value = node.attr[attr.name]
        is_list = attr.type.startswith("list(")
        assert (value.WhichOneof("value") == "list") == is_list
        items = as_tensorflow_value(attr, value)
        if attr.has_minimum:
            assert (len(items) if is_list else items) >= attr.minimum
        for _, allowed in attr.allowed_values.list.ListFields():
            assert set(items if is_list else [items]) <= set(allowed)

    def flat(args):
        for arg in args:
            if arg.type_list_attr:
                yield from node.attr[arg.type_list_attr].list.type
            else:
                count = node.attr[arg.number_attr].i if arg.number_attr else 1
                yield from [arg.type or node.attr[arg.type_attr].type] * count

    assert len(node.input) == len(list(flat(op_def.input_arg)))
    assert dtypes == list(flat(op_def.output_arg))


def comparable(node):
    # `_class` is a placement hint that TensorFlow's Python adds for ref inputs.
    return {name: str(value) for name, value in node.attr.items() if name != "_class"}


@pytest.mark.filterwarnings("ignore::opwright.ShapeWarning")  # Attrs are made up.
def test_every_wrapper_builds_tensorflows_node(capsys):
    registry = load_registry([str(_bundled.TENSORFLOW_OPS)], [str(_bundled.API)])
    ops = resolve(registry).ops
    same_node = set()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        for op in ops:
            for with_options in (
                (False, True) if op.options + op.output_types else (False,)
            ):
                sample = _samples.sample(op.entry, with_options=with_options)
                node, dtypes = build_ours(op, sample)
                try:
                    expected, expected_dtypes = build_tensorflows(op, sample)
                except (ValueError, NotImplementedError, tf.errors.OpError):
                    # Its shape function refuses the made-up values, or the op is removed.
                    assert_fits_tensorflows_op_def(node, dtypes)
                    continue
                assert (node.op, comparable(node)) == (
                    expected.op,
                    comparable(expected),
                )
                assert dtypes == expected_dtypes, op.graph_name
                same_node.add(op.graph_name)
    with capsys.disabled():
        print(
            f"\n{len(same_node)} ops build TensorFlow's own node; "
            f"{len(ops) - len(same_node)} were held against its OpDef instead."
        )
    assert len(same_node) >= 0.85 * len(ops)


def test_check_against_tensorflow_passes_on_the_whole_package():
    done = opwright("check", "--against", "tensorflow", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert "all agree with the installed TensorFlow" in done.stdout


@pytest.mark.parametrize("only", [["--only", "Cast"], []])
def test_check_against_tensorflow_reports_an_outdated_registry(tmp_path, only):
    (tmp_path / "ops.pbtxt").write_text("""
        op { name: "Cast"
             input_arg { name: "x" type_attr: "SrcT" }
             output_arg { name: "y" type_attr: "DstT" }
             attr { name: "SrcT" type: "type" } attr { name: "DstT" type: "type" } }
        op { name: "UsersOwn" }""")
    flags = ["--ops", "ops.pbtxt", *only]
    assert opwright("generate", *flags, cwd=tmp_path).returncode == 0
    done = opwright("check", *flags, "--against", "tensorflow", cwd=tmp_path)
    assert done.returncode == 1
    assert "Cast, by the installed TensorFlow: op_def() differs" in done.stderr
    assert ("missing: TensorFlow has the op AddV2," in done.stderr) == (not only)
    assert "UsersOwn" not in done.stderr
    assert "RiscAdd" not in done.stderr
