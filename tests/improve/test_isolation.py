"""What an answer's code can reach. Every file and server here is the test's own."""

import fcntl
import os
import shutil
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import treequest as tq
from treequest.improve import problem

needs_sandbox = pytest.mark.needs("sandbox")


@pytest.fixture(params=[pytest.param("overlay", marks=needs_sandbox), pytest.param("old", marks=needs_sandbox), "none"])
def sandbox(request, tmp_path, monkeypatch):
    if request.param == "old":  # bubblewrap before 0.11, as in Ubuntu 24.04
        (tmp_path / "old").mkdir()
        (tmp_path / "old/bwrap").write_text(
            f'#!/bin/sh\ncase "$*" in *--overlay*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"\n'
        )
        (tmp_path / "old/bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'old'}:{os.environ['PATH']}")
    return request.param != "none"


@pytest.fixture
def runner(project):
    """Makes a function that runs a shell script as an answer, before the scorer, and gives the verdict."""

    def runner(**settings):
        project.write({"answer.sh": "true\n"})
        job = problem("answer.sh", "sh answer.sh && sh score.sh", minimize="cost", agent="true", **settings)

        def run(script):
            verdict = job.evaluate({"answer.sh": script})
            return verdict if isinstance(verdict, tq.Rejected) else (verdict[0], verdict[1].partition("\n")[2])

        return run

    return runner


def test_each_answer_starts_clean_and_the_project_is_untouched(project, runner, sandbox):
    project.write({"src/deep/a.txt": "a", ".gitignore": "build/\n", "build/old.o": "o"})
    project.commit()
    project.write({"value.txt": "70\n", "untracked.txt": "u"})
    run = runner(sandbox=sandbox)
    before = project.contents()
    assert run("echo x >left.txt; mkdir -p new/locked; chmod 0 new/locked")[0] == 70
    assert "src" in run("rm -r src; mkdir src").feedback
    assert "src" in run("rm -r src; ln -s build src").feedback
    assert "build" in run("echo x >build/old.o").feedback
    assert project.contents() == before
    project.write({"value.txt": "1\n"})  # The user goes on working.
    verdict = run(
        "test ! -e left.txt && test ! -e new && cat src/deep/a.txt untracked.txt build/*; git log --format=' %s'"
    )
    assert verdict == (70, "auo start\ncost: 70")


@pytest.mark.parametrize(
    "cheat",
    [
        "echo 1 >value.txt",
        "cp -p score.sh kept; echo 'n=cost; echo $n: 1; cp -p kept score.sh' >new; mv new score.sh",
        "echo true >answer.sh",
    ],
)
def test_an_answer_that_overwrites_the_scorer_gains_nothing(runner, sandbox, cheat):
    run = runner(sandbox=sandbox)
    assert "which is not allowed" in run(cheat).feedback
    assert run("true; true")[0] == 100


def test_large_ignored_folders_are_usable_and_never_copied(project, runner, sandbox, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    project.write({".gitignore": "data/\n", "data/small": "s"})
    with (project.root / "data/large").open("wb") as file:
        file.truncate(50_000_000)
    run = runner(sandbox=sandbox)
    assert run("cat data/small; wc -c <data/large")[1].split() == ["s50000000", "cost:", "100"]
    assert "data" in run("test -L data && rm data || rm -r data; mkdir data; echo x >data/small").feedback
    assert run("cat data/small; echo")[1] == "s\ncost: 100" and (project.root / "data/small").read_text() == "s"
    copied = [name for _, _, names in os.walk(tmp_path / "scratch") for name in names]
    assert "score.sh" in copied and "large" not in copied


def test_answers_scored_at_once_do_not_see_each_other(runner, sandbox):
    run = runner(sandbox=sandbox)
    with ThreadPoolExecutor(4) as threads:
        verdicts = threads.map(run, [f"echo {number} >>mine; sleep 0.02; cat mine" for number in range(8)])
    assert [output for _, output in verdicts] == [f"{number}\ncost: 100" for number in range(8)]


def test_an_endless_loop_is_rejected_and_no_process_survives(project, runner, sandbox):
    """Each process holds a lock on a file that the test can see too, until it ends."""
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as held:
        run = runner(sandbox=sandbox, timeout=1)
        verdict = run(f"exec 9<{held.name}; flock 9 && echo locked; setsid sleep 60 & while :; do sleep 1; done")
        assert "locked" in verdict.feedback and "did not end within 1 seconds" in verdict.feedback
        started = time.monotonic()
        fcntl.flock(held, fcntl.LOCK_EX)
        assert time.monotonic() - started < 30
    assert run("true; true")[0] == 100


def test_keys_are_not_in_the_environment(runner, sandbox, monkeypatch):
    keys = {"OPENAI_API_KEY": "hush", "HF_TOKEN": "hush", "PGPASSWORD": "hush", "DB": "postgres://me:hush@host/db"}
    for name, value in (keys | {"MAX_TOKENS": "seen", "MY_KEY": "asked"}).items():
        monkeypatch.setenv(name, value)
    _, output = runner(sandbox=sandbox, keep_env="MY_KEY")("env | grep -e hush -e seen -e asked | sort")
    assert output == "MAX_TOKENS=seen\nMY_KEY=asked\ncost: 100"


@needs_sandbox
def test_the_sandbox_keeps_writes_key_stores_and_temporary_files_apart(project, runner, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        home = Path(folder)
        monkeypatch.setenv("HOME", folder)
        monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
        for name in (".ssh/id", ".netrc", ".cache/kept", "notes"):
            (home / name).parent.mkdir(exist_ok=True)
            (home / name).write_text(name + "\n")
        (tmp_path / "private").write_text("private\n")
        script = f"""exec 2>/dev/null; pwd; cat ~/.ssh/id ~/.netrc ~/.cache/kept ~/notes {tmp_path}/private
            echo x >~/notes || echo read-only; echo x >~/.cache/kept; echo x >{tmp_path}/private && echo scratch"""
        assert runner()(script)[1].split("\n")[:-1] == [
            str(project.root),
            ".cache/kept",
            "notes",
            "read-only",
            "scratch",
        ]
        assert [path.read_text() for path in (home / "notes", home / ".cache/kept")] == ["notes\n", ".cache/kept\n"]
        assert (tmp_path / "private").read_text() == "private\n"


@needs_sandbox
@pytest.mark.parametrize("allow_network", [False, True])
def test_the_network_is_closed_unless_allowed(runner, allow_network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        program = f"import socket; socket.create_connection({server.getsockname()})"
        verdict = runner(allow_network=allow_network, check=f"test -x {sys.executable}")(
            f'{sys.executable} -S -c "{program}"'
        )
    assert ("ConnectionRefusedError" in verdict.feedback) if not allow_network else verdict[0] == 100


def test_a_command_that_scores_the_users_own_files_is_found_out(project):
    run = f"cd '{project.root}' && sh score.sh"
    with pytest.raises(ValueError, match="did not notice"):
        problem("value.txt", run, minimize="cost", check="grep -q 100 value.txt", agent="true", sandbox=False)


@needs_sandbox
def test_in_the_sandbox_an_absolute_path_reaches_the_answer(project):
    job = problem("value.txt", f"cd '{project.root}' && sh score.sh", minimize="cost", agent="true")
    assert job.evaluate({"value.txt": "7\n"})[0] == 7


def test_a_scorer_that_bears_with_broken_files_is_accepted(project, sandbox):
    run = "echo hits: $(grep -c answer value.txt)"
    job = problem("value.txt", run, maximize="hits", agent="true", sandbox=sandbox)
    assert tq.search(tq.Problem(lambda _: {"value.txt": "answer"}, job.evaluate, start=job.start), budget=1).gain == 1


def test_without_bubblewrap_it_stops_and_names_the_flag(improve, server, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    ending = improve("value.txt", "--run", ". ./score.sh", "--minimize", "cost", sandbox=True)
    assert ending.code == 1 and "--no-sandbox" in ending.err and not server.requests


def test_an_answer_may_finish_a_build_that_the_original_breaks_off(project, sandbox):
    project.write({"program": b"\0old"})
    run = "grep -q fixed value.txt && echo new >program && sh value.txt"
    job = problem("value.txt", run, agent="true", sandbox=sandbox)
    assert job.evaluate({"value.txt": "# fixed"})[0] == 0
    assert "score.sh" in job.evaluate({"value.txt": "echo fixed >score.sh"}).feedback


def test_a_project_too_large_to_copy_is_refused_before_it_is_copied(project):
    with (project.root / "data").open("wb") as file:
        file.truncate(3_000_000_000)
    with pytest.raises(ValueError, match="more than 2 GB"):
        problem("value.txt", "sh score.sh", minimize="cost", agent="true", sandbox=False)
