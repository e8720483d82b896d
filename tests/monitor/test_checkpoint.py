import os
import shutil
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamnovelty import NoveltyDetector, storage
from streamnovelty.errors import StateError
from streamnovelty.monitor import loop
from streamnovelty.monitor.adapters import CallableSink
from streamnovelty.monitor.checkpoint import FORMAT, Checkpoint, Fenced, Head
from streamnovelty.monitor.folder import StateFolder
from streamnovelty.monitor.watch import Plan, Watch
from streamnovelty.schema.names import Names
from tests.fixtures import make_checkpoint
from tests.streams import Crash, Script, Seen, readings, watch

RECORDS = readings(900, hosts=3, spikes=(440, 445, 700))


@pytest.fixture(scope="module")
def halfway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("halfway")
    watch(Script(RECORDS[:450]), key="host", state=folder)
    return folder


@pytest.fixture
def saved(halfway, tmp_path):
    return shutil.copytree(halfway, tmp_path / "state") / "stream.checkpoint"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return watch(Script(RECORDS), key="host", state=tmp_path_factory.mktemp("whole"))


def resume(saved, detector=None, count=900, **settings):
    source = Script(RECORDS[:count])
    return watch(source, detector, **{"key": "host", "state": saved.parent, **settings})


def edit(saved, statement, *values):
    with closing(sqlite3.connect(saved)) as db, db:
        return db.execute(statement, values).fetchall()


def test_a_resumed_run_goes_on_as_if_never_stopped(saved, whole):
    rest = resume(saved)
    assert rest.results == whole.results[450:]
    assert rest.alerts == whole.alerts[-len(rest.alerts) :]
    assert any(alert.first_id == 440 and alert.ending == "calm" for alert in rest.alerts)


@pytest.mark.parametrize("every", [0, 3600])
def test_a_crash_replays_the_same_results_even_after_spills(saved, whole, every):
    seen = Seen()
    for crash_at in (520, 610, 800, None):
        with suppress(Crash):
            source = Script(RECORDS, [40], crash_at)
            watch(source, None, seen, key="host", state=saved.parent, checkpoint_every=every,
                  memory=1)  # fmt: skip
    assert all(result == whole.results[result.id] for result in seen.results)
    assert {result.id for result in seen.results} == set(range(450, 900))
    assert all(alert in whole.alerts for alert in seen.alerts)


@pytest.mark.parametrize("step", ["write", "position"])
def test_nothing_is_saved_that_a_sink_did_not_take(saved, step):
    def fail(*arguments):
        raise Crash

    before, sink = saved.read_bytes(), CallableSink(id)
    setattr(sink, step, fail)
    with pytest.raises(Crash):
        loop.Monitor(Script(RECORDS), key="host", sinks=[sink], state=saved.parent).run()
    assert saved.read_bytes() == before


def test_only_changed_models_are_written(saved, monkeypatch):
    written, to_state = [], Watch.to_state
    monkeypatch.setattr(Watch, "to_state", lambda self: written.append(self.key) or to_state(self))
    resume(saved, count=451)
    assert written == [RECORDS[450]["host"]]
    before = saved.read_bytes()
    resume(saved, count=451)
    assert saved.read_bytes() == before


def test_undelivered_alerts_survive_a_restart(tmp_path, monkeypatch):
    def down(alert):
        raise ConnectionError

    monkeypatch.setattr(loop, "_FAREWELL", 0.05)
    first = watch(readings(301, spikes=[300]), hooks={"pager": down}, state=tmp_path)
    monkeypatch.undo()
    delivered = []
    for _ in range(2):
        watch([], hooks={"pager": delivered.append}, state=tmp_path)
    assert [(a.incident, a.status) for a in delivered] == [
        (a.incident, a.status) for a in first.alerts
    ]
    assert delivered


def test_numpy_and_pandas_values_can_be_saved(tmp_path):
    times, kind = pd.date_range("2024-03-01", periods=301, freq="s"), uuid.UUID(int=5)
    records = [
        {"load": np.float32(r["load"]), "heat": np.float64(r["heat"]), "host": np.int64(7),
         "when": time, "kind": kind}
        for r, time in zip(readings(301, spikes=[300]), times, strict=True)
    ]  # fmt: skip
    records[100].update(when=pd.NaT, kind=pd.NA)
    records[101].update(host=pd.NA)
    seen = watch(records, key="host", label="kind", state=tmp_path)
    last = seen.results[-1]
    assert (last.key, last.time, last.label, last.novel) == ("7", times[-1], str(kind), True)
    assert seen.results[100].time is None
    assert [reject.id for reject in seen.rejects] == [101]
    assert watch(records[:1], key="host", label="kind", state=tmp_path).stats.incidents_open == 1


def test_any_value_in_an_open_incident_can_be_saved(tmp_path):
    records = [{**record, "ts": 10**25} for record in readings(300)]
    watch([*records, {"load": 10**30, "heat": None, "ts": 10**25}], state=tmp_path)
    assert watch([], state=tmp_path).stats.incidents_open == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"detector": NoveltyDetector(window=500)}, "window was '1000' and is now '500'"),
        ({"key": None}, "key was 'host' and is now None"),
        ({"ignore": ["heat"]}, "ignore was"),
    ],
)
def test_changed_settings_are_refused_and_destroy_nothing(saved, change, message):
    before = saved.read_bytes()
    with pytest.raises(StateError, match=message):
        resume(saved, **change)
    assert saved.read_bytes() == before


def test_a_second_process_is_refused_unless_both_share_partitions(tmp_path):
    alone = StateFolder(tmp_path, {}, shared=False)
    with closing(alone), pytest.raises(StateError, match="another process"):
        StateFolder(tmp_path, {}, shared=True)
    with closing(StateFolder(tmp_path, {}, shared=True)):
        StateFolder(tmp_path, {}, shared=True).close()
        with pytest.raises(StateError, match="another process"):
            watch([], state=tmp_path)
    assert watch(readings(1), state=tmp_path).stats.records == 1


def test_workers_that_meet_on_a_volume_without_hard_links_make_one_file(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "link")

    def claim(path):
        Checkpoint(path, {}, shared=True).close()

    paths = [tmp_path / f"{number}.checkpoint" for number in range(5)]
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(claim, sorted(paths * 4)))
    assert [edit(path, "SELECT owner FROM head") for path in paths] == [[(4,)]] * 5


@pytest.fixture
def short_rows(monkeypatch):
    """SQLite refuses rows of over 4 kB, where it usually takes 1 GB."""
    connect = sqlite3.connect

    def limited(*arguments, **options):
        db = connect(*arguments, **options)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 4000)
        return db

    monkeypatch.setattr(sqlite3, "connect", limited)


@pytest.mark.usefixtures("short_rows")
@pytest.mark.parametrize("memory", [1, 10**9])
def test_a_model_longer_than_sqlites_rows_is_spilled_saved_and_resumed(tmp_path, whole, memory):
    saved = tmp_path / "stream.checkpoint"
    steps = [resume(saved, count=count, memory=memory) for count in (300, 600, 900)]
    assert [result for step in steps for result in step.results] == whole.results
    assert watch(RECORDS, key="host", memory=memory).results == whole.results
    edit(saved, "DELETE FROM models WHERE key = (SELECT max(key) FROM models)")
    with pytest.raises(StateError, match="damaged"):
        resume(saved)


@pytest.mark.usefixtures("short_rows")
def test_models_that_grow_and_shrink_keep_to_their_own_rows(tmp_path):
    random, keys = np.random.default_rng(0), [None, "a", "aa", "a\0", "ÿ"]
    with closing(Checkpoint(tmp_path / "p", {})) as checkpoint:
        latest = dict.fromkeys(keys)
        for number in random.integers(len(keys), size=40):
            key = keys[number]
            latest[key] = {"key": key, "data": random.bytes(random.integers(9000))}
            checkpoint.commit(Head(), [latest[key]])
            assert {key: checkpoint.get(key) for key in keys} == latest


def test_a_stale_owner_can_neither_write_nor_read(tmp_path):
    with (
        closing(Checkpoint(tmp_path / "p", {}, shared=True)) as stale,
        closing(Checkpoint(tmp_path / "p", {}, shared=True)) as owner,
    ):
        owner.commit(Head(keys=1), [{"key": "a", "by": "owner"}])
        with pytest.raises(Fenced):
            stale.commit(Head(keys=1), [{"key": "a", "by": "stale"}])
        with pytest.raises(Fenced):
            stale.get("a")
        assert owner.get("a")["by"] == "owner"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DELETE FROM models WHERE key = CAST('h1' AS BLOB)", "damaged"),
        ("UPDATE models SET key = CAST('x' AS BLOB) WHERE rowid = 1", "damaged"),
        ("UPDATE models SET data = NULL", "damaged"),
        ("DELETE FROM head", "damaged"),
        (f"PRAGMA user_version = {FORMAT + 1}", "upgrade streamnovelty"),
    ],
)
def test_an_altered_checkpoint_is_refused(saved, statement, message):
    edit(saved, statement)
    with pytest.raises(StateError, match=message):
        resume(saved)


def test_fuzzed_bytes_are_refused_or_harmless(saved, whole):
    sound, random, refused = saved.read_bytes(), np.random.default_rng(0), 0
    variants = [b"", sound[:50], sound[: len(sound) // 2], random.bytes(9000)]
    for reach in (100, 4096, 4 * 4096, len(sound)) * 40:
        variant = bytearray(sound)
        # SQLite keeps its structure at both ends of a page.
        place = random.integers(reach)
        if reach > 100:
            place = place // 4096 * 4096 + random.choice([*range(24), *range(3850, 4096, 4)])
        variant[place] ^= 1 << random.integers(8)
        variants.append(bytes(variant))
    for variant in variants:
        saved.write_bytes(variant)
        try:
            assert resume(saved, count=460).results == whole.results[450:460]
        except StateError:
            refused += 1
            assert saved.read_bytes() == variant
    assert refused > 40


@pytest.mark.parametrize("junk", [None, "x", -1, [[]], {"a": 1}, float("inf")])
def test_a_sound_checksum_over_nonsense_gives_no_traceback(saved, junk):
    sound = saved.read_bytes()
    for table in ("head", "models"):
        [(data,)] = edit(saved, f"SELECT data FROM {table} WHERE rowid = 1")
        tree = storage.loads(data)
        fields = tree.keys() - {"source", "sinks"}  # Their own owners check those.
        for variant in [junk, *({**tree, field: junk} for field in sorted(fields))]:
            edit(saved, f"UPDATE {table} SET data = ? WHERE rowid = 1", storage.dumps(variant))
            with suppress(StateError):
                assert resume(saved, count=460).stats.records <= 460
            saved.write_bytes(sound)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_checkpoint_of_every_format_resumes(number, tmp_path):
    shutil.copy(make_checkpoint.path_of(number), tmp_path / "stream.checkpoint")
    rest = make_checkpoint.run(tmp_path, len(make_checkpoint.RECORDS))
    assert rest.results[0].id == make_checkpoint.SAVED
    assert all(result.score is not None for result in rest.results)
    assert any((a.first_id, a.ending) == (make_checkpoint.SPIKE, "calm") for a in rest.alerts)


def test_format_1_keeps_its_records_and_its_incident_through_a_partial_upgrade(tmp_path):
    saved = Path(shutil.copy(make_checkpoint.path_of(1), tmp_path / "stream.checkpoint"))
    plan = Plan.of(None, Names(key="host"), None)
    for (data,) in edit(saved, "SELECT data FROM models"):
        state = storage.loads(data)
        assert Watch.from_state(plan, state).detector.n_samples == min(state["scored"], 200)

    make_checkpoint.run(tmp_path, make_checkpoint.SAVED)
    assert edit(saved, "PRAGMA user_version") == [(1,)]
    # One record to a run, so that rows of both formats share the file.
    steps = [make_checkpoint.run(tmp_path, make_checkpoint.SAVED + n) for n in range(1, 60)]
    assert edit(saved, "PRAGMA user_version") == [(FORMAT,)]
    [closed] = [a for s in steps for a in s.alerts if a.first_id == make_checkpoint.SPIKE]
    own = [result for step in steps for result in step.results if result.key == closed.key]
    assert {(result.incident, result.alert) for result in own[:5]} == {(closed.incident, False)}
    assert closed.ending == "calm"


def test_a_failed_commit_leaves_the_format_number_alone(tmp_path):
    saved = Path(shutil.copy(make_checkpoint.path_of(1), tmp_path / "stream.checkpoint"))
    [(data,)] = edit(saved, "SELECT data FROM head")
    checkpoint = Checkpoint(saved, storage.loads(data)["settings"])
    with closing(checkpoint), pytest.raises(StateError):
        checkpoint.commit(Head(source=object()), [{"key": "h0"}])
    assert edit(saved, "PRAGMA user_version") == [(1,)]
