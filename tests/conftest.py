import os
import signal

import pytest
from hypothesis import HealthCheck, settings

import opwright as ow
from opwright_tf import Ops

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# A shell starts a background job with SIGINT ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def graph(request):
    is_lenient = request.node.get_closest_marker("lenient")
    return ow.Graph(strict=False) if is_lenient else ow.Graph()


@pytest.fixture
def ops(graph):
    return Ops(graph)
