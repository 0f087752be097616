"""The examples in docs/examples run as they are."""

import os
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

pytest.importorskip("torch")

PRINTED = {
    "backward.py": ["/forward+backward", "/backward", "3 ok"],
    "candidates.py": ["wrong: softmax width256 without_maximum", "Leaderboard of softmax", "winner"],
    "trace_model.py": ["up_gemm", "norm", "silu_mul", "model at floor"],
}


@pytest.mark.parametrize("path", sorted((ROOT / "docs/examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(path, tmp_path):
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    run = subprocess.run(
        [sys.executable, path], cwd=tmp_path, env=env, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr
    assert [words for words in PRINTED[path.name] if words not in run.stdout] == [], run.stdout
