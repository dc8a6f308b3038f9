"""What an answer's code can reach. Every file and server here is the test's own."""

import fcntl
import os
import shutil
import socket
import sys
import tempfile
import time
import venv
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
        run = runner(sandbox=sandbox, timeout=1, read=held.name)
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
    assert output == "MAX_TOKENS=seen\nMY_KEY=[secret]\ncost: 100"


@pytest.fixture
def home(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        monkeypatch.setenv("HOME", folder)
        monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
        yield Path(folder)


def fill(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(name + "\n")


@needs_sandbox
def test_the_sandbox_shows_toolchains_and_hides_all_else(project, runner, home, tmp_path, monkeypatch):
    private = [
        ".pgpass",
        ".bash_history",
        ".ssh/id",
        "other/.env",
        ".cargo/credentials.toml",
        ".cache/huggingface/token",
    ]
    shown = [".cargo/bin/tool", ".cache/huggingface/hub/model", "other/bin/tool", "data/table"]
    fill(home, private + shown)
    fill(tmp_path, ["sibling/.env"])
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{home}:{home / 'other/bin'}")
    script = f"""exec 2>/dev/null; cat {tmp_path}/sibling/.env; cd; cat {" ".join(private + shown)}
        echo x >data/table || echo read-only; echo x >.pgpass && echo scratch"""
    assert runner(read="~/data")(script)[1].split("\n")[:-1] == [*shown, "read-only", "scratch"]
    assert (home / ".pgpass").read_text() == ".pgpass\n"


@needs_sandbox
def test_a_command_that_lacks_a_path_says_which_before_the_first_call(project, home):
    fill(home, ["data/table"])
    project.write({"score.sh": f"cat {home}/data/table && read value <value.txt && echo cost: $value"})
    with pytest.raises(ValueError, match=f"--read {home}/data/table"):
        problem("value.txt", "sh score.sh", minimize="cost", agent="true")


@needs_sandbox
def test_a_virtual_environment_whose_python_links_into_another_hidden_folder_runs(project, home):
    (home / ".tools/python/bin").mkdir(parents=True)
    (home / ".tools/python/bin/python3").symlink_to(Path(sys.executable).resolve())
    venv.create(home / ".envs/mine", symlinks=True)
    (home / ".envs/mine/bin/python").unlink()
    (home / ".envs/mine/bin/python").symlink_to(home / ".tools/python/bin/python3")
    project.write({"score.py": "print('cost:', open('value.txt').read())"})
    job = problem("value.txt", "~/.envs/mine/bin/python score.py", minimize="cost", agent="true")
    assert job.evaluate({"value.txt": "7"})[0] == 7


def test_keys_that_a_command_prints_are_masked(project, runner, sandbox, monkeypatch):
    key = "live-4f9a8b7c6d5e4f3a2b1c0d9e8f7a6b5c"
    project.write({".env": f'\ufeffexport STRIPE_KEY="{key}"\r\nDB=postgres://me:hunter22@db/x # ours\r\nRATE=100\r\n'})
    project.write({".gitignore": ".env\n"})
    monkeypatch.setenv("OTHER_TOKEN", "from-the-shell")
    _, output = runner(sandbox=sandbox)(f"cat .env; echo '{key[:12]}...{key[-13:]}' hunter22 from-the-shell")
    assert not any(part in output for part in (key[:9], key[-9:], "hunter22", "from-the-shell"))
    assert "RATE=100" in output


def test_the_holdouts_files_are_hidden_from_the_other_commands(project, sandbox):
    project.write({"answer.sh": "true\n", "hidden.sh": "sh score.sh # riddle\n", "cases/one": "riddle\n"})
    project.commit()
    settings = {"holdout": "cat cases/one && sh hidden.sh", "minimize": "cost", "agent": "true", "sandbox": sandbox}
    job = problem("answer.sh", "sh answer.sh && sh score.sh", **settings)
    history = "git show HEAD:hidden.sh; cat /tmp/.treequest-project/hidden.sh" if sandbox else ""
    assert "riddle" not in job.evaluate({"answer.sh": f"cat hidden.sh cases/*; {history}\ntrue"})[1]
    assert job.holdout({"answer.sh": "true; true"}) == (100, "cost = 100\nriddle\ncost: 100")


def test_an_answer_is_the_first_to_die_when_memory_runs_out(runner, sandbox):
    assert runner(sandbox=sandbox)("cat /proc/self/oom_score_adj")[1] == "1000\ncost: 100"


def test_new_files_and_logs_in_ignored_folders_are_thrown_away(project, runner, sandbox):
    project.write({".gitignore": "logs/\n", "logs/train.log": "old\n"})
    run = runner(sandbox=sandbox)
    assert run("echo x >>logs/train.log; mkdir logs/run; echo x >logs/run/loss.csv")[0] == 100
    assert run("cat logs/train.log; ls logs")[1] == "old\ntrain.log\ncost: 100"


@pytest.mark.parametrize("sandbox", [pytest.param("old", marks=needs_sandbox)], indirect=True)
def test_a_build_that_an_old_bubblewrap_cannot_hold_names_the_version(project, sandbox):
    project.write({".gitignore": "target/\n"} | {f"target/{number}": "" for number in range(1001)})
    with pytest.raises(ValueError, match=r"bubblewrap 0\.11 or later"):
        problem("value.txt", "touch target/new && sh score.sh", minimize="cost", agent="true")


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("setting up uid map: Permission denied", "/etc/apparmor.d/bwrap"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "/etc/apparmor.d/bwrap"),
        ("No permissions to create new namespace", "Docker's seccomp profile"),
    ],
)
def test_a_blocked_sandbox_names_its_cause_and_remedy(project, said, remedy, tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho 'bwrap: {said}' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(OSError, match=remedy):
        problem("value.txt", "sh score.sh", minimize="cost", agent="true")
    with pytest.raises(OSError, match=remedy):
        tq.run_command("true", timeout=60, sandbox=True)


@needs_sandbox
def test_run_command_has_the_same_sandbox(home, tmp_path, monkeypatch):
    fill(home, [".pgpass"])
    monkeypatch.setenv("OPENAI_API_KEY", "hush")
    program = (
        "import os, sys; print(os.path.exists(sys.argv[1]), 'hush' in str(os.environ), input()); open('made', 'w')"
    )
    command = [sys.executable, "-c", program, home / ".pgpass"]
    ran = tq.run_command(command, timeout=60, cwd=tmp_path, input="given", sandbox=True)
    assert (ran.stdout, (tmp_path / "made").exists()) == ("False False given\n", True)
    assert tq.run_command("pwd; ls", timeout=60, sandbox=True).stdout.split()[0] == "/tmp"
    assert tq.run_command("sleep 60", timeout=0.3, sandbox=True).timed_out
    with pytest.raises(ValueError, match="folder of its own"):
        tq.run_command("true", timeout=60, cwd=home, sandbox=True)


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
