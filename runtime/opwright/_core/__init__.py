"""Operands, operations, scopes and functions, as every environment has them."""
