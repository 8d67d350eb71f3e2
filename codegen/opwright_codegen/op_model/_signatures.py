"""The signatures of an op's factory and of its facade method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from opwright_codegen.op_model import _annotations
from opwright_codegen.op_model._annotations import Elements
from opwright_codegen.op_model._names import pascal_case
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import Op, Result
from opwright_codegen.op_model._overloads import Case, needs_default, overloads

# How a required attr after an implied one is passed. An implementation takes any way.
_Form = Literal["positional", "keyword", "any"]


@dataclass(frozen=True)
class Signature:
    parameters: tuple[str, ...]
    returns: str


class Signatures:
    """Spells an op's signatures in one module.

    Args:
        op_class: How that module refers to the op's class.
        is_facade: Whether they are the facade method's, and not `create`'s.
        type_var_prefix: By default one that keeps them private, and apart in a facade.
    """

    def __init__(
        self,
        op: Op,
        ns: Namespace,
        op_class: str,
        is_facade: bool,
        type_var_prefix: str | None = None,
    ) -> None:
        self._op, self._ns = op, ns
        self._op_class, self._is_facade = op_class, is_facade
        private = f"_{op.home.class_name}" if is_facade else "_"
        prefix = private if type_var_prefix is None else type_var_prefix
        names = [
            name
            for name, attr in op.spec.attrs.items()
            if attr.kind == "type" and not attr.is_list and _needs_type_var(op, name)
        ]
        self._with_default = {name for name in names if needs_default(op, name)}
        self.type_vars: Elements = {
            name: ns.type_var(
                prefix + pascal_case(name),
                op.spec.attrs[name].allowed,
                has_default=name in self._with_default,
            )
            for name in names
        }

    def all(self) -> tuple[list[Signature], Signature]:
        """The overloads, if it takes several, and the implementation's signature."""
        op = self._op
        # A required attr after an implied one is passed by keyword where that is left out.
        forms: list[_Form] = ["positional"]
        forms += ["keyword"] if op.from_first_implied != op.implied else []
        exact = [
            self._signature(cases, form) for cases in overloads(op) for form in forms
        ]
        return (
            ([], exact[0]) if len(exact) == 1 else (exact, self._signature((), "any"))
        )

    def typed(self) -> Signature:
        """For a reader: all the overloads in one, with each TypeVar wherever it holds."""
        cases = [Case(name) for name in self.type_vars]
        return self._signature(cases, "keyword", for_reader=True)

    def _signature(
        self, cases: Sequence[Case], form: _Form, *, for_reader: bool = False
    ) -> Signature:
        op, ns = self._op, self._ns
        elements = {
            case.attr: (
                ns[repr(case.dtype)]
                if case.dtype
                else self.type_vars.get(case.attr, "")
            )
            for case in cases
        }
        operands = {case.operand for case in cases}
        literals = {name for case in cases for name in case.literals}
        is_given = {case.attr: case.is_given for case in cases}

        parameters = ["self" if self._is_facade else f"scope: {ns['Scope']}"]
        for arg in op.inputs:
            annotation = _annotations.input_type(
                ns,
                op,
                arg.spec,
                elements,
                operands=arg.spec.name not in literals,
                literals=arg.spec.name not in operands,
            )
            if not for_reader and arg.spec.type_attr in self._with_default:
                annotation += f" | {ns['Untyped']}"
            parameters.append(f"{arg.name}: {annotation}")
        keywords = []
        may_omit = form != "positional" or op.from_first_implied == op.implied
        for attr in op.required:
            parameter = (
                f"{attr.name}: {_annotations.attr_type(ns, attr.spec, elements)}"
            )
            if attr in op.implied:
                parameters.append(f"{parameter} | None{' = None' * may_omit}")
            elif attr not in op.from_first_implied or form == "positional":
                parameters.append(parameter)
            elif form == "keyword":
                keywords.append(parameter)
            else:
                parameters.append(f"{parameter} | None = None")
        takes_options = op.options and not keywords

        for attr in op.output_types + (op.options if self._is_facade else ()):
            if is_given.get(attr.spec.name) is False:
                keywords.append(f"{attr.name}: None = None")
                continue
            annotation = _annotations.attr_type(ns, attr.spec, elements)
            optional = "" if is_given.get(attr.spec.name) else " | None = None"
            keywords.append(f"{attr.name}: {annotation}{optional}")
        if self._is_facade:
            keywords.append(f"name: {ns['str']} | None = None")
        if takes_options:
            parameters.append(f"*options: {self._op_class}.Options")
        elif keywords:
            parameters.append("*")

        known = {case.attr: elements[case.attr] for case in cases if case.is_exact}
        return Signature((*parameters, *keywords), self._returns(known))

    def _returns(self, elements: Elements) -> str:
        op, ns = self._op, self._ns
        # A plain operand, so that one variable can hold the results of several ops.
        if self._is_facade and op.result in (Result.OPERAND, Result.LIST):
            return _annotations.built_arg_type(ns, op.outputs[0].spec, elements)
        arguments = [elements.get(name) or ns["Any"] for name in class_parameters(op)]
        return self._op_class + (f"[{', '.join(arguments)}]" if arguments else "")


def class_parameters(op: Op) -> dict[str, str]:
    """The type attrs in which the op class is generic, each with its first output."""
    parameters: dict[str, str] = {}
    for output in op.outputs:
        if output.spec.type_attr:
            parameters.setdefault(output.spec.type_attr, output.name)
    return parameters


def _needs_type_var(op: Op, name: str) -> bool:
    """Whether a type attr limits a dtype, or ties two together."""
    uses = [arg for arg in op.spec.inputs if arg.type_attr == name]
    return (
        op.spec.attrs[name].allowed is not None
        or len(uses) > 1
        or any(arg.is_list for arg in uses)
        or any(arg.type_attr == name for arg in op.spec.outputs)
    )
