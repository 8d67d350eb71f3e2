"""Resource variables."""

from __future__ import annotations

from copy import deepcopy
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from opwright import handles
from opwright._calls import _inputs
from opwright._calls._apply import Constant
from opwright._calls._build import build
from opwright._calls._operators import scope_of
from opwright._ir import _builtin_ops
from opwright._ir._body import FunctionBody
from opwright._ir._environment import VARIABLE, Unpicklable
from opwright._ir._equality import SameVariable, is_tensor_like, refuse_comparison
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import ControlDependency, Scope
from opwright._model._base import ModelGraph
from opwright._schema._attr_values import CHECKS
from opwright._schema._dtypes import DType, DTypeOf, Resource
from opwright._schema._errors import ArgumentError, blaming
from opwright._schema._shapes import UNKNOWN_RANK, Shape, fits

if TYPE_CHECKING:
    from opwright._schema._literal_types import TensorLike

_T = TypeVar("_T", bound=DType)


class Variable(Unpicklable, Generic[_T]):
    """A tensor that ops can change. `ops.variable` makes one.

    Its methods build where an operator would: in the function being traced, or else
    beside the variable. In a graph, `after` orders them; elsewhere they run in order.

    Attributes:
        dtype: The class `T`.
        handle: What ops with a `resource` input take, such as the optimizers.
    """

    dtype: DTypeOf[_T]
    handle: Operand[Resource, handles.Variable]
    _initializer: Operation | None
    _is_trainable: bool

    def __init__(self) -> None:
        raise TypeError("Make a variable with `ops.variable(initial)`.")

    @staticmethod
    def _of(
        handle: Operand[Resource], initializer: Operation | None, is_trainable: bool
    ) -> Variable[Any]:
        variable: Variable[Any] = object.__new__(Variable)
        variable.handle, variable._initializer = handle, initializer
        variable._is_trainable = is_trainable
        variable.dtype = handle.op._binding.attrs["dtype"]
        return variable

    @property
    def name(self) -> str:
        """The name of the variable's node, which `session.values()` has as its key."""
        return self.handle.op.name

    @property
    def trainable(self) -> bool:
        """Whether an optimizer should change the variable."""
        return self._is_trainable

    @property
    def initializer(self) -> Operation:
        """The operation that assigns the initial value. A stored weight has none."""
        if self._initializer is None:
            raise AttributeError(
                f"{self!r} has no initializer, since `ops.variable` did not make it."
            )
        return self._initializer

    def read(self, *, after: ControlDependency = ()) -> Operand[_T]:
        """Returns the value that the variable has when this op runs."""
        value: Operand[_T] = build(
            _builtin_ops.get("ReadVariableOp"),
            self._scope(after),
            (self.handle,),
            {"dtype": self.dtype},
        )
        return value

    def assign(
        self, value: Operand[_T] | TensorLike, *, after: ControlDependency = ()
    ) -> Operation:
        """Returns an operation that replaces the variable's value."""
        shape = self.handle.op._binding.attrs["shape"]
        is_fixed = shape is not UNKNOWN_RANK and None not in shape
        return self._update("AssignVariableOp", value, after, validate_shape=is_fixed)

    def assign_add(
        self, value: Operand[_T] | TensorLike, *, after: ControlDependency = ()
    ) -> Operation:
        """Returns an operation that adds to the variable's value, in one atomic step."""
        return self._update("AssignAddVariableOp", value, after)

    def assign_sub(
        self, value: Operand[_T] | TensorLike, *, after: ControlDependency = ()
    ) -> Operation:
        """Returns an operation that subtracts from the variable's value, in one atomic step."""
        return self._update("AssignSubVariableOp", value, after)

    def _update(
        self, op_name: str, value: object, after: ControlDependency, **attrs: object
    ) -> Operation:
        scope, dtype = self._scope(after), self.handle.op._binding.attrs["dtype"]
        with blaming(f"Variable '{self.name}'", "value"):
            new = _inputs.to_input(scope, value, dtype)
        if attrs.get("validate_shape") is False:
            shape = self.handle.op._binding.attrs["shape"]
            new = held_to_shape(scope, self.name, shape, new)
        op: Operation = build(
            _builtin_ops.get(op_name), scope, (self.handle, new), attrs
        )
        return op

    def _scope(self, after: ControlDependency) -> Scope:
        scope = scope_of(self.handle)
        is_empty = isinstance(after, tuple) and not after
        return scope if is_empty else scope.with_control_dependencies(after)

    def __eq__(self, other: object) -> SameVariable:  # type: ignore[override]
        if isinstance(other, Variable):
            return SameVariable(self is other)
        if is_tensor_like(other):
            refuse_comparison(f"{self!r}, which is no operand", "Compare its `read()`")
        return NotImplemented

    def __ne__(self, other: object) -> SameVariable:  # type: ignore[override]
        return SameVariable(not self == other)

    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} is neither true nor false. Test its `read()`.")

    def __deepcopy__(self, memo: dict[int, Any]) -> Variable[_T]:
        op = self.handle.op
        if isinstance(op._scope._environment, ModelGraph):
            graph = deepcopy(op._scope._environment, memo)
            return variable_named(graph, self.name)
        return create(
            op._scope,
            self.read(),
            None,
            op._binding.attrs["shape"],
            op._name,
            self.trainable,
        )

    def __repr__(self) -> str:
        return f"<Variable[{self.dtype}] '{self.name}'>"


def create(
    scope: Scope,
    initial: object,
    dtype: object,
    shape: object,
    name: str | None,
    trainable: object = None,
) -> Variable[Any]:
    environment = scope._environment
    if isinstance(environment, FunctionBody):
        raise ArgumentError(
            "variable: a function cannot make a variable, since each call would reset "
            "it. Make it outside; the function can then use it."
        )
    with blaming("variable", "dtype"):
        wanted = None if dtype is None else CHECKS["type"](dtype)
    with blaming("variable", "shape"):
        shape = None if shape is None else CHECKS["shape"](shape)
    with blaming("variable", "trainable"):
        is_trainable = None if trainable is None else CHECKS["bool"](trainable)
    name = scope._checked_name(name or scope._name or VARIABLE)
    # A variable starts with its value whatever else runs, so it waits for nothing.
    scope = scope._for_operators
    with blaming("variable", "initial"):
        value = _inputs.to_input(scope, initial, wanted)
    if shape is not None:
        value = held_to_shape(scope, name, shape, value)
    if isinstance(value, Constant):
        value = value.add(scope, f"{name}/initial_value")

    name, shared_name = environment._shared_name(scope, name)
    shape = _known_shape(value) if shape is None else shape
    attrs = {"dtype": value.dtype, "shape": shape, "shared_name": shared_name}
    handle = build(_builtin_ops.get("VarHandleOp"), scope, attrs=attrs, name=name)
    assign = _builtin_ops.get("AssignVariableOp")
    initializer = build(assign, scope, (handle, value), name=f"{name}/initializer")
    if is_trainable is None:
        is_trainable = value._dtype._kind in ("float", "complex")
    variable = Variable._of(handle, initializer, is_trainable)
    if isinstance(environment, ModelGraph):
        state = environment._state
        environment._variables[variable.name] = variable
        state.trainable[variable.name] = is_trainable
        state.initializers[variable.name] = initializer.name
        state.steps.append(initializer.name)
        if value.op.name in state.assets:
            state.asset_variables.add(variable.name)
    return variable


def held_to_shape(
    scope: Scope, name: str, shape: Any, value: Operand[Any] | Constant
) -> Operand[Any] | Constant:
    """The value for a variable of a declared shape, which inference goes on to believe.

    Where the value is not known to have that shape, an `EnsureShape` checks it.
    """
    from opwright._ir._facts import input_fact
    from opwright._ir._shapes import check_assigned

    if fits(input_fact(value).static_shape, shape):
        return value
    if scope._environment._checks_shapes and not check_assigned(
        scope, name, shape, value
    ):
        return value
    ensure, attrs = _builtin_ops.get("EnsureShape"), {"shape": shape}
    checked: Operand[Any] = build(ensure, scope._replace(_name=None), (value,), attrs)
    return checked


def _known_shape(value: Operand[Any]) -> Shape:
    if value.op.type != "Const":
        return UNKNOWN_RANK
    shape: Shape = value.op._binding.attrs["value"]._shape
    return shape


def variable_named(graph: ModelGraph, name: str) -> Variable[Any]:
    """The one object for the resource variable whose node has this name."""
    if name not in graph._variables:
        initializer = graph._operations.get(graph._state.initializers.get(name, ""))
        variable = Variable._of(
            graph.operand(name), initializer, is_trainable(graph, name)
        )
        graph._variables.setdefault(name, variable)
    return graph._variables[name]


def is_trainable(graph: ModelGraph, name: str) -> bool:
    """Where the model does not say, every variable of floats or complex numbers is."""
    if name in graph._state.trainable:
        return graph._state.trainable[name]
    dtype = graph.operation(name)._attr("dtype", "type")
    return dtype is not None and dtype._kind in ("float", "complex")
