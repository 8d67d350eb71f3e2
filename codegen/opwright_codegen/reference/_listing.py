"""An op as plain text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opwright_codegen.reference._libraries import is_library_name


@dataclass(frozen=True)
class Listing:
    """All that is shown of an op, and all that it is found by.

    Attributes:
        name: Its method, `nn.top_k`; or its class, `nn.TopKV1`, if it is hidden.
        aliases: Its other endpoints, in the same form.
        known_as: Its names in other libraries, `np.tril`, and in words, "lower triangle".
        full_names: Every dotted path that leads to it.
        short_names: Its graph name and its classes' names.
        word_names: Its names, with underscores between their words.
        signature: With a TypeVar for each type attr.
        type_vars: For each of those, the dtypes that it stands for.
    """

    graph_name: str
    name: str
    group: str
    aliases: Sequence[str]
    known_as: Sequence[str]
    full_names: Sequence[str]
    short_names: Sequence[str]
    word_names: Sequence[str]
    is_hidden: bool
    is_deprecated: bool
    lacks_cpu_kernel: bool
    summary: str
    import_line: str
    signature: str
    type_vars: Sequence[str]
    docstring: str

    @property
    def is_obscure(self) -> bool:
        return self.is_hidden or self.is_deprecated

    @property
    def library_names(self) -> list[str]:
        return [name for name in self.known_as if is_library_name(name)]

    @property
    def phrases(self) -> list[str]:
        return [name for name in self.known_as if not is_library_name(name)]

    @property
    def declaration(self) -> str:
        """The import line and the signature, as Python with comments."""
        comments = [f"# {line}" for line in self.type_vars]
        return "\n".join([self.import_line, "", self.signature, *comments])


def each_op_once(listings: Iterable[Listing]) -> list[Listing]:
    """A project may wrap the same graph op as we do. The first listing stays."""
    first: dict[str, Listing] = {}
    for listing in listings:
        first.setdefault(listing.graph_name, listing)
    return list(first.values())
