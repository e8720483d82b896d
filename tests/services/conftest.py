"""Real servers, on loopback and free ports. A missing one fails its tests; none is skipped."""

from contextlib import ExitStack

import pytest

from tests.receiver import Receiver
from tests.services.support.group import Group
from tests.services.support.kafka import Kafka
from tests.services.support.prometheus import Alertmanager, Prometheus


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def kafka(broker):
    """The one broker of the whole run, so give each test topics and groups of its own."""
    if broker.process.poll() is not None:
        broker.start()
    return broker


@pytest.fixture
def group(kafka, tmp_path):
    with ExitStack() as stack:
        yield Group(kafka, tmp_path, stack)


@pytest.fixture
def prometheus(tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        yield server


@pytest.fixture
def pager():
    """Where the Alertmanager sends its notifications."""
    with Receiver() as server:
        yield server


@pytest.fixture
def alertmanager(tmp_path_factory, pager):
    with Alertmanager(tmp_path_factory.mktemp("alertmanager"), pager.url) as server:
        yield server
