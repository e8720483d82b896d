"""Other people's programs: finding them, fetching their jars, and running them as servers."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.waiting import wait_for

CACHE = Path(__file__).parents[3] / ".services"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def program(name, package):
    path = shutil.which(name)
    if path is None:
        pytest.fail(f"`{name}` is missing: install the Debian package {package}", pytrace=False)
    return path


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        pytest.fail(f"{command[0]} failed:\n{done.stdout}{done.stderr}", pytrace=False)


def fetch_jars(name):
    """The folder of the jars that `NAME.pom.xml` lists, fetched once per version of that file."""
    pom = Path(__file__).with_name(f"{name}.pom.xml")
    folder = CACHE / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        # The rename keeps an interrupted download from passing for a whole one.
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            draft = Path(scratch, "jars")
            options = "-B", "-q", "-DincludeScope=runtime", f"-DoutputDirectory={draft}"
            run(program("mvn", "maven"), "-f", pom, *options, COPY_JARS)
            draft.rename(folder)
    return folder


class Server:
    """A child process, whose data outlives `stop()`. Subclasses say when it `is_ready`."""

    def __init__(self, command, folder):
        self.command = command
        self.log = folder / "server.log"
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.log.parent
            )
        try:
            wait_for(lambda: self.process.poll() is not None or self.is_ready(), 180, 0.1)
            assert self.process.poll() is None, f"it ended:\n{self.log.read_text()[-4000:]}"
        except BaseException:
            self.process.kill()
            raise

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
