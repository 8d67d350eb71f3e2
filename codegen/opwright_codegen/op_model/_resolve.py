"""From a validated registry to the model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from google.protobuf import text_format

from opwright._schema import AttrSpec, Misfit, OpSpec, brief
from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen._settings import TENSORFLOW_TARGET
from opwright_codegen.op_model import _names
from opwright_codegen.op_model._op import Arg, Attr, Op, Package, Result, Role
from opwright_codegen.op_model._placement import Place, place
from opwright_codegen.registry import Entry, Registry, handle_kinds
from opwright_proto.api_def_pb2 import ApiDef

# Snake case can nearly double a name, and a file's name holds 255 bytes.
_LONGEST_NAME = 110
_RESERVED_MEMBERS = {
    Result.OPERATION: _names.RESERVED_ON_OPERATION,
    Result.OPERAND: _names.RESERVED_ON_OPERAND,
    Result.LIST: _names.RESERVED_ON_LIST,
    Result.TUPLE: _names.RESERVED_ON_OUTPUTS,
}


def resolve(registry: Registry, target: str | None = None) -> Package:
    """Names every op that is not skipped. Its warnings are the model's own."""
    entries = [
        entry
        for entry in registry.entries.values()
        if entry.api_def.visibility != ApiDef.SKIP
    ]
    _refuse_long_names(entries)
    places, warnings = place(entries, as_loader=target == TENSORFLOW_TARGET)
    ops = tuple(_op(entry, places[entry.op_def.name]) for entry in entries)
    package = Package(ops, tuple(warnings))
    _refuse_group_named_handles(package)
    return package


def select(
    package: Package, only: Sequence[str], exclude: Sequence[str] = ()
) -> Package:
    """The ops that match `only`, or with none all of them, less those of `exclude`.

    Each pattern is a name, a glob or a group.
    """
    if not only and not exclude:
        return package
    chosen = _matches(package, only) if only else {op.graph_name for op in package.ops}
    chosen -= _matches(package, exclude)
    if not chosen:
        fix = "exclude fewer ops"
        raise InputError(Diagnostic("every op is excluded", fix=fix))
    ops = tuple(op for op in package.ops if op.graph_name in chosen)
    return replace(package, ops=ops)


def _matches(package: Package, patterns: Sequence[str]) -> set[str]:
    by_name: dict[str, set[str]] = {}
    for op in package.ops:
        for name in _names_of(op):
            by_name.setdefault(name, set()).add(op.graph_name)
    graph_names = {op.graph_name for op in package.ops}
    chosen: set[str] = set()
    faults = []
    for pattern in patterns:
        if pattern in graph_names:
            chosen.add(pattern)
        elif names := [name for name in by_name if fnmatchcase(name, pattern)]:
            chosen.update(*(by_name[name] for name in names))
        else:
            fix = "give an op (TopKV2, nn.top_k), a glob ('Conv*') or a group (nn)"
            faults.append(Diagnostic(f"no op matches {pattern!r}", fix=fix))
    if faults:
        raise InputError(*faults)
    return chosen


def _refuse_long_names(entries: Sequence[Entry]) -> None:
    faults = [
        Diagnostic(
            f"the name {brief(name)} has {len(name)} characters, and an op or an "
            f"endpoint may have {_LONGEST_NAME}",
            location,
            fix="shorten it, since it becomes a file's path",
        )
        for entry in entries
        for name, location in {
            entry.op_def.name: entry.location,
            **{e.name: entry.endpoint_location for e in entry.api_def.endpoint},
        }.items()
        if len(name) > _LONGEST_NAME
    ]
    if faults:
        raise InputError(*faults)


def _refuse_group_named_handles(package: Package) -> None:
    faults = [
        Diagnostic(
            f"{op.graph_name} is in the group `{_names.HANDLES}`, but that is the "
            f"module of the package's own kinds, such as {package.own_kinds[0]!r}",
            op.entry.endpoint_location,
            fix="give the group another name",
        )
        for op in (package.ops if package.own_kinds else ())
        if any(endpoint.group[0] == _names.HANDLES for endpoint in op.endpoints)
    ]
    if faults:
        raise InputError(*faults)


def _names_of(op: Op) -> set[str]:
    names = {op.graph_name}
    if not op.entry.endpoint_rank:  # One pattern serves both targets.
        names.add(_names.snake_case(op.home.class_name))
    for endpoint in op.endpoints:
        group = endpoint.group
        names.update(".".join(group[: n + 1]) for n in range(len(group)))
        names.update((endpoint.class_path, endpoint.method_path))
    return names


def _op(entry: Entry, place: Place) -> Op:
    api = entry.api_def
    named: list[ApiDef.Arg | ApiDef.Attr] = [*api.in_arg, *api.attr]
    labels = _unique_names(named, _names.RESERVED_PARAMETERS)
    defaults = _changed_defaults(entry)
    try:
        spec = OpSpec(
            entry.op_def,
            path=place.endpoints[0].class_path,
            names=labels,
            defaults=defaults,
            handles=handle_kinds(entry),
        )
    except Misfit as misfit:
        message = f"{entry.op_def.name}: an attr's default cannot be used: {misfit}"
        raise InputError(Diagnostic(message, entry.location)) from None
    result = _result(spec)
    roles = {name: _role(spec, attr) for name, attr in spec.attrs.items()}
    on_class: list[ApiDef.Arg | ApiDef.Attr] = [*api.out_arg]
    on_class += [attr for attr in api.attr if roles[attr.name] is Role.OPTION]
    members = _unique_names(on_class, _RESERVED_MEMBERS[result])
    inputs = {
        arg.name: Arg(arg.label, arg, doc.description)
        for arg, doc in zip(spec.inputs, api.in_arg, strict=True)
    }
    return Op(
        entry=entry,
        spec=spec,
        endpoints=place.endpoints,
        is_hidden=place.is_hidden,
        inputs=tuple(inputs[name] for name in api.arg_order),
        attrs=tuple(
            Attr(a.label, a, doc.description, roles[a.name], members.get(a.name, ""))
            for a, doc in zip(spec.attrs.values(), api.attr, strict=True)
        ),
        outputs=tuple(
            Arg(members[arg.name], arg, doc.description)
            for arg, doc in zip(spec.outputs, api.out_arg, strict=True)
        ),
        result=result,
        deprecation=_deprecation(entry),
        changed_defaults=defaults,
    )


def _unique_names(
    items: Sequence[ApiDef.Arg | ApiDef.Attr], reserved: Collection[str]
) -> dict[str, str]:
    names: dict[str, str] = {}
    taken: set[str] = set()
    for item in items:
        wanted = _names.identifier(item.rename_to)
        names[item.name] = _names.free_name(wanted, reserved, taken)
        taken.add(names[item.name])
    return names


def _changed_defaults(entry: Entry) -> dict[str, str]:
    return {
        own.name: text_format.MessageToString(api.default_value, as_one_line=True)
        for own, api in zip(entry.op_def.attr, entry.api_def.attr, strict=True)
        if api.HasField("default_value")
        and (
            not own.HasField("default_value") or own.default_value != api.default_value
        )
    }


def _result(spec: OpSpec) -> Result:
    if len(spec.outputs) == 1:
        return Result.LIST if spec.outputs[0].is_list else Result.OPERAND
    return Result.TUPLE if spec.outputs else Result.OPERATION


def _role(spec: OpSpec, attr: AttrSpec) -> Role:
    if attr.name in spec.inferred:
        return Role.INFERRED
    if attr.default is None:
        return Role.REQUIRED
    decides_output = any(arg.type_attr == attr.name for arg in spec.outputs)
    return Role.OUTPUT_TYPE if decides_output else Role.OPTION


def _deprecation(entry: Entry) -> str:
    removal = entry.op_def.deprecation
    advice = (entry.api_def.deprecation_message or removal.explanation).strip()
    sentences = [advice if advice[-1:] in ".!?" else f"{advice}."]
    if entry.op_def.HasField("deprecation"):
        sentences.append(
            f"TensorFlow refuses it in graphs of version {removal.version} or later."
        )
    return " ".join(filter(None, sentences))
