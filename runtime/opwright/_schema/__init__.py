"""What an op declares, and the values that fit it. The generator imports these names."""

from opwright._schema._attr_values import FIELDS, as_text, kind_of, write_undeclared
from opwright._schema._attr_values import read as read_attr
from opwright._schema._binding import group
from opwright._schema._dtypes import ALL as ALL_DTYPES
from opwright._schema._dtypes import BY_ENUM as DTYPES_BY_ENUM
from opwright._schema._dtypes import FAMILIES as DTYPE_FAMILIES
from opwright._schema._dtypes import DType, in_order, is_dtype, shortest_names
from opwright._schema._errors import ArgumentError, Misfit, brief, one_of
from opwright._schema._literals import Literal
from opwright._schema._names import HELPER_NAMES, NODE_NAME
from opwright._schema._shapes import UnknownRank, fits
from opwright._schema._spec import ArgSpec, AttrSpec, OpSpec
from opwright._schema._tensors import Tensor, header
from opwright._schema._walk import walk

__all__ = [
    "ALL_DTYPES",
    "DTYPES_BY_ENUM",
    "DTYPE_FAMILIES",
    "FIELDS",
    "HELPER_NAMES",
    "NODE_NAME",
    "ArgSpec",
    "ArgumentError",
    "AttrSpec",
    "DType",
    "Literal",
    "Misfit",
    "OpSpec",
    "Tensor",
    "UnknownRank",
    "as_text",
    "brief",
    "fits",
    "group",
    "header",
    "in_order",
    "is_dtype",
    "kind_of",
    "one_of",
    "read_attr",
    "shortest_names",
    "walk",
    "write_undeclared",
]
