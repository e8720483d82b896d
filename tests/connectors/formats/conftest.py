import pytest

from streamnovelty.connectors.formats.options import FormatOptions
from streamnovelty.connectors.formats.source import FileSource


@pytest.fixture(scope="session")
def drain():
    def drain(source):
        records, rejects = {}, []
        try:
            while (batch := source.read()) is not None:
                records.update(zip(batch.ids, batch.records, strict=True))
                rejects += batch.rejects
        finally:
            source.close()
        return records, rejects

    return drain


@pytest.fixture(scope="session")
def read(drain, tmp_path_factory):
    """Read text or bytes as a file. Return the records by id, and the rejects."""
    path = tmp_path_factory.mktemp("formats") / "input"

    def read(data, **options):
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return drain(FileSource(str(path), FormatOptions(**options)))

    return read
