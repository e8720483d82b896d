import pytest
from click.testing import CliRunner

from streamnovelty.connectors.cli.main import main
from tests.streams import json_lines, readings


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command in this process, in a folder that holds in.jsonl."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.jsonl").write_text(json_lines(readings(600, hosts=2, spikes=[500])))

    def invoke(line, stdin=None, status=0):
        arguments = line.split() if isinstance(line, str) else line
        result = CliRunner().invoke(main, arguments, stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return invoke
