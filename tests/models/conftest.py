import shutil

import pytest

from tests.support.models import model_path


@pytest.fixture
def copy_of(tmp_path_factory, tmp_path):
    """Gives a model of `tests.support.models` in a folder that the test may change."""

    def copy(name):
        source, target = model_path(name, tmp_path_factory), tmp_path / name
        shutil.copytree(source, target, copy_function=shutil.copyfile)
        for folder in (target, *target.glob("*/")):
            folder.chmod(0o755)
        return target

    return copy
