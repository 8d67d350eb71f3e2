"""Merges layers of ApiDefs over what an OpDef implies."""

import re
from collections.abc import Iterator

from opwright._schema import kind_of
from opwright_codegen.registry._faults import Fault, did_you_mean, quoted
from opwright_codegen.registry._rules import value_faults
from opwright_proto.api_def_pb2 import ApiDef
from opwright_proto.op_def_pb2 import OpDef

NOUNS = {"in_arg": "input", "out_arg": "output", "attr": "attr"}
_VISIBILITIES = frozenset(ApiDef.Visibility.values())
_REMEDIES = frozenset(ApiDef.Failure.Remedy.values())
# The field of a failure that holds the values of an attr, by the attr's type.
_FAILURE_FIELDS = {"type": "dtype", "string": "value", "int": "above"}
_BACKTICKED = re.compile(r"`(\w+)`")


def implied_api_def(op: OpDef) -> ApiDef:
    """The bottom layer."""
    api = ApiDef(
        graph_op_name=op.name,
        visibility=ApiDef.VISIBLE,
        summary=op.summary,
        description=op.description,
        arg_order=[arg.name for arg in op.input_arg],
    )
    api.endpoint.add(name=op.name)
    for items, args in (api.in_arg, op.input_arg), (api.out_arg, op.output_arg):
        for arg in args:
            items.add(name=arg.name, rename_to=arg.name, description=arg.description)
    for attr in op.attr:
        api.attr.add(
            name=attr.name,
            rename_to=attr.name,
            description=attr.description,
            default_value=(
                attr.default_value if attr.HasField("default_value") else None
            ),
        )
    return api


def layer_faults(layer: ApiDef, op: OpDef) -> Iterator[Fault]:
    """What makes a layer wrong for an op, apart from names that the op lacks."""
    subject = f"ApiDef of {quoted(op.name)}"
    if layer.visibility not in _VISIBILITIES:
        yield Fault(
            ("visibility",),
            f"{subject}: {layer.visibility} is not a visibility",
            "use VISIBLE, HIDDEN or SKIP",
        )
    for index, endpoint in enumerate(layer.endpoint):
        if not endpoint.name:
            yield Fault(
                ("endpoint", index),
                f"{subject}: an endpoint has no name",
                'add name: "group.ClassName"',
            )
    if layer.arg_order:
        inputs = [arg.name for arg in op.input_arg]
        if set(layer.arg_order) <= set(inputs) and sorted(layer.arg_order) != sorted(
            inputs
        ):
            yield Fault(
                ("arg_order", 0),
                f"{subject}: arg_order must name each input once",
                f"list these in the order that you want: {', '.join(inputs)}",
            )
    attrs = {attr.name: attr for attr in op.attr} if layer.attr else {}
    for index, item in enumerate(layer.attr):
        if item.HasField("default_value") and item.name in attrs:
            for message, fix in value_faults(item.default_value, attrs[item.name]):
                yield Fault(
                    ("attr", index, "default_value"),
                    f"{subject}: attr {quoted(item.name)}: in the default, {message}",
                    fix,
                )
    for index, failure in enumerate(layer.cpu_failure):
        for message, fix in _failure_faults(failure, op):
            yield Fault(("cpu_failure", index), f"{subject}: {message}", fix)


def _failure_faults(failure: ApiDef.Failure, op: OpDef) -> Iterator[tuple[str, str]]:
    if failure.remedy not in _REMEDIES:
        yield f"{failure.remedy} is not a remedy", "use ONEDNN or ONEDNN_IN_A_GRAPH"
    given = {field.name for field, _ in failure.ListFields()} - {"attr", "remedy"}
    if given and not failure.attr:
        yield "a cpu_failure has values, but no attr", 'add attr: "NAME"'
    for attr in (attr for attr in op.attr if attr.name == failure.attr):
        field = _FAILURE_FIELDS.get(kind_of(attr.type)[0])
        if given != {field}:
            yield (
                f"a cpu_failure does not suit the {attr.type} attr {quoted(attr.name)}",
                f"give only {field}" if field else "say it in the attr's description",
            )


def apply_layer(api: ApiDef, layer: ApiDef) -> list[tuple[str, Fault]]:
    """Merges `layer` into `api`. Returns the names in it that the op does not have."""
    api.visibility = layer.visibility or api.visibility
    if layer.endpoint:
        del api.endpoint[:]
        api.endpoint.extend(layer.endpoint)
    api.alias.extend(layer.alias)
    api.known_as.extend(layer.known_as)
    api.without_kernel = layer.without_kernel or api.without_kernel
    if layer.HasField("has_gradient_rule"):
        api.has_gradient_rule = layer.has_gradient_rule
    api.summary = layer.summary or api.summary
    description = layer.description or api.description
    api.description = "\n".join(
        filter(None, [layer.description_prefix, description, layer.description_suffix])
    )
    api.deprecation_message = layer.deprecation_message or api.deprecation_message
    api.deprecation_version = layer.deprecation_version or api.deprecation_version

    missing = []
    for field, noun in NOUNS.items():
        changes = getattr(layer, field)
        items = {item.name: item for item in getattr(api, field)} if changes else {}
        for index, change in enumerate(changes):
            item = items.get(change.name)
            if item is None:
                missing.append(_missing(api, field, index, noun, change.name, [*items]))
                continue
            item.rename_to = change.rename_to or item.rename_to
            item.description = change.description or item.description
            if field != "attr":
                item.handle = change.handle or item.handle
            elif change.HasField("default_value"):
                item.default_value.CopyFrom(change.default_value)
    if layer.cpu_failure:
        del api.cpu_failure[:]
    for index, failure in enumerate(layer.cpu_failure):
        attrs = [attr.name for attr in api.attr]
        if not failure.attr or failure.attr in attrs:
            api.cpu_failure.append(failure)
        else:
            missing.append(
                _missing(api, "cpu_failure", index, "attr", failure.attr, attrs)
            )
    if layer.arg_order:
        inputs = set(api.arg_order)
        strangers = [
            _missing(api, "arg_order", index, "input", name, [*api.arg_order[:100]])
            for index, name in enumerate(layer.arg_order)
            if name not in inputs
        ]
        missing += strangers
        if not strangers:
            api.arg_order[:] = layer.arg_order
    return missing


def rename_in_docs(api: ApiDef) -> None:
    """Makes backticked names in the docs follow the renames of args and attrs."""
    items: list[ApiDef.Arg | ApiDef.Attr] = [*api.in_arg, *api.out_arg, *api.attr]
    renames = {
        item.name: item.rename_to for item in items if item.name != item.rename_to
    }
    if not renames:
        return

    def renamed(text: str) -> str:
        return _BACKTICKED.sub(lambda old: f"`{renames.get(old[1], old[1])}`", text)

    api.summary = renamed(api.summary)
    api.description = renamed(api.description)
    for item in items:
        item.description = renamed(item.description)


def _missing(
    api: ApiDef, field: str, index: int, noun: str, name: str, known: list[str]
) -> tuple[str, Fault]:
    return f"{api.graph_op_name}.{name}", Fault(
        (field, index),
        f"op {quoted(api.graph_op_name)} has no {noun} {quoted(name)}",
        did_you_mean(
            name, known[:100], "use the name that the OpDef gives, or remove it"
        ),
    )
