"""Names that are other libraries', such as `np.tril`."""

import re

from opwright_codegen.reference._words import squashed

_DOTTED = re.compile(r"\w+(?:\.\w+)+")
# How `known_as` spells a library, and how people do. A space may stand for the last dot.
_SPELLINGS = {
    "tf.": r"(?:tf|tensorflow)(?:\.compat\.v[12])?",
    "np.": r"(?i:np|numpy|jnp|jax\.numpy)",
    "scipy.": r"(?i:(?:jax\.)?scipy)",
    "torch.": r"(?i:(?:py)?torch)",
    "torch.nn.functional.": r"F",
    "jax.": r"(?i:jax)",
    "jax.lax.": r"lax",
    "onnx.": r"(?i:onnx)",
}
# Unlike `sparse` or `random`, these say nothing of what a function in them does.
_PLAIN_MODULES = frozenset(
    """Tensor Variable data distributed distributions experimental fft functional io keras
    lax layers lib linalg losses math ndarray ndimage nn ops optim signal special stats
    stride_tricks transforms utils""".split()  # noqa: SIM905
)


def is_library_name(name: str) -> bool:
    """As against a phrase, such as "lower triangle"."""
    return bool(_DOTTED.fullmatch(name))


def respelt(name: str) -> str:
    """With its library as `known_as` spells it: `numpy tril` gives `np.tril`."""
    for library, spelling in _SPELLINGS.items():
        if match := re.match(rf"{spelling}[. ]", name):
            return library + name[match.end() :]
    return name


def telling_parts(name: str) -> list[str]:
    """Of a library's name, as `torch.sparse.mm` gives `sparse` and `mm`."""
    _, *modules, last = name.split(".")
    return [*(each for each in modules if each not in _PLAIN_MODULES), last]


def omissions(wanted: str, name: str) -> int | None:
    """How many parts of `name` are left out in `wanted`, or None if it is another name.

    `torch.detach` leaves out one of `torch.Tensor.detach`, and `detach` two. Case and
    underscores do not count.
    """
    *given, given_last = map(squashed, wanted.split("."))
    *modules, last = map(squashed, name.split("."))
    rest = iter(modules)
    if given_last == last and all(each in rest for each in given):
        return len(modules) - len(given)
    return None
