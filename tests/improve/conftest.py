import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from chat_server import ChatServer

from treequest.cli import main


@dataclass
class Ending:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_text())

    @property
    def patch(self):
        return (self.folder / "best.patch").read_bytes()


class Project:
    """A folder whose command prints the number in value.txt as its cost."""

    def __init__(self, root):
        self.root = root
        self.write({"value.txt": "100\n", "score.sh": 'read value <value.txt; echo "cost: $value"\n'})

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True).stdout

    def commit(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "start")

    def contents(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "my projéct")
    monkeypatch.chdir(project.root)
    return project


def one_less(request):
    value = re.search(r"value\.txt\n```\n(\d+)", request.prompt)[1]
    return f"value.txt\n```\n{int(value) - 1}\n```"


@pytest.fixture
def server(monkeypatch):
    with ChatServer(one_less) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "key")
        yield server


@pytest.fixture
def improve(project, server, tmp_path, capsys):
    """Runs the command in this process. Without `--agent`, the scripted model edits."""

    def improve(*arguments, sandbox=False):
        folder = tmp_path / "results"
        flags = ["--output", str(folder), "--seed", "0", *["--no-sandbox"] * (not sandbox)]
        flags += [] if "--agent" in arguments else ["--model", "scripted"]
        code = main(["improve", *map(str, arguments), *flags])
        return Ending(code, *capsys.readouterr(), folder)

    return improve
