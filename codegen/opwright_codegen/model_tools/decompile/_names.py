"""Python names for nodes and functions. Only ASCII letters, digits and `_` get through."""

import keyword
from collections import Counter
from collections.abc import Container

from opwright_codegen.op_model import snake_case

_LONGEST = 32
# What the module's own text uses. Classes start with a capital, and cannot clash.
RESERVED = frozenset(
    [
        *keyword.kwlist,
        *(
            "after",
            "build",
            "complex",
            "dict",
            "exact",
            "float",
            "np",
            "ops",
            "str",
            "tuple",
        ),
    ]
)


class Names:
    """Hands out distinct names, none of which hides an outer one."""

    def __init__(self, outer: Container[str] = ()) -> None:
        self._outer = outer
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()

    def __contains__(self, name: object) -> bool:
        return name in self._taken or name in self._outer or name in RESERVED

    def after(self, text: str) -> str:
        """A variable named after the end of a path, which says most about it."""
        *scopes, name = (
            snake_case(part) for part in text[-4 * _LONGEST :].strip("/").split("/")
        )
        while scopes and len(scopes[-1]) + len(name) < _LONGEST:
            name = f"{scopes.pop()}_{name}"
        return self.claim(name[: 2 * _LONGEST])

    def claim(self, wanted: str) -> str:
        name = f"{wanted}_" if wanted in RESERVED else wanted
        while name in self:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._taken.add(name)
        return name
