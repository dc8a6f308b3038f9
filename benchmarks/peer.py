"""The published TreeQuest, in an environment of its own. It is only ever run."""

import os
import subprocess
import sys
from pathlib import Path

REQUIREMENT = "treequest[all]==0.3.3"
ENVIRONMENT = Path(__file__).resolve().parents[1] / ".venv-peer"


def peer_python():
    """An interpreter that has it: TREEQUEST_PEER_PYTHON, or else one that is installed on first use."""
    if given := os.environ.get("TREEQUEST_PEER_PYTHON"):
        return Path(given)
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, ENVIRONMENT], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, REQUIREMENT], check=True)
    return python
