"""Typed input pipelines, in every environment. Building one needs no TensorFlow."""

from opwright._schema import _origin
from opwright_data._dataset import AUTOTUNE, Dataset
from opwright_data._iterator import Iterator
from opwright_data._parsing import Feature, parse_example

__all__ = ["AUTOTUNE", "Dataset", "Feature", "Iterator", "parse_example"]

_origin.hide_package(__file__)
