from tests.support.servers import is_isolated

# `test_isolated.py` runs these in a network namespace. To run some of them alone:
#   python -m tests.support.servers -m pytest tests/remote/isolated -k NAME
collect_ignore = [] if is_isolated() else ["isolated"]
