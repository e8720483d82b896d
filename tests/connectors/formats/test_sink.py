import os

import pytest

from streamnovelty.connectors.formats.sink import FileSink
from streamnovelty.errors import StateError


def write(path, position, *items, append=False):
    sink = FileSink(str(path), append)
    try:
        sink.seek(position)
        sink.write(list(items))
        return sink.position()
    finally:
        sink.close()


def test_nothing_is_cut_before_seek_and_then_it_starts_afresh(tmp_path):
    (path := tmp_path / "out").write_text("old\n")
    FileSink(str(path)).close()
    assert path.read_text() == "old\n"
    write(path, None, 1)
    assert path.read_text() == "1\n"


def test_it_cuts_back_to_a_checkpoint(tmp_path):
    position = write(path := tmp_path / "out", None, 1)
    write(path, position, 2, 3)
    write(path, write(path, position, 4), 5)
    assert path.read_text() == "1\n4\n5\n"


@pytest.mark.parametrize("other", ["1\n", "1\n3\n4\n"])
def test_another_file_is_refused_and_kept(tmp_path, other):
    position = write(path := tmp_path / "out", None, 1, 2)
    path.write_text(other)
    with pytest.raises(StateError, match="does not begin"):
        write(path, position)
    assert path.read_text() == other


def test_appending_drops_only_a_torn_line(tmp_path):
    (path := tmp_path / "out").write_text('1\n{"id')
    write(path, None, 2, append=True)
    assert path.read_text() == "1\n2\n"


@pytest.mark.parametrize("append", [False, True])
def test_a_second_writer_is_refused_until_the_first_has_closed(tmp_path, append):
    first = FileSink(str(path := tmp_path / "out"), append)
    first.seek(None)
    first.write([1])
    with pytest.raises(StateError, match="another process is writing"):
        write(path, None, 2, append=append)
    first.write([3])
    first.close()
    write(path, None, 4, append=True)
    assert path.read_text() == "1\n3\n4\n"


def test_devices_and_fifos(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(fifo, write(os.devnull, None, 1), 2)
        assert reader.read() == b"2\n"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="only Linux has /dev/full")
def test_a_full_disk_is_a_clear_error():
    with pytest.raises(StateError, match="No space left"):
        write("/dev/full", None, 1)
