import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "custom_hook.py"


def test_the_surge_is_one_closed_row(tmp_path):
    path = tmp_path / "incidents.db"
    subprocess.run([sys.executable, EXAMPLE, path], check=True)
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT pump, status, blamed FROM incidents WHERE novel_records >= 5"
        assert database.execute(query).fetchall() == [("south", "closed", "pressure")]
