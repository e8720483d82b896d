"""The embeddings example, which downloads its model."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "embeddings.py"


def test_new_topics_lead_the_messages_to_read():
    done = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    listed = re.findall(r"^p=\S+ \[(new|usual): (.+?)\]", done.stdout, re.MULTILINE)
    new = [topic for mark, topic in listed if mark == "new"]
    assert len(listed) == 10
    assert len(new) >= 6  # Chance would give 2 or 3.
    assert len(set(new)) >= 2
