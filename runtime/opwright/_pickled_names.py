"""Pickled options name these modules, so the names stay, wherever the code is."""

import sys

from opwright._calls import _options
from opwright._schema import _dtypes, _shapes, _tensors

for _module in _dtypes, _options, _shapes, _tensors:
    sys.modules[f"opwright.{_module.__name__.rpartition('.')[2]}"] = _module
