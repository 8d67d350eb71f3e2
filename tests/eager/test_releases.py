"""What happens beside a TensorFlow, or an ml_dtypes, other than the one we develop with."""

import ast
import inspect
import warnings

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
from opwright._schema import arrays
from opwright.eager import _adapter, _requirement
from opwright_tf import Ops


@pytest.fixture
def unvetted():
    _requirement._vet.cache_clear()
    yield
    _requirement._vet.cache_clear()


@pytest.mark.parametrize(("version", "count"), [("2.22.9", 0), ("2.100.0-rc1", 1)])
def test_a_newer_tensorflow_gives_one_warning(unvetted, monkeypatch, version, count):
    monkeypatch.setattr(tf, "__version__", version)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            ow.Session(ow.Graph()).close()
    said = f"tested with TensorFlow 2.15 to 2.22, and this is {version}"
    assert sum(said in str(each.message) for each in caught) == count


@pytest.mark.parametrize(
    ("owner", "name"),
    [(_adapter.pywrap_tfe, "TFE_Py_FastPathExecute"), (tf.Graph, "_is_function")],
)
def test_a_missing_private_call_is_named(unvetted, monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    with pytest.raises(ImportError, match=f"needs tensorflow.python.*{name}, which"):
        ow.Session(ow.Graph())


def test_every_private_name_of_the_adapter_is_vetted():
    modules = {
        name: value.__name__.removeprefix("tensorflow.python.")
        for name, value in vars(_adapter).items()
        if inspect.ismodule(value) and value.__name__.startswith("tensorflow.python.")
    }
    used = {
        (modules[node.value.id], node.attr)
        for node in ast.walk(ast.parse(inspect.getsource(_adapter)))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in modules
    }
    vetted = {
        (module, name.partition(".")[0])
        for module, names in _requirement.PRIVATE_NAMES.items()
        for name in names.split()
    }
    assert len(used) > 15
    assert used - vetted == set(), "add these to PRIVATE_NAMES"


def test_a_dtype_that_ml_dtypes_lacks_fails_only_when_it_has_values(monkeypatch):
    monkeypatch.delattr(ml_dtypes, "float4_e2m1fn", raising=False)
    monkeypatch.delitem(np.sctypeDict, "float4_e2m1fn", raising=False)
    arrays.numpy_dtype.cache_clear()
    ops = Ops(ow.Graph())
    assert ops.placeholder(ow.Float4E2M1FN).dtype is ow.Float4E2M1FN
    assert ops.constant([1.5], ow.BFloat16).dtype is ow.BFloat16
    with pytest.raises(ow.ArgumentError, match="need a later ml_dtypes than"):
        ops.constant([1.5], ow.Float4E2M1FN)
