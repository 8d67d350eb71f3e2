"""What a model or a checkpoint holds, for people and for programs."""

from opwright_codegen.model_tools.inspect._summary import summarize
from opwright_codegen.model_tools.inspect._text import as_text

__all__ = ["as_text", "summarize"]
