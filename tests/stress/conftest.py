import functools

import pytest

from support import run_python


@pytest.fixture
def in_child(device):
    """As run_python, with the test's device as the default."""
    return functools.partial(run_python, TINSMITH_DEVICE=device)
