"""JSON records from a topic, as one worker of a consumer group."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from streamnovelty.connectors.formats.messages import decode_message, refuse_message
from streamnovelty.connectors.kafka.clients import Clients, kafka
from streamnovelty.connectors.kafka.probe import Probe
from streamnovelty.errors import InputError, StateError
from streamnovelty.monitor.ports import Batch, Owner

log = logging.getLogger(__name__)

BATCH_MESSAGES = 2000
_IDLE_WAIT, _LOOKUP_WAIT = 0.1, 5.0
_COMMIT_MARK = "streamnovelty topic "
_NO_EPOCH = -1
_HOPELESS = {
    kafka.KafkaError._AUTO_OFFSET_RESET,
    kafka.KafkaError._BAD_COMPRESSION,
    kafka.KafkaError._FATAL,  # A polled one has this code, but is not marked `fatal()`.
    kafka.KafkaError._LOG_TRUNCATION,
    kafka.KafkaError._NOT_IMPLEMENTED,
    kafka.KafkaError.GROUP_AUTHORIZATION_FAILED,
    kafka.KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    kafka.KafkaError.INVALID_SESSION_TIMEOUT,
    kafka.KafkaError.TOPIC_AUTHORIZATION_FAILED,
}


@dataclass(slots=True)
class _Claim:
    number: int
    offset: int | None = None
    """Of the first message not yet handed to the monitor, where that is known."""
    epoch: int = _NO_EPOCH
    """The leader epoch of the message before that, by which the client finds a log cut short."""
    committed: int | None = None
    unchecked: Any = None
    """The offset and epoch that reading began at, until the first message has come."""
    lapsed: bool = False
    """The group has taken it away, as after an outage, but may yet give it back unread."""


class KafkaSource:
    """A `PartitionedSource`. A record's id is its offset, and a partition is `TOPIC-NUMBER`.

    With a `key_field`, each record holds its message's key under that name.
    """

    def __init__(
        self,
        url: str,
        settings: Mapping[str, Any] | None = None,
        key_field: str | None = None,
    ) -> None:
        self._clients = Clients(url, "consumer", settings or {})
        self._topic = self._clients.address.topic
        self._key_field = key_field
        self._group = self._clients.settings.get("group.id", f"streamnovelty-{self._topic}")
        self._defaults = {"group.id": self._group, "auto.offset.reset": "earliest"}
        # After a full fetch queue the client otherwise rests for a second, and we run dry.
        self._defaults["fetch.queue.backoff.ms"] = 50
        if self._clients.settings.get("group.protocol") != "consumer":
            self._defaults["partition.assignment.strategy"] = "cooperative-sticky"
        self._topic_id = self._clients.identify_topic()
        self._mark = _COMMIT_MARK + self._topic_id
        self._consumer = self._connect()
        self._probe = Probe(self._clients, self._topic_id, self._group)
        self._claims: dict[str, _Claim] = {}
        self._fetched: dict[int, list[Any]] = {}
        self._must_rejoin = False
        self.description = f"the topic {self._topic}, in the group {self._group}"

    @property
    def outage(self) -> str | None:
        # It names no server, since anyone may read `/healthz`.
        return "the topic cannot be reached" if self._probe.cut_off else None

    def subscribe(self, owner: Owner) -> None:
        self._owner = owner
        self._consumer.subscribe(
            [self._topic],
            on_assign=self._assigned,
            on_revoke=partial(self._revoked, lost=False),
            on_lost=partial(self._revoked, lost=True),
        )

    def read(self) -> Batch:
        try:
            if self._must_rejoin:
                self._rejoin()
            if not self._fetched:
                self._fetch()
            self._probe.partitions = [claim.number for claim in self._claims.values()]
            if self._probe.replaced:
                raise InputError(
                    f"the topic {self._topic} was deleted and made again, so its offsets have "
                    "started anew; with --state, use a new folder"
                )
            if not self._fetched or self._must_rejoin:
                return Batch()
            number = next(iter(self._fetched))
            return self._batch(self._name(number), self._fetched.pop(number))
        except kafka.KafkaException as error:
            raise InputError(f"cannot read from Kafka: {self._clients.explain(error)}") from None

    def position(self, partition: str) -> dict[str, Any]:
        claim = self._claims[partition]
        origin = {"topic": self._topic_id, "group": self._group}
        return {**origin, "offset": claim.offset, "epoch": claim.epoch}

    def commit(self, partition: str) -> None:
        claim = self._claims[partition]
        if claim.offset is not None and claim.offset != claim.committed and not claim.lapsed:
            # A commit that fails costs repeated outputs at worst; a checkpoint does not use it.
            with suppress(kafka.KafkaException):
                self._consumer.commit(offsets=[self._place(claim, claim.offset)], asynchronous=True)
                claim.committed = claim.offset

    def surrender(self, partition: str) -> None:
        # The rival may be the stale one, so only the group can say who goes on.
        self._must_rejoin = True

    def lag(self) -> int | None:
        claims = [claim for claim in self._claims.values() if not claim.lapsed]
        places = [kafka.TopicPartition(self._topic, claim.number) for claim in claims]
        waiting = sum(map(len, self._fetched.values()))
        for claim, place in zip(claims, self._consumer.position(places), strict=True):
            _, end = self._consumer.get_watermark_offsets(place, cached=True)
            offset = place.offset if place.offset >= 0 else claim.offset
            waiting += 0 if offset is None else max(0, end - offset)
        return waiting

    def close(self) -> None:
        self._leave()
        self._probe.close()

    def _leave(self) -> None:
        with suppress(kafka.KafkaException):
            self._consumer.close()

    def _connect(self) -> Any:
        fixed = {"enable.auto.commit": False, "enable.auto.offset.store": False}
        return self._clients.make(kafka.Consumer, self._defaults, fixed)

    def _rejoin(self) -> None:
        self._leave()
        self._must_rejoin = False
        self._consumer = self._connect()
        self.subscribe(self._owner)

    def _fetch(self) -> None:
        """Take what has arrived. Singly, so that a rebalance falls between two known messages."""
        poll, fetched = self._consumer.poll, self._fetched
        wait = _IDLE_WAIT
        for _ in range(BATCH_MESSAGES):
            message, wait = poll(wait), 0
            if message is None:
                break
            if (error := message.error()) is None:
                fetched.setdefault(message.partition(), []).append(message)
            elif error.fatal() or error.code() in _HOPELESS:
                raise kafka.KafkaException(error)
            elif error.code() != kafka.KafkaError._PARTITION_EOF:
                self._clients.warn(error)

    def _batch(self, partition: str, messages: list[Any]) -> Batch:
        batch, claim = Batch(partition=partition), self._claims[partition]
        start, claim.unchecked = claim.unchecked, None
        if start is not None and start.leader_epoch not in (None, messages[0].leader_epoch()):
            # The new leader may have other records below this offset. Only a seek checks that.
            self._consumer.seek(start)
            return batch
        expected = claim.offset or 0
        for message in messages:
            offset, value = message.offset(), message.value()
            if offset < expected:
                # Whether these are old or new cannot be told, and an id must name one record.
                raise InputError(
                    f"{partition} went back from offset {expected} to {offset}: the brokers have "
                    "lost records, or the topic was made again; with --state, use a new folder"
                )
            expected = offset + 1
            try:
                record = decode_message(value)
            except InputError as error:
                batch.rejects.append(refuse_message(offset, value, error, partition))
                continue
            if self._key_field:
                record[self._key_field] = (message.key() or b"").decode(errors="backslashreplace")
            batch.records.append(record)
            batch.ids.append(offset)
        epoch = messages[-1].leader_epoch()
        claim.offset, claim.epoch = expected, _NO_EPOCH if epoch is None else epoch
        return batch

    def _assigned(self, consumer: Any, places: list[Any]) -> None:
        starts, commits = [], self._commits(places)
        offers = {place.partition: commits.get(place.partition, place) for place in places}
        for partition, claim in list(self._claims.items()):
            offered = offers.get(claim.number)
            if claim.lapsed and (offered is None or offered.offset > (claim.offset or 0)):
                self._release(partition, lost=True)  # It has moved, or been read on elsewhere.
        for place in places:
            partition = self._name(place.partition)
            if partition not in self._claims:
                self._claims[partition] = self._claim(place, self._owner.acquire(partition))
            claim = self._claims[partition]
            claim.lapsed, claim.committed = False, None
            unsaved = offers[claim.number]
            claim.unchecked = unsaved if claim.offset is None else self._place(claim, claim.offset)
            starts.append(claim.unchecked)
        strategy = (self._defaults | self._clients.settings).get("partition.assignment.strategy")
        cooperative = strategy in (None, "cooperative-sticky")
        (consumer.incremental_assign if cooperative else consumer.assign)(starts)
        if places:
            log.info("now reading %s", ", ".join(sorted(self._claims)))

    def _revoked(self, consumer: Any, places: list[Any], lost: bool) -> None:
        for place in places:
            self._fetched.pop(place.partition, None)
            if (partition := self._name(place.partition)) not in self._claims:
                continue
            if lost and not self._owner.saves_models:
                self._claims[partition].lapsed = True
            else:
                self._release(partition, lost)

    def _release(self, partition: str, lost: bool) -> None:
        self._owner.release(partition, lost)
        del self._claims[partition]

    def _commits(self, places: list[Any]) -> dict[int, Any]:
        """Return where the group's workers left off. The client looks up any other start."""
        try:
            commits = self._consumer.committed(places, timeout=_LOOKUP_WAIT) if places else []
        except kafka.KafkaException:
            return {}
        # A late commit can land on a new topic of the same name, none of which has been read.
        anew = partial(kafka.TopicPartition, self._topic, offset=kafka.OFFSET_BEGINNING)
        return {
            place.partition: place if place.metadata == self._mark else anew(place.partition)
            for place in commits
            if (place.metadata or "").startswith(_COMMIT_MARK)
        }

    def _claim(self, place: Any, position: Any) -> _Claim:
        """Go on from a checkpoint, having checked that it belongs to this topic and group."""
        if position is None:
            return _Claim(place.partition)
        partition = self._name(place.partition)
        if not isinstance(position, dict) or position.get("topic") != self._topic_id:
            raise StateError(
                f"the checkpoint of {partition} was made from another topic of that name; "
                "use a new --state folder"
            )
        if position.get("group") != self._group:
            raise StateError(
                f"the checkpoint of {partition} belongs to the group {position.get('group')}; "
                "give each group a --state folder of its own"
            )
        offset: int | None = position["offset"]
        if offset is None:
            return _Claim(place.partition)
        with suppress(kafka.KafkaException):
            held = self._consumer.get_watermark_offsets(place, timeout=_LOOKUP_WAIT)
            start, end = held or (0, offset)
            if offset < start:
                log.warning("%d records of %s expired unread", start - offset, partition)
                return _Claim(place.partition, start)
            if offset > end:
                raise StateError(
                    f"{partition} ends at offset {end}, before the checkpoint's {offset}; "
                    "it has lost records, so use a new --state folder"
                )
        return _Claim(place.partition, offset, position.get("epoch", _NO_EPOCH))

    def _place(self, claim: _Claim, offset: int) -> Any:
        return kafka.TopicPartition(self._topic, claim.number, offset, self._mark, claim.epoch)

    def _name(self, number: int) -> str:
        return f"{self._topic}-{number}"
