"""What the bodies of one module share."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import opwright
from opwright_codegen.model_tools.decompile._names import Names
from opwright_codegen.model_tools.decompile._values import Values
from opwright_codegen.op_model import Op
from opwright_proto.graph_pb2 import GraphDef

FACADE_PACKAGE = "opwright_tf"


@dataclass(frozen=True)
class Wrapper:
    """An op, and the generated package that has it."""

    package: str
    op: Op

    @property
    def is_on_facade(self) -> bool:
        return self.package == FACADE_PACKAGE and not self.op.is_hidden


class Context:
    """Names at the module's top, and its imports.

    Attributes:
        variables: For each function of the library, its Python name.
        class_imports: For each module, the op classes taken from it and their aliases.
    """

    def __init__(self, graph: GraphDef, wrappers: Mapping[str, Wrapper]) -> None:
        self.wrappers = wrappers
        self.names = Names(
            {*opwright.__all__, "ARRAYS", "Any", "NDArray", "Ops", "Path"}
        )
        self.signatures = {
            f.signature.name: f.signature for f in graph.library.function
        }
        self.variables = {name: self.names.after(name) for name in self.signatures}
        self.values = Values(self.variables)
        self.class_imports: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def op_class(self, wrapper: Wrapper) -> str:
        home = wrapper.op.home
        imported = self.class_imports[".".join((wrapper.package, *home.group))]
        if home.class_name not in imported:
            imported[home.class_name] = self.names.claim(home.class_name)
        return imported[home.class_name]
