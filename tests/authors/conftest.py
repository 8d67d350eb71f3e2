from tests.generator.conftest import generated, project

__all__ = ["generated", "project"]
