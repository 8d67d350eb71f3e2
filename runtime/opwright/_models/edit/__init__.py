"""Makes new graphs from old ones: freeze, prune, replace and copy."""

from opwright._models.edit._copy import copy_into
from opwright._models.edit._freeze import freeze
from opwright._models.edit._prune import prune
from opwright._models.edit._replace import replace

__all__ = ["copy_into", "freeze", "prune", "replace"]
