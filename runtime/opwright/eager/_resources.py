"""Makes the resources that TensorFlow would never free, and frees them."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from opwright._ir._operation import Operation
from opwright._schema._binding import Binding
from opwright.eager import _adapter, _functions

# While there is none, no op has to pass one on.
OWNERS: weakref.WeakSet[_Owner] = weakref.WeakSet()


class _Owner:
    """Frees a resource once no tensor that may hold its handle refers to this."""

    kept: object = None


def make(op: Operation, binding: Binding, tensors: list[Any]) -> Sequence[Any]:
    """Runs an op whose binding has a unique `shared_name`.

    It runs in a function, which can be removed. The kernel of an eager call stays for ever.
    """
    registered = _functions.Registered(_functions.of_op(op, binding))
    outputs = _adapter.call_eager_function(
        registered.name, tensors, len(binding.output_dtypes)
    )
    handles = [x for x in outputs if x.dtype == tf.resource]
    OWNERS.add(owner := _Owner())
    copies = [_adapter.run_eagerly("Identity", [x]) for x in handles]
    weakref.finalize(owner, _free, copies, registered).atexit = False
    for handle in handles:
        hold(handle, {owner})
    return outputs


def keep_with(tensor: Any, kept: object) -> None:
    """Keeps an object for as long as any tensor may hold this handle."""
    OWNERS.add(owner := _Owner())
    owner.kept = kept
    hold(tensor, {owner})


def hold(tensor: Any, owners: set[_Owner]) -> None:
    """Keeps the owners for as long as the tensor lives."""
    if not hasattr(tensor, "owners"):
        tensor.owners = set()
        # TensorFlow 2.15 never frees a tensor's attributes.
        weakref.finalize(tensor, tensor.owners.clear).atexit = False
    tensor.owners |= owners


def _free(handles: Sequence[Any], function: object) -> None:
    """The function that made the resource is an argument only to live until now."""
    for handle in handles:
        _adapter.run_eagerly("DestroyResourceOp", [handle, "ignore_lookup_error", True])
