import pytest

from tests.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
