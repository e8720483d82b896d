"""One partition's watches, one per key, within a memory budget."""

import logging
from collections import OrderedDict
from dataclasses import dataclass
from operator import itemgetter

from streamnovelty.errors import InputError
from streamnovelty.monitor.checkpoint import Checkpoint, Head
from streamnovelty.monitor.ports import Alert, Batch, Record
from streamnovelty.monitor.refusals import refuse
from streamnovelty.monitor.watch import Outcome, Plan, Watch

log = logging.getLogger(__name__)

_MAX_STRIDE = 32768
_REWEIGH_AT_LEAST_EVERY = 4096
_OBJECT_BYTES = 6000
"""Roughly what a watch's Python objects take beside the detector's arrays."""

Group = tuple[list[int], list[Record]]


@dataclass(slots=True)
class _Slot:
    watch: Watch
    size: int = 0
    reweigh_at: int = 0
    changed: bool = False


class Pool:
    """The least recently used watches go to the checkpoint or, if there is none, are dropped.

    Dropping changes later results, so it must not depend on batching: the budget is enforced
    only at certain record counts, and batches are cut there.
    """

    def __init__(
        self, plan: Plan, partition: str | None, budget: int, checkpoint: Checkpoint | None = None
    ) -> None:
        self.partition = partition
        self.budget = budget
        self.checkpoint = checkpoint
        head = checkpoint.head if checkpoint else Head()
        self.keys, self.open_incidents, self.scored = head.keys, head.open_incidents, head.scored
        self.nbytes = self.dropped = 0
        self._plan = plan
        self._slots: OrderedDict[str | None, _Slot] = OrderedDict()
        self._grown: dict[str | None, _Slot] = {}
        self._fresh_size = plan.template.nbytes + _OBJECT_BYTES
        self._stride = self._until_review = 1

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, key: str | None) -> Watch:
        return self._slots[key].watch

    def judge(self, batch: Batch) -> Outcome:
        """Return what came of a batch, in the order of its records."""
        outcome, start = Outcome(rejects=list(batch.rejects)), 0
        while start < len(batch.ids):
            end = min(len(batch.ids), start + self._until_review)
            groups = self._group(batch.ids[start:end], batch.records[start:end], outcome)
            for key, (ids, records) in groups:
                self._judge_group(key, ids, records, outcome)
            self._until_review -= end - start
            if not self._until_review:
                outcome.alerts += [(batch.ids[end - 1], alert) for alert in self._review()]
            start = end
        self.scored += len(outcome.results)
        if self._plan.columns.names.key is not None:
            ids = [result.id for result in outcome.results]
            order = sorted(range(len(ids)), key=ids.__getitem__)
            outcome.results = [outcome.results[row] for row in order]
            outcome.records = [outcome.records[row] for row in order]
            outcome.alerts.sort(key=itemgetter(0))
        outcome.rejects.sort(key=lambda reject: reject.id)
        return outcome

    def end_incidents(self) -> list[Alert]:
        self.open_incidents = 0
        ended = (slot.watch.end("stream ended") for slot in self._slots.values())
        return [alert for alert in ended if alert]

    def save(self, head: Head) -> None:
        """Commit `head` with the models that have changed since the last time."""
        head.keys, head.open_incidents, head.scored = self.keys, self.open_incidents, self.scored
        changed = [slot for slot in self._slots.values() if slot.changed]
        if self.checkpoint and (changed or head != self.checkpoint.head):
            self.checkpoint.commit(head, (slot.watch.to_state() for slot in changed))
        for slot in changed:
            slot.changed = False

    def _group(
        self, ids: list[int], records: list[Record], outcome: Outcome
    ) -> list[tuple[str | None, Group]]:
        """Sort records by key. The key used last comes last, as it would one record at a time."""
        if self._plan.columns.names.key is None:
            return [(None, (ids, records))]
        groups: dict[str | None, Group] = {}
        key_of = self._plan.columns.key_of
        for id, record in zip(ids, records, strict=True):
            try:
                key = key_of(record)
            except InputError as error:
                outcome.rejects.append(refuse(id, record, error, self.partition))
                continue
            groups[key] = group = groups.pop(key, None) or ([], [])
            group[0].append(id)
            group[1].append(record)
        return list(groups.items())

    def _judge_group(
        self, key: str | None, ids: list[int], records: list[Record], outcome: Outcome
    ) -> None:
        slot = self._slots.get(key) or self._admit(key)
        self._slots.move_to_end(key)
        watch, slot.changed = slot.watch, True
        self.open_incidents -= watch.incident is not None
        watch.judge(ids, records, outcome)
        self.open_incidents += watch.incident is not None
        if watch.scored >= slot.reweigh_at:
            self._grown[key] = slot

    def _admit(self, key: str | None) -> _Slot:
        state = None
        if self.checkpoint:
            # Spilling changes no result, so it need not wait for a review.
            self._evict()
            state = self.checkpoint.get(key)
        if state is None:
            slot = _Slot(Watch(self._plan, key, self.partition))
            self.keys += 1
        else:
            slot = _Slot(Watch.from_state(self._plan, state))
        self._slots[key] = slot
        self._weigh(slot)
        return slot

    def _weigh(self, slot: _Slot) -> None:
        size, scored = slot.watch.detector.nbytes + _OBJECT_BYTES, slot.watch.scored
        self.nbytes += size - slot.size
        slot.size, slot.reweigh_at = size, scored + min(scored // 8 + 1, _REWEIGH_AT_LEAST_EVERY)

    def _review(self) -> list[Alert]:
        for slot in self._grown.values():
            self._weigh(slot)
        self._grown.clear()
        # Were every record until the next review a new key, the budget would be passed by 1/8.
        room = max(1, self.budget // (8 * self._fresh_size))
        self._stride = self._until_review = min(2 * self._stride, _MAX_STRIDE, room)
        return self._evict()

    def _evict(self) -> list[Alert]:
        alerts = []
        while self.nbytes > self.budget and len(self._slots) > 1:
            key, slot = self._slots.popitem(last=False)
            self._grown.pop(key, None)
            self.nbytes -= slot.size
            if self.checkpoint is None:
                self._count_drop(key)
                if alert := slot.watch.end("model dropped"):
                    self.open_incidents -= 1
                    alerts.append(alert)
            elif slot.changed:
                self.checkpoint.spill(slot.watch.to_state())
        return alerts

    def _count_drop(self, key: str | None) -> None:
        self.keys -= 1
        self.dropped += 1
        if str(self.dropped).rstrip("0") == "1":
            log.warning(
                "dropped the model of key %r to stay within the memory budget (%d so far); "
                "raise --memory, or keep idle models with --state",
                key,
                self.dropped,
            )
