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


def test_dropping_is_counted_said_and_independent_of_batching(budget, caplog):
    one, *others = (
        watch(Script(shifts(), sizes), key="host", memory=budget)
        for sizes in ([1], [50, 3], [5000])
    )
    assert others == [one, one]
    assert one.stats.models_dropped >= 12
    assert one.results[12 * 130].score is None
    assert "dropped the model of key 'h0'" in caplog.text
    opened = [alert.incident for alert in one.alerts if alert.status == "open"]
    assert sorted(opened) == sorted(a.incident for a in one.alerts if a.status == "closed")
    assert "model dropped" in {alert.ending for alert in one.alerts}


def test_interleaved_keys_are_dropped_alike_in_any_batching(budget):
    records = readings(1500, hosts=40)
    one, other = (
        watch(Script(records, sizes), key="host", memory=budget // 2) for sizes in ([1], [400])
    )
    assert one == other
    assert one.stats.models_dropped == other.stats.models_dropped > 0


@pytest.mark.parametrize("stateful", [False, True])
def test_key_churn_keeps_to_the_budget(tmp_path, stateful):
    records = [{"host": f"h{number}", "load": 1.0} for number in range(600)]
    memory = 20 * watch(records[:1], key="host").stats.model_bytes
    stats = watch(records, key="host", memory=memory, state=tmp_path if stateful else None).stats
    assert stats.models_in_memory <= 30
    assert stats.models_in_memory + stats.models_spilled + stats.models_dropped == 600


def test_the_only_model_is_never_dropped():
    monitor = Monitor(readings(300), memory=1)
    assert monitor.run().models_dropped == 0
    assert isinstance(monitor.model(), NoveltyDetector)
