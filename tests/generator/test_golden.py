"""Three wrappers, as text and in each of their forms. `make golden` updates the text."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import opwright as ow
import opwright_tf
from opwright_tf import Ops
from opwright_tf.dtypes import AsString
from opwright_tf.io import FixedLengthRecordReader
from opwright_tf.tpu import RetrieveTPUEmbeddingFrequencyEstimatorParameters as Retrieve
from tests.support.command import opwright

GOLDEN = Path(__file__).parent / "golden"
GOLDEN_OF = {"opwright": GOLDEN, "tensorflow": GOLDEN / "tensorflow"}
MODULES = [
    "dtypes/as_string.py",
    "io/fixed_length_record_reader.py",
    "tpu/retrieve_tpu_embedding_frequency_estimator_parameters.py",
]


def generate_in(folder, target):
    classes = (AsString, FixedLengthRecordReader, Retrieve)
    flags = [flag for each in classes for flag in ("--only", each.OP_NAME)]
    done = opwright("generate", "--target", target, *flags, cwd=folder)
    assert done.returncode == 0, done.stderr
    return Path(folder, "generated/opwright_tf")


@pytest.fixture(scope="module", params=GOLDEN_OF)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def package(target, tmp_path_factory):
    return generate_in(tmp_path_factory.mktemp("golden"), target)


@pytest.mark.parametrize("path", MODULES)
def test_the_module_is_as_reviewed(path, target, package):
    expected = GOLDEN_OF[target] / Path(path).name
    assert (package / path).read_text() == expected.read_text()


@pytest.mark.parametrize(
    ("op_class", "graph_op", "method", "arguments", "options"),
    [
        (
            AsString,
            "AsString",
            lambda ops: ops.dtypes.as_string,
            {"input": 1.5},
            {
                "precision": 2,
                "scientific": True,
                "shortest": True,
                "width": 8,
                "fill": "0",
            },
        ),
        (
            FixedLengthRecordReader,
            "FixedLengthRecordReaderV2",
            lambda ops: ops.io.fixed_length_record_reader,
            {"record_bytes": 4},
            {
                "header_bytes": 1,
                "footer_bytes": 2,
                "hop_bytes": 3,
                "container": "c",
                "shared_name": "s",
                "encoding": "GZIP",
            },
        ),
        (
            Retrieve,
            "RetrieveTPUEmbeddingFrequencyEstimatorParameters",
            lambda ops: ops.tpu.retrieve_tpu_embedding_frequency_estimator_parameters,
            {"num_shards": 2, "shard_id": 1},
            {"table_id": 3, "table_name": "t", "config": "c"},
        ),
    ],
)
def test_every_form_builds_the_same_node(
    op_class, graph_op, method, arguments, options
):
    ops, values = Ops(ow.Graph()), arguments.values()
    chained = op_class.Options()
    for name, value in options.items():
        chained = getattr(chained, name)(value)
    shortcuts = [getattr(op_class, name)(value) for name, value in options.items()]
    for result in (
        method(ops)(**arguments, **options),
        method(ops)(*values, op_class.Options(**options)),
        op_class.create(ops.scope, *values, chained),
        op_class.create(ops.scope, *values, *shortcuts),
    ):
        assert type(result) is op_class is opwright_tf.op_class(graph_op)
        assert result.op.type == op_class.OP_NAME == op_class.op_def().name == graph_op
        assert {name: getattr(result.attrs, name) for name in options} == options


def test_several_outputs_have_names_and_unpack():
    result = Retrieve.create(ow.Scope(ow.Graph()), 2, 1)
    assert tuple(result) == (result.parameters, result.last_hit_step)
    assert result.last_hit_step.name == f"{result.op.name}:1"


if __name__ == "__main__":
    for kind, golden in GOLDEN_OF.items():
        with TemporaryDirectory() as scratch:
            made = generate_in(scratch, kind)
            for module in MODULES:
                shutil.copy(made / module, golden)
