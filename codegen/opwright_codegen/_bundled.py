"""Where the templates and our own registry are."""

import re
from pathlib import Path

from opwright_codegen._settings import Settings

_PACKAGE = Path(__file__).parent
# A wheel carries these folders inside the package; a checkout keeps them at its top.
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parents[1]

TEMPLATES = _ROOT / "templates"
OPS = _ROOT / "proto/registry/ops"
TENSORFLOW_OPS = OPS / "tensorflow.pbtxt"
API = _ROOT / "proto/registry/api"
KERNEL_ADVICE = API / "without_kernel.pbtxt"
EXCLUDED = _ROOT / "proto/registry/excluded.txt"
INERT_ATTRS = _ROOT / "proto/registry/inert_attrs.txt"
REWRITTEN_OPS = _ROOT / "proto/registry/rewritten.pbtxt"
RECIPES = _ROOT / "docs/recipes.md"

SETTINGS = Settings(ops=(str(OPS),), api=(str(API),))


def op_names() -> frozenset[str]:
    """Those of our own registry, without the time that parsing it takes."""
    text = b"\n".join(file.read_bytes() for file in OPS.glob("*.pbtxt"))
    return frozenset(map(bytes.decode, re.findall(rb'\nop \{\s+name: "([^"]+)"', text)))
