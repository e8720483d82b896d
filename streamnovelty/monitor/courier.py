"""The thread that takes one receiver's alerts to it, with timeouts and retries."""

import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from time import monotonic

from streamnovelty.monitor.outbox import Outbox
from streamnovelty.monitor.ports import Alert, ForgetfulHook, Hook, Refused, RetryLater

log = logging.getLogger(__name__)
MAX_HUNG_CALLS = 8
MAX_RETRY_AFTER = 3600.0


class Gone(RetryLater):
    """A receiver wants no more alerts. They wait for a later run, which may have a new address."""


@dataclass(frozen=True, slots=True)
class Timing:
    """In seconds."""

    timeout: float = 30.0
    first_retry: float = 0.5
    longest_retry: float = 60.0
    overtake_after: float = 600.0
    """An alert that has failed for this long may itself be the cause: others are tried too."""
    give_up_after: float = 24 * 3600.0
    remind_every: float = 30.0
    longest_hold: float = 10.0
    """How long a new incident may wait for its checkpoint."""


class Courier:
    """`outbox` is read and changed only under `lock`, which is never held while a hook runs."""

    def __init__(self, name: str, hook: Hook, outbox: Outbox, timing: Timing) -> None:
        self.name, self.outbox = name, outbox
        self.lock = threading.Condition()
        self.failures = self.abandoned = 0
        self._hook, self._timing = hook, timing
        self._remind = hook.remind if isinstance(hook, ForgetfulHook) else None
        self._streak = 0
        self._failing_since: dict[tuple[str, str], float] = {}
        self._hung: list[Future[object]] = []
        self._retry_at = self._asked_to_wait_until = self._remind_at = float("-inf")
        self._deadline: float | None = None
        self.held_until: float | None = None
        self._last_complaint = ""
        # A daemon, so that a hook which never returns cannot keep the process alive.
        self._thread = threading.Thread(target=self._work, name=f"alerts to {name}", daemon=True)
        self._thread.start()

    def add(self, alert: Alert, hold: bool) -> None:
        """With `hold`, a new incident waits for `let_go`."""
        with self.lock:
            now = monotonic()
            if self.outbox.add(alert, now) and hold and self.held_until is None:
                self.held_until = now + self._timing.longest_hold
            self.lock.notify()

    def let_go(self) -> None:
        with self.lock:
            self.held_until = None
            self.lock.notify()

    def remind_soon(self) -> None:
        with self.lock:
            self._remind_at = float("-inf")
            self.lock.notify()

    def finish_by(self, deadline: float) -> None:
        with self.lock:
            self._deadline, self._streak, self._retry_at = deadline, 0, float("-inf")
            self.outbox.queue_summaries(monotonic())
            self.let_go()

    def join(self, deadline: float) -> None:
        self._thread.join(max(deadline - monotonic(), 0.0))

    def _work(self) -> None:
        while job := self._next_job():
            job()

    def _next_job(self) -> Callable[[], None] | None:
        outbox = self.outbox
        with self.lock:
            while True:
                now = monotonic()
                if now >= outbox.summary_due():
                    outbox.queue_summaries(now)
                send_at = max(
                    self._retry_at, self._asked_to_wait_until, self.held_until or now, now
                )
                remind_at = float("inf")
                if self._remind and outbox.firing:
                    remind_at = max(self._remind_at, self._asked_to_wait_until)
                if self._deadline is not None and send_at >= self._deadline:
                    return None
                if self._remind and now >= remind_at:
                    self._remind_at = now + self._timing.remind_every
                    return partial(self._send_reminder, self._remind, list(outbox.firing.values()))
                if not outbox.waiting:
                    if self._deadline is not None:
                        return None
                    send_at = float("inf")
                if now >= send_at:
                    return partial(self._deliver, self._choose(now))
                wake_at = min(send_at, remind_at, outbox.summary_due())
                self.lock.wait(min(wake_at - now, threading.TIMEOUT_MAX))

    def _choose(self, now: float) -> Alert:
        """The oldest alert; or, once that is stuck, each incident's oldest in turn."""
        waiting = self.outbox.waiting
        oldest = next(iter(waiting))
        if now - self._failing_since.get(oldest, now) < self._timing.overtake_after:
            return waiting[oldest]
        firsts: dict[str, Alert] = {}
        for alert in waiting.values():
            firsts.setdefault(alert.incident, alert)
        return list(firsts.values())[self._streak % len(firsts)]

    def _deliver(self, alert: Alert) -> None:
        if alert.status == "closed":
            with self.lock:
                self.outbox.firing.pop(alert.incident, None)
        call = self._attempt(partial(self._hook, alert))
        error, now = self._check(call), monotonic()
        if error is None:
            self._settle(alert)
        elif not call.done():
            # A slow hook would otherwise be handed the same alert for ever.
            call.add_done_callback(lambda late: None if late.exception() else self._settle(alert))
        with self.lock:
            entry = alert.incident, alert.status
            if entry not in self.outbox.waiting:
                return
            age = now - self._failing_since.setdefault(entry, now)
            if isinstance(error, Refused) or age >= self._timing.give_up_after:
                self.abandoned += 1
                del self.outbox.waiting[entry], self._failing_since[entry]
            else:
                delay = self._timing.first_retry * 2 ** min(self._streak, 30)
                self._retry_at = now + min(delay, self._timing.longest_retry)
                self._streak += 1
                return
        log.error("gave up on the %s alert of %r for %s", alert.status, alert.incident, self.name)

    def _settle(self, alert: Alert) -> None:
        with self.lock:
            entry = alert.incident, alert.status
            self._streak, self._retry_at = 0, float("-inf")
            self._failing_since.pop(entry, None)
            # It is gone already if its partition left in the meantime.
            if self.outbox.waiting.pop(entry, None) and self._remind and alert.status == "open":
                if not self.outbox.firing:
                    self._remind_at = monotonic() + self._timing.remind_every
                self.outbox.firing[alert.incident] = alert
            self.lock.notify()

    def _send_reminder(self, remind: Callable[[list[Alert]], object], alerts: list[Alert]) -> None:
        self._check(self._attempt(partial(remind, alerts)))

    def _attempt(self, action: Callable[[], object]) -> Future[object]:
        """Run `action` on a thread of its own, which is left behind if it takes too long."""
        call: Future[object] = Future()

        def run() -> None:
            try:
                call.set_result(action())
            except BaseException as error:
                call.set_exception(error)

        self._hung = [earlier for earlier in self._hung if not earlier.done()]
        if len(self._hung) >= MAX_HUNG_CALLS:
            call.set_exception(RetryLater(f"{MAX_HUNG_CALLS} earlier calls have not returned"))
            return call
        threading.Thread(target=run, name=self._thread.name, daemon=True).start()
        if wait([call], self._timing.timeout).not_done:
            self._hung.append(call)
        return call

    def _check(self, call: Future[object]) -> BaseException | None:
        """Count and report a failure, and return it."""
        error = call.exception() if call.done() else RetryLater("it did not answer in time")
        complaint = "" if error is None else _describe(error)
        if error is not None:
            self.failures += 1
        if isinstance(error, Gone):
            self._asked_to_wait_until = float("inf")
        elif isinstance(error, RetryLater) and error.after is not None and error.after > 0:
            self._asked_to_wait_until = monotonic() + min(error.after, MAX_RETRY_AFTER)
        if complaint != self._last_complaint:
            self._last_complaint = complaint
            log.warning("alerts to %s %s", self.name, complaint or "get through again")
        return error


def _describe(error: BaseException) -> str:
    if isinstance(error, Refused):
        return f"are refused: {error}"
    if isinstance(error, Gone):
        return f"are held back until a restart, as the receiver is gone: {error}"
    if isinstance(error, RetryLater):
        return f"fail and will be retried: {error}"
    # Other people's messages often quote a URL with its secret, so give the place instead.
    frames = traceback.extract_tb(error.__traceback__)
    place = (frames[1:] or frames)[0]
    return f"fail and will be retried: {type(error).__name__} at {place.filename}:{place.lineno}"
