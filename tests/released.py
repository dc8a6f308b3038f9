"""Usage, in a clone with its history, before a release: python tests/released.py

Each page of each released version's docs is run by that version, on a mock server, and what it stored is opened by
today's code. Today's code then runs the page on top of those files, and in an empty folder. So it is with `improve`.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from chat_server import ChatServer

import treequest as tq

ROOT = Path(__file__).resolve().parents[1]
RELEASES = {"1.0.0": "a6ed157", "2.0.0": "cd94332"}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
IMPROVE = ["-m", "treequest", "improve", "a.txt", "--run", "echo words: $(wc -w <a.txt)", "--minimize", "words"]


def reply(request):
    if "a.txt" in request.prompt:
        return "a.txt\n```\nfew words\n```"
    return f"A lamp lit the winter river {request.number} times.\nMark: {request.number % 10}/10"


def run(source, folder, *arguments):
    folder.mkdir(exist_ok=True)
    environment = os.environ | {"PYTHONPATH": str(source / "src")}
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{source} in {folder}:\n{done.stderr}"


def trials_in(folder):
    """Of every checkpoint, which is drawn too."""
    found = set()
    for path in folder.rglob("*.db"):
        tq.render(path, folder / "opened.html")
        for name in tq.storage.problems(path):
            found |= tq.storage.load_for_viewing(path, name).trial_store.finished_trials.keys()
    return found


def check(release, folder, earlier, later):
    run(release, folder, *earlier)
    stored = trials_in(folder)
    run(ROOT, folder, *later)
    assert stored <= trials_in(folder), f"trials were lost in {folder}"
    print(f"{folder.name}: {len(stored)} stored trials kept", flush=True)


def check_release(commit, scratch):
    release = scratch / "source"
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["git", "archive", commit], cwd=ROOT))) as archive:
        archive.extractall(release, filter="data")
    for page in [release / "README.md", *sorted(release.glob("docs/*.md"))]:
        if program := "\n".join(BLOCK.findall(page.read_text(encoding="utf-8"))):
            (scratch / "page.py").write_text(program, encoding="utf-8")
            run(ROOT, scratch / "empty", scratch / "page.py")
            shutil.rmtree(scratch / "empty")
            # A page that saves or copies to a path refuses to do so twice, in every version.
            is_repeatable = not re.search(r"tq\.save\(|storage\.copy\(|usage\.calls", program)
            check(
                release, scratch / page.name, [scratch / "page.py"], [scratch / "page.py"] if is_repeatable else ["-V"]
            )
    if (release / "docs/improve.md").exists():
        (scratch / "improve").mkdir()
        (scratch / "improve/a.txt").write_text("a good many words\n", encoding="utf-8")
        check(release, scratch / "improve", *([*IMPROVE, "--model", "mock", "--budget", budget] for budget in "24"))
        assert "+few words" in (scratch / "improve/out/improve/best.patch").read_text(encoding="utf-8")


if __name__ == "__main__":
    with ChatServer(reply) as server:
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="key", TREEQUEST_MODEL="mock")
        for version, commit in RELEASES.items():
            print(version)
            with tempfile.TemporaryDirectory() as scratch:
                check_release(commit, Path(scratch))
