"""Set up this checkout in .venv, with nothing but Python, and run one job in it.

python run.py demo [OPTIONS]    a real search, its best answer and its page
python run.py test [OPTIONS]    the quick tests; options go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# What each job installs, and the module that it runs.
JOBS = {
    "demo": ([".[llm]"], ["treequest", "demo"]),
    "test": ([".[vis,llm]", "--group", "test"], ["pytest", "-n", "auto", "--maxprocesses", "4"]),
}


def main(job=None, *options):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("treequest needs Python 3.11 or later")
    if job not in JOBS:
        sys.exit(__doc__)
    requirements, module = JOBS[job]
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if not PYTHON.with_name("uv" + PYTHON.suffix).exists():
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv"], check=True)
    install = [PYTHON, "-m", "uv", "pip", "install", "--quiet", "--python", PYTHON, "--editable", *requirements]
    subprocess.run(install, cwd=ROOT, check=True)
    return subprocess.run([PYTHON, "-m", *module, *options], cwd=ROOT if job == "test" else None).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
