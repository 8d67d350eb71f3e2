"""Runs programs in a child process, which a crash or a hang does not end."""

import os
import pickle
import re
import signal
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple, Self

from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.registry import interpreter

_CHILD = Path(__file__).with_name("_child.py")
# What TensorFlow puts around a kernel's own words.
_WRAPPING = re.compile(r"\{\{function_node .*?\}\} ?| ?\[Op:\w[\w>]*\].*")


class Reply(NamedTuple):
    """How a program ended.

    Attributes:
        found: What the child made of its result.
        classes: The names of its error's class and bases, or "Crash" or "Hang".
        kind: The error's own attribute of that name.
    """

    found: Any = None
    classes: Sequence[str] = ()
    message: str = ""
    kind: str = ""

    def raised(self, *classes: str) -> bool:
        return any(name in self.classes for name in classes)

    @property
    def error(self) -> str:
        """The error in a line."""
        words = _WRAPPING.sub("", self.message).strip().partition("\n")[0]
        is_exception = not self.raised("Crash", "Hang")
        return f"{self.classes[0]}: {words}" if is_exception else words


class Runner:
    """The child process, for use in a `with`.

    Args:
        path: The folders to put first on its `sys.path`.
        timeout: The seconds after which a program counts as hanging.
    """

    def __init__(
        self, python: str | None, path: Sequence[Path], timeout: float
    ) -> None:
        self._python, self._path, self._timeout = python, path, timeout
        self._setup = ""
        self._is_set_up = False

    def __enter__(self) -> Self:
        if not hasattr(os, "fork"):
            raise InputError(Diagnostic("verify needs Linux or macOS"))
        path = [folder.resolve() for folder in self._path]
        with ExitStack() as stack:
            scratch = stack.enter_context(TemporaryDirectory(prefix="opwright-"))
            self._log = stack.enter_context(TemporaryFile(buffering=0))
            self._child = subprocess.Popen(
                [interpreter(self._python), _CHILD, scratch, *path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ, "PYTHONHASHSEED": "0"},
                start_new_session=True,
            )
            stack.enter_context(self._child)
            stack.callback(self._kill)
            self._worker = self._receive()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def restart(self, setup: str = "") -> Reply:
        """Starts a fresh worker.

        Args:
            setup: A program whose names all later programs see. By default, the last.
        """
        if self._is_set_up:
            self._ask(None)
        self._setup, self._is_set_up = setup or self._setup, True
        # TensorFlow starts up at its first op, which should not count against a call.
        return self._ask((f"{self._setup}\ntf.constant(0) + 0", 0, False))

    def run(self, program: str, *, has_examples: bool = False) -> Reply:
        if not self._is_set_up and (reply := self.restart()).classes:
            return reply
        return self._ask((program, self._timeout, has_examples))

    def _ask(self, request: object) -> Reply:
        assert self._child.stdin
        self._log.seek(0)  # The child shares this position.
        self._log.truncate()
        self._child.stdin.write(pickle.dumps((self._worker, request), 4))
        self._child.stdin.flush()
        answer = self._receive()
        if isinstance(answer, dict):
            return Reply(**answer)
        self._worker = self._receive()
        self._is_set_up = False
        if answer == -signal.SIGALRM:
            return Reply(None, ["Hang"], f"no result after {self._timeout:g} s")
        how = signal.strsignal(-answer) if answer < 0 else f"exit status {answer}"
        # After a failed check, the reason comes before a stack trace.
        checks = re.findall(r"(?m)^(?:F\d{4} |\S+ \S+: F ).*?\] (.*)", self._logged())
        return Reply(None, ["Crash"], ": ".join([str(how), *checks[-1:]]))

    def _receive(self) -> Any:
        assert self._child.stdout
        try:
            return pickle.load(self._child.stdout)
        except (EOFError, pickle.UnpicklingError):
            words = self._logged().strip().rpartition("\n")[2]
            fix = "install it with pip install 'opwright[tensorflow]'"
            message = f"verify runs ops in TensorFlow, which does not start: {words}"
            raise InputError(Diagnostic(message, fix=fix)) from None

    def _logged(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
