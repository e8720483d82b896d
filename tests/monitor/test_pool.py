import pytest

from streamnovelty import NoveltyDetector
from streamnovelty.monitor import Monitor
from tests.streams import Script, readings, watch


def shifts():
    """Twelve hosts take turns, twice. Each turn ends in a spike, which leaves an incident open."""
    records = readings(24 * 130, spikes=range(125, 24 * 130, 130))
    return [{**record, "host": f"h{n // 130 % 12}"} for n, record in enumerate(records)]


@pytest.fixture(scope="module")
def budget():
    """Room for about three of those models."""
    return watch(shifts(), key="host").stats.model_bytes // 5


def test_spilling_changes_no_result(tmp_path, budget):
    roomy = watch(shifts(), key="host", state=tmp_path / "roomy")
    tight = watch(Script(shifts(), [77]), key="host", state=tmp_path / "tight", memory=budget)
    assert tight == roomy
    assert tight.stats.models_spilled >= 6
    assert tight.stats.models_spilled + tight.stats.models_in_memory == 12
    assert tight.stats.incidents_open == roomy.stats.incidents_open > 6
    assert tight.stats.models_dropped == 0
    assert {file.name for file in (tmp_path / "tight").iterdir()} == {"lock", "stream.checkpoint"}


@pytest.mark.parametrize("sizes", [[1], [50, 3], [5000]])
def test_without_state_no_model_and_no_incident_is_forgotten(budget, sizes):
    tight = watch(Script(shifts(), sizes), key="host", memory=budget)
    assert tight == watch(shifts(), key="host")
    assert tight.stats.models_spilled >= 6
    assert sum(alert.ending == "stream ended" for alert in tight.alerts) > 6


def test_hosts_that_take_turns_are_all_scored(budget):
    records = [{**record, "host": f"h{n % 30}"} for n, record in enumerate(readings(30 * 80))]
    tight = watch(Script(records, [200]), key="host", memory=budget)
    assert tight == watch(records, key="host")
    assert tight.stats.models_spilled >= 10
    assert all(result.score is not None for result in tight.results[-30:])


@pytest.mark.parametrize("stateful", [False, True])
def test_key_churn_keeps_to_the_budget(tmp_path, stateful):
    records = [{"host": f"h{number}", "load": 1.0} for number in range(600)]
    memory = 20 * watch(records[:1], key="host").stats.model_bytes
    stats = watch(records, key="host", memory=memory, state=tmp_path if stateful else None).stats
    assert stats.models_in_memory <= 20
    assert stats.models_in_memory + stats.models_spilled == 600


def test_the_only_model_stays_in_memory():
    monitor = Monitor(readings(300), memory=1)
    assert monitor.run().models_spilled == 0
    assert isinstance(monitor.model(), NoveltyDetector)
