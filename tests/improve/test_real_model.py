"""The example, on a real model. The 135M one that the other tests share cannot edit code, so this starts the 360M."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/improve"


@pytest.mark.slow
@pytest.mark.needs("model", "shared", "sandbox")
def test_a_real_model_makes_a_slow_function_faster(shared, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    environment = os.environ | {"MODEL_SIZE": "360M", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    flags = ["--budget", "30", "--target", "0.002", "--max-tokens", "200", "--apply"]
    subprocess.run(
        [shared / "tools/with-local-model", tmp_path / "run.sh", "smol", *flags], env=environment, check=True
    )
    result = json.loads((tmp_path / "out/improve/result.json").read_text())
    assert result["best_score"] < result["start_score"] / 10 and result["gain_interval"][0] > 0
    program = "from fib import fib; print(fib(90))"
    assert (
        int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, timeout=60)) == 2880067194370816120
    )
