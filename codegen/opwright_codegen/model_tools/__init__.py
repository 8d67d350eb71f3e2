"""Models: reading them, and checking them against a registry."""

from opwright_codegen.model_tools._model import Model, used_ops
from opwright_codegen.model_tools._reading import read_model
from opwright_codegen.model_tools._writing import write_model

__all__ = ["Model", "read_model", "used_ops", "write_model"]
