"""What datasets and iterators share: a handle, its elements, and the wording of errors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

from opwright import ArgumentError, Operand
from opwright._calls._operators import scope_of
from opwright._inference import Component, held_by, spell_elements
from opwright._ir._environment import Unpicklable
from opwright._ir._facts import fact_of
from opwright_tf import Ops

# How the error of a call begins, as in "data.BatchDataset (BatchDatasetV2)".
_OP_IN_AN_ERROR = re.compile(r"^[\w.]+( \(\w+\))?(?=[,:])")


class HandleWrapper(Unpicklable):
    """An object around a handle whose elements have known dtypes."""

    handle: Operand[Any]

    def __init__(self) -> None:
        raise TypeError(
            "Start from a source, such as `Dataset.range(ops, 9)` or "
            "`Dataset.from_handle(ops, handle)`. A dataset's `iterator()` gives an iterator."
        )

    @classmethod
    def _around(cls, handle: Operand[Any]) -> Self:
        wrapper = object.__new__(cls)
        wrapper.handle = handle
        return wrapper

    @property
    def _ops(self) -> Ops:
        """Builds where an operator would: in the function being traced, or beside the handle."""
        return Ops(scope_of(self.handle))

    @cached_property
    def _components(self) -> tuple[Component, ...]:
        return held_by(fact_of(self.handle)) or ()

    @cached_property
    def _spec(self) -> tuple[list[Any], list[Any]]:
        """The elements' `output_types` and `output_shapes`."""
        components = self._components
        return [x.dtype for x in components], [x.fact.static_shape for x in components]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {spell_elements(self._components)}>"


@contextmanager
def reported_as(method: str, **labels: str) -> Iterator[None]:
    """Makes an op's `ArgumentError` name the method that the user called.

    Args:
        labels: The method's name for each argument that the op names differently.
    """
    try:
        yield
    except ArgumentError as error:
        message = _OP_IN_AN_ERROR.sub(method, str(error))
        for theirs, ours in labels.items():
            message = re.sub(rf"'{theirs}(?=['\[])", f"'{ours}", message)
        raise ArgumentError(message) from None
