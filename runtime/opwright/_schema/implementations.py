"""Finds the Python function of an op, calls it, and holds its results against the op.

It needs only the standard library of Python 3.9, since packages that run without
opwright carry a copy.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any


class ResultError(TypeError):
    """An op's function gave something else than the op declares.

    Attributes:
        kind: What differs: "count", "dtype" or "shape".
    """

    def __init__(self, message: str, kind: str = "count") -> None:
        super().__init__(message)
        self.kind = kind


class Implementation:
    """The place of an op's function. Its module is imported when it is first needed.

    Args:
        order: For each positional parameter, the index of its input in the `OpDef`.
            Empty if the two orders are the same.
    """

    def __init__(self, module: str, name: str, order: Sequence[int] = ()) -> None:
        self.module, self.name, self.order = module, name, tuple(order)

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"

    def find(self) -> Callable[..., Any] | None:
        """Returns the function, or None if the module has none for this op."""
        # A miss is not kept: the module may be calling the op while it is imported.
        function: Callable[..., Any] | None = getattr(self._module, self.name, None)
        return function

    @cached_property
    def _module(self) -> object:
        return import_module(self.module)

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(getattr(self._module, self.name))

    def call(
        self,
        user: object,
        leading: Sequence[Any],
        inputs: Sequence[Any],
        attrs: Mapping[str, Any],
        inferred: Mapping[str, Any],
        convert: Callable[[Any], Any] = lambda function: function,
    ) -> Any:
        """Calls the function.

        Args:
            user: The op, for messages.
            leading: The arguments before the inputs.
            inputs: A tensor, or a list of them, for each input, in the `OpDef`'s order.
            attrs: The attrs that the wrapper takes, by their Python names.
            inferred: Those that follow from the inputs. The function gets any it names.
            convert: Gives what to call in the function's place, as AutoGraph does.
        """
        ordered = [inputs[index] for index in self.order] if self.order else inputs
        named = self._signature.parameters
        keywords = {**attrs, **{k: v for k, v in inferred.items() if k in named}}
        try:
            return convert(self.find())(*leading, *ordered, **keywords)
        except TypeError:
            try:
                self._signature.bind(*leading, *ordered, **keywords)
            except TypeError as error:
                raise TypeError(
                    f"{user}: its function {self} does not fit the op: {error}. "
                    "`opwright check` shows the parameters that it needs."
                ) from None
            raise

    def results(
        self,
        user: object,
        result: Any,
        outputs: Sequence[tuple[str, Any]],
        dtype_of: Callable[[Any], Any],
    ) -> list[Any]:
        """Returns the tensors in the function's result, with lists flattened.

        Args:
            outputs: The name of each output, with its dtype or a list of its dtypes.
            dtype_of: Gives a tensor's dtype, and None for what is no tensor.

        Raises:
            ResultError: If the result has other tensors than the outputs.
        """

        def refuse(problem: str, kind: str = "count") -> ResultError:
            return ResultError(f"{user}: its function {self} {problem}.", kind)

        def described(value: Any) -> str:
            if _is_list(value):
                return f"{len(value)} value{'s' * (len(value) != 1)}"
            if dtype_of(value) is not None:
                return "one tensor"
            return "None" if value is None else f"a {type(value).__name__}"

        def items(value: Any, count: int, what: str) -> Sequence[Any]:
            if not _is_list(value) or len(value) != count:
                raise refuse(f"must return {what}, but returned {described(value)}")
            return list(value)

        if not outputs:
            if dtype_of(result) is not None or _is_list(result):
                items(result, 0, "nothing")
            return []
        names = ", ".join(name for name, _ in outputs)
        values: Sequence[Any] = [result]
        if len(outputs) > 1:
            values = items(result, len(outputs), f"a tuple ({names})")
        expected: list[tuple[str, Any, Any]] = []
        for index, (name, dtypes) in enumerate(outputs):
            if not _is_list(dtypes):
                expected.append((name, dtypes, values[index]))
                continue
            what = f"a list of {len(dtypes)} for '{name}'"
            for n, value in enumerate(items(values[index], len(dtypes), what)):
                expected.append((f"{name}[{n}]", dtypes[n], value))
        for name, dtype, value in expected:
            found = dtype_of(value)
            if found is None:
                problem = f"must return a tensor for '{name}', but returned"
                raise refuse(f"{problem} {described(value)}")
            if found != dtype:
                problem = f"must return {_name(dtype)} for '{name}', but returned"
                raise refuse(f"{problem} {_name(found)}", "dtype")
        return [value for _, _, value in expected]


def _name(dtype: Any) -> str:
    """As users write it: our dtypes are classes, and TensorFlow's are not."""
    return str(dtype if isinstance(dtype, type) else dtype.name)


def _is_list(value: object) -> bool:
    # Not inline, where pyright would narrow the value to a list of unknown items.
    return isinstance(value, (tuple, list))
