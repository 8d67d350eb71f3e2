"""Loads, exports and edits whole models."""
