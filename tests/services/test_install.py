"""Installing as users do. These need a package index, so they run with the service tests."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.test_docs import ROOT, snippets


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def installed_demo(requirement, folder, prepare=lambda package: {}):
    """Run the demo from a copy that has only the dependencies in common with this checkout."""
    target = folder / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, requirement)
    environment = {"PYTHONPATH": str(target)} | prepare(target / "streamnovelty")
    environment |= {name: value for name, value in os.environ.items() if "OPENBLAS" in name}
    where = "import streamnovelty.connectors.cli as cli; print(cli.__file__)"
    assert run(sys.executable, "-c", where, env=environment, cwd=folder).startswith(str(target))
    return run(target / "bin/streamnovelty", "demo", env=environment, cwd=folder)


def with_nowhere_to_write(package):
    # Permissions do not stop root, but a file in place of each cache folder does.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        if folder.name != "__pycache__":
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
            (folder / "__pycache__").touch()
    return {"HOME": os.devnull}


def test_a_wheel_from_the_sdist_is_whole_and_runs_read_only(clone, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    tracked = run("git", "ls-files", "streamnovelty", "connectors", cwd=clone).split()
    expected = {name.replace("connectors/", "streamnovelty/connectors/", 1) for name in tracked}
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packed == expected - {"streamnovelty/connectors"}
    assert "ROC-AUC" in installed_demo(wheel, tmp_path, with_nowhere_to_write)


def test_an_install_from_a_git_url_runs(clone, tmp_path):
    assert "ROC-AUC" in installed_demo(f"git+{clone.as_uri()}", tmp_path)


def test_the_readme_works_in_a_fresh_clone(clone):
    # `make test` is what CI itself has just run.
    script = "".join(snippets(clone / "README.md", "console")).replace("make test", "make -n test")
    script += "".join(snippets(clone / "README.md", "sh"))
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    output = run(
        "bash", "-e", "-c", script, cwd=clone, env=environment | {"PYTHON": sys.executable}
    )
    assert "ROC-AUC" in output
    assert '"alert":true' in output
    assert Path(clone, ".venv/bin/streamnovelty").exists()
