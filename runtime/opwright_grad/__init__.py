"""Gradients and optimizers for graphs and functions. They need no TensorFlow."""

from opwright._schema import _origin
from opwright_grad._gradients import gradients, trainable_variables
from opwright_grad._optimizers import SGD, Adam
from opwright_grad._user_rules import rule

__all__ = ["SGD", "Adam", "gradients", "rule", "trainable_variables"]

_origin.hide_package(__file__)
