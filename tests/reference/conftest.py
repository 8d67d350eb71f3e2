import pytest

from opwright_codegen import _bundled
from opwright_codegen.reference import listings


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        yield


@pytest.fixture(scope="module")
def ours(private_cache):
    return listings(_bundled.SETTINGS)
