import pytest


def test_settings_are_found_from_a_subfolder(project, monkeypatch):
    (project.root / "src").mkdir()
    monkeypatch.chdir("src")
    project.run("generate")
    assert "core/scale.py" in project.files()


def test_settings_may_have_a_bom_and_windows_line_ends(project):
    file = project.root / "pyproject.toml"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert "2 ops" in project.run("generate")


@pytest.mark.parametrize(
    ("old", "new", "report"),
    [
        ("package =", "pakage =", "did you mean 'package'?"),
        ('"my_ops"', '"../up"', "not a name that Python can import"),
        ('"my_ops"', '"opwright"', "would hide"),
        ('"out"', "3", "out must be a string"),
        ('["ops.pbtxt"]', "[1]", "ops must be a list of strings"),
        ('["ops.pbtxt"]', "[]", "names no ops"),
        ('["ops.pbtxt"]', '["gone.pbtxt"]', "gone.pbtxt"),
        ("[tool.opwright]", "[tool.opwright", "line 1"),
    ],
)
def test_bad_settings(project, old, new, report):
    project.edit(project.root / "pyproject.toml", old, new)
    assert report in project.run("generate", status=1)


def test_a_call_with_nothing_to_work_on_is_a_wrong_call(project):
    (project.root / "pyproject.toml").unlink()
    assert "Pass --ops" in project.run("generate", status=2)
    assert "can import" in project.run("generate", "--package", "a/b", status=2)


@pytest.mark.parametrize(
    "pattern", ["Halves", "parts", "parts.halves", "parts.Halves", "H*"]
)
def test_only_takes_names_globs_and_groups(project, pattern):
    project.run("generate", "--only", pattern)
    assert "parts/halves.py" in project.files()
    assert "core/scale.py" not in project.files()


def test_only_refuses_a_pattern_that_matches_nothing(project):
    assert "no op matches 'Halfs'" in project.run(
        "generate", "--only", "Halfs", status=1
    )
