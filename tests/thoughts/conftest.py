from pathlib import Path

import pytest
from chat_server import ChatServer
from tot_support import HANDS, multiplier

from treequest.cli import main


@pytest.fixture
def server():
    with ChatServer(multiplier) as running:
        yield running


def is_among(flag, flags):
    return f"--{flag.split()[0]} " in flags.replace("_", "-")


@pytest.fixture
def tot(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("TREEQUEST_MODEL", "m")
    Path("hands.txt").write_text("\n".join(HANDS), "utf-8")

    def tot(flags="", status=0, task="--task game24 --data hands.txt --max-cost inf"):
        usual = [flag for flag in f"--concurrency 1 {task}".split("--")[1:] if not is_among(flag, flags)]
        assert main(["tot", *"--".join(["", *usual]).split(), *flags.split()]) == status
        return "".join(capsys.readouterr())

    return tot
