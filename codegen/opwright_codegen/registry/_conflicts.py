"""Tells a library that cannot load at all from one that cannot load beside another."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from opwright_codegen.registry._tensorflow import Refusal, ask_tensorflow
from opwright_proto.op_def_pb2 import OpList

_NAMES_SHOWN = 3


def explain_conflicts(
    answers: Mapping[Path | str, bytes | Refusal], python: str | None
) -> Iterator[tuple[Path, Refusal]]:
    """A better refusal for each library that gave no ops, but does when it is alone."""

    def last_answer(*libraries: Path) -> bytes | Refusal:
        return ask_tensorflow([str(x.resolve()) for x in libraries], python)[-1]

    loaded: list[Path] = []
    for library, answer in answers.items():
        if not isinstance(library, Path):
            continue
        if _has_ops(answer):
            loaded.append(library)
        elif loaded and _has_ops(alone := last_answer(library)):
            rivals = (x for x in loaded if not _has_ops(last_answer(x, library)))
            rival = next(rivals, "the libraries before it")
            shared = _names(alone) & _names(answers.get(rival, b""))
            reason = "one process cannot load both"
            if shared:
                reason = f"both register {', '.join(sorted(shared)[:_NAMES_SHOWN])}"
            elif isinstance(answer, Refusal):
                reason += f", since {answer.message}"
            fix = "name only one of them, or give each a package of its own"
            yield library, Refusal(f"it conflicts with {rival}: {reason}", fix)


def _has_ops(answer: bytes | Refusal) -> bool:
    return isinstance(answer, bytes) and bool(answer)


def _names(answer: bytes | Refusal) -> set[str]:
    if isinstance(answer, Refusal):
        return set()
    return {op.name for op in OpList.FromString(answer).op}
