"""Makes one manual of the README, the changelog, the pages under docs/ and the op reference.

The sources are written to be read in the repository, so their links are adapted here.
"""

import html
import json
import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from opwright_codegen import _bundled
from opwright_codegen._settings import project_settings
from opwright_codegen.reference import Listing, listings, reference_pages

_HOME, _CHANGELOG = "index.md", "changelog.md"
# The pages whose sources lie beside docs/.
_OUTER_SOURCES = {_HOME: "README.md", _CHANGELOG: "CHANGELOG.md"}
_REFERENCE = "reference"
# Code comes first, so that what only looks like a link in it stays as it is.
_CODE_OR_LINK = re.compile(
    r"^(?P<fence>`{3,}).*?^(?P=fence)$"
    r"|`[^`\n]+`"
    r"|\[(?P<label>[^\[\]]+)\]\((?P<target>[^):#\s]+)(?P<anchor>#[^)\s]*)?\)",
    re.MULTILINE | re.DOTALL,
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    outer = {
        uri: source.read_text(encoding="utf-8-sig")
        for uri, source in _outer_sources(config).items()
    }
    readme = outer[_HOME]
    # In the order in which the README first names them; any others follow.
    guides = sorted(
        (file.src_uri for file in files.documentation_pages()),
        key=lambda uri: (f"docs/{uri}" not in readme, readme.find(f"docs/{uri}"), uri),
    )
    for uri, text in outer.items():
        files.append(File.generated(config, uri, content=text))
    reference = []
    for name, (title, markdown) in reference_pages(_ops()).items():
        files.append(File.generated(config, f"{_REFERENCE}/{name}", content=markdown))
        reference.append({title: f"{_REFERENCE}/{name}"})
    config.nav = [
        {"Home": _HOME},
        {"Guides": guides},
        {"Op reference": reference},
        {"Changelog": _CHANGELOG},
    ]
    return files


def on_page_markdown(
    markdown: str, page: Page, config: MkDocsConfig, files: Files
) -> str:
    if page.file.src_uri.startswith(f"{_REFERENCE}/"):
        return markdown
    docs, outer = Path(config.docs_dir).resolve(), _outer_sources(config)
    moved = {source: docs / uri for uri, source in outer.items()}
    in_manual = docs / page.file.src_uri
    source = outer.get(page.file.src_uri, in_manual)

    def adapted(match: re.Match[str]) -> str:
        if not match["target"]:
            return match[0]
        target = (source.parent / match["target"]).resolve()
        if not target.exists():
            return match[0]  # MkDocs reports it.
        target = moved.get(target, target)
        if docs not in target.parents:
            return match["label"]  # Code and other files are not in the manual.
        link = Path(os.path.relpath(target, in_manual.parent)).as_posix()
        return f"[{match['label']}]({link}{match['anchor'] or ''})"

    return _CODE_OR_LINK.sub(adapted, markdown)


def on_post_build(config: MkDocsConfig) -> None:
    """Gives each op's entry in the search index its names, and only its summary as text.

    Tags outrank all else, so an op comes before the examples that use it, and
    docs/manual.js looks names up in them. The rest of the docs would keep a browser
    indexing for many seconds.
    """
    file = Path(config.site_dir, "search/search_index.json")
    index = json.loads(file.read_bytes())
    ops = {f"<code>{op.name}</code>": op for op in _ops()}
    for entry in index["docs"]:
        op = ops.get(entry["title"])
        if op and entry["location"].startswith(f"{_REFERENCE}/ops.{op.group}.html#"):
            names = [op.name, *op.short_names, *op.aliases, *op.known_as]
            entry["tags"] = [html.escape(x, quote=False) for x in dict.fromkeys(names)]
            entry["text"] = f"<p>{html.escape(op.summary)}</p>"
    file.write_text(json.dumps(index), encoding="ascii")


def _ops() -> list[Listing]:
    return listings(project_settings() or _bundled.SETTINGS)


def _outer_sources(config: MkDocsConfig) -> dict[str, Path]:
    root = Path(config.config_file_path).resolve().parent
    return {uri: root / name for uri, name in _OUTER_SOURCES.items()}
