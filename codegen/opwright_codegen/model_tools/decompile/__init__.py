"""Turns a model's graph into a typed Python module that builds it again."""

from opwright_codegen.model_tools.decompile._advice import what_stays_behind
from opwright_codegen.model_tools.decompile._decompile import Decompiled, decompile
from opwright_codegen.model_tools.decompile._output import write_module

__all__ = ["Decompiled", "decompile", "what_stays_behind", "write_module"]
