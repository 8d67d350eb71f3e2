"""What handles hold is checked before anything reaches the server."""

import pytest

from tests.handles import programs
from tests.support.environments import values


@pytest.mark.parametrize("name", programs.MISTAKES)
def test_a_mistake_is_refused_at_the_call(ops, name):
    programs.assert_refused(ops, name)


@pytest.mark.parametrize("program", programs.WORKING)
def test_what_follows_from_a_handle_need_not_be_said(ops, program):
    assert values(program(ops)) == programs.WORKING[program]


def test_a_handle_shows_what_it_holds(ops):
    assert repr(programs.numbers(ops)).endswith(", a Dataset of Int64 []>")
