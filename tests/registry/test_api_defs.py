"""Our ApiDefs: their names hold, and their prose is well formed."""

import csv
import functools
import importlib
import re
from collections import Counter, defaultdict

import opwright as ow
from opwright_codegen.registry import load_registry
from opwright_proto.api_def_pb2 import ApiDef
from opwright_tf import Ops, op_class
from tests.support.paths import REFERENCE, ROOT, needs_reference

FOLDER = ROOT / "proto" / "registry"
REGISTRY = load_registry(
    [str(FOLDER / "ops" / "tensorflow.pbtxt")], [str(FOLDER / "api")]
)
API_DEFS = {name: entry.api_def for name, entry in REGISTRY.entries.items()}

# Where we part from TensorFlow Java, as (group, class, is on the facade).
DEPARTURES = {
    # `math.Add` is AddV2, which also takes the wider unsigned types.
    "Add": {("math", "AddV1", True)},
    # The newer versions, which hold the plain names, run only under XLA.
    **{
        f"Segment{kind}": {("math", f"Segment{kind}V1", True)}
        for kind in ("Max", "Min", "Prod", "Sum")
    },
    # `ops.variable` makes a resource variable.
    "VariableV2": {("core", "VariableV2", False)},
    # The op behind `@`.
    "BatchMatMulV2": {("train", "BatchMatMulV2", True)},
    # The newer op's dataset cannot be iterated.
    "TFRecordDataset": {("data", "TfRecordDatasetV1", True)},
}


def squashed(text):
    """Letters and digits alone, so that `nn.top_k` and `TopK` can be compared."""
    return re.sub(r"[^a-z0-9]", "", text.lower())


def look_up(path):
    """The facade or method at a dotted path from `Ops`, or None."""
    return functools.reduce(
        lambda owner, name: getattr(owner, name, None), path.split("."), Ops(ow.Graph())
    )


def prose(api):
    parts = [*api.in_arg, *api.out_arg, *api.attr]
    return "\n".join([api.summary, api.description, *(p.description for p in parts)])


def test_every_api_def_applies():
    assert REGISTRY.warnings == ()


def test_every_op_is_placed_and_none_is_skipped():
    assert [
        name
        for name, entry in REGISTRY.entries.items()
        if entry.endpoint_rank == 0 or entry.api_def.visibility == ApiDef.SKIP
    ] == []


def test_endpoints_differ_by_more_than_case():
    claims = Counter(e.name.lower() for api in API_DEFS.values() for e in api.endpoint)
    assert [name for name, count in claims.items() if count > 1] == []


def test_every_summary_is_one_short_sentence():
    sentence = re.compile(r"[A-Z][a-z-]+s,? .{10,100}\.")
    assert {
        name: api.summary
        for name, api in API_DEFS.items()
        if not sentence.fullmatch(api.summary) or ". " in api.summary.replace("...", "")
    } == {}


def test_every_summary_says_more_than_the_name():
    filler = {"a", "an", "the", "of", "op", "tensor", "computes", "gives", "returns"}

    def new_words(api):
        names = squashed(api.graph_op_name + api.endpoint[0].name)
        words = set(re.findall(r"[a-z0-9]+", api.summary.lower())) - filler
        return [word for word in words if word.removesuffix("s") not in names]

    assert [name for name, api in API_DEFS.items() if len(new_words(api)) < 2] == []


def test_no_two_ops_share_a_summary():
    uses = Counter(api.summary for api in API_DEFS.values())
    assert [summary for summary, count in uses.items() if count > 1] == []


def test_deprecated_ops_name_replacements_that_exist_and_are_current():
    faults = []
    for name, entry in REGISTRY.entries.items():
        if entry.op_def.HasField("deprecation"):
            paths = re.findall(r"`(.+?)`", entry.api_def.deprecation_message)
            methods = [look_up(path) for path in paths]
            if not methods or any(
                not callable(method) or hasattr(method, "__deprecated__")
                for method in methods
            ):
                faults.append((name, paths))
    assert faults == []


def test_methods_named_in_prose_exist():
    paths = {
        path.removeprefix("ops.")
        for api in API_DEFS.values()
        for path in re.findall(r"`([a-z]+(?:\.\w+)+)`", prose(api))
        if not path.startswith(("numpy.", "np.", "ow.", "tf."))
    }
    assert "linalg.band_part" in paths
    assert [path for path in sorted(paths) if not callable(look_up(path))] == []


@needs_reference
def test_the_package_keeps_the_names_of_tensorflow_java():
    places = defaultdict(set)
    with (REFERENCE / "endpoints.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["graph_op"] in API_DEFS:
                class_name = row["class"][0].upper() + row["class"][1:]
                on_facade = row["in_facade"] == "yes"
                places[row["graph_op"]].add((row["group"], class_name, on_facade))
    assert len(places) > 1250

    @functools.cache
    def methods(group):
        facade = Ops(ow.Graph()) if group == "core" else look_up(group)
        return {squashed(name) for name in dir(facade) if not name.startswith("_")}

    faults = []
    for name, wanted in (places | DEPARTURES).items():
        for group, class_name, on_facade in wanted:
            package = importlib.import_module(f"opwright_tf.{group}")
            wrapper = getattr(package, class_name, None)
            if (
                wrapper is not op_class(name)
                or (squashed(class_name) in methods(group)) != on_facade
            ):
                faults.append((name, group, class_name))
    assert faults == []
