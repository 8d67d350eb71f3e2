"""Writes the model as a package: Jinja, black, and a writer that loses nothing."""

from opwright_codegen.emit._emit import Output
from opwright_codegen.emit._format import format_with_black
from opwright_codegen.emit._render import render
from opwright_codegen.emit._tensorflow import render_functions

__all__ = ["Output", "format_with_black", "render", "render_functions"]
