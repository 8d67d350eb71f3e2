import pytest

from opwright.remote import RemoteError
from tests.support.missing_kernels import CALLS


@pytest.mark.parametrize("name", CALLS)
def test_the_error_says_what_to_use(name, ops, remote):
    call, advice = CALLS[name]
    with pytest.raises(RemoteError) as caught:
        call(ops)
        remote.sync()
    assert caught.value.code in ("NOT_FOUND", "INVALID_ARGUMENT")
    assert advice in str(caught.value).partition("\nTensorFlow says: ")[0]
