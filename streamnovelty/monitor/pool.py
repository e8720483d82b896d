"""One partition's watches, one per key, within a memory budget."""

from collections import OrderedDict
from dataclasses import dataclass
from operator import attrgetter, itemgetter

from streamnovelty.errors import InputError
from streamnovelty.monitor.checkpoint import Checkpoint, Head
from streamnovelty.monitor.incidents import Incident
from streamnovelty.monitor.ports import Alert, Batch, Record
from streamnovelty.monitor.refusals import refuse
from streamnovelty.monitor.spill import Spill
from streamnovelty.monitor.watch import Outcome, Plan, Watch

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
    """The least recently used watches wait on disk, which changes no result."""

    def __init__(
        self, plan: Plan, partition: str | None, budget: int, checkpoint: Checkpoint | None = None
    ) -> None:
        self.partition = partition
        self.budget = budget
        self.checkpoint = checkpoint
        head = checkpoint.head if checkpoint else Head()
        self.keys, self.open_incidents, self.scored = head.keys, head.open_incidents, head.scored
        self.nbytes = 0
        self._plan = plan
        self._slots: OrderedDict[str | None, _Slot] = OrderedDict()
        self._spill = Spill(checkpoint.path if checkpoint else None)
        self._spilled_incidents: dict[str | None, Incident] = {}

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, key: str | None) -> Watch:
        return self._slots[key].watch

    def judge(self, batch: Batch) -> Outcome:
        """Return what came of a batch, in the order of its records."""
        outcome = Outcome(rejects=list(batch.rejects))
        groups = self._group(batch.ids, batch.records, outcome)
        # Those in memory go first, or they might make room just before their own turn.
        for key in sorted(groups, key=self._slots.__contains__, reverse=True):
            self._judge_group(key, *groups[key], outcome)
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
        ended = [slot.watch.end("stream ended") for slot in self._slots.values()]
        ended += [incident.close("stream ended") for incident in self._spilled_incidents.values()]
        self._spilled_incidents.clear()
        self.open_incidents = 0
        return sorted(filter(None, ended), key=attrgetter("first_id"))

    def save(self, head: Head) -> None:
        """Commit `head` with the models that have changed since the last time."""
        head.keys, head.open_incidents, head.scored = self.keys, self.open_incidents, self.scored
        changed = [slot for slot in self._slots.values() if slot.changed]
        if self.checkpoint and (changed or self._spill.models or head != self.checkpoint.head):
            states = (slot.watch.to_state() for slot in changed)
            self.checkpoint.commit(head, states, self._spill.models)
            self._spill.clear()
            for slot in changed:
                slot.changed = False

    def close(self) -> None:
        self._spill.clear()
        if self.checkpoint:
            self.checkpoint.close()

    def _group(
        self, ids: list[int], records: list[Record], outcome: Outcome
    ) -> dict[str | None, Group]:
        if self._plan.columns.names.key is None:
            return {None: (ids, records)} if ids else {}
        groups: dict[str | None, Group] = {}
        key_of = self._plan.columns.key_of
        for id, record in zip(ids, records, strict=True):
            try:
                key = key_of(record)
            except InputError as error:
                outcome.rejects.append(refuse(id, record, error, self.partition))
                continue
            group = groups.get(key) or groups.setdefault(key, ([], []))
            group[0].append(id)
            group[1].append(record)
        return groups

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
            self._weigh(slot)
        self._evict()

    def _admit(self, key: str | None) -> _Slot:
        state = self._spill.get(key) or (self.checkpoint and self.checkpoint.get(key))
        self._spilled_incidents.pop(key, None)
        if state is None:
            slot = _Slot(Watch(self._plan, key, self.partition))
            self.keys += 1
        else:
            slot = _Slot(Watch.from_state(self._plan, state))
        self._slots[key] = slot
        return slot

    def _weigh(self, slot: _Slot) -> None:
        size, scored = slot.watch.detector.nbytes + _OBJECT_BYTES, slot.watch.scored
        self.nbytes += size - slot.size
        slot.size, slot.reweigh_at = size, scored + min(scored // 8 + 1, _REWEIGH_AT_LEAST_EVERY)

    def _evict(self) -> None:
        while self.nbytes > self.budget and len(self._slots) > 1:
            key, slot = self._slots.popitem(last=False)
            self.nbytes -= slot.size
            if slot.changed:
                self._spill.put(slot.watch.to_state())
            if slot.watch.incident and not self.checkpoint:
                self._spilled_incidents[key] = slot.watch.incident
