"""Asks the installed TensorFlow, in a child process."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from opwright_codegen.registry._documents import file_error

TENSORFLOW = "tensorflow"

_CHILD = Path(__file__).with_name("_tensorflow_child.py")
_TIMEOUT_SECONDS = 300
_INSTALL = "install it: pip install 'opwright[tensorflow]'"
_REBUILD = (
    "build the library against the installed TensorFlow, with the flags of tf.sysconfig"
)


class Refusal(NamedTuple):
    message: str
    fix: str


def ask_tensorflow(requests: Sequence[str]) -> list[bytes | Refusal]:
    """An answer for each request. The child script says what can be asked."""
    if requests and find_spec("tensorflow") is None:
        return [Refusal("TensorFlow is not installed", _INSTALL)] * len(requests)
    answers: list[bytes | Refusal] = []
    while len(answers) < len(requests):
        answers += _ask_until_crash(requests[len(answers) :])
    return answers


def granted(answer: bytes | Refusal, source: str = TENSORFLOW) -> bytes:
    """The answer, unless it is a refusal, which is raised as a fault of `source`."""
    if isinstance(answer, Refusal):
        raise file_error(source, *answer)
    return answer


def installed_graph_version() -> int:
    """The GraphDef version that the installed TensorFlow produces."""
    return int(granted(ask_tensorflow(["graph_version"])[0]))


def _ask_until_crash(requests: Sequence[str]) -> list[bytes | Refusal]:
    answers: list[bytes | Refusal] = []
    with TemporaryDirectory(prefix="opwright-") as name:
        folder = Path(name)
        ending = _run_child(folder, requests)
        if not (folder / "ready").exists():
            return [Refusal(f"importing TensorFlow {ending}", _INSTALL)] * len(requests)
        for index in range(len(requests)):
            answer, refusal = folder / str(index), folder / f"{index}.error"
            if answer.exists():
                answers.append(answer.read_bytes())
            elif refusal.exists():
                reason = refusal.read_text("utf-8").strip()
                answers.append(
                    Refusal(f"TensorFlow cannot load it: {reason}", _REBUILD)
                )
            else:
                answers.append(Refusal(f"loading it {ending}", _REBUILD))
                break
    return answers


def _run_child(folder: Path, requests: Sequence[str]) -> str:
    """Runs the child, and says how it ended."""
    try:
        child = subprocess.run(
            # -P keeps this package's modules off the child's import path.
            [sys.executable, "-P", _CHILD, folder, *requests],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"},
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"took more than {_TIMEOUT_SECONDS} s"
    code = child.returncode
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    lines = child.stderr.decode(errors="replace").splitlines()
    # After a failed check, the reason comes before a stack trace.
    last_words = [line for line in lines if line.startswith("F0000")] or lines
    return ": ".join([f"ended the process ({how})", *last_words[-1:]])
