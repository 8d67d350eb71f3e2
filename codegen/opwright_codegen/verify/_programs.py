"""Spells a call as a Python program, for either target. Each program sets `result`.

A registry's text gets in only as the model's identifiers, or through `python_literal`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from opwright._schema import AttrSpec, DType, UnknownRank, as_text
from opwright_codegen._settings import TENSORFLOW_TARGET, Settings
from opwright_codegen.op_model import Attr, Op, Role, free_name, python_literal
from opwright_codegen.verify._call import Array, Call, Slot, slots

Side: TypeAlias = Literal["kernel", "function"]

_OUR_NAMES = {"graph", "np", "op", "ops", "ow", "result", "tape", "tf", "y"}
_BUILTINS_USED = {"complex", "float", "print"}


def programs_for(op: Op, settings: Settings, *, has_opwright_grad: bool) -> "Programs":
    if settings.target == TENSORFLOW_TARGET:
        return _TensorFlowPrograms(op, settings)
    return _OpwrightPrograms(op, settings, has_opwright_grad)


class Programs(ABC):
    """The programs for one op."""

    _imports: Sequence[str] = ()
    _start: Sequence[str] = ()

    def __init__(self, op: Op, settings: Settings) -> None:
        self.op, self._package = op, settings.package
        self._module = f"{settings.package}.{op.module_path}"
        self._implementations = settings.implementations
        # A package may be named like one of our variables, such as `ops`.
        is_hidden = settings.package.partition(".")[0] in _OUR_NAMES
        self._root = "package" if is_hidden else settings.package
        self._taken = {
            *_OUR_NAMES,
            self._root.partition(".")[0],
            settings.implementations.partition(".")[0],
        }

    @property
    def imports(self) -> str:
        """What every program needs first. The project's modules may register gradients."""
        alias = "" if self._root == self._package else f" as {self._root}"
        modules = filter(None, [self._package + alias, self._implementations])
        lines = ["import numpy as np", "import tensorflow as tf", *self._imports]
        return "\n".join([*lines, *(f"import {module}" for module in modules)])

    @property
    def has_function(self) -> str:
        """A program whose result has a tensor if the op has a function."""
        place = self.op.implementation
        name = python_literal(place.name) if place else ""
        test = f"hasattr({place.module}, {name})" if place else "False"
        return f"result = [tf.constant(1)] * {test}"

    def shown(self, program: str) -> str:
        """The program as a user can paste it."""
        imports = self.imports
        if "np." not in program:
            imports = imports.replace("import numpy as np\n", "")
        return f"{imports}\n\n{program}" + "\nprint(result)" * ("result = " in program)

    def run(self, call: Call, side: Side) -> str:
        lines, source = self._call(call, side)
        return "\n".join([*self._start, *lines, f"result = {source}"])

    def trace(self, call: Call) -> str:
        """Builds the kernel's node, so that the result has TensorFlow's static shapes."""
        body = self.run(call, "kernel").replace("\n", "\n    ")
        return f"with tf.Graph().as_default():\n    {body}"

    def gradients(
        self, call: Call, side: Side, index: int, weights: Mapping[Slot, Array]
    ) -> dict[str, str]:
        """For each way to take gradients, the program for that of one input tensor."""
        lines, source = self._call(call, side)
        x, ys, given = self._gradient_arguments(call, index, weights)
        lines = [*self._start, *lines, "with tf.GradientTape() as tape:"]
        lines += [f"    tape.watch({x})", f"    y = {source}"]
        lines.append(f"result = tape.gradient({ys}, {x}, output_gradients={given})")
        return {"tf.GradientTape": "\n".join(lines)}

    @property
    @abstractmethod
    def load(self) -> str:
        """Raises if the op's library cannot load, though the op may have a function."""

    @property
    @abstractmethod
    def examples(self) -> str:
        """Sets the names that examples may use, `_documented`, and `_op` to watch."""

    @abstractmethod
    def _kernel(self, inputs: Sequence[str], call: Call) -> tuple[list[str], str]:
        """The lines that an ordinary call needs first, and that call."""

    @abstractmethod
    def _function(self, inputs: str, call: Call) -> tuple[list[str], str]:
        """The same for a call that uses the function although there is a library."""

    @abstractmethod
    def _dtype(self, dtype: type[DType]) -> str: ...

    @abstractmethod
    def _constant(self, array: Array) -> str: ...

    def _call(self, call: Call, side: Side) -> tuple[list[str], str]:
        spec, names = self.op.spec, self._names(call)
        pairs = zip(names, call.inputs, strict=True)
        constants = [f"{name} = {self._constant(array)}" for name, array in pairs]
        inputs = [
            x if isinstance(x, str) else _list(x) for x in call.grouped(spec, names)
        ]
        if side == "function" and self.op.entry.libraries:
            lines, source = self._function(_list(inputs), call)
        else:
            ordered = [inputs[spec.inputs.index(arg.spec)] for arg in self.op.inputs]
            ordered += [self._attr(x.spec, call) for x in self.op.required]
            lines, source = self._kernel(ordered, call)
        return [*lines, *constants], source

    def _names(self, call: Call) -> list[str]:
        names: list[str] = []
        for slot in slots(self.op.spec.inputs, call.attrs):
            name = slot.arg.label + (f"_{slot.position}" if slot.arg.is_list else "")
            names.append(free_name(name, self._taken, names, _BUILTINS_USED))
        return names

    def _gradient_arguments(
        self, call: Call, index: int, weights: Mapping[Slot, Array]
    ) -> tuple[str, str, str]:
        outputs = self.op.spec.outputs
        ys = [
            "y"
            + (f"[{outputs.index(slot.arg)}]" if len(outputs) > 1 else "")
            + (f"[{slot.position}]" if slot.arg.is_list else "")
            for slot in weights
        ]
        given = [self._constant(array) for array in weights.values()]
        return self._names(call)[index], _list(ys), _list(given)

    def _changed(self, call: Call) -> Iterator[tuple[Attr, str]]:
        """The keywords that differ from their defaults, with their values' source."""
        for attr in (*self.op.output_types, *self.op.options):
            if call.attrs[attr.spec.name] != attr.spec.default:
                yield attr, self._attr(attr.spec, call)

    def _attr(self, attr: AttrSpec, call: Call) -> str:
        value = call.attrs[attr.name]
        items = [self._item(attr.kind, x) for x in (value if attr.is_list else [value])]
        return _list(items) if attr.is_list else items[0]

    def _item(self, kind: str, item: Any) -> str:
        if kind == "type":
            return self._dtype(item)
        if kind == "tensor":
            array = item.to_array()
            dtype = python_literal(array.dtype.name)
            if array.size:
                return f"np.array({_values(array)}, {dtype})"
            return f"np.zeros({list(array.shape)}, {dtype})"
        if isinstance(item, UnknownRank):
            return "ow.UNKNOWN_RANK" if self._imports else "None"
        return python_literal(as_text(item) if kind == "string" else item)


class _TensorFlowPrograms(Programs):
    @property
    def load(self) -> str:
        return f"from {self._module} import _OP\n_OP.load()"

    @property
    def examples(self) -> str:
        name = self.op.home.method_name
        return (
            f"{self._package.rpartition('.')[2]} = {self._root}\n"
            f"from {self._module} import _OP as _op, {name}, {name} as _documented"
        )

    def _kernel(self, inputs: Sequence[str], call: Call) -> tuple[list[str], str]:
        keywords = [f"{attr.name}={value}" for attr, value in self._changed(call)]
        arguments, home = ", ".join([*inputs, *keywords]), self.op.home
        if self.op.is_hidden:
            line = f"from {self._module} import {home.method_name} as op"
            return [line], f"op({arguments})"
        return [], f"{self._root}.{home.method_path}({arguments})"

    def _function(self, inputs: str, call: Call) -> tuple[list[str], str]:
        attrs = {
            x.spec.name: "None" if x.spec.kind == "func" else self._attr(x.spec, call)
            for x in self.op.attrs
            if x.role is not Role.INFERRED
        }
        line = f"from {self._module} import _OP as op"
        return [line], f"op.run_function({inputs}, {_dict(attrs)}, None)"

    def _dtype(self, dtype: type[DType]) -> str:
        # The narrow ones have no name at TensorFlow's top.
        is_narrow = "_" in dtype.name or dtype.name.endswith(("int2", "int4"))
        return f'tf.as_dtype("{dtype.name}")' if is_narrow else f"tf.{dtype.name}"

    def _constant(self, array: Array) -> str:
        dtype, values = self._dtype(array.dtype), array.values
        if values.size:
            return f"tf.constant({_values(values)}, {dtype})"
        return f"tf.constant([], {dtype}, shape={list(values.shape)})"


class _OpwrightPrograms(Programs):
    _imports = ("import opwright as ow",)

    def __init__(self, op: Op, settings: Settings, has_opwright_grad: bool) -> None:
        super().__init__(op, settings)
        self._has_opwright_grad = has_opwright_grad
        self._class = f"{self._root}.op_class({python_literal(op.graph_name)})"
        self._start = [f"ops = {self._root}.Ops(ow.Eager())"]

    @property
    def load(self) -> str:
        return (
            "from opwright.eager._registration import load_library\n"
            f"load_library({self._class}._spec)"
        )

    @property
    def examples(self) -> str:
        return (
            f"{self._package.rpartition('.')[2]} = {self._root}\n"
            f"Ops = {self._root}.Ops\nops = Ops(ow.Eager())\n"
            f"_documented = {self._class}\n_op = _documented._spec"
        )

    def gradients(
        self, call: Call, side: Side, index: int, weights: Mapping[Slot, Array]
    ) -> dict[str, str]:
        lines, source = self._call(call, side)
        x, ys, given = self._gradient_arguments(call, index, weights)
        lines = [
            "import opwright_grad, opwright_tf",
            "graph = ow.Graph()",
            f"ops = {self._root}.Ops(graph)",
            *lines,
            f"y = {source}",
            "result = opwright_grad.gradients(",
            f"    opwright_tf.Ops(graph), {ys}, [{x}], output_gradient={given}",
            ")",
            "with ow.Session(graph) as session:",
            "    result = session.run(result[0])",
        ]
        ours = {"opwright_grad": "\n".join(lines)} if self._has_opwright_grad else {}
        return ours | super().gradients(call, side, index, weights)

    def _kernel(self, inputs: Sequence[str], call: Call) -> tuple[list[str], str]:
        pairs = [(x.role, f"{x.name}={value}") for x, value in self._changed(call)]
        if not self.op.is_hidden:
            arguments = ", ".join([*inputs, *(text for _, text in pairs)])
            return [], f"ops.{self.op.home.method_path}({arguments})"
        options = [f"op.Options({text})" for role, text in pairs if role is Role.OPTION]
        types = [text for role, text in pairs if role is not Role.OPTION]
        arguments = ", ".join(["ops.scope", *inputs, *options, *types])
        return [f"op = {self._class}"], f"op.create({arguments})"

    def _function(self, inputs: str, call: Call) -> tuple[list[str], str]:
        attrs = {x.spec.name: self._attr(x.spec, call) for x in self.op.required}
        attrs.update((attr.spec.name, value) for attr, value in self._changed(call))
        line = "from opwright._calls._implemented import build_from_function"
        arguments = f"{self._class}, ops.scope, {inputs}, {_dict(attrs)}"
        return [line], f"build_from_function({arguments})"

    def _dtype(self, dtype: type[DType]) -> str:
        return f"ow.{dtype!r}"

    def _constant(self, array: Array) -> str:
        dtype, values = self._dtype(array.dtype), array.values
        if values.size:
            return f"ops.constant({_values(values)}, {dtype})"
        return f"ops.zeros({list(values.shape)}, {dtype})"


def _values(array: Any) -> str:
    def spell(value: Any) -> str:
        if isinstance(value, list):
            return _list([*map(spell, value)])
        if isinstance(value, complex):
            return f"complex({spell(value.real)}, {spell(value.imag)})"
        return python_literal(value)

    return spell(array.tolist())


def _list(items: Sequence[str]) -> str:
    return f"[{', '.join(items)}]"


def _dict(items: Mapping[str, str]) -> str:
    pairs = (f"{python_literal(key)}: {value}" for key, value in items.items())
    return f"{{{', '.join(pairs)}}}"
