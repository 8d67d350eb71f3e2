"""A validated registry."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opwright_codegen._diagnostics import Diagnostic, Location
from opwright_codegen._manifest import message_digest
from opwright_codegen.registry._kernels import Kernels
from opwright_proto.api_def_pb2 import ApiDef
from opwright_proto.op_def_pb2 import OpDef


@dataclass(frozen=True)
class Entry:
    """One op.

    Attributes:
        op_def: The op as its source gives it.
        api_def: Every layer merged. It has a visibility, an endpoint, an `arg_order`,
            and an item with `rename_to` for each arg and attr, in the OpDef's order.
        location: Where the op is defined.
        endpoint_location: Where its endpoints were last set.
        endpoint_rank: Orders rival claims on an endpoint: 0 where no ApiDef sets
            one, else higher for an ApiDef that was loaded later.
        library: The compiled op library that registers it, if that was its source.
        paired: The libraries that the settings name for it instead.
        kernels: Where it runs, if a source says.
        shape_rule: The rule that the project gives it, if any.
    """

    op_def: OpDef
    api_def: ApiDef
    location: Location
    endpoint_location: Location
    endpoint_rank: int = 0
    library: Path | None = None
    paired: tuple[Path, ...] = ()
    kernels: Kernels | None = None
    shape_rule: str = ""

    @cached_property
    def digest(self) -> str:
        """The digest of its OpDef and ApiDef, as a manifest records it."""
        return message_digest(self.op_def, self.api_def)

    @property
    def digest_without_kinds(self) -> str:
        """Its `digest` in a manifest from before handles had kinds."""
        api_def = deepcopy(self.api_def)
        for arg in (*api_def.in_arg, *api_def.out_arg):
            arg.handle = ""
        return message_digest(self.op_def, api_def)

    @property
    def libraries(self) -> tuple[Path, ...]:
        """What its wrapper loads."""
        return self.paired or ((self.library,) if self.library else ())


@dataclass(frozen=True)
class Registry:
    """Ops by graph name, sorted, without the internal ones that start with `_`."""

    entries: Mapping[str, Entry]
    warnings: tuple[Diagnostic, ...] = ()
