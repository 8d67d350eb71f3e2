"""Builds a `GraphDef` with protobuf alone."""

from opwright.graph._graph import Graph
from opwright.graph._signature import Signature

__all__ = ["Graph", "Signature"]
