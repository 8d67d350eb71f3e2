"""examples/train_anywhere.py, in each environment and against plain TensorFlow."""

import json
from functools import cache

import numpy as np
import pytest

from examples.train_anywhere import MODELS, train
from tests.grad.plain_tensorflow import training_step
from tests.support import checkers
from tests.support.paths import ROOT
from tests.support.servers import run_isolated

STEPS = 16
NAMES = ["conv", pytest.param("transformer", marks=pytest.mark.sweep)]


@cache
def tensorflows_losses(name):
    step = training_step(name)
    return [float(step(*MODELS[name].batch(n))) for n in range(STEPS)]


@cache
def our_losses(name, place):
    return train(MODELS[name], place, STEPS)


def assert_follows_tensorflow(name, losses):
    # Adam magnifies differences in the last bit as the steps go on.
    np.testing.assert_allclose(losses[:3], tensorflows_losses(name)[:3], rtol=1e-4)
    np.testing.assert_allclose(losses, tensorflows_losses(name), rtol=2e-2)
    assert losses[-1] < 0.8 * losses[0]


def on_servers(*arguments):
    """What a function of `on_servers.py` returns, in a network namespace."""
    done = run_isolated(
        *("-m", "tests.grad.on_servers", *map(str, arguments)),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("place", ["session", "eager"])
@pytest.mark.parametrize("name", MODELS)
def test_the_losses_follow_tensorflows(name, place):
    assert_follows_tensorflow(name, [*our_losses(name, place).values()])


@pytest.mark.parametrize("place", ["session", "eager"])
@pytest.mark.parametrize("name", NAMES)
def test_a_run_that_was_stopped_resumes_exactly(name, place, tmp_path):
    first = train(MODELS[name], place, 5, tmp_path / "run")
    rest = train(MODELS[name], place, STEPS - 5, tmp_path / "run")
    assert first | rest == our_losses(name, place)


@pytest.mark.sweep
@pytest.mark.parametrize("places", [("session", "eager"), ("eager", "session")])
def test_a_run_may_resume_in_another_environment(places, tmp_path):
    first = train(MODELS["conv"], places[0], 5, tmp_path / "run")
    rest = train(MODELS["conv"], places[1], STEPS - 5, tmp_path / "run")
    assert_follows_tensorflow("conv", [*first.values(), *rest.values()])


@pytest.mark.parametrize("name", NAMES)
def test_on_a_server_from_a_client_without_tensorflow(name, tmp_path):
    whole, resumed, slope = on_servers("remote", name, STEPS, tmp_path)
    assert_follows_tensorflow(name, whole)
    assert resumed == whole
    assert slope == 32


@pytest.mark.parametrize("name", NAMES)
def test_with_the_variables_on_a_second_server(name):
    losses, devices, holds = on_servers("two_servers", name, STEPS)
    assert_follows_tensorflow(name, losses)
    assert devices == ["/job:worker/task:1"]
    assert holds == [False, True]


@pytest.mark.sweep
@pytest.mark.parametrize("checker", checkers.CHECKERS)
def test_the_example_passes_in_strict_mode(checker, tmp_path):
    source = ROOT / "examples/train_anywhere.py"
    (tmp_path / source.name).write_text(source.read_text())
    assert checkers.errors(checker, tmp_path) == {}
