"""The script that asks TensorFlow, so that neither its import nor a crash touches us.

Usage: python _tensorflow_child.py FOLDER REQUEST...

A request is `ops`, `docs`, `graph_version`, or the absolute path of an op library. The
answer to the Nth goes to FOLDER/N, or a refusal to FOLDER/N.error. Standard output would
not do, as libraries print to it. FOLDER/ready shows that TensorFlow could be imported.

It may run in another environment, which has only TensorFlow, on Python 3.9 or later.
"""

import json
import os
import sys
from importlib.util import find_spec, module_from_spec
from pathlib import Path


def main(folder: Path, requests: list[str]) -> None:
    spec = find_spec("tensorflow")
    if spec and all(map(os.path.isabs, requests)):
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
        elif request == "graph_version":
            answer.write_bytes(b"%d" % tf.version.GRAPH_DEF_VERSION)
        else:
            try:
                answer.write_bytes(c_api.TF_GetOpList(c_api.TF_LoadLibrary(request)))
            except OpError as error:
                answer.with_suffix(".error").write_bytes(error.message.encode())


if __name__ == "__main__":
    # The modules beside this script could hide those that TensorFlow imports.
    sys.path[:] = [x for x in sys.path if x != str(Path(__file__).resolve().parent)]
    main(Path(sys.argv[1]), sys.argv[2:])
    os._exit(0)  # Unloading TensorFlow takes a while and does nothing for us.
