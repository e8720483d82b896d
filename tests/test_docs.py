"""The manual's snippets run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@every_page
def test_snippets_run(page, tmp_path):
    # The `console` blocks install the project; tests/services/test_install.py runs those.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    scripts = [["bash", "-e", "-c", script] for script in snippets(page, "sh")]
    if python := "\n".join(snippets(page, "python")):
        scripts.append([sys.executable, "-W", "error::RuntimeWarning", "-c", python])
    for script in scripts:
        done = subprocess.run(
            script, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, timeout=600
        )
        assert done.returncode == 0, (script[-1], done.stderr.decode())
        assert b"error:" not in done.stderr


@every_page
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
