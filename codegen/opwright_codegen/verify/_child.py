"""A script that runs the programs that it is sent, and outlives those that crash.

It imports TensorFlow once, and forks a worker whenever the last has ended. Requests and
replies are pickles of plain data, on the pipes that were its stdin and stdout. It needs
only TensorFlow and Python 3.9, since `--python` may name another interpreter.
"""

from __future__ import annotations

import contextlib
import doctest
import inspect
import io
import itertools
import os
import pickle
import re
import signal
import sys
import warnings
from typing import Any

_MOST_ELEMENTS = 100_000
_SETUP_SECONDS = 300

tf: Any


def main() -> None:
    global tf
    scratch, *sys.path[:1] = sys.argv[1:]
    requests, replies = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # Kernels and functions may print.
    import resource

    import tensorflow as tf

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    for number in itertools.count():
        pickle.dump(number, replies, 4)
        replies.flush()
        worker = os.fork()
        if not worker:
            try:
                _serve(number, os.fdopen(requests, "rb"), replies, scratch)
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
        pickle.dump(status, replies, 4)


def _serve(number: int, requests: Any, replies: Any, scratch: str) -> None:
    """Answers until the request None. The first program runs in the project's folder."""
    names: dict[str, Any] = {}
    while True:
        addressee, request = pickle.load(requests)
        if addressee != number:
            continue  # That worker ended before it read this.
        if request is None:
            return
        program, seconds, has_examples = request
        # The signal has no handler, so it ends even a loop in C++.
        signal.setitimer(signal.ITIMER_REAL, seconds if names else _SETUP_SECONDS)
        scope = dict(names)
        try:
            exec(program, scope)
            found = _examples(scope) if has_examples else _tensors(scope.get("result"))
            reply: dict[str, Any] = {"found": found}
        except BaseException as error:
            reply = {
                "classes": [each.__name__ for each in type(error).__mro__],
                "message": str(getattr(error, "message", error)),
                "kind": str(getattr(error, "kind", "")),
            }
        if not names:
            names = scope
            os.chdir(scratch)  # An op may take a drawn word for a file's name.
        signal.setitimer(signal.ITIMER_REAL, 0)
        pickle.dump(reply, replies, 4)
        replies.flush()


def _tensors(value: Any) -> list[Any]:
    """The dtype's name, the static shape and any flat values of each tensor in a result."""
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in _tensors(item)]
    if not hasattr(value, "dtype"):
        return []
    tensor = tf.convert_to_tensor(value)
    shape = None if tensor.shape.rank is None else tuple(tensor.shape)
    has_values = hasattr(tensor, "numpy") and tensor.dtype.is_numpy_compatible
    if not has_values or tensor.shape.num_elements() > _MOST_ELEMENTS:
        return [(tensor.dtype.name, shape, None)]
    import numpy as np

    array = np.asarray(tensor.numpy(), object if tensor.dtype == tf.string else None)
    array = array[array.dtype.names[0]] if array.dtype.names else array
    return [(tensor.dtype.name, shape, array.ravel().tolist())]


def _examples(scope: dict[str, Any]) -> tuple[int, str, list[Any]]:
    """Runs a docstring's examples: their number, any failures, and their calls of the op."""
    docstring, op = inspect.getdoc(scope.pop("_documented")) or "", scope.pop("_op")
    calls = []

    def record(inputs: Any, attrs: Any) -> None:
        with contextlib.suppress(Exception):  # Not every argument is plain data.
            calls.append(([*map(_argument, inputs)], _plain(dict(attrs))))

    def run(inputs: Any, attrs: Any, name: Any) -> Any:
        record(inputs, attrs)
        return type(op).run(op, inputs, attrs, name)

    def guard(spec: Any, *arguments: Any) -> Any:
        record(*arguments[1:3])
        return own_guard(spec, *arguments) if own_guard else arguments

    # Each target has one place that sees every call of its op.
    own_guard = getattr(op, "guard", None)
    op.run, op.guard = run, guard
    text = re.sub(r"(?m)^ *```.*", "", docstring)
    test = doctest.DocTestParser().get_doctest(text, scope, "the docstring", None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    report = io.StringIO()
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    attempted = runner.run(test, out=report.write).attempted
    del op.run
    op.guard = own_guard
    return attempted, report.getvalue(), calls


def _argument(value: Any) -> Any:
    """A tensor as `_tensors` gives it, in a tuple; a literal as it is."""
    if isinstance(value, (tuple, list)):
        return [*map(_argument, value)]
    if hasattr(value, "dtype"):
        return _tensors(value)[0]
    return _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (tuple, list, tf.TensorShape)):
        return [*map(_plain, value)]
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return value
    if isinstance(value, tf.DType) or hasattr(value, "enum"):
        return value.name
    raise TypeError(value)


if __name__ == "__main__":
    main()
