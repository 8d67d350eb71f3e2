"""Variables, queues, tables and TensorLists: tensors that hold others.

A TensorList has two shapes: the declared one, which its kernels enforce, and the one that
its present elements have.
"""

from __future__ import annotations

from opwright._inference import _sizes
from opwright._inference._facts import Contents, Fact, Shapes, anonymous, vector
from opwright._inference._sizes import Dims, Mismatch, Size


def handle(shape: Dims) -> Fact:
    """A scalar resource that holds a tensor of this shape."""
    return handle_of_each([shape])


def handle_of_each(shapes: Shapes) -> Fact:
    """A scalar resource that holds a tensor of each shape."""
    return anonymous(Fact((), holds=Contents(tuple(shapes))))


def handle_of_pair(key: Dims, value: Dims) -> Fact:
    """A table with keys and values of these shapes."""
    return handle_of_each([key, value])


def look_up(table: Fact, keys: Dims) -> Dims:
    """The values that a table has for a tensor of keys."""
    key, value = held(table) if len(held(table)) == 2 else (None, None)
    if key is None or value is None or keys is None:
        return None
    _sizes.need_rank(keys, len(key), "the keys")
    _sizes.merge(key, keys[len(keys) - len(key) :])
    return keys[: len(keys) - len(key)] + value


def exported(table: Fact, part: int) -> Dims:
    """All keys of a table, for the part 0, or all its values, for 1."""
    shape = held(table)[part % 2] if len(held(table)) == 2 else None
    return None if shape is None else (None, *shape)


def holding(shape: Dims, contents: Dims) -> Fact:
    """A tensor of the first shape, for which `@` gives the second."""
    return Fact(shape, holds=Contents((contents,)))


def held(resource: Fact) -> Shapes:
    """The shapes that a resource holds."""
    return resource.holds.shapes if resource.holds else ()


def legacy_shape(shape: Dims) -> Dims:
    """A shape attr from the time when a scalar's also stood for an unknown shape."""
    return shape or None


def _list(declared: Dims, present: Dims, length: Size) -> Fact:
    shapes = (declared, _sizes.merge(declared, present))
    return Fact((), holds=Contents(shapes, _sizes.as_size(length)))


def _unpack(tensors: Fact) -> tuple[Dims, Dims, Size]:
    if tensors.holds is None or len(tensors.holds.shapes) != 2:
        return None, None, None
    declared, present = tensors.holds.shapes
    return declared, present, tensors.holds.length


def element_shape(sizes: Fact) -> Dims:
    """The shape in a tensor, where -1 is an unknown size, or alone an unknown rank."""
    if sizes.shape is not None and len(sizes.shape) > 1:
        raise Mismatch(f"a shape must have rank 0 or 1, not {len(sizes.shape)}")
    return _sizes.as_dims(sizes.elements) if sizes.shape else None


def new_list(declared: Dims, length: Size, present: Dims = None) -> Fact:
    """A TensorList whose elements are unset, or all of the shape `present`."""
    return _list(declared, present, length)


def list_with(tensors: Fact, element: Dims, length: Size) -> Fact:
    """The TensorList with a new length, and with elements of one more shape."""
    declared, present, before = _unpack(tensors)
    element = _sizes.merge(declared, element)
    return _list(
        declared, element if before == 0 else _sizes.common(present, element), length
    )


def list_cut(tensors: Fact, length: Size) -> Fact:
    """The TensorList with fewer elements."""
    declared, present, _ = _unpack(tensors)
    return _list(declared, present, length)


def list_length(tensors: Fact) -> Size:
    """The number of a TensorList's elements."""
    return _unpack(tensors)[2]


def list_element(tensors: Fact, wanted: Dims = None) -> Dims:
    """The shape of a TensorList's elements, which must fit `wanted`."""
    declared, present, length = _unpack(tensors)
    # An empty list gives what is declared and wanted, whatever it once held.
    is_filled = wanted is None or (isinstance(length, int) and length > 0)
    if is_filled or _sizes.known(_sizes.merge(declared, wanted)) is None:
        return _sizes.merge(present, wanted)
    return _sizes.merge(declared, wanted)


def list_declared(tensors: Fact) -> Fact:
    """The tensor that spells a TensorList's declared shape."""
    declared = _unpack(tensors)[0]
    return Fact() if declared is None else vector(declared)


def list_resized(tensors: Fact, length: Size) -> Fact:
    """The TensorList with a new length, and with elements that may be unset."""
    return _list(_unpack(tensors)[0], None, length)


def list_concat(tensors: Fact, wanted: Dims) -> Dims:
    """A TensorList's elements, end to end along their first axis."""
    shapes = [shape and (None, *shape[1:]) for shape in (_unpack(tensors)[0], wanted)]
    return _sizes.merge(shapes[0], shapes[1]) or None
