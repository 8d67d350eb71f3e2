"""TensorFlow's own ops, renamed, as a wide test of the C++."""

import pytest

from opwright._inference import without_equations
from opwright_codegen.emit.cpp import render_kernel
from opwright_codegen.op_model.cpp import kernel_of, registrations_of
from opwright_codegen.op_model.cpp._registration import obstacles
from opwright_proto.types_pb2 import DT_RESOURCE, DT_VARIANT
from tests.cpp import building
from tests.support.op_library import compile_library

pytestmark = pytest.mark.sweep

# The ops that the macro cannot state, with the reasons.
UNSTATED = {}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    ops = [x for x in building.renamed_tensorflow_ops() if not any(obstacles(x[0]))]
    return building.registry_with(tmp_path_factory.mktemp("cpp"), ops)


@pytest.fixture(scope="module")
def sample(registry):
    return [*registry.entries.values()][::12]


@pytest.fixture(scope="module")
def library(registry, sample):
    kernels = [render_kernel(kernel_of(entry, has_cpp=True), "") for entry in sample]
    return compile_library(
        building.one_file([building.registrations(registry), *kernels])
    )


def test_the_ops_that_cannot_be_stated_are_listed():
    found = {
        op.name: [x for x, _ in obstacles(op)]
        for op, _ in building.renamed_tensorflow_ops()
    }
    assert {name: reasons for name, reasons in found.items() if reasons} == UNSTATED


def test_the_dumped_library_is_the_registry(registry, library):
    ops = building.dumped(library)
    assert ops.keys() == registry.entries.keys()
    assert [n for n, entry in registry.entries.items() if ops[n] != entry.op_def] == []
    print(f"{len(ops)} ops")


def test_shape_functions_agree_with_our_inference(registry, library):
    ruled = [
        (entry.op_def, without_equations(entry.shape_rule))
        for each in registrations_of(registry)
        for entry in [registry.entries[each.name]]
        # A graph cannot have an op that is deprecated.
        if each.shapes.ready_made != "UnknownShape"
        and not entry.op_def.deprecation.version
    ]
    differences, counts = building.in_tensorflow(
        library, "compare_shapes(ruled, 12)", ruled=ruled
    )
    print(f"{len(ruled)} rules: {counts}")
    assert differences == []


def test_scaffolds_stop_at_the_shape_check_or_at_the_marked_line(sample, library):
    ops = [
        op
        for op in (entry.op_def for entry in sample)
        if not op.deprecation.version
        and not any(
            x.is_ref or x.type in (DT_RESOURCE, DT_VARIANT) for x in op.input_arg
        )
    ]
    errors = building.in_tensorflow(library, "[*map(run_once, ops)]", ops=ops)
    print(f"{len(sample)} compiled, {len(ops)} run")
    expected = "is not written yet", "with input shapes", "The shape rule gives"
    assert [x[-300:] for x in errors if not any(each in x for each in expected)] == []
    assert sum(expected[0] in x for x in errors) > len(ops) / 4
