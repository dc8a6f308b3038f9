"""What `treequest improve` itself costs, in a project of two files and in one of 20,000 with a 1 GB ignored folder.

python -m benchmarks.improve.overhead [--files 20000]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.improve.side_by_side import seconds_of
from tests.chat_server import ChatServer
from treequest.improve import Setup

SCORER = 'read value <value.txt; echo "score: $value"'
CALLS = 60


def make_project(folder, files):
    for number in range(files):
        path = folder / f"src/{number // 100}/{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"x = {number}\n" * 100)
    (folder / "data").mkdir(parents=True)
    for number in range(10 if files else 0):
        with (folder / f"data/{number}").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, 100_000_000)
    (folder / ".gitignore").write_text("data/\n")
    (folder / "value.txt").write_text("0\n")
    for arguments in (["init", "-q"], ["add", "-A"], ["-c", "user.name=a", "-c", "user.email=a", "commit", "-qm", "a"]):
        subprocess.run(["git", "-c", "gc.auto=0", *arguments], cwd=folder, check=True)


def bare_command(folder, has_sandbox):
    """The seconds of the scorer alone, with the sandbox's start if there is one."""
    setup = Setup("value.txt", SCORER, maximize="score", agent="true", sandbox=has_sandbox, cwd=folder)
    with setup.evaluator.workspaces.holding(setup.original) as workspace:
        return statistics.median(workspace.run(["sh", "-c", SCORER], 10).seconds for _ in range(31))


def disk_used(*folders):
    return sum(
        int(line.split()[0])
        for line in subprocess.run(["du", "-sk", *folders], capture_output=True).stdout.splitlines()
    )


def measure(folder, has_sandbox, import_openai):
    times, disk = [], []
    with tempfile.TemporaryDirectory() as scratch:

        def reply(request):
            times.append(time.perf_counter())
            if request.number in (9, CALLS - 1):
                disk.append(disk_used(scratch))
            return f"```\n{request.number + 1}\n```"

        with ChatServer(reply) as server:
            command = [
                sys.executable,
                "-m",
                "treequest",
                "improve",
                "value.txt",
                "--run",
                SCORER,
                "--maximize",
                "score",
            ]
            command += ["--model", "scripted", "--budget", str(CALLS), "--output", f"{scratch}/out"]
            command += [] if has_sandbox else ["--no-sandbox"]
            environment = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "key", "TMPDIR": scratch}
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    between = statistics.median(after - before for before, after in pairwise(times))
    bare = bare_command(folder, has_sandbox)
    return (
        f"start {times[0] - started - import_openai:5.2f} s beyond `import openai` | own time "
        f"{1000 * (between - bare):6.1f} ms a call beyond the command's {1000 * bare:4.1f} | "
        f"disk {disk[0] / 1000:5.1f} MB, and {(disk[1] - disk[0]) / (CALLS - 10):4.1f} kB an answer"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, default=20_000)
    args = parser.parse_args()
    import_openai = seconds_of([sys.executable, "-c", "import openai, os; os._exit(0)"], ".", 3)
    print(f"import openai: {import_openai:.2f} s")
    for files in dict.fromkeys((0, args.files)):
        with tempfile.TemporaryDirectory() as folder:
            make_project(Path(folder), files)
            for has_sandbox in (True, False):
                kind = "sandbox" if has_sandbox else "no sandbox"
                print(
                    f"{files + 2:6,} files, {kind:10} | {measure(Path(folder), has_sandbox, import_openai)}", flush=True
                )


if __name__ == "__main__":
    main()
