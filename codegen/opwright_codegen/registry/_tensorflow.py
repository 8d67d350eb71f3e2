"""Asks the installed TensorFlow, in a child process."""

import os
import shutil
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
_INSTALL = (
    "install it with pip install 'opwright[tensorflow]', or give --python an "
    "environment that has it"
)
_REBUILD = (
    "build the library against the installed TensorFlow, with the flags of "
    "tf.sysconfig. One that uses CUDA needs the wheel tensorflow, not tensorflow-cpu"
)


class Refusal(NamedTuple):
    message: str
    fix: str


def ask_tensorflow(
    requests: Sequence[str], python: str | None = None
) -> list[bytes | Refusal]:
    """An answer for each request. The child script says what can be asked.

    Args:
        python: The interpreter, or the virtual environment, that has the TensorFlow to
            ask. By default it is ours.
    """
    if requests and python is None and find_spec("tensorflow") is None:
        return [Refusal("TensorFlow is not installed", _INSTALL)] * len(requests)
    answers: list[bytes | Refusal] = []
    while len(answers) < len(requests):
        answers += _ask_until_crash(requests[len(answers) :], python)
    return answers


def granted(answer: bytes | Refusal, source: str = TENSORFLOW) -> bytes:
    """The answer, unless it is a refusal, which is raised as a fault of `source`."""
    if isinstance(answer, Refusal):
        raise file_error(source, *answer)
    return answer


def installed_graph_version(python: str | None = None) -> int:
    """The GraphDef version that the installed TensorFlow produces."""
    return int(granted(ask_tensorflow(["graph_version"], python)[0]))


def interpreter(python: str | None) -> str:
    """The executable that the setting `python` names; by default, ours."""
    if python is None:
        return sys.executable
    folders = [os.path.join(python, each) for each in ("bin", "Scripts", "")]
    found = (
        shutil.which("python", path=os.pathsep.join(folders))
        if os.path.isdir(python)
        else shutil.which(python)
    )
    if found is None:
        fix = "give --python an interpreter, or a virtual environment's folder"
        raise file_error(python, "there is no Python here", fix)
    return found


def _ask_until_crash(
    requests: Sequence[str], python: str | None
) -> list[bytes | Refusal]:
    answers: list[bytes | Refusal] = []
    with TemporaryDirectory(prefix="opwright-") as name:
        folder = Path(name)
        ending = run_script(python, _CHILD, [name, *requests])
        if not (folder / "ready").exists():
            refused = Refusal(f"importing TensorFlow {ending}", _INSTALL)
            if python is not None:
                message = f"importing TensorFlow in {python} {ending}"
                refused = Refusal(message, "install TensorFlow in that environment")
            return [refused] * len(requests)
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


def run_script(python: str | None, script: Path, arguments: Sequence[str]) -> str:
    """Runs a script with the interpreter that `--python` names, and says how it ended."""
    try:
        child = subprocess.run(
            [interpreter(python), script, *arguments],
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
