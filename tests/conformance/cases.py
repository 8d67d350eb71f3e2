"""Right and wrong calls for every op, derived from the OpDefs.

Nothing here comes from the generator's model. The generated package is asked only
where an op is, how its keywords are spelt, and which attrs follow from a handle.
"""

import keyword
from dataclasses import dataclass, field

import opwright as ow
import opwright_tf
from opwright._inference import equations_of
from opwright_codegen.registry import load_registry
from opwright_proto.api_def_pb2 import ApiDef
from tests.support.paths import ROOT

DTYPES = {dtype.enum: dtype.__name__ for dtype in ow.DType.__subclasses__()}
# Wrong dtypes are the nearest misses that can be had.
NEAREST = sorted(DTYPES)
KINDS = {name: getattr(ow.handles, name)._dtype.__name__ for name in ow.handles.__all__}
# Real handles, two of each dtype, so that one of them is wrong for any input.
MADE = {
    "Table": "ops.anonymous_mutable_hash_table(ow.String, ow.Int32)",
    "Iterator": "ops.data.anonymous_iterator([ow.Int64], [[]])",
    "Optional": "ops.data.optional_none()",
    "Dataset": "ops.data.range_dataset(0, 1, 1, [ow.Int64], [[]])",
}

PRELUDE = "\n".join(
    [
        "from typing import Any, assert_type",
        "import opwright as ow",
        "import opwright_tf as tf",
        "from opwright import Operand",
        "from opwright_proto.attr_value_pb2 import NameAttrList",
        "ops = tf.Ops(ow.Graph(strict=False))",
        "fn = NameAttrList(name='f')",
        # A variable's output is a ref, and so can feed any input.
        *(
            f"{name}: Operand[ow.{name}] = "
            f"tf.core.VariableV2.create(ops.scope, [], ow.{name})"
            for name in DTYPES.values()
        ),
        *(
            f"declared{kind}: Operand[ow.{dtype}, ow.handles.{kind}] = {dtype}"
            for kind, dtype in KINDS.items()
        ),
        *(f"made{kind} = {code}" for kind, code in MADE.items()),
    ]
)

STATIC_KINDS = (
    "dtype outside the allowed set",
    "dtypes that differ",
    "wrong fixed dtype",
    "wrong kind of handle",
    "misspelt option",
    "another op's options",
    "string outside an enum",
    "missing required attr",
)
# Python's types cannot state these, so only the run-time check can catch them.
RUN_TIME_KINDS = (
    "int below its minimum",
    "list shorter than its minimum",
    "lists of different lengths",
    "type lists that differ",
    "plain tensor for a ref",
)


@dataclass(frozen=True)
class Case:
    op: str
    kind: str  # "right", or the constraint that it breaks.
    code: str
    raw_ops_code: str = ""
    culprit: str = ""  # A word that a helpful message has.


@dataclass
class Call:
    """Source text for each argument, by the OpDef's names."""

    inputs: dict
    attrs: dict
    extra: list = field(default_factory=list)
    culprit: str = ""


def all_cases():
    registry = load_registry(
        [str(ROOT / "proto/registry/ops")], [str(ROOT / "proto/registry/api")]
    )
    return [case for entry in registry.entries.values() for case in _OpCases(entry)]


class _OpCases:
    def __init__(self, entry):
        self.op, self.api = entry.op_def, entry.api_def
        self.attrs = {attr.name: attr for attr in self.op.attr}
        args = (*self.api.in_arg, *self.api.out_arg)
        self.kinds = {arg.name: arg.handle for arg in args if arg.handle in KINDS}
        self.inferred = {
            name
            for arg in self.op.input_arg
            for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)
        }
        asked = [attr for attr in self.op.attr if attr.name not in self.inferred]
        self.required = [a.name for a in asked if not a.HasField("default_value")]
        optional = [a.name for a in asked if a.HasField("default_value")]
        deciding = {arg.type_attr for arg in self.op.output_arg}
        self.output_types = [name for name in optional if name in deciding]
        self.options = [name for name in optional if name not in deciding]

        op_class = opwright_tf.op_class(self.op.name)
        self.implied = equations_of(op_class._spec.shape_rule, op_class._spec).implied
        *group, module = op_class.__module__.split(".")[1:]
        self.op_class = ".".join(["tf", *group, op_class.__name__])
        self.method = ".".join(["ops", *(g for g in group if g != "core"), module])
        self.is_visible = self.api.visibility != ApiDef.HIDDEN

        # Each type attr gets a dtype of its own, so that a mix-up shows.
        self.values = {}
        for number, attr in enumerate(self.op.attr):
            if attr.type in ("type", "list(type)"):
                allowed = list(attr.allowed_values.list.type) or NEAREST[:10]
                dtype = allowed[(number + 1) % len(allowed)]
                many = [dtype] * max(attr.minimum, 2)
                self.values[attr.name] = dtype if attr.type == "type" else many
            elif attr.type == "int":
                self.values[attr.name] = max(attr.minimum, 2)

    def __iter__(self):
        yield from self.right()
        for kind, call in self.wrong():
            code = self.spell(call, facade=self.is_visible)
            yield Case(self.op.name, kind, code, self.spell_raw(call), call.culprit)

    def right(self):
        defaults = {n: self.attrs[n].default_value.type for n in self.output_types}
        everything = self.call(also=self.output_types + self.options)
        calls = [(self.call(), {**self.values, **defaults}, False)]
        if self.is_visible or self.output_types or self.options:
            calls.append((everything, self.values, self.is_visible))
        if with_literals := self.with_literals():
            calls.append((with_literals, calls[0][1], self.is_visible))
        if declared := self.with_declared_kinds():
            calls.append((declared, calls[0][1], self.is_visible))
        for call, values, facade in calls:
            code = self.assert_outputs(self.spell(call, facade), values, facade)
            yield Case(self.op.name, "right", code)

    def with_literals(self):
        """A literal wherever one can stand, but for each type attr's last input."""
        call, changed = self.call(), False
        last = {arg.type_attr: arg.name for arg in self.op.input_arg if arg.type_attr}
        for arg in self.op.input_arg:
            is_list = arg.number_attr or arg.type_list_attr
            if not (is_list or arg.is_ref or last.get(arg.type_attr) == arg.name):
                dtype = DTYPES[arg.type or self.values[arg.type_attr]]
                if dtype not in ("Resource", "Variant"):
                    literal = {"Bool": "True", "String": "'a'"}.get(dtype, "1")
                    call.inputs[arg.name], changed = f"[{literal}]", True
        return call if changed else None

    def with_declared_kinds(self):
        """Handles of the right kinds. In the other right calls, their kinds are unknown."""
        call = self.call()
        for name in self.kinds.keys() & call.inputs.keys():
            kind = self.kinds[name]
            call.inputs[name] = call.inputs[name].replace(
                KINDS[kind], f"declared{kind}"
            )
        return call if call != self.call() else None

    def assert_outputs(self, code, values, facade):
        types = []
        for arg in self.op.output_arg:
            dtype = arg.type or values.get(arg.type_attr)
            kind = (
                f", ow.handles.{self.kinds[arg.name]}" if arg.name in self.kinds else ""
            )
            operand = f"Operand[ow.{DTYPES[dtype]}{kind}]" if dtype else "Operand[Any]"
            is_list = arg.number_attr or arg.type_list_attr
            types.append(f"tuple[{operand}, ...]" if is_list else operand)
        if not types:
            return f"assert_type({code}.op, ow.Operation)"
        if len(types) == 1 and facade:
            return f"assert_type({code}, {types[0]})"
        if len(types) == 1:
            name = self.python_name(self.op.output_arg[0].name)
            members = vars(opwright_tf.op_class(self.op.name))
            return f"assert_type({code}.{name if name in members else name + '_'}, {types[0]})"
        names = [f"y{self.op.name}{facade:d}{len(code)}_{n}" for n in range(len(types))]
        asserts = (f"assert_type({n}, {t})" for n, t in zip(names, types, strict=True))
        return "; ".join([f"{', '.join(names)} = {code}", *asserts])

    def wrong(self):
        yield from self.wrong_dtypes()
        yield from self.wrong_attrs()
        yield from self.wrong_lists()
        for arg in self.op.input_arg:
            if arg.type:
                other = next(dtype for dtype in NEAREST if dtype != arg.type)
                yield "wrong fixed dtype", self.replacing(arg, [other])
            if kind := self.kinds.get(arg.name):
                other = next(k for k in MADE if k != kind and KINDS[k] == KINDS[kind])
                call = self.with_declared_kinds()
                # In a list, only the last is wrong.
                before, _, after = call.inputs[arg.name].rpartition(f"declared{kind}")
                call.inputs[arg.name], call.culprit = (
                    f"{before}made{other}{after}",
                    kind,
                )
                yield "wrong kind of handle", call
            if arg.is_ref and not arg.number_attr:
                call = self.call()
                call.inputs[arg.name] = f"ops.identity({call.inputs[arg.name]})"
                yield "plain tensor for a ref", call

    def wrong_dtypes(self):
        for name, value in self.values.items():
            attr = self.attrs[name]
            allowed = list(attr.allowed_values.list.type)
            outside = [dtype for dtype in NEAREST if allowed and dtype not in allowed]
            if outside:
                bad = outside[0] if attr.type == "type" else [*value[1:], outside[0]]
                yield "dtype outside the allowed set", self.call([name], {name: bad})
            others = [dtype for dtype in allowed or NEAREST if dtype != value]
            sharing = [arg for arg in self.op.input_arg if arg.type_attr == name]
            for arg in sharing if others else ():
                if arg is not sharing[0]:
                    yield "dtypes that differ", self.replacing(arg, others[:1])
                if arg.number_attr:
                    yield "dtypes that differ", self.replacing(arg, [value, others[0]])

    def wrong_attrs(self):
        for name in (name for name in self.required if name not in self.implied):
            call = self.call()
            del call.attrs[name]
            call.culprit = self.python_name(name)
            yield "missing required attr", call
        if self.options:
            call = self.call(self.options[:1])
            call.attrs[f"{self.options[0]}x"] = call.attrs.pop(self.options[0])
            call.culprit = f"{self.options[0]}x"
            yield "misspelt option", call
            other = "nn.TopK" if self.op.name == "AsString" else "dtypes.AsString"
            call = self.call()
            call.extra.append(f"tf.{other}.Options()")
            yield "another op's options", call
        for attr in self.op.attr:
            call = self.call([attr.name])
            if attr.allowed_values.list.s:
                call.attrs[attr.name] = (
                    "'nope'" if attr.type == "string" else "['nope']"
                )
                call.culprit = "nope"
                yield "string outside an enum", call
            elif attr.has_minimum and attr.name not in self.inferred:
                if attr.type == "int":
                    call.attrs[attr.name] = str(attr.minimum - 1)
                    yield "int below its minimum", call
                elif attr.minimum:
                    call.attrs[attr.name] = "[]"
                    yield "list shorter than its minimum", call

    def wrong_lists(self):
        seen = set()
        for arg in self.op.input_arg:
            name = arg.number_attr or arg.type_list_attr
            if name in seen:
                call = self.call()
                call.inputs[arg.name] += " * 2"
                is_count = bool(arg.number_attr)
                yield RUN_TIME_KINDS[2 if is_count else 3], call
            elif name and self.attrs[name].minimum:
                empty = 0 if arg.number_attr else []
                yield "list shorter than its minimum", self.call((), {name: empty})
            seen.update([name] if name else [])

    def replacing(self, arg, dtypes):
        """The right call, but for one input, whose last tensors get these dtypes."""
        call = self.call()
        if arg.number_attr:
            padding = dtypes[:1] * (self.values[arg.number_attr] - len(dtypes))
            call.inputs[arg.name] = _list(DTYPES[d] for d in padding + dtypes)
        else:
            call.inputs[arg.name] = DTYPES[dtypes[0]]
        return call

    def call(self, also=(), changes=None):
        values = {**self.values, **(changes or {})}
        inputs = {}
        for arg in self.op.input_arg:
            if arg.type_list_attr:
                inputs[arg.name] = _list(DTYPES[d] for d in values[arg.type_list_attr])
                continue
            operand = DTYPES[arg.type or values[arg.type_attr]]
            count = values.get(arg.number_attr)
            inputs[arg.name] = operand if count is None else _list([operand] * count)
        names = [n for n in (*self.required, *also) if n not in self.inferred]
        return Call(
            inputs, {n: _attr_code(self.attrs[n], values.get(n)) for n in names}
        )

    def python_name(self, name):
        items = (*self.api.in_arg, *self.api.out_arg, *self.api.attr)
        name = next((item.rename_to for item in items if item.name == name), name)
        is_reserved = keyword.iskeyword(name) or name in (
            "self",
            "scope",
            "options",
            "name",
        )
        return f"{name}_" if is_reserved else name

    def spell(self, call, facade):
        arguments = [call.inputs[name] for name in self.api.arg_order]
        attrs = dict(call.attrs)
        if attrs.keys() >= set(self.required):
            arguments += [attrs.pop(name) for name in self.required]
        arguments += call.extra
        keywords = {name: f"{self.python_name(name)}={v}" for name, v in attrs.items()}
        if facade:
            return f"{self.method}({', '.join([*arguments, *keywords.values()])})"
        direct = self.required + self.output_types
        if options := [keywords.pop(name) for name in attrs if name not in direct]:
            arguments.append(f"{self.op_class}.Options({', '.join(options)})")
        everything = ["ops.scope", *arguments, *keywords.values()]
        return f"{self.op_class}.create({', '.join(everything)})"

    def spell_raw(self, call):
        """The same call for `tf.raw_ops`, which has no options to mix up."""
        if call.extra:
            return ""
        arguments = {**call.inputs, **call.attrs}
        keywords = (
            f"{n}{'_' * keyword.iskeyword(n)}={v}" for n, v in arguments.items()
        )
        return f"tf.raw_ops.{self.op.name}({', '.join(keywords)})"


def _list(items):
    return f"[{', '.join(items)}]"


def _attr_code(attr, value):
    if attr.type == "list(type)":
        return _list(f"ow.{DTYPES[dtype]}" for dtype in value)
    kind = attr.type.removeprefix("list(").removesuffix(")")
    if kind == "type":
        return f"ow.{DTYPES[value]}"
    item = {
        "string": repr((attr.allowed_values.list.s or [b"a"])[-1].decode()),
        "int": str(value or 1),
        "float": "0.5",
        "bool": "True",
        "shape": "[2, None]",
        "tensor": "[1.0]",
        "func": "fn",
    }[kind]
    return item if kind == attr.type else _list([item] * max(attr.minimum, 1))
