"""The last release's manual, against today's code."""

import subprocess

import pytest

from tests.docs.pages import assert_runs
from tests.support.needs import need
from tests.support.paths import ROOT

RELEASE = "49490fa"
# For each break that the changelog names: the page, its text, and that text upgraded.
UPGRADES = [
    ("docs/training.md", "treat its result as", "treat a value as"),
    ("docs/models.md", "{x: numbers}, [y])", "{x: numbers}, [y], values={})"),
    ("docs/models.md", "small.freeze()", "small.freeze(values={})"),
]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.sweep
def test_every_page_runs_but_for_what_the_changelog_names(tmp_path, subtests):
    need("git")
    listed = git("ls-tree", "--name-only", RELEASE, "README.md", "docs/")
    if listed.returncode:
        pytest.skip(f"this copy has no history back to commit {RELEASE}")
    names = [name for name in listed.stdout.split() if name.endswith(".md")]
    pages = {name: git("show", f"{RELEASE}:{name}").stdout for name in names}
    for name, old, new in UPGRADES:
        assert old in pages[name]
        pages[name] = pages[name].replace(old, new)
    for name, text in pages.items():
        (folder := tmp_path / name.removesuffix(".md")).mkdir(parents=True)
        (page := tmp_path / name).write_text(text, encoding="utf-8")
        with subtests.test(name):
            assert_runs(page, folder)
