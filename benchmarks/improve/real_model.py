"""A real model on three small projects.

MODEL_SIZE=1.7B ../shared/tools/with-local-model python -m benchmarks.improve.real_model [--budget 4]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
TIMED = ["--run", "python3 bench.py", "--minimize", "seconds"]
PROJECTS = {
    "fib": (HERE.parents[1] / "examples/improve", ["fib.py", "--check", "python3 check.py", *TIMED], "fib"),
    "repeats": (HERE / "projects/repeats", ["repeats.py", *TIMED], "without_repeats"),
    "primes": (HERE / "projects/primes", ["primes.c", "--check", "make", "--run", "./count", "--fastest"], "is_prime"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--projects", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument("--budget", default="4")
    args = parser.parse_args()
    for name in args.projects:
        source, flags, function = PROJECTS[name]
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
            command = [sys.executable, "-m", "treequest", "improve", *flags, "--goal", f"Make {function} faster."]
            command += ["--model", os.environ["TREEQUEST_MODEL"], "--budget", args.budget, "--max-tokens", "150"]
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True)
            print(Path(folder, "out/improve/best.patch").read_text())
            print(f"{name}: {time.perf_counter() - started:.0f} s\n", flush=True)


if __name__ == "__main__":
    main()
