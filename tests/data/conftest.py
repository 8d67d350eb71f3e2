import pytest

from tests.data import reading


@pytest.fixture(params=[reading.eagerly, reading.in_a_graph])
def read(request):
    """Takes a function from `ops` to a dataset, and gives all its elements."""
    return request.param
