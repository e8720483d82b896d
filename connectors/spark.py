"""The monitor's per-key unit as a Spark Structured Streaming operator, on Spark's own state."""

from collections.abc import Iterable, Iterator
from typing import Any

from streamnovelty import storage
from streamnovelty.connectors.formats.messages import decode_message, refuse_message
from streamnovelty.detectors.novelty import NoveltyDetector
from streamnovelty.errors import InputError, SettingsError, StateError
from streamnovelty.monitor.encoding import encode_json
from streamnovelty.monitor.ports import Record
from streamnovelty.monitor.watch import Outcome, Plan, Watch
from streamnovelty.schema.names import Names

try:
    import pandas as pd
    from pyspark.sql import DataFrame, functions
except ImportError as error:
    raise ImportError("Spark needs an extra: pip install '.[spark]' in its checkout") from error

_OUTPUT = {
    "partition": "string",
    "id": "long",
    "key": "string",
    "time": "string",
    "score": "double",
    "lof": "double",
    "local": "double",
    "p_value": "double",
    "novel": "boolean",
    "alert": "boolean",
    "label": "string",
    "explanation": "string",
    "incident": "string",
    "rejected": "string",
    "text": "string",
    "evidence": "double",
    "incident_id": "string",
    "bad_values": "string",
}
# Decoded records weigh far more than their JSON, so a busy key is judged in slices.
_SLICE = 10_000


def score_stream(
    stream: DataFrame,
    detector: NoveltyDetector | None = None,
    *,
    key: str | None = None,
    time: str | None = None,
    label: str | None = None,
    ignore: Iterable[str] = (),
    text: Iterable[str] = (),
    time_format: str | None = None,
) -> DataFrame:
    """Return a row for each row of `stream`, to be written in append mode.

    `stream` has the columns of Spark's Kafka source: `value`, a JSON record; `offset`, which orders
    a key's records within a micro-batch; and, if there are several sequences of offsets, `topic` or
    `partition` or both. Each key of each partition starts from a copy of `detector`. The other
    arguments are those of `Monitor`.
    """
    if missing := [name for name in ("value", "offset") if name not in stream.columns]:
        raise SettingsError(f"the stream needs a column named {missing[0]!r}, as Kafka's has")
    if not stream.isStreaming:
        raise SettingsError("score_stream needs a streaming data frame, from spark.readStream")
    operator = _Operator(Plan.of(detector, Names.of(key, time, label, ignore, text), time_format))
    value = stream["value"].cast("binary")
    origin = [
        stream[name].cast("string") for name in ("topic", "partition") if name in stream.columns
    ]
    # No key or partition is empty, so "" stands for none, and pandas never has to carry a null.
    keys = (
        functions.lit("") if key is None else functions.pandas_udf(operator.keys, "string")(value)
    )
    rows = stream.select(
        functions.concat_ws("-", *origin).alias("partition"),
        keys.alias("key"),
        functions.coalesce(stream["offset"].try_cast("long"), functions.lit(-1)).alias("id"),
        functions.coalesce(value, functions.lit(b"")).alias("value"),
    )
    schema = ", ".join(f"`{name}` {kind}" for name, kind in _OUTPUT.items())
    return rows.groupBy("partition", "key").applyInPandasWithState(
        operator.judge, schema, "watch binary", "append", "NoTimeout"
    )


class _Operator:
    """What runs on the executors."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def keys(self, values: pd.Series) -> pd.Series:
        """Spark's own JSON functions would spell some keys otherwise than the monitor does."""

        def key_of(value: bytes | None) -> str:
            try:
                return self._plan.columns.key_of(decode_message(value))
            except InputError:
                return ""

        return pd.Series(map(key_of, values), dtype=object)

    def judge(
        self, group: tuple[str, str], frames: Iterable[pd.DataFrame], state: Any
    ) -> Iterator[pd.DataFrame]:
        partition, key = (name or None for name in group)
        # The shuffle keeps no order, within Arrow batches or between them.
        rows = sorted(
            row
            for frame in frames
            for row in zip(frame["id"].tolist(), frame["value"], strict=True)
        )
        watch = self._restore(state.get[0]) if state.exists else Watch(self._plan, key, partition)
        for start in range(0, len(rows), _SLICE):
            outcome = Outcome()
            watch.judge(*self._read(rows[start : start + _SLICE], watch, outcome), outcome)
            yield pd.DataFrame(_rows(outcome, key), columns=list(_OUTPUT), dtype=object)
        if key is not None or self._plan.columns.names.key is None:
            saved = {"settings": self._plan.settings(), "watch": watch.to_state()}
            state.update((storage.dumps(saved),))

    def _read(
        self, rows: list[tuple[int, bytes]], watch: Watch, outcome: Outcome
    ) -> tuple[list[int], list[Record]]:
        ids, records, columns = [], [], self._plan.columns
        for id, value in rows:
            try:
                if id < 0:
                    raise InputError("its offset is not a whole number of 0 or more")
                record = decode_message(value)
                if watch.key is None and columns.names.key is not None:
                    columns.key_of(record)  # It raises the reason why there is no key.
            except InputError as error:
                outcome.rejects.append(refuse_message(id, value, error, watch.partition))
            else:
                ids.append(id)
                records.append(record)
        return ids, records

    def _restore(self, data: bytes) -> Watch:
        saved = storage.loads(bytes(data), "a model in Spark's checkpoint")
        for name, value in self._plan.settings().items():
            if saved["settings"].get(name, value) != value:
                raise StateError(
                    f"the checkpoint was made with {name} = {saved['settings'][name]!r}, "
                    f"not {value!r}; restore that setting, or use a new checkpointLocation"
                )
        return Watch.from_state(self._plan, saved["watch"])


def _rows(outcome: Outcome, key: str | None) -> list[tuple[Any, ...]]:
    """In the order of `_OUTPUT`'s columns."""
    alerts, unscored = dict(outcome.alerts), (None,) * 5 + (False, False, None, None)
    scored = [
        (
            r.partition, r.id, key, _text(r.time), r.score, r.lof, r.local, r.p_value, r.novel,
            r.alert, _text(r.label), _text(r.explanation), _text(alerts.get(r.id)), None, None,
            r.evidence, r.incident, _text(r.bad_values),
        )
        for r in outcome.results
    ]  # fmt: skip
    refused = [
        (r.partition, r.id, key, *unscored, None, r.reason, r.text, None, None, None)
        for r in outcome.rejects
    ]
    # A record that closes one incident and opens the next has room for only the opening.
    displaced = [
        (alert.partition, id, key, *unscored, _text(alert), *(None,) * 5)
        for id, alert in outcome.alerts
        if alerts[id] is not alert
    ]
    return displaced + scored + refused


def _text(value: Any) -> str | None:
    """Text as it is, and anything else as JSON."""
    return value if value is None or isinstance(value, str) else encode_json(value).decode()
