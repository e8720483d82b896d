"""Rebalances, played by a script. tests/services/test_kafka.py has the real ones."""

from streamnovelty.monitor.ports import Batch
from tests.streams import readings, watch

RECORDS = readings(400, hosts=2, spikes=[296])


class Worker:
    """A partitioned source that takes one step a read: a method's name and its arguments."""

    def __init__(self, *steps):
        self.steps, self.at, self.commits, self.surrendered = iter(steps), {}, [], []

    def subscribe(self, owner):
        self.owner = owner

    def read(self):
        for name, *arguments in self.steps:
            return getattr(self, name)(*arguments) or Batch()
        return None

    def gain(self, partition):
        self.at[partition] = self.owner.acquire(partition) or 0

    def take(self, partition, end):
        start, self.at[partition] = self.at[partition], end
        return Batch(list(range(start, end)), RECORDS[start:end], partition=partition)

    def lose(self, partition, lost):
        self.owner.release(partition, lost)

    def meanwhile(self, action):
        action()

    def position(self, partition):
        return self.at[partition]

    def commit(self, partition):
        self.commits.append((partition, self.at[partition]))

    def surrender(self, partition):
        self.surrendered.append(partition)

    def lag(self):
        return 0

    def close(self):
        pass


def finish(state):
    return watch(Worker(("gain", "p"), ("take", "p", 400)), key="host", state=state)


def test_models_and_incidents_follow_a_partition(tmp_path):
    whole = finish(tmp_path / "whole")
    worker = Worker(("gain", "p"), ("take", "p", 300), ("lose", "p", False))
    first, second = watch(worker, key="host", state=tmp_path), finish(tmp_path)
    assert first.results + second.results == whole.results
    assert first.alerts + second.alerts == whole.alerts
    assert worker.commits == [("p", 300)]
    assert first.stats.incidents_open == 0


def test_a_lost_partition_is_not_saved(tmp_path):
    worker = Worker(("gain", "p"), ("take", "p", 300), ("lose", "p", True))
    watch(worker, key="host", state=tmp_path)
    assert not worker.commits
    assert len(finish(tmp_path).results) == 400


def test_a_stale_worker_gives_up_that_partition_alone(tmp_path):
    steps = [("gain", "p"), ("gain", "q"), ("take", "p", 100), ("take", "q", 50)]
    worker = Worker(*steps, ("meanwhile", lambda: finish(tmp_path)), ("take", "p", 200))
    watch(worker, key="host", state=tmp_path)
    assert worker.surrendered == ["p"]
    assert set(worker.commits) == {("q", 50)}
    assert finish(tmp_path).results == []


def test_each_partition_has_models_of_its_own():
    worker = Worker(("gain", "p"), ("gain", "q"), ("take", "p", 200), ("take", "q", 200))
    results = watch(worker).results
    assert [r.score for r in results[:200]] == [r.score for r in results[200:]]
    assert [r.partition for r in results] == ["p"] * 200 + ["q"] * 200


def test_without_state_a_moved_partition_closes_its_incidents():
    seen = watch(Worker(("gain", "p"), ("take", "p", 300), ("lose", "p", False)), key="host")
    assert (296, "stream ended") in {(alert.first_id, alert.ending) for alert in seen.alerts}
    assert seen.stats.models_dropped == 2
