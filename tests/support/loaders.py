"""TensorFlow's three ways to load a SavedModel. Each gives a function to call it with.

with python_v2(path) as call:
    outputs = call("serving_default", {"x": array})
"""

import ctypes
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import tensorflow as tf

import opwright as ow
import opwright_tf


@contextmanager
def python_v2(path):
    model = tf.saved_model.load(str(path))

    def call(name, inputs):
        outputs = model.signatures[name](
            **{k: tf.constant(v) for k, v in inputs.items()}
        )
        return {key: np.asarray(value.numpy()) for key, value in outputs.items()}

    yield call


@contextmanager
def python_v1(path):
    v1 = tf.compat.v1
    config = v1.ConfigProto(allow_soft_placement=True)
    with tf.Graph().as_default() as graph:
        session = v1.Session(graph=graph, config=config)
        signatures = v1.saved_model.load(session, ["serve"], str(path)).signature_def

    def call(name, inputs):
        feeds = {signatures[name].inputs[key].name: x for key, x in inputs.items()}
        fetches = {key: info.name for key, info in signatures[name].outputs.items()}
        return {k: np.asarray(v) for k, v in session.run(fetches, feeds).items()}

    try:
        yield call
    finally:
        session.close()


@contextmanager
def cpp(path):
    """The loader of TensorFlow Serving, through the C API."""
    api = _Api()
    options, graph, buffer = api.TF_NewSessionOptions(), api.TF_NewGraph(), _Buffer()
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True).SerializeToString()
    api.checked("TF_SetConfig", options, config, ctypes.c_size_t(len(config)))
    session = api.checked(
        "TF_LoadSessionFromSavedModel",
        *(options, None, bytes(path), (ctypes.c_char_p * 1)(b"serve"), 1),
        *(graph, ctypes.byref(buffer)),
    )
    data = ctypes.string_at(buffer.data, buffer.length)
    signatures = tf.compat.v1.MetaGraphDef.FromString(data).signature_def

    def ports(infos):
        found = (_Port * len(infos))()
        for port, info in zip(found, infos, strict=True):
            node, _, index = info.name.partition(":")
            port.op = api.TF_GraphOperationByName(graph, node.encode())
            port.index = int(index or 0)
        return found

    def call(name, inputs):
        signature = signatures[name]
        keys = [*signature.outputs]
        fed = (ctypes.c_void_p * len(inputs))(*map(api.tensor, inputs.values()))
        results = (ctypes.c_void_p * len(keys))()
        api.checked(
            "TF_SessionRun",
            *(session, None),
            *(ports([signature.inputs[key] for key in inputs]), fed, len(inputs)),
            *(ports([signature.outputs[key] for key in keys]), results, len(keys)),
            *(None, 0, None),
        )
        return dict(zip(keys, map(api.array, results), strict=True))

    try:
        yield call
    finally:
        api.checked("TF_DeleteSession", session)
        api.TF_DeleteGraph(graph)


LOADERS = (python_v2, python_v1, cpp)


def served(loader, path, name="serving_default", **inputs):
    with loader(path) as call:
        return call(name, inputs)


@contextmanager
def our_session(source):
    """Like the loaders, for a path or a loaded graph."""
    graph = (
        source if isinstance(source, ow.Graph) else ow.Graph.load(source, opwright_tf)
    )

    def call(name, inputs):
        signature = graph.signatures[name]
        feeds = {signature.inputs[key]: x for key, x in inputs.items()}
        arrays = session.run([*signature.outputs.values()], feeds)
        return dict(zip(signature.outputs, arrays, strict=True))

    with ow.Session(graph) as session:
        yield call


def assert_same(actual, expected):
    """Outputs by name. Floats may differ in their last bits."""
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        if value.dtype.kind == "f":
            assert (actual[key].dtype, actual[key].shape) == (value.dtype, value.shape)
            np.testing.assert_allclose(actual[key], value, 1e-5, 1e-6)
        else:
            assert actual[key].tolist() == value.tolist()


class _Buffer(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("length", ctypes.c_size_t),
        ("free", ctypes.c_void_p),
    )


class _Port(ctypes.Structure):
    _fields_ = (("op", ctypes.c_void_p), ("index", ctypes.c_int))


class _Pointer(ctypes.c_void_p):
    """A subclass, which ctypes does not turn into an int of 32 bits on its way back."""


@cache
def _library():
    return ctypes.CDLL(str(next(Path(tf.__file__).parent.glob("libtensorflow_cc.*"))))


class _Api:
    _STRING_BYTES = 24

    def __getattr__(self, name):
        function = getattr(_library(), name)
        function.restype = _Pointer
        return function

    def number(self, name, *arguments):
        return ctypes.c_int(getattr(self, name)(*arguments).value or 0).value

    def checked(self, name, *arguments):
        status = self.TF_NewStatus()
        result = getattr(self, name)(*arguments, status)
        if self.number("TF_GetCode", status):
            raise RuntimeError(ctypes.string_at(self.TF_Message(status)).decode())
        return result

    def tensor(self, value):
        array = np.asarray(value)
        is_text = array.dtype.hasobject
        size = array.size * (self._STRING_BYTES if is_text else array.itemsize)
        tensor = self.TF_AllocateTensor(
            tf.as_dtype(array.dtype).as_datatype_enum,
            (ctypes.c_int64 * array.ndim)(*array.shape),
            array.ndim,
            ctypes.c_size_t(size),
        )
        if not is_text:
            ctypes.memmove(self.TF_TensorData(tensor), array.tobytes(), size)
            return tensor
        for place, text in zip(
            self._strings(tensor, array.size), array.flat, strict=True
        ):
            self.TF_StringInit(place)
            self.TF_StringCopy(place, text, ctypes.c_size_t(len(text)))
        return tensor

    def array(self, address):
        tensor = _Pointer(address)
        rank = self.number("TF_NumDims", tensor)
        shape = [self.number("TF_Dim", tensor, axis) for axis in range(rank)]
        dtype = tf.as_dtype(self.number("TF_TensorType", tensor))
        if dtype != tf.string:
            size = self.number("TF_TensorByteSize", tensor)
            data = ctypes.string_at(self.TF_TensorData(tensor), size)
            return np.frombuffer(data, dtype.as_numpy_dtype).reshape(shape)
        texts = [
            ctypes.string_at(
                self.TF_StringGetDataPointer(x), self.number("TF_StringGetSize", x)
            )
            for x in self._strings(tensor, int(np.prod(shape)))
        ]
        return np.array(texts, object).reshape(shape)

    def _strings(self, tensor, count):
        start = self.TF_TensorData(tensor).value
        return [_Pointer(start + self._STRING_BYTES * n) for n in range(count)]
