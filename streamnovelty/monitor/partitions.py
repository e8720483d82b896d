"""The partitions that this worker holds: taking them over, saving them and letting them go."""

import logging
from typing import Any

from streamnovelty.monitor.checkpoint import Fenced, Head
from streamnovelty.monitor.folder import StateFolder
from streamnovelty.monitor.outputs import Outputs
from streamnovelty.monitor.pool import Pool
from streamnovelty.monitor.ports import Batch, PartitionedSource
from streamnovelty.monitor.stats import Stats
from streamnovelty.monitor.watch import Outcome, Plan

log = logging.getLogger(__name__)


class Partitions:
    """A pool of watches for each, with an equal share of the memory budget."""

    def __init__(
        self,
        source: PartitionedSource,
        outputs: Outputs,
        folder: StateFolder | None,
        plan: Plan,
        memory: int,
    ) -> None:
        self.pools: dict[str | None, Pool] = {}
        self.scored_before = 0
        """Records that the checkpoints taken over had already scored."""
        self._source, self._outputs, self._folder = source, outputs, folder
        self._plan, self._memory = plan, memory
        self._dropped = 0
        self._closed = False

    @property
    def saves_models(self) -> bool:
        return self._folder is not None

    def acquire(self, partition: str | None) -> Any:
        checkpoint = self._folder.open(partition) if self._folder else None
        head = checkpoint.head if checkpoint else Head()
        self.pools[partition] = Pool(self._plan, partition, self._memory, checkpoint)
        self._share_memory()
        self._outputs.delivery.restore(head.undelivered)
        self.scored_before += head.scored
        if head.scored:
            log.info("resuming %s after %s records", partition or "the stream", f"{head.scored:,}")
        return head.source

    def release(self, partition: str, lost: bool) -> None:
        if self._closed or partition not in self.pools:
            return
        try:
            if not lost:
                self.save(partition)
        except Fenced as error:
            log.warning("%s", error)
        self._forget(partition)

    def judge(self, batch: Batch) -> Outcome:
        try:
            return self.pools[batch.partition].judge(batch)
        except Fenced as error:
            self._surrender(batch.partition, error)
            return Outcome()

    def save(self, partition: str | None) -> None:
        """The delivery guarantee is the order of these three steps.

        A crash before the second ends replays from the last checkpoint, with its models, so each
        record enters a model once and each output is repeated unchanged. After it, the checkpoint
        is right and the source's own idea of its position does not matter.
        """
        written = self._outputs.flush()
        if self._folder:
            undelivered = self._outputs.delivery.to_state(partition)
            position = self._source.position(partition)
            self.pools[partition].save(Head(self._folder.settings, position, written, undelivered))
        self._source.commit(partition)

    def save_all(self) -> None:
        for partition in list(self.pools):
            try:
                self.save(partition)
            except Fenced as error:
                self._surrender(partition, error)

    def written(self) -> list[Any]:
        """Where the sinks stood at the checkpoint. Partitions that share a sink cannot say."""
        pool = self.pools.get(None)
        return pool.checkpoint.head.sinks if pool is not None and pool.checkpoint else []

    def end_incidents(self) -> None:
        """Close the incidents that no later run will know of."""
        for pool in self.pools.values():
            self._end_incidents(pool)

    def report(self, stats: Stats) -> None:
        pools = self.pools.values()
        stats.models_in_memory = sum(len(pool) for pool in pools)
        stats.models_spilled = sum(pool.keys - len(pool) for pool in pools)
        stats.models_dropped = self._dropped
        stats.model_bytes = sum(pool.nbytes for pool in pools)
        stats.incidents_open = sum(pool.open_incidents for pool in pools)

    def close(self) -> None:
        """Save nothing from now on: after a failure, the models may be ahead of the outputs."""
        self._closed = True
        for pool in self.pools.values():
            pool.close()

    def _end_incidents(self, pool: Pool) -> None:
        if pool.checkpoint is None:
            for alert in pool.end_incidents():
                self._outputs.announce(alert)

    def _surrender(self, partition: str | None, error: Fenced) -> None:
        log.warning("%s", error)
        self._forget(partition)
        self._source.surrender(partition)

    def _forget(self, partition: str | None) -> None:
        pool = self.pools.pop(partition)
        self._end_incidents(pool)
        pool.close()
        if pool.checkpoint:
            self._outputs.delivery.release(partition)
        else:
            self._dropped += pool.keys
            log.warning("%s has moved; without --state its models start afresh", partition)
        self._share_memory()

    def _share_memory(self) -> None:
        for pool in self.pools.values():
            pool.budget = self._memory // len(self.pools)
