"""Runs ops on TensorFlow servers, with gRPC alone."""

from opwright.remote._devices import Device
from opwright.remote._errors import ContextLostError, RemoteError
from opwright.remote._remote import Remote

__all__ = ["ContextLostError", "Device", "Remote", "RemoteError"]
