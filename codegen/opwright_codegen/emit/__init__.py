"""Writes the model as a package: Jinja, black, and a writer that loses nothing."""

from opwright_codegen.emit._emit import emit

__all__ = ["emit"]
