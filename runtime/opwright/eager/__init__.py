"""Runs ops in this process's TensorFlow, which loads when it is first needed."""

from opwright.eager._eager import Eager
from opwright.eager._libraries import load_libraries
from opwright.eager._session import Session

__all__ = ["Eager", "Session", "load_libraries"]
