"""The package as users get it: a wheel built from the sdist, with no extra, outside the checkout."""

import email
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from chat_server import ChatServer

from treequest.cli import COMMANDS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
# Every program here runs with no UTF-8 anywhere, and fails if it opens a text file without naming an encoding.
ASCII = {
    "LC_ALL": "C",
    "PYTHONUTF8": "0",
    "PYTHONCOERCECLOCALE": "0",
    "PYTHONIOENCODING": "ascii",
    "PYTHONWARNDEFAULTENCODING": "1",
    "PYTHONWARNINGS": "error::EncodingWarning",
}


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", ROOT, "--python", sys.executable, "--out-dir", folder)  # the sdist, and the wheel from that
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def plain(wheel, tmp_path_factory):
    """The folder of programs of an environment that holds only the wheel and what it requires."""
    folder = tmp_path_factory.mktemp("plain")
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--compile-bytecode", "--python", folder, wheel)
    return folder / ("Scripts" if os.name == "nt" else "bin")


@pytest.fixture
def run(tmp_path):
    def run(*command, status=0, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI", "PYTHONPATH"))}
        environment = inherited | ASCII | variables
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="ascii", timeout=50)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def test_the_wheel_holds_every_file_of_the_package_and_no_other(wheel):
    files = (path for path in (ROOT / "src").rglob("*") if path.is_file() and path.suffix != ".pyc")
    expected = {path.relative_to(ROOT / "src").as_posix() for path in files}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    assert {"treequest/py.typed", "treequest/vis/assets/vendor/d3.min.js"} <= expected


def test_the_sdist_holds_nothing_that_was_installed_or_written_in_the_checkout(wheel):
    with tarfile.open(next(wheel.parent.glob("*.tar.gz"))) as archive:
        tops = {name.split("/")[1] for name in archive.getnames()}
    assert "src" in tops
    assert not tops & {".venv", "node_modules", "out", "tot-runs"}


def test_the_metadata_names_each_licence_that_the_wheel_carries(wheel):
    phrases = {
        "Apache-2.0": "Licensed under the Apache License, Version 2.0",
        "BSD-3-Clause": "Neither the name of",
        "ISC": "Permission to use, copy, modify, and/or distribute",
        "MIT": "Permission is hereby granted, free of charge",
        "Unlicense": "free and unencumbered software",
    }
    with zipfile.ZipFile(wheel) as archive:
        (folder,) = (path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info"))
        metadata = email.message_from_bytes((folder / "METADATA").read_bytes())
        text = "".join((folder / "licenses" / name).read_text("utf-8") for name in metadata.get_all("License-File"))
    carried = {licence for licence, phrase in phrases.items() if phrase in text}
    assert set(metadata["License-Expression"].split(" AND ")) == carried
    assert all(holder in text for holder in ("Mike Bostock", "Cynthia Brewer", "Kevin Decker"))


def test_the_plain_install_is_at_most_250_mb(plain):
    files = (path for path in plain.parent.rglob("*") if path.is_file() and not path.is_symlink())
    assert sum(path.stat().st_size for path in files) <= 250e6


def test_the_plain_install_runs_the_demo(plain, run, tmp_path):
    assert "Best answer" in run(plain / "treequest", "demo").stdout
    assert "Mike Bostock" in (tmp_path / "out/demo.html").read_text("utf-8")


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_needs_no_extra(plain, run, command):
    assert run(plain / "treequest", *command, "--help").stdout.startswith("usage: treequest")


@pytest.mark.parametrize(
    ("extra", "package", "statement"),
    [
        ("vis", "graphviz", "tq.render(tq.ABMCTSA().init_tree(), 'tree', format='svg')"),
        ("vis", "pyyaml", "tq.render(tq.ABMCTSA().init_tree(), 'tree', format='yaml')"),
        ("abmcts-m", "pymc", "tq.ABMCTSM(backend='pymc')"),
        ("llm", "openai", "tq.llm.Chat('model')"),
        ("plot", "matplotlib", "from treequest.thoughts.sweep import plot; plot([], 'plot.png', 'title')"),
    ],
)
def test_a_missing_extra_gives_its_install_command(plain, run, extra, package, statement):
    error = run(plain / "python", "-c", f"import treequest as tq; {statement}", status=1).stderr.splitlines()[-1]
    assert error.startswith("ModuleNotFoundError")
    assert f'pip install ".[{extra}]"' in error
    assert f'"{package}>=' in error


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("vis", "show run.db --format pdf"),
        ("llm", "demo --model model"),
        ("llm", "tot --task game24"),
    ],
)
def test_a_command_that_lacks_an_extra_says_so_in_one_line(plain, run, tmp_path, extra, command):
    shutil.copy(ROOT / "tests/storage/format-1.db", tmp_path / "run.db")
    (error,) = run(plain / "treequest", *command.split(), status=1).stderr.splitlines()
    assert f'pip install ".[{extra}]"' in error


def test_a_typed_program_passes_mypy_and_runs(plain, run):
    program = Path(__file__).with_name("typed_program.py")
    python = shutil.which("python", path=plain)
    run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, program, PYTHONWARNINGS="ignore")
    run(python, program)


def test_any_text_is_saved_drawn_and_shown_in_an_ascii_locale(plain, run, tmp_path):
    program = "import treequest as tq; tq.search({'\\xe9': lambda _: ('\\u6728', 1)}, budget=2, checkpoint='run.db')"
    run(plain / "python", "-c", program)
    for suffix in ("html", "json", "md"):
        assert "\\u6728" in run(plain / "treequest", "show", "run.db", "--format", suffix).stdout
    assert "木" in (tmp_path / "run.md").read_text("utf-8")


@pytest.mark.parametrize("command", ["demo --budget 2", "tot --task text --naive-run --task-end-index 1"])
def test_a_models_text_is_printed_in_an_ascii_locale_and_cannot_steer_the_terminal(run, command):
    with ChatServer("The 木 by the river.\x1b[2J") as server:
        arguments = [*command.split(), "--model", "model"]
        printed = run(sys.executable, "-m", "treequest", *arguments, OPENAI_BASE_URL=server.url).stdout
    assert "The \\u6728 by the river." in printed
    assert "\x1b" not in printed


def test_a_reader_that_has_left_is_no_error_to_report(plain):
    command = [plain / "treequest", "tot", "--task", "game24", "--list"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
