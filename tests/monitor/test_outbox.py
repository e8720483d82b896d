import random

import msgspec
import pytest

from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.outbox import Outbox, Owed, RateLimit
from tests.alerts import closed, opened


def drain(outbox, now):
    if now >= outbox.summary_due():
        outbox.queue_summaries(now)
    alerts = list(outbox.waiting.values())
    outbox.waiting.clear()
    return alerts


def test_a_storm_becomes_one_summary_that_closes_with_its_last_member():
    outbox = Outbox(RateLimit())
    for number in range(500):
        outbox.add(opened(number, key=f"k{number}", peak_score=9.0 + (number == 333)), 0.1)
    assert [alert.incident for alert in drain(outbox, 1)] == [str(n) for n in range(20)]
    (summary,) = drain(outbox, 6)
    assert (summary.summarised, summary.key, summary.peak_score) == (480, "k333", 10.0)
    assert summary.keys == tuple(f"k{number}" for number in range(20, 40))

    for number in range(499):
        outbox.add(closed(number), 7)
    assert drain(outbox, 7) == [closed(number) for number in range(20)]
    outbox.add(closed(499), 8)
    assert [(a.incident, a.status) for a in drain(outbox, 8)] == [(summary.incident, "closed")]


def test_a_lasting_storm_is_summarised_once_a_minute():
    outbox, sent = Outbox(RateLimit()), []
    for tick in range(6000):
        outbox.add(opened(tick), tick / 10)
        sent += drain(outbox, tick / 10)
    assert sum(alert.summarised > 0 for alert in sent) == 10
    assert sum(alert.summarised == 0 for alert in sent) in (119, 120)


def test_a_full_backlog_summarises_instead_of_growing_or_dropping():
    outbox = Outbox(RateLimit(backlog=50))
    for number in range(5000):
        outbox.add(opened(number), number * 60)
        outbox.add(closed(number), number * 60)
    assert outbox.summary_due() == float("inf")
    assert len(encode_json(outbox.owed(lambda _: True))) < 30_000
    assert len(drain(outbox, 1e9)) == 50
    assert [alert.summarised for alert in drain(outbox, 1e9)] == [4975, 4975]


@pytest.mark.parametrize("seed", range(20))
def test_every_incident_is_counted_once_and_every_announced_one_closes(seed):
    rng, limit = random.Random(seed), RateLimit(burst=3, backlog=8)
    outbox, sent, live, now = Outbox(limit), [], [], 0.0
    for number in range(300):
        now += rng.choice([0, 0, 0.5, 20])
        live.append((number, rng.choice("ab")))
        outbox.add(opened(number, partition=live[-1][1]), now)
        while live and (number == 299 or rng.random() < 0.45):
            incident, partition = live.pop(rng.randrange(len(live)))
            outbox.add(closed(incident, partition=partition), now)
        if rng.random() < 0.2:
            sent += drain(outbox, now)
        if rng.random() < 0.1:
            saved = encode_json(outbox.owed(lambda alert: alert.partition == "a"))
            outbox.keep_only(lambda alert: alert.partition != "a")
            outbox.take_on(msgspec.json.decode(saved, type=Owed))
    sent += drain(outbox, 1e9) + drain(outbox, 2e9)

    statuses = {}
    for alert in sent:
        statuses.setdefault(alert.incident, []).append(alert.status)
    assert all(history == ["open", "closed"] for history in statuses.values())
    assert sum(alert.summarised or 1 for alert in sent if alert.status == "open") == 300
    assert outbox.owed(lambda _: True) == Owed()
