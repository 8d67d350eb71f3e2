"""What a factory and a facade method share: a signature, and a call of `build`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from opwright_codegen.op_model._op import Arg, Attr, Op
from opwright_codegen.op_model._quoting import python_literal
from opwright_codegen.op_model._signatures import Signature


@dataclass(frozen=True)
class Function:
    """A factory or a facade method.

    Its body calls `build` with `arguments`, `inputs` as a list, `attrs` as a dict, and
    `keywords`.
    """

    name: str
    overloads: Sequence[Signature]
    signature: Signature
    docstring: str
    arguments: Sequence[str]
    inputs: Sequence[str]
    attrs: Mapping[str, str]
    keywords: Sequence[str]
    deprecation: str
    # The runtime warns of a deprecated op by itself, but not of a deprecated alias.
    warns: bool = False


def parameter_names(op: Op) -> list[str]:
    return [arg.name for arg in op.inputs] + [attr.name for attr in op.attrs]


def input_list(op: Op) -> list[str]:
    """The inputs' parameters, in the OpDef's order."""
    return [arg.label for arg in op.spec.inputs]


def by_graph_name(attrs: Sequence[Attr]) -> dict[str, str]:
    return {python_literal(attr.spec.name): attr.name for attr in attrs}


def renamed(parameters: Iterable[Arg | Attr]) -> dict[str, str]:
    """From the OpDef's names to Python's, where they differ."""
    return {x.spec.name: x.name for x in parameters if x.name != x.spec.name}
