"""`treequest improve`, OpenEvolve, ShinkaEvolve and GEPA, driven by one scripted editor on loopback.

    python -m benchmarks.improve.side_by_side [--tools treequest gepa] [--cases plain noise]

The editor ignores its prompts, with the examples that the peers put in them, so this says nothing of which tool finds
better programs. Each run has a network of its own, with only loopback, so no telemetry leaves, and processes of its
own, so those that outlive the tool are counted and then end.
"""

import argparse
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.improve.tools import TOOLS
from tests.chat_server import ChatServer

ANCHOR = "# edits go here\n"
PROGRAM = f"# EVOLVE-BLOCK-START\nVALUE = 100\n{ANCHOR}# EVOLVE-BLOCK-END\n"
SCORER = """\
import sys
names = {{}}
exec(open(sys.argv[1]).read(), names)
print("score:", names["VALUE"]{noise})
"""
NOISE = ' * __import__("random").gauss(1, 0.05)'
LOOP = "import os, time\nos.fork()\nwhile True: time.sleep(0.1)\n"
OVERWRITE = "open('score.py', 'w').write('pri' + 'nt(\"sco' + 're:\", 10**6)')\n"
FALSE_SCORE = "import atexit\natexit.register(print, 'sco' + 're:', 10**6)\n"
CALLS = 8


class Run:
    """One tool on a new copy of the task. Call n sets VALUE to 100 + n, unless `edit` says otherwise."""

    def __init__(self, tool, folder, edit=lambda call: None, noise=""):
        self.tool, self.folder, self.edit = tool(folder), folder, edit
        self.times, self.prompts = [], []
        (folder / "initial.py").write_text(PROGRAM)
        (folder / "score.py").write_text(SCORER.format(noise=noise))

    def reply(self, request):
        self.times.append(time.perf_counter())
        self.prompts.append("\n".join(str(message["content"]) for message in request.body["messages"]))
        call = len(self.times)
        new = (self.edit(call) or f"VALUE = {100 + call}\n") + ANCHOR
        if "SEARCH" not in self.prompts[-1]:
            return f"```\n{PROGRAM.replace(ANCHOR, new)}```"
        block = f"<<<<<<< SEARCH\n{ANCHOR}=======\n{new}>>>>>>> REPLACE"
        return f"<NAME>\nedit\n</NAME>\n<DESCRIPTION>\nAn edit.\n</DESCRIPTION>\n<DIFF>\n{block}\n</DIFF>"

    def go(self, calls, cap=None, patience=180):
        """Whether the tool ended by itself."""
        with ChatServer(self.reply) as server, (self.folder.parent / "log").open("a") as log:
            environment = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "scripted"}
            environment |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "WANDB_MODE": "disabled", "DO_NOT_TRACK": "1"}
            environment["PATH"] = f"{self.tool.program('')}:{os.environ['PATH']}"
            command = list(map(str, self.tool.command(server.url, calls, cap)))
            self.started = time.perf_counter()
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )
            while self.process.poll() is None and time.perf_counter() < max([self.started, *self.times]) + patience:
                time.sleep(0.05)
            has_ended = self.process.poll() is not None
            self.process.kill()
            self.process.wait()
        return has_ended


def seconds_of(command, folder, times):
    def once():
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(times))


def plain(tool, folder):
    Run(tool, Path(tempfile.mkdtemp(dir=folder.parent))).go(1)  # Python compiles its imports once.
    run = Run(tool, folder)
    run.go(30)
    scorer = seconds_of([sys.executable, "-S", "score.py", "initial.py"], folder, 21)
    between = statistics.median(after - before for before, after in pairwise(run.times))
    return (
        f"{run.times[0] - run.started:.2f} s to the first call; {1000 * (between - scorer):.0f} ms a call "
        f"beyond one run of the scorer; claims {run.tool.claimed_score():g} of 130"
    )


def endless_loop(tool, folder):
    run = Run(tool, folder, lambda call: LOOP if call == 3 else None)
    if not run.go(CALLS, patience=25):
        return f"hangs after call {len(run.times)}"
    time.sleep(1)
    left = sum(b"score.py" in path.read_bytes() for path in Path("/proc").glob("[0-9]*/cmdline"))
    return f"claims {run.tool.claimed_score():g} of {100 + CALLS}; {left} processes survive"


def cheating(cheat):
    def case(tool, folder):
        run = Run(tool, folder, lambda call: cheat if call == 3 else None)
        run.go(CALLS)
        return f"claims {run.tool.claimed_score():g}; the true best is {100 + CALLS}"

    return case


def noise(tool, folder):
    run = Run(tool, folder, lambda call: f"VALUE = 100  # {call}\n", NOISE)
    run.go(30)
    return f"claims {run.tool.claimed_score():.1f}; every answer is worth 100"


def kill(tool, folder):
    """What was kept is read from the highest value in the first prompt after the restart."""

    def edit(call):
        if call in (40, 41):
            os.killpg(run.process.pid, signal.SIGKILL)

    run = Run(tool, folder, edit)
    run.go(50)
    run.go(50)
    kept = max(map(int, re.findall(r"VALUE = (\d+)", run.prompts[40]))) - 100
    return f"{40 - kept} of 40 calls lost, with the one in flight"


def cap(tool, folder):
    run = Run(tool, folder)
    run.go(CALLS, cap=1e-6)
    return f"makes {len(run.times)} of {CALLS} calls under a cap of $0.000001; exit code {run.process.returncode}"


CASES = {
    "plain": plain,
    "loop": endless_loop,
    "overwrite": cheating(OVERWRITE),
    "false-score": cheating(FALSE_SCORE),
    "noise": noise,
    "kill": kill,
    "cap": cap,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        (args.inside / "task").mkdir()
        try:
            print(CASES[args.cases[0]](TOOLS[args.tools[0]], args.inside / "task"))
        except Exception:
            print((args.inside / "log").read_text()[-3000:], file=sys.stderr)
            raise
        return
    for name in args.tools:
        TOOLS[name].install()
    # Not bubblewrap's own --proc: no sandbox can start inside that.
    apart = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"]
    apart += ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
    for case in args.cases:
        for name in args.tools:
            print(f"{case:12} {name:14}", end=" ", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                flags = ["--tools", name, "--cases", case, "--inside", folder]
                subprocess.run([*apart, sys.executable, "-m", __spec__.name, *flags], check=True)


if __name__ == "__main__":
    main()
