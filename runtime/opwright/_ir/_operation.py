"""A node: its op, edges and attrs, whether it was built or loaded."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from opwright._ir import _serde
from opwright._ir._edge import Edge
from opwright._ir._environment import Unpicklable
from opwright._ir._equality import is_tensor_like, refuse_comparison
from opwright._ir._operand import Operand
from opwright._schema import _origin
from opwright._schema._binding import group
from opwright._schema._errors import ArgumentError, Misfit
from opwright._schema._spec import OpSpec

if TYPE_CHECKING:
    from opwright._inference import Fact, Mismatch
    from opwright._ir._function import Function
    from opwright._ir._graph import BaseGraph
    from opwright._ir._results import OpClass
    from opwright._ir._scope import Scope
    from opwright._schema._binding import Binding
    from opwright._schema._origin import Origin

_OpClassT = TypeVar("_OpClassT", bound="OpClass")
_T = TypeVar("_T")


class Form(NamedTuple):
    """The op and attrs that a node had, and how many inputs."""

    proto: _serde.NodeProto | None
    binding: Binding
    annotations: bytes
    input_count: int


class Operation(Unpicklable):
    """One use of an op: a node of a graph, or a call that has run."""

    # A built node starts from its `_binding` and `_inputs`, and a loaded one from its
    # `_proto`. Each works out the rest when asked. Only its graph changes a node.
    _proto: _serde.NodeProto | None = None
    _type = ""
    # Whether `_proto` still has the node's name, edges and device too.
    _is_as_read = False
    # For a node with no `_proto`: more of its message, such as undeclared attrs.
    _annotations = b""
    # The op of a node that was built, and has since been given a `_proto`.
    _own_spec: OpSpec | None = None
    _edges: Sequence[Edge] | None = None
    _controls: tuple[Operation, ...] | None = None
    _origin: Origin | None = None
    # What is known of the outputs' shapes, once asked, and what did not fit.
    _facts: tuple[Fact, ...] | None = None
    _mismatch: Mismatch | None = None
    # What holds only for the node's static value, and what stands for it in functions.
    _use_of_value = ""
    _stand_ins: tuple[Operand[Any], ...] = ()
    # Whether differentiating added the node, and its form before that gave it more outputs.
    _is_gradient = False
    _before_growth: Form | None = None
    # For a call of an op's Python function: that op, whose inputs and outputs come first.
    _stands_for: Binding | None = None

    def __init__(
        self,
        scope: Scope,
        name: str | None,
        binding: Binding | None = None,
        proto: _serde.NodeProto | None = None,
    ) -> None:
        self._scope = scope
        self._name = name
        if binding is not None:
            self._binding = binding
        elif proto is not None:
            self._proto, self._type, self._is_as_read = proto, proto.op, True

    @property
    def name(self) -> str:
        """The node's full name, which is unique in a graph."""
        if self._name is not None and self._scope._environment._keeps_operands:
            return self._name
        return self._wanted_name()

    @property
    def type(self) -> str:
        """The name of the node's op, such as "AddV2"."""
        return self._binding.spec.name if self._proto is None else self._type

    @property
    def device(self) -> str:
        """The device that the node was placed on, or "" if that is left open."""
        return self._scope._device

    @property
    def control_inputs(self) -> tuple[Operation, ...]:
        """The operations that this one waits for, although it reads none of their outputs."""
        if self._controls is None and self._proto is not None:
            self._input_edges()
        return self._scope._control_inputs if self._controls is None else self._controls

    @property
    def inputs(self) -> Fields:
        """The node's input operands by their Python names. Only a graph keeps them."""
        return self._inputs_as(self._binding)

    @property
    def attrs(self) -> Fields:
        """The node's attrs by their Python names, with inferred values and defaults."""
        return Fields(self._with_functions().readable_attrs())

    @property
    def outputs(self) -> tuple[Operand[Any], ...]:
        """The node's output operands, with lists flattened. Only a graph keeps them."""
        return self._kept(self._outputs)

    def expect(self, op_class: builtins.type[_OpClassT]) -> _OpClassT:
        """Returns this node as an object of its op class, with typed inputs and attrs.

        Raises:
            ArgumentError: If the node is of another op.
        """
        if self.type != op_class.OP_NAME and not self._binding_in_place_of(op_class):
            raise ArgumentError(
                f"Expected the op {op_class.OP_NAME}, but '{self.name}' is {self.type}."
            )
        return op_class._view(self)

    def _stand_for(self, binding: Binding) -> None:
        self._stands_for = binding

    def _binding_in_place_of(self, op_class: builtins.type[OpClass]) -> Binding | None:
        """The binding of that class's op, if this node is a call of its function."""
        binding = self._stands_for
        return binding if binding and binding.spec.name == op_class.OP_NAME else None

    def _inputs_as(self, binding: Binding) -> Fields:
        inputs = group(self._kept(self._inputs), binding.input_sizes)
        pairs = zip(binding.spec.inputs, inputs, strict=True)
        return Fields({arg.label: operand for arg, operand in pairs})

    @property
    def _graph(self) -> BaseGraph:
        """The graph of a node. An op that has run has none."""
        return cast("BaseGraph", self._scope._environment)

    def _input_edges(self) -> Sequence[Edge]:
        """The tensors that the node reads. Raises `ValueError` if one is missing."""
        if self._edges is not None:
            return self._edges
        if self._proto is None:
            edges = [Edge(x.op, x._index) for x in self._inputs or ()]
        else:
            edges, controls = _serde.read_edges(self, self._proto)
            self._controls = tuple(controls)
        self._edges = edges
        return edges

    def _readable_edges(self) -> Sequence[Edge]:
        """The tensors that the node reads, or none if it is damaged. For tools that only look."""
        try:
            return self._input_edges()
        except ValueError:
            return ()

    def _sources(self) -> list[Operation]:
        """The nodes that this one reads, and then those that it waits for."""
        return [edge[0] for edge in self._input_edges()] + [*self.control_inputs]

    def _attr(self, name: str, attr_type: str, default: Any = None) -> Any:
        """The checked value of an attr, declared or not. The op need not be known."""
        if self._proto is None and name in self._binding.attrs:
            return self._binding.attrs[name]
        return _serde.read_attr(self, name, attr_type, default)

    def _find_spec(self) -> OpSpec | None:
        """Describes the node's op, or gives None if no package has it."""
        if self._proto is None:
            return self._binding.spec
        return self._own_spec or self._graph._library.spec(self._type)

    def _functions(self) -> list[Function]:
        """The functions that the node calls, or names in any attr."""
        environment = self._scope._environment
        own: Sequence[Function] = ()
        names = [self.type]
        if self._proto is None and "func" in self._binding.spec.attr_kinds:
            own = self._binding.functions
            names += [f.name for f in self._binding.values_of("func") if f not in own]
        if environment._keeps_operands and self._graph._library.has_functions:
            names += _serde.called_names(self)
        return [*own, *filter(None, map(environment._function, names))]

    def _with_functions(self) -> Binding:
        """The binding, with a `Function` for each `func` attr that only names one."""
        binding = self._binding
        if (
            "func" not in binding.spec.attr_kinds
            or not self._scope._environment._keeps_operands
        ):
            return binding
        resolve = self._graph._library.resolve
        return binding.changed(
            **{
                name: (
                    tuple(map(resolve, value))
                    if isinstance(value, tuple)
                    else resolve(value)
                )
                for name, value in binding.attrs.items()
            }
        )

    def _is_stateful(self) -> bool:
        """Whether the op, or one that it calls, has state. An unknown op counts as pure."""
        spec = self._find_spec()
        if spec is None or spec.op_def.is_stateful:
            return spec is not None
        return "func" in spec.attr_kinds and any(
            function.is_stateful for function in self._functions()
        )

    @cached_property
    def _binding(self) -> Binding:
        """The node's op and typed attrs. Raises `ValueError` if the op is unknown."""
        assert self._proto is not None
        try:
            if (spec := self._find_spec()) is None:
                raise Misfit(
                    "none of the packages that the graph was loaded with has this op. "
                    "Pass one that does, such as opwright_tf or one from `opwright generate`"
                )
            return _serde.read_binding(self, self._proto, spec)
        except Misfit as misfit:
            raise self._error(misfit) from None

    @cached_property
    def _inputs(self) -> Sequence[Operand[Any]] | None:
        """The node's input operands, with lists flattened. An op that has run has none."""
        if self._proto is None and self._edges is None:
            return None
        self._require_all_inputs()
        return [edge.operand for edge in self._input_edges()]

    def _require_all_inputs(self) -> None:
        """Raises `ValueError` unless the node has as many inputs as its op takes."""
        found, needed = len(self._input_edges()), self._binding.input_count
        if found != needed:
            raise self._error(f"it has {found} inputs, but needs {needed}")

    @cached_property
    def _outputs(self) -> tuple[Operand[Any], ...] | None:
        if not self._scope._environment._keeps_operands:
            return None
        made = self._new_operands([None] * len(self._binding.output_dtypes))
        # A tensor has one object, even if two threads decode its node at once.
        outputs: tuple[Operand[Any], ...] = vars(self).setdefault("_outputs", made)
        return outputs

    def _new_operands(self, values: Sequence[Any]) -> tuple[Operand[Any], ...]:
        """A plain operand for each output, holding what the environment gave for it."""
        operands = []
        for index, dtype in enumerate(self._binding.output_dtypes):
            operand: Any = object.__new__(Operand)
            operand.op = self
            operand.dtype = dtype
            operand._index = index
            operand._value = values[index]
            operand._environment = self._scope._environment
            operands.append(operand)
        return tuple(operands)

    def _keep(self, inputs: Sequence[Operand[Any]], values: Sequence[Any]) -> None:
        """Makes an op that has run hold its operands, for a gradient rule to read."""
        self._inputs, self._outputs = inputs, self._new_operands(values)

    def _renew_outputs(self) -> bool:
        """Fits the operands to a changed node. Returns whether any old one is gone."""
        old = vars(self).pop("_outputs", None)
        if not old:
            return False
        new = self.outputs
        kept = [x for x, y in zip(old, new, strict=False) if x.dtype is y.dtype]
        if len(kept) < len(old):
            return True
        self._outputs = (*kept, *new[len(kept) :])
        return False

    def _connect(
        self, inputs: Iterable[Edge] | None, controls: Iterable[Operation] | None
    ) -> None:
        if inputs is not None:
            self._edges = [*inputs]
            vars(self).pop("_inputs", None)
        if controls is not None:
            self._controls = tuple(dict.fromkeys(controls))

    def _set_proto(self, proto: _serde.NodeProto) -> None:
        """Gives the node another message for its op and attrs."""
        is_same_op = proto.op == self.type
        self._own_spec = self._find_spec() if is_same_op else None
        self._proto, self._type, self._annotations = proto, proto.op, b""
        vars(self).pop("_binding", None)

    def _form(self) -> Form:
        count = len(self._input_edges())
        return Form(self._proto, self._binding, self._annotations, count)

    def _copy(self, scope: Scope) -> Operation:
        """A node with the same op, attrs and history, and with no edges yet."""
        fields = vars(self)
        copy = Operation(scope, self._name, fields.get("_binding"))
        vars(copy).update({k: fields[k] for k in _COPIED_FIELDS.intersection(fields)})
        return copy

    def _note_caller(self, origin: Origin) -> None:
        self._origin = origin

    def _wanted_name(self) -> str:
        scope = self._scope
        return scope._prefix + (self._name or scope._name or self._binding.spec.name)

    def _where(self) -> str:
        """The node's name, op and place in the user's code, for a message."""
        place = f", built at {_origin.describe(self._origin)}" if self._origin else ""
        return f"'{self.name}' ({self.type}){place}"

    def _error(self, problem: object) -> ValueError:
        return ValueError(f"Node '{self.name}' ({self.type}): {problem}.")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Operation):
            return self is other
        if is_tensor_like(other):
            refuse_comparison(f"{self!r}, which is no tensor", "Compare an operand")
        return NotImplemented

    __hash__ = object.__hash__

    def __deepcopy__(self, memo: dict[int, Any]) -> Operation:
        environment: Any = self._scope._environment
        copy = deepcopy(environment, memo)
        return self if copy is environment else copy.operation(self.name)

    def _kept(self, operands: _T | None) -> _T:
        if operands is None:
            raise RuntimeError(
                f"{self!r} has run, and has let go of its operands to free their "
                "memory. Only a Graph keeps them."
            )
        return operands

    def __repr__(self) -> str:
        return f"<Operation '{self.name}' {self.type}>"


_COPIED_FIELDS = frozenset(
    [
        *("_proto", "_type", "_annotations", "_own_spec"),
        *("_origin", "_use_of_value", "_stand_ins", "_is_gradient", "_before_growth"),
        "_stands_for",
    ]
)


class Fields:
    """Values by name: `fields["x"]`, or `fields.x`, which an op class types."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"Fields({fields})"
