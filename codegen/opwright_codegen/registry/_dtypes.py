"""The names that TensorFlow gives to dtypes in spec strings and messages."""

from typing import cast

from opwright_proto.types_pb2 import DT_INVALID, DataType

REF_OFFSET = 100

DTYPE_NAMES: dict[int, str] = {
    number: name.removeprefix("DT_").lower()
    for name, number in DataType.items()
    if number != DT_INVALID
}
_SPELLINGS = {name: cast(DataType, number) for number, name in DTYPE_NAMES.items()}
_ALIASES = {"float16": "half", "float32": "float", "float64": "double"}
DTYPES_BY_NAME: dict[str, DataType] = _SPELLINGS | {
    alias + suffix: _SPELLINGS[name + suffix]
    for alias, name in _ALIASES.items()
    for suffix in ("", "_ref")
}
# The dtypes that a tensor can have: neither DT_INVALID nor a ref.
PLAIN_DTYPES = frozenset(number for number in DTYPE_NAMES if number < REF_OFFSET)


def dtype_name(dtype: int) -> str:
    return DTYPE_NAMES.get(dtype, str(dtype) if dtype else "DT_INVALID")
