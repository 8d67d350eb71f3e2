"""Which changes make a call of a generated wrapper fail, or mean something else."""

from collections.abc import Iterator

from opwright._formats import PRODUCER
from opwright_codegen.compare._changes import (
    DEPRECATION,
    INPUTS,
    KINDS,
    OUTPUTS,
    WRAPPER,
    Break,
    attr_subject,
)
from opwright_codegen.compare._graphs import (
    first_refused_version,
    narrowings,
    same_value,
)
from opwright_codegen.op_model import Arg, Attr, Op, Role
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.op_def_pb2 import OpDef


def python_breaks(old: Op | None, new: Op | None) -> Iterator[Break]:
    """Why code written for `old` would not work with `new`. None has no wrapper."""
    if old is None:
        return
    kept = public_names(new)
    for name in public_names(old):
        if name not in kept:
            yield Break(WRAPPER, f"{name} is gone")
    if new is None:
        return
    was, now = (first_refused_version(op.entry.op_def) for op in (old, new))
    if now <= PRODUCER < was:
        yield Break(DEPRECATION, f"calls fail, as new graphs have version {PRODUCER}")
    before, after = _Wrapper(old), _Wrapper(new)
    yield from (Break(INPUTS, reason) for reason in _input_breaks(before, after))
    yield from (Break(OUTPUTS, reason) for reason in _output_breaks(before, after))
    yield from (Break(KINDS, reason) for reason in _kind_breaks(old, new))
    for name in before.attrs | after.attrs:
        for reason in _attr_breaks(name, before, after):
            yield Break(attr_subject(name), reason)


def public_names(op: Op | None) -> list[str]:
    """An op's classes and facade methods."""
    if op is None:
        return []
    methods = [] if op.is_hidden else [f"ops.{e.method_path}" for e in op.endpoints]
    return [*(endpoint.class_path for endpoint in op.endpoints), *methods]


class _Wrapper:
    """An op, with its parts looked up by their names in the OpDef."""

    def __init__(self, op: Op) -> None:
        op_def, api_def = op.entry.op_def, op.entry.api_def
        self.op = op
        self.attrs = {attr.spec.name: attr for attr in op.attrs}
        self.attr_defs = {attr.name: attr for attr in op_def.attr}
        self.defaults: dict[str, AttrValue] = {
            attr.name: attr.default_value
            for attr in api_def.attr
            if attr.HasField("default_value")
        }
        self._arg_defs = {a.name: a for a in (*op_def.input_arg, *op_def.output_arg)}
        self.required = [attr.name for attr in op.attrs if attr.role is Role.REQUIRED]

    def arg_def(self, arg: Arg) -> OpDef.ArgDef:
        return self._arg_defs[arg.spec.name]

    def dtypes(self, arg: Arg) -> frozenset[int] | None:
        """Those that an arg can have, or None for any."""
        arg_def = self.arg_def(arg)
        if arg_def.type:
            return frozenset([arg_def.type])
        attr = self.attr_defs[arg_def.type_attr or arg_def.type_list_attr]
        is_limited = attr.HasField("allowed_values")
        return frozenset(attr.allowed_values.list.type) if is_limited else None

    def dtype_source(self, arg: Arg) -> int | str:
        """An arg's fixed dtype, or the parameter that decides it."""
        arg_def = self.arg_def(arg)
        attr = arg_def.type_attr or arg_def.type_list_attr
        if not attr:
            return arg_def.type
        for each in self.op.inputs:
            if attr in (
                self.arg_def(each).type_attr,
                self.arg_def(each).type_list_attr,
            ):
                return each.name
        return self.attrs[attr].name


def _input_breaks(old: _Wrapper, new: _Wrapper) -> Iterator[str]:
    if names := _other_names(old.op.inputs, new.op.inputs):
        yield f"the parameters {names}"
        return
    tied: dict[int | str, int | str] = {}
    for was, now in zip(old.op.inputs, new.op.inputs, strict=True):
        before, after = old.dtypes(was), new.dtypes(now)
        source = old.dtype_source(was)
        if was.spec.is_list != now.spec.is_list:
            yield f"{was.name} is {_form(now)}"
        elif after is not None and (before is None or not before <= after):
            yield f"{was.name} takes fewer dtypes"
        elif tied.setdefault(new.dtype_source(now), source) != source or (
            old.arg_def(was).type_list_attr and not new.arg_def(now).type_list_attr
        ):
            yield f"{was.name} must now agree in dtype with other operands"
        if new.arg_def(now).is_ref and not old.arg_def(was).is_ref:
            yield f"{was.name} now needs a ref"


def _output_breaks(old: _Wrapper, new: _Wrapper) -> Iterator[str]:
    if names := _other_names(old.op.outputs, new.op.outputs):
        yield f"the results {names}"
        return
    for was, now in zip(old.op.outputs, new.op.outputs, strict=True):
        before, after = old.arg_def(was), new.arg_def(now)
        default = new.defaults.get(after.type_attr)
        is_generalized = default is not None and default.type == before.type
        if was.spec.is_list != now.spec.is_list:
            yield f"{was.name} is {_form(now)}"
        elif old.dtype_source(was) != new.dtype_source(now) and not is_generalized:
            yield f"{was.name} may have another dtype"
        if before.is_ref and not after.is_ref:
            yield f"{was.name} is no longer a ref"


def _kind_breaks(old: Op, new: Op) -> Iterator[str]:
    """A handle without a kind fits everywhere, so the loss of a kind breaks nothing."""
    for verb, before, after in (
        ("takes only", old.inputs, new.inputs),
        ("has", old.outputs, new.outputs),
    ):
        kinds = {arg.name: arg.spec.handle for arg in before}
        for arg in after:
            if (kind := arg.spec.handle) and kinds.get(arg.name, kind) != kind:
                yield f"{arg.name} now {verb} the kind {kind}"


def _attr_breaks(name: str, old: _Wrapper, new: _Wrapper) -> Iterator[str]:
    was, now = old.attrs.get(name), new.attrs.get(name)
    if was is None or was.role is Role.INFERRED:
        if now and now.role is Role.REQUIRED and now.name not in old.required:
            yield f"{now.name} is a new required parameter"
    elif now is None or now.role is Role.INFERRED:
        yield f"the parameter {was.name} is gone"
    else:
        yield from _parameter_breaks(was, now, old, new)
    if was and now:
        yield from narrowings(old.attr_defs[name], new.attr_defs[name])


def _parameter_breaks(
    was: Attr, now: Attr, old: _Wrapper, new: _Wrapper
) -> Iterator[str]:
    name = was.spec.name
    if was.name != now.name:
        yield f"the parameter {was.name} is now {now.name}"
    elif was.role is not now.role:
        yield f"{was.name} was {_ROLES[was.role]} and is now {_ROLES[now.role]}"
    elif was.shortcut != now.shortcut:
        yield f"the shortcut {was.shortcut} is now {now.shortcut}"
    elif was.role is Role.REQUIRED:
        if old.required.index(was.name) != new.required.index(now.name):
            yield f"{was.name} has another position"
    elif not same_value(old.defaults[name], new.defaults[name]):
        yield f"calls that leave out {was.name} get another default"


_ROLES = {
    Role.REQUIRED: "a positional parameter",
    Role.OUTPUT_TYPE: "a keyword of create",
    Role.OPTION: "an option",
}


def _other_names(old: tuple[Arg, ...], new: tuple[Arg, ...]) -> str:
    before, after = (", ".join(arg.name for arg in args) for args in (old, new))
    return "" if before == after else f"({before}) are now ({after})"


def _form(arg: Arg) -> str:
    return "now a list" if arg.spec.is_list else "no longer a list"
