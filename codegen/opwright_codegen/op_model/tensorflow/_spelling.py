"""The annotations and default values of a plain function."""

import math
from typing import Any

from opwright import UNKNOWN_RANK
from opwright._schema import ArgSpec, AttrSpec, DType, as_text
from opwright_codegen.op_model._annotations import allowed_dtypes, literal_aliases
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import Op
from opwright_codegen.op_model._quoting import python_literal
from opwright_codegen.registry import shortest_float32

_HOMES = {
    "Sequence": "collections.abc",
    **dict.fromkeys(("Literal", "NamedTuple", "NoReturn"), "typing"),
    **dict.fromkeys(("bool", "bytes", "float", "int", "list", "str"), "builtins"),
}
_OF_RUNNING = ("Implementation", "Library", "Op")


class FunctionNamespace(Namespace):
    """The helpers come from the package's own top, `depth` folders up."""

    def __init__(self, taken: list[str], depth: int) -> None:
        super().__init__(taken)
        self._top = "." * (depth + 1)

    def __getitem__(self, helper: str) -> str:
        own = "_running" if helper in _OF_RUNNING else "_types"
        module = _HOMES.get(helper, self._top + own)
        if module == "builtins" and helper not in self.taken:
            return helper
        return self.use(module, helper)


def input_type(ns: Namespace, op: Op, arg: ArgSpec) -> str:
    aliases = () if arg.is_ref else literal_aliases(allowed_dtypes(op, arg))
    item = " | ".join(ns[alias] for alias in aliases) or f"{ns['tf']}.Tensor"
    if arg.is_ref:
        item += f" | {ns['tf']}.Variable"
    return f"{ns['Sequence']}[{item}]" if arg.is_list else item


def output_type(ns: Namespace, arg: ArgSpec) -> str:
    tensor = f"{ns['tf']}.Tensor"
    return f"{ns['list']}[{tensor}]" if arg.is_list else tensor


def attr_type(ns: Namespace, attr: AttrSpec) -> str:
    item = _item_type(ns, attr)
    annotation = f"{ns['Sequence']}[{item}]" if attr.is_list else item
    return f"{annotation} | None" if has_unspelt_default(attr) else annotation


def has_unspelt_default(attr: AttrSpec) -> bool:
    """Whether None stands for its default in the signature, which could not show it."""
    return attr.kind in ("tensor", "func") and attr.default is not None


def default_value(ns: Namespace, attr: AttrSpec) -> str:
    if has_unspelt_default(attr):
        return "None"
    if not attr.is_list:
        return _item_value(ns, attr.kind, attr.default)
    return _tuple([_item_value(ns, attr.kind, item) for item in attr.default])


def _item_type(ns: Namespace, attr: AttrSpec) -> str:
    if attr.kind == "type":
        return f"{ns['tf']}.DType"
    if attr.kind != "string":
        names = {"shape": "ShapeLike", "tensor": "TensorLike", "func": "Function"}
        return ns[names.get(attr.kind, attr.kind)]
    if attr.allowed is None:
        return f"{ns['str']} | {ns['bytes']}"
    choices = ", ".join(python_literal(as_text(value)) for value in attr.allowed)
    return f"{ns['Literal']}[{choices}]" if choices else ns["NoReturn"]


def _item_value(ns: Namespace, kind: str, item: Any) -> str:
    if kind == "type":
        return _dtype(ns, item)
    if kind == "shape":
        return "None" if item is UNKNOWN_RANK else _tuple([*map(repr, item)])
    if kind == "float":
        is_finite = math.isfinite(item)
        return shortest_float32(item) if is_finite else f'{ns["float"]}("{item}")'
    return python_literal(as_text(item) if kind == "string" else item)


def _dtype(ns: Namespace, dtype: type[DType]) -> str:
    # The narrow ones have no name at TensorFlow's top.
    if dtype.name.startswith(("float4", "float8")) or dtype.name[-4:] in (
        "int2",
        "int4",
    ):
        return f"{ns['tf']}.as_dtype({python_literal(dtype.name)})"
    return f"{ns['tf']}.{dtype.name}"


def _tuple(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
