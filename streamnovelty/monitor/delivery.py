"""Hands alerts to hooks beside the stream: each hook has its own queue and its own thread."""

import logging
from collections.abc import Mapping
from time import monotonic
from types import EllipsisType

import msgspec

from streamnovelty.errors import StateError
from streamnovelty.monitor.courier import Courier, Timing
from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.outbox import Outbox, Owed, RateLimit
from streamnovelty.monitor.ports import Alert, Hook

log = logging.getLogger(__name__)


class Delivery:
    """At-least-once delivery. An alert stays in `to_state()` until its hook has returned.

    The names of `hooks` appear in logs and checkpoints, and tie saved alerts to their hook.

    If `durable`, a new incident is announced only once it is `saved`. The rate limit runs on the
    clock, so a replay might put it in a summary, and the receiver would never hear of its end.
    """

    def __init__(
        self,
        hooks: Mapping[str, Hook],
        limit: RateLimit | None = None,
        timing: Timing | None = None,
        durable: bool = False,
    ) -> None:
        self._durable = durable
        self._couriers = [
            Courier(name, hook, Outbox(limit or RateLimit()), timing or Timing())
            for name, hook in hooks.items()
        ]

    @property
    def failures(self) -> int:
        """Attempts that failed."""
        return sum(courier.failures for courier in self._couriers)

    @property
    def pending(self) -> int:
        """Alerts not yet delivered, counted once per hook."""
        return sum(len(courier.outbox.waiting) for courier in self._couriers)

    @property
    def abandoned(self) -> int:
        """Alerts that were refused or ran out of retries, counted once per hook."""
        return sum(courier.abandoned for courier in self._couriers)

    @property
    def holding(self) -> bool:
        """Whether an alert waits for a checkpoint."""
        return any(courier.held_until is not None for courier in self._couriers)

    def send(self, alert: Alert) -> None:
        """Queue an alert for every hook. Never waits for one."""
        for courier in self._couriers:
            courier.add(alert, self._durable)

    def saved(self) -> None:
        """Hear that a checkpoint holds everything queued."""
        for courier in self._couriers:
            courier.let_go()

    def to_state(self, partition: str | EllipsisType | None = ...) -> dict[str, str]:
        """What each hook is owed, as JSON text: everything, or one partition's share."""
        state = {}
        for courier in self._couriers:
            with courier.lock:
                owed = courier.outbox.owed(lambda alert: partition in (..., alert.partition))
                state[courier.name] = encode_json(owed).decode()
        return state

    def restore(self, state: Mapping[str, str] | None) -> None:
        """Add what a `to_state()` holds to what is queued."""
        try:
            saved = {
                name: msgspec.json.decode(text, type=Owed) for name, text in (state or {}).items()
            }
        except msgspec.DecodeError as error:
            raise StateError(f"the saved alerts are damaged: {error}") from error
        new = [courier.name for courier in self._couriers if courier.name not in saved]
        gone = saved.keys() - {courier.name for courier in self._couriers}
        if len(new) == len(gone) == 1:
            # Correcting a receiver's address must not lose what the mistake held back.
            saved[new[0]] = saved.pop(gone.pop())
        for name in sorted(gone):
            if count := len(saved[name].waiting):
                log.warning("%s is no longer a hook; alerts dropped with it: %d", name, count)
        for courier in self._couriers:
            with courier.lock:
                courier.outbox.take_on(saved.get(courier.name, Owed()))
                courier.remind_soon()

    def release(self, partition: str | None) -> None:
        """Forget a partition's alerts, now that another worker delivers them."""
        for courier in self._couriers:
            with courier.lock:
                courier.outbox.keep_only(lambda alert: alert.partition != partition)

    def close(self, timeout: float = 10.0) -> None:
        """Deliver for at most `timeout` more seconds. `to_state()` then holds the rest."""
        deadline = monotonic() + timeout
        for courier in self._couriers:
            courier.finish_by(deadline)
        for courier in self._couriers:
            courier.join(deadline)
            if count := len(courier.outbox.waiting):
                log.warning("alerts that have not reached %s: %d", courier.name, count)
