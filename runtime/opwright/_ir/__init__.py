"""The one form of a graph: its operands, nodes and functions, and how they change."""
