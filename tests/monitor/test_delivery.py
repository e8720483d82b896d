import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from streamnovelty import NoveltyDetector, storage
from streamnovelty.errors import StateError
from streamnovelty.monitor.courier import MAX_HUNG_CALLS, Timing
from streamnovelty.monitor.delivery import Delivery
from streamnovelty.monitor.outbox import RateLimit
from streamnovelty.monitor.ports import Refused, RetryLater
from tests.alerts import closed, opened
from tests.streams import Crash, readings, watch
from tests.waiting import wait_for

QUICK = Timing(first_retry=0.001, longest_retry=0.01)
ALERTS = [opened(1), opened(2), closed(1), closed(2)]


class Flaky:
    """Raises `errors` one by one, and then accepts."""

    def __init__(self, *errors):
        self.errors, self.got, self.times = list(errors), [], []

    def __call__(self, alert):
        self.times.append(time.monotonic())
        if self.errors:
            raise self.errors.pop(0)
        self.got.append(alert)


class Forgetful(Flaky):
    def __init__(self):
        super().__init__()
        self.reminders = []

    def remind(self, alerts):
        self.reminders.append(alerts)


def dead(alert):
    raise ConnectionError("https://user:hunter2@receiver.invalid")


@pytest.fixture
def start():
    started = []

    def start(hooks, alerts=(), limit=None, **timing):
        started.append(Delivery(hooks, limit, replace(QUICK, **timing)))
        for alert in alerts:
            started[-1].send(alert)
        return started[-1]

    yield start
    for delivery in started:
        delivery.close(0)


@pytest.fixture
def gate():
    event = threading.Event()
    yield event
    event.set()


def test_order_survives_a_long_outage(start):
    hook = Flaky(*[OSError()] * 40, SystemExit())
    delivery = start({"hook": hook}, ALERTS)
    delivery.close(30)
    assert (hook.got, delivery.failures, delivery.pending) == (ALERTS, 41, 0)


def test_dead_and_hung_hooks_delay_nobody(start, gate):
    got = []
    delivery = start({"hung": lambda _: gate.wait(), "dead": dead, "well": got.append}, ALERTS)
    wait_for(lambda: delivery.pending == 8)
    delivery.close(0.01)
    assert got == ALERTS


def test_retries_back_off_and_honour_retry_after_even_when_closing(start):
    hook = Flaky(OSError(), OSError(), RetryLater("busy", 0.4))
    delivery = start({"hook": hook}, [opened()], first_retry=0.03, longest_retry=1)
    wait_for(lambda: delivery.failures == 3)
    delivery.close(30)
    assert (np.diff(hook.times) >= [0.03, 0.06, 0.4]).all()
    assert hook.got == [opened()]


def test_a_refused_alert_is_not_retried(start):
    hook = Flaky(Refused("HTTP 400"))
    delivery = start({"hook": hook}, ALERTS)
    delivery.close(30)
    assert (hook.got, delivery.abandoned) == (ALERTS[1:], 1)


def test_retries_end(start):
    delivery = start({"dead": dead}, ALERTS, give_up_after=0.02)
    wait_for(lambda: delivery.abandoned == 4)
    assert delivery.pending == 0


def test_alerts_that_always_fail_let_other_incidents_pass(start):
    got = []

    def hook(alert):
        if alert in (opened(1), opened(2)):
            raise KeyError
        got.append(alert)

    delivery = start({"hook": hook}, [*ALERTS, opened(3), closed(3)], overtake_after=0.02)
    wait_for(lambda: delivery.pending == 4)
    assert got == [opened(3), closed(3)]


def test_a_hung_call_is_tried_again(start, gate):
    actions = [lambda: None, gate.wait]
    delivery = start({"hook": lambda _: actions.pop()()}, [opened()], timeout=0.05)
    wait_for(lambda: not delivery.pending)
    assert not actions


def test_hung_calls_are_bounded_and_a_late_success_counts(start, gate):
    calls = []
    hooks = {"hook": lambda alert: (calls.append(alert), gate.wait())}
    delivery = start(hooks, [opened()], timeout=0.005)
    wait_for(lambda: delivery.failures > MAX_HUNG_CALLS + 3)
    assert len(calls) == MAX_HUNG_CALLS
    gate.set()
    wait_for(lambda: not delivery.pending)


def test_each_hook_gets_after_a_restart_what_it_missed(start):
    first = start({"a": dead, "b": Flaky()}, ALERTS)
    wait_for(lambda: first.pending == 4)
    hooks = {"b": Flaky(), "a": Flaky()}
    second = start(hooks)
    second.restore(storage.loads(storage.dumps(first.to_state())))
    second.close(30)
    assert (hooks["a"].got, hooks["b"].got) == (ALERTS, [])


def test_any_value_can_be_saved(start):
    alert = opened(first_time=np.float32(1.5), last_time=10**30)
    hook = Flaky()
    delivery = start({"a": hook})
    delivery.restore(storage.loads(storage.dumps(start({"a": dead}, [alert]).to_state())))
    assert wait_for(lambda: hook.got) == [alert]


def test_a_replaced_hook_inherits_and_a_removed_one_is_reported(start, caplog):
    state, hook = start({"typo": dead}, ALERTS).to_state(), Flaky()
    start({"fixed": hook}).restore(state)
    wait_for(lambda: hook.got == ALERTS)
    start({}).restore(state)
    assert "typo is no longer a hook; alerts dropped with it: 4" in caplog.text


def test_damaged_state_is_a_clear_error(start):
    with pytest.raises(StateError, match="saved alerts"):
        start({"a": dead}).restore({"a": '{"waiting": 3}'})


def test_alerts_follow_their_partition(start):
    alerts = [opened(1, partition="t/0"), opened(2, partition="t/1")]
    old, hook = start({"a": dead}, alerts), Flaky()
    start({"a": hook}).restore(old.to_state("t/1"))
    old.release("t/1")
    assert wait_for(lambda: hook.got) == alerts[1:]
    assert old.to_state() == old.to_state("t/0") != old.to_state("t/1")


@pytest.mark.parametrize("closing", [False, True])
def test_a_summary_goes_out_by_itself_or_on_closing(start, closing):
    hook, limit = Flaky(), RateLimit(burst=2, first_summary_after=1000 if closing else 0.2)
    delivery = start({"a": hook}, map(opened, range(9)), limit)
    if closing:
        delivery.close(30)
    wait_for(lambda: sum(alert.summarised for alert in hook.got) == 7)
    assert hook.got[:2] == [opened(0), opened(1)]


def test_open_incidents_are_repeated_until_they_close_also_after_a_restart(start):
    before, after = Forgetful(), Forgetful()
    first = start({"a": before}, ALERTS[:3], remind_every=0.01)
    wait_for(lambda: before.reminders[-2:] == [[opened(2)]] * 2)
    second = start({"a": after})
    second.restore(first.to_state())
    assert wait_for(lambda: after.reminders) == [[opened(2)]]
    second.send(closed(2))
    second.close(30)
    assert after.got == [closed(2)]
    assert second.to_state() == start({"a": dead}).to_state()


def test_an_outage_is_logged_once_and_without_the_text_of_foreign_errors(start, caplog):
    delivery = start({"pager": dead}, ALERTS)
    wait_for(lambda: delivery.failures > 5)
    (message,) = [line for line in caplog.messages if "pager" in line]
    assert "ConnectionError" in message
    assert "test_delivery.py" in message
    assert "hunter2" not in caplog.text + str(delivery.to_state())


def test_a_new_incident_waits_for_its_checkpoint_but_not_for_ever():
    hook, timing = Flaky(), replace(QUICK, longest_hold=0.3)
    delivery = Delivery({"hook": hook}, timing=timing, durable=True)
    began = time.monotonic()
    delivery.send(opened(1))
    assert delivery.holding
    wait_for(lambda: hook.got)
    assert hook.times[0] - began >= 0.3
    delivery.saved()
    delivery.send(closed(1))
    assert not delivery.holding
    delivery.close(0)


def test_an_incident_is_saved_before_a_receiver_hears_of_it(tmp_path):
    """A pipe is never read again, so otherwise nothing would close the incident."""
    heard = []

    def dying():
        yield from readings(301, spikes=[300])
        wait_for(lambda: heard, timeout=5)
        raise Crash

    settings = {"state": tmp_path, "hooks": {"hook": heard.append}, "checkpoint_every": 3600}
    with pytest.raises(Crash):
        watch(dying(), NoveltyDetector(alert_rate=1e-5), **settings)
    watch(readings(100, seed=1), NoveltyDetector(alert_rate=1e-5), **settings)
    assert (heard[-1].status, heard[-1].incident) == ("closed", heard[0].incident)
