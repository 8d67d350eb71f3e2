"""The HTML manual, as MkDocs builds it."""

import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from opwright_codegen import _bundled
from opwright_codegen.registry import load_registry, save_ops
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.types_pb2 import DT_FLOAT
from tests.support.needs import need
from tests.support.paths import ROOT
from tests.support.servers import run_isolated

HOSTILE = [
    "Quotes \"\"\" and ''' stay.",
    r"Backslashes \ \\ \n \N \N{DASH} \* stay.",
    "Templates {{ config }} {% raw %} {# note #} stay.",
    "A NUL \0 and \x02marks\x03 stay.",
    r"LaTeX \\(y = |x|_1 * a_2 * \frac{1}{2}\\) $$e^{x}$$ stays.",
    "Tags </div></pre><script>alert(1)</script> <img src=x onerror=y> <!-- stay.",
    "Entities &amp; &#10; &lt; stay.",
    "Markdown [link](gone.md) *stars* __bars__ [TOC] stays.",
    "# Not a heading",
    "Grüße, 日本語 and 🙂 stay.",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attr):
        return [attrs.get(attr) for name, attrs in self.tags if name == tag]


def build(folder, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "make").mkdir()
    (folder / "docs").mkdir()
    for name in (
        "mkdocs.yml",
        "make/mkdocs_hook.py",
        "docs/manual.css",
        "docs/manual.js",
    ):
        shutil.copy(ROOT / name, folder / name)
    (folder / "pyproject.toml").write_text('[tool.opwright]\nops = ["ops.pb"]')
    (folder / "README.md").write_text("# Home\n\n[Z](docs/z.md#part), [ops](ops.pb)")
    (folder / "CHANGELOG.md").write_text("# Changelog\n\n[Z](docs/z.md)")
    (folder / "docs/a.md").write_text("# Unlisted")
    (folder / "docs/z.md").write_text(
        "# Z\n\n## Part\n\n[Back](../README.md)\n\n"
        '```toml title="a.toml"\n# [kept](../README.md)\n```\n'
    )
    ops = [
        OpDef(
            name=f"Hostile{index}",
            summary=prose,
            description=f"{prose}\n\n    {prose}\n\n```\n{prose}\n```\n\n>>> {prose}",
            input_arg=[{"name": "x", "type": DT_FLOAT, "description": prose}],
            output_arg=[{"name": "y", "type": DT_FLOAT, "description": prose}],
        )
        for index, prose in enumerate(HOSTILE)
    ]
    save_ops(folder / "ops.pb", ops)
    result = build(folder, folder / "site")
    assert result.returncode == 0, result.stderr
    return folder


@pytest.mark.parametrize("prose", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_prose_is_text(prose, project):
    text = " ".join(Page(project / "site/reference/ops.core.html").text.split())
    shown = prose.translate({code: f"\\x{code:02x}" for code in (0, 2, 3)})
    assert text.count(shown) == 7


def test_hostile_prose_makes_no_element(project):
    page = Page(project / "site/reference/ops.core.html")
    plain = Page(project / "site/reference/index.html")
    for tag in ("script", "img", "em", "h1"):
        assert page.values(tag, "src") == plain.values(tag, "src")


def test_links_code_and_navigation(project):
    home, guide = Page(project / "site/index.html"), Page(project / "site/z.html")
    links = home.values("a", "href")
    assert "z.html#part" in links and "ops.pb" not in links
    assert links.index("z.html") < links.index("a.html")
    assert {"filename", "c1"} <= {*guide.values("span", "class")}  # A comment's color.
    assert "a.toml# [kept](../README.md)" in guide.text


def test_broken_link_fails_the_build(project, tmp_path):
    shutil.copytree(project, tmp_path / "copy", ignore=shutil.ignore_patterns("site"))
    (tmp_path / "copy/docs/a.md").write_text("[Gone](gone.md)")
    result = build(tmp_path / "copy", tmp_path / "site")
    assert result.returncode != 0 and "gone.md" in result.stderr


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    result = build(ROOT, folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_our_manual_has_every_page_and_op(site):
    index = json.loads((site / "search/search_index.json").read_bytes())["docs"]
    places = {entry["location"] for entry in index}
    assert {f"{page.stem}.html" for page in ROOT.glob("docs/*.md")} <= places
    documented = [entry["tags"][1] for entry in index if "tags" in entry]
    assert sorted(documented) == [*load_registry([str(_bundled.OPS)]).entries]


def test_the_reference_has_typed_signatures(site):
    text = Page(site / "reference/ops.image.html").text
    assert "ops.image.non_max_suppression(\n    boxes: Operand[T] |" in text
    assert "-> NonMaxSuppression[T]\n# T is Float16 or Float32." in text


@pytest.mark.sweep
def test_in_a_browser(site, ours):
    need("chromium", "chromedriver")
    typed = {
        "TopKV2": "nn.top_k",
        "tf.reduce_mean": "math.mean",
        "Sum": "sum",
        "tf.matmul": "linalg.mat_mul",
        "gelu": "GELU",
        "non_max_suppression_with_ov": "image.non_max_suppression_with_overlaps",
    }
    names = [
        (name, op)
        for op in ours
        for name in (op.name, *op.short_names, *op.aliases, *op.known_as)
    ]
    done = run_isolated(
        *("-m", "tests.reference.browse", site),
        input=json.dumps({"typed": [*typed], "names": [name for name, _ in names]}),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["reached"] == typed
    assert [name for name, op in names if op.name not in seen["found"][name][:4]] == []
    for page in ("index.html", "reference/ops.signal.html"):
        assert len(seen[page]["colors"]) >= 3
        assert seen[page]["foreign"] == []
    assert seen["errors"] == []
