"""Set up this checkout in .venv, with nothing but Python, and run one job in it.

python run.py demo [OPTIONS]    a real search, its best answer and its page
python run.py test [OPTIONS]    the quick tests; options go to pytest
"""

import os
import signal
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
    "test": ([".[vis,llm]", "--group", "test"], ["pytest", "-n", "4", "--dist", "worksteal"]),
}


def main(job=None, *options):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("treequest needs Python 3.11 or later")
    if job not in JOBS:
        sys.exit(__doc__)
    requirements, module = JOBS[job]
    if not PYTHON.exists():
        # Some builds of Python, such as Apple's and uv's, do not run from a copy.
        venv.create(ENVIRONMENT, symlinks=os.name != "nt")
    if not PYTHON.with_name("uv" + PYTHON.suffix).exists():
        set_up("ensurepip", remedy="On Debian and Ubuntu, install python3-venv.")
        set_up("pip", "install", "--quiet", "--disable-pip-version-check", "uv", remedy="Check the network.")
    install = ["pip", "install", "--quiet", "--python", PYTHON, "--editable", *requirements]
    set_up("uv", *install, remedy="Check the network. If you use a mirror of PyPI, name it in UV_DEFAULT_INDEX.")
    with subprocess.Popen([PYTHON, "-m", *module, *options], cwd=ROOT if job == "test" else None) as process:
        # The job gets Ctrl-C too, and needs time to collect the calls that it has paid for.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return process.wait()


def set_up(module, *arguments, remedy):
    if subprocess.run([PYTHON, "-m", module, *arguments], cwd=ROOT, stdout=subprocess.DEVNULL).returncode:
        sys.exit(f"{module} failed to set up {ENVIRONMENT}. {remedy}")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
