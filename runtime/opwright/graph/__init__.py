"""Builds a `GraphDef` with protobuf alone."""

from opwright.graph._graph import Graph

__all__ = ["Graph"]
