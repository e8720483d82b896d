import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "river_pipeline.py"


def test_the_pipeline_finds_the_shuttles_faults(capsys):
    names = runpy.run_path(str(EXAMPLE))
    assert names["recall"].get() > 0.9
    assert names["precision"].get() > 0.7
    assert "Recall" in capsys.readouterr().out
