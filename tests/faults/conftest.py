import sys

import pytest

from tests.faults.harness.fork_server import ForkServer


@pytest.fixture(scope="package")
def fork_server():
    if sys.platform != "linux":
        pytest.skip("only Linux can account for every orphaned process")
    with ForkServer() as fork_server:
        yield fork_server
