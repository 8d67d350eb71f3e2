"""An op that doubles, with its gradient. `lab_ops.layers` has it as a Keras layer."""

from lab_ops import _gradients  # noqa: F401
from lab_ops.gen import load_libraries, twice

__all__ = ["load_libraries", "twice"]
