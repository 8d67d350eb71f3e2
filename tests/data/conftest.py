import pytest
import tensorflow as tf

from tests.data import reading


@pytest.fixture(params=[reading.eagerly, reading.in_a_graph])
def read(request):
    """Takes a function from `ops` to a dataset, and gives all its elements."""
    return request.param


@pytest.fixture(autouse=True)
def no_global_seed():
    """Other tests set one for Keras, and it would change the orders of `tf.data`."""
    tf.random.set_seed(None)
