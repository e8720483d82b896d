import gzip
import os
import tracemalloc

import pytest

from streamnovelty.connectors.formats.source import FileSource
from streamnovelty.errors import InputError, StateError

TABLE = b"Title\n\na,b\n" + b"".join(b"%d,%d.5\n" % (n, n) for n in range(6000))
LINES = b"".join(b'{"a": %d}\n' % n for n in range(6000))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("data", [TABLE, LINES], ids=["csv", "json"])
def test_a_grown_file_resumes_where_it_stopped(tmp_path, read, drain, data, pack):
    path = tmp_path / "input"
    path.write_bytes(pack(data))
    first = FileSource(str(path))
    batch, position = first.read(), first.position()
    first.close()
    more = data.splitlines(keepends=True)[-1]
    path.write_bytes(path.read_bytes() + pack(more))
    second = FileSource(str(path))
    second.seek(position)
    assert second.position() == position
    rest, _ = drain(second)
    assert min(rest) == len(batch.ids) < 6000
    assert dict(zip(batch.ids, batch.records, strict=True)) | rest == read(data + more)[0]
    assert second.progress == 1


@pytest.mark.parametrize("other", [TABLE[:-9], TABLE.replace(b"7.5", b"8.5")], ids=["cut", "edit"])
def test_another_file_is_refused(tmp_path, drain, other):
    path = tmp_path / "input"
    path.write_bytes(TABLE)
    drain(first := FileSource(str(path)))
    path.write_bytes(other)
    second = FileSource(str(path))
    with pytest.raises(StateError, match="not the file"):
        second.seek(first.position())
    second.close()


@pytest.mark.parametrize(
    ("head", "line"), [(b"a,b\n" + b"1,2\n" * 4, b"3,4\r"), (b"[1]\n", b"[3]\n")]
)
def test_a_pipe_holds_no_row_back_and_continues_its_ids(monkeypatch, head, line):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        source = FileSource("-")
        pipe.write(head)
        count = len(source.read().ids)
        assert count > 0
        assert source.read().ids == []
        pipe.write(line)
        assert source.read().ids == [count]
        resumed = FileSource("-")
        resumed.seek(source.position())
        pipe.write(head)
        assert resumed.read().ids[0] == count + 1
        assert resumed.progress is None


def test_a_huge_line_takes_little_memory(read):
    data = gzip.compress(b"[1]\n") + gzip.compress(b"1" * 10**6) * 100 + gzip.compress(b"\n[2]\n")
    tracemalloc.start()
    records, (reject,) = read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (list(records), reject.line) == ([0, 2], 2)
    assert peak < 10**7


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        FileSource(str(tmp_path / "absent.csv"))


def test_a_keyed_files_longer_batches_hold_the_same_records(tmp_path, read, drain):
    data = TABLE + b"1,broken\n" + TABLE.split(b"b\n")[1] * 20 + b"7,7"
    (tmp_path / "input").write_bytes(data)
    assert drain(FileSource(str(tmp_path / "input"), keyed=True)) == read(data)
    source = FileSource(str(tmp_path / "input"), keyed=True)
    assert max(len(batch.ids) for batch in iter(source.read, None)) > 10_000
    source.close()
