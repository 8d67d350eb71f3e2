"""Checks what is around the nodes: versions, the library, and a MetaGraphDef's names."""

from collections.abc import Collection, Iterator

from opwright._formats import node_of, tensors_by_name
from opwright_codegen.model_tools.lint._bodies import GraphBody
from opwright_codegen.model_tools.lint._findings import Problem
from opwright_proto.function_pb2 import FunctionDef, FunctionDefLibrary
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.versions_pb2 import VersionDef


def version_problems(versions: VersionDef) -> Iterator[Problem]:
    if versions.producer < 0:
        yield Problem("bad-version", "the graph's version is negative")
    elif 0 < versions.producer < versions.min_consumer:
        yield Problem(
            "bad-version",
            f"the graph asks for a runtime of version {versions.min_consumer},"
            f" later than the {versions.producer} that wrote it",
        )


def library_problems(
    library: FunctionDefLibrary, ops: Collection[str]
) -> Iterator[tuple[int | None, Problem]]:
    """Each problem with the index of its function, if it has one."""
    functions: dict[str, FunctionDef] = {}
    for index, function in enumerate(library.function):
        name = function.signature.name
        if name in ops:
            yield index, Problem("bad-function", "the runtime has an op of this name")
        first = functions.setdefault(name, function)
        if first is not function and first != function:
            yield index, Problem("bad-function", "a different function has this name")
    gradients: dict[str, str] = {}
    for entry in library.gradient:
        about = f"the gradient of {entry.function_name!r}"
        for name in (entry.function_name, entry.gradient_func):
            if name not in functions:
                message = f"{about} names the function {name!r}, which the model lacks"
                yield None, Problem("missing-function", message)
        earlier = gradients.setdefault(entry.function_name, entry.gradient_func)
        if earlier != entry.gradient_func:
            yield None, Problem("bad-function", f"{about} is given twice")


def meta_graph_problems(meta_graph: MetaGraphDef, body: GraphBody) -> Iterator[Problem]:
    nodes = {node.name for node in meta_graph.graph_def.node}
    for holder, name in _names_in(meta_graph):
        if name and node_of(name) not in nodes:
            message = f"{holder} names {name!r}, but there is no such node"
            yield Problem("dangling-name", message)
        elif ":" in name and (reason := body.why_no_tensor(name)):
            yield Problem("dangling-name", f"{holder} names {name!r}, but {reason}")


def _names_in(meta_graph: MetaGraphDef) -> Iterator[tuple[str, str]]:
    for key in sorted(meta_graph.signature_def):
        signature = meta_graph.signature_def[key]
        for side in (signature.inputs, signature.outputs):
            for info in tensors_by_name(side).values():
                yield f"the signature {key!r}", info.name
    for key in sorted(meta_graph.collection_def):
        for name in meta_graph.collection_def[key].node_list.value:
            yield f"the collection {key!r}", name
    saver = meta_graph.saver_def
    yield "the saver", saver.filename_tensor_name
    yield "the saver", saver.restore_op_name
