import pytest
from click.testing import CliRunner

from opwright_codegen.cli import main

OPS = """
op {
  name: "Scale"
  input_arg { name: "x" type_attr: "T" }
  input_arg { name: "bias" type_attr: "T" }
  output_arg { name: "y" type_attr: "T" }
  attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_INT32] } } }
  attr { name: "factor" type: "int" default_value { i: 7 } }
}
op {
  name: "Halves"
  input_arg { name: "x" type: DT_FLOAT }
  output_arg { name: "low" type: DT_FLOAT }
  output_arg { name: "high" type: DT_FLOAT }
}
"""
API = 'op { graph_op_name: "Halves" endpoint { name: "parts.Halves" } }'


class Project:
    """A user's project with two ops, in the current folder."""

    def __init__(self, root):
        self.root = root
        self.ops, self.api = root / "ops.pbtxt", root / "api.pbtxt"
        self.package = root / "out/my_ops"
        self.ops.write_text(OPS)
        self.api.write_text(API)
        (root / "pyproject.toml").write_text(
            '[tool.opwright]\nops = ["ops.pbtxt"]\napi = ["api.pbtxt"]\n'
            'package = "my_ops"\nout = "out"\n'
        )

    def run(self, *arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    def files(self):
        return {
            file.relative_to(self.package).as_posix(): file.read_bytes()
            for file in self.package.rglob("*")
            if file.is_file() and "__pycache__" not in file.parts
        }

    @staticmethod
    def edit(file, old, new):
        text = file.read_text()
        assert old in text
        file.write_text(text.replace(old, new))


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture
def generated(project):
    project.run("generate")
    return project
