import sys

import pytest

from benchmarks.faults.nursery import Nursery


@pytest.fixture(scope="package")
def nursery():
    if sys.platform != "linux":
        pytest.skip("only Linux can account for every orphaned process")
    with Nursery() as nursery:
        yield nursery
