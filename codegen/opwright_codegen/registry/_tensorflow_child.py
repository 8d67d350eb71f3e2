"""The script that asks TensorFlow, so that neither its import nor a crash touches us.

Usage: python _tensorflow_child.py FOLDER REQUEST...

A request is `ops`, `docs`, `kernels`, `graph_version`, or the absolute path of an op
library. The answer to the Nth goes to FOLDER/N, or a refusal to FOLDER/N.error. Standard
output would not do, as libraries print to it. FOLDER/ready shows that TensorFlow could be
imported.

It may run in another environment, which has only TensorFlow, on Python 3.9 or later.
"""

import ast
import inspect
import json
import os
import sys
import textwrap
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any


def main(folder: Path, requests: list[str]) -> None:
    spec = find_spec("tensorflow")
    only_libraries = all(os.path.isabs(x) or x == "kernels" for x in requests)
    if spec and only_libraries:
        # Libraries need only the C API. The package's __init__ takes most of the time.
        sys.modules["tensorflow"] = module_from_spec(spec)
    import tensorflow as tf
    from tensorflow.python.client import pywrap_tf_session as c_api
    from tensorflow.python.framework.errors_impl import OpError

    # Taken now, before a library adds its own.
    builtin_ops = c_api.TF_GetBuffer(c_api.TF_GetAllOpList())
    (folder / "ready").touch()
    for index, request in enumerate(requests):
        answer = folder / str(index)
        if request == "ops":
            answer.write_bytes(builtin_ops)
        elif request == "docs":
            names = [name for name in dir(tf.raw_ops) if name[0].isupper()]
            docs = {name: getattr(tf.raw_ops, name).__doc__ or "" for name in names}
            answer.write_bytes(json.dumps(docs).encode())
        elif request == "kernels":
            report = kernel_report(is_whole=not only_libraries)
            answer.write_bytes(json.dumps(report).encode())
        elif request == "graph_version":
            answer.write_bytes(b"%d" % tf.version.GRAPH_DEF_VERSION)
        else:
            try:
                answer.write_bytes(c_api.TF_GetOpList(c_api.TF_LoadLibrary(request)))
            except OpError as error:
                answer.with_suffix(".error").write_bytes(error.message.encode())


def kernel_report(is_whole: bool) -> dict[str, Any]:
    """The kernels so far. XLA's, and gradients, need the whole of TensorFlow imported."""
    import tensorflow as tf
    from tensorflow.core.framework.kernel_def_pb2 import KernelList
    from tensorflow.python.client import pywrap_tf_session as c_api

    has_xla = is_whole and tf.test.is_built_with_xla()
    if has_xla:
        tf.config.set_visible_devices([], "GPU")  # Or it would take their memory.
        # XLA registers its kernels when it first compiles.
        tf.function(lambda x: -x, jit_compile=True, autograph=False)(tf.constant(1))
    listed = KernelList.FromString(
        c_api.TF_GetBuffer(c_api.TF_GetAllRegisteredKernels())
    )
    kernels = []
    for kernel in listed.kernel:
        if not kernel.label:  # A node gets one with a label only by asking for it.
            limits = {c.name: [*c.allowed_values.list.type] for c in kernel.constraint}
            on_dtypes = {name: dtypes for name, dtypes in limits.items() if dtypes}
            kernels.append((kernel.op, kernel.device_type, on_dtypes))
    return {
        "kernels": kernels,
        "has_gpu": is_whole and tf.test.is_built_with_gpu_support(),
        "has_xla": has_xla,
        "differentiable": differentiable_ops() if is_whole else [],
    }


def differentiable_ops() -> list[str]:
    from tensorflow.python.framework.ops import _gradient_registry as rules

    return [op for op in rules.list() if gives_a_gradient(rules.lookup(op))]


def gives_a_gradient(rule: Any) -> bool:
    """Some rules only raise, or give None for each input."""
    if rule is None:
        return False
    tree = ast.parse(textwrap.dedent(inspect.getsource(rule)))
    results = (node for node in ast.walk(tree) if isinstance(node, ast.Return))
    names = (x for node in results for x in ast.walk(node) if isinstance(x, ast.Name))
    return any(name.id not in ("op", "len") for name in names)


if __name__ == "__main__":
    # The modules beside this script could hide those that TensorFlow imports.
    sys.path[:] = [x for x in sys.path if x != str(Path(__file__).resolve().parent)]
    main(Path(sys.argv[1]), sys.argv[2:])
    os._exit(0)  # Unloading TensorFlow takes a while and does nothing for us.
