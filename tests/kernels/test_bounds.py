"""The compiled kernels stay inside their arrays. NUMBA_BOUNDSCHECK=1 checks any other test too."""

import os
import subprocess
import sys
from pathlib import Path

_SCRIPT = """
import runpy
import numpy as np
import pytest
from streamnovelty.index.flat import _scatter

with pytest.raises(IndexError):
    _scatter(np.int32([2]), np.zeros((1, 2), np.float32), np.zeros((9, 2), np.float32)[:2])
for package in ("novelty", "neighbors"):
    runpy.run_module(f"tests.{package}.uncompiled", run_name="__main__")
"""


def test_short_streams_pass_with_bounds_checks_on(tmp_path):
    # Without optimisation, compiling is quicker.
    numba = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    command, root = [sys.executable, "-c", _SCRIPT], Path(__file__).parents[2]
    done = subprocess.run(command, env=os.environ | numba, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
