"""What may change, what is applied, and whose the output folder is."""

import shlex
import subprocess
import sys

import pytest

import treequest as tq
from treequest.cli import main
from treequest.improve import problem

COST = ("value.txt", "--run", "sh score.sh", "--minimize", "cost")
PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"
TESTS = "from calc import *\n" + "".join(f"def test_{name}(): assert {name} == 1\n" for name in "abc")


@pytest.fixture(autouse=True)
def plain_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def whole(path, text):
    return f"{path}\n```\n{text}\n```\n"


def read(project, name="value.txt"):
    return (project.root / name).read_text()


def test_every_check_runs(project, improve, server):
    server.reply = whole("value.txt", 1)
    ending = improve(*COST, "--check", "grep -q 00 value.txt", "--check", "true", "--budget", 2, "--apply")
    assert read(project) == "100\n" and "In 2 of 2 attempts: `grep -q 00 value.txt`: It failed" in ending.out


@pytest.mark.parametrize(
    "arguments",
    [
        ["improve", *COST, "--model", "m", "--minimize", "memory"],
        ["improve", *COST, "--model", "m", "--run", "true"],
        ["tot", "--task", "game24", "--max-calls", "1", "--max_calls", "2"],
        ["show", "a.db", "--format", "json", "--format", "html"],
        ["demo", "--budget", "1", "--budget", "2"],
    ],
)
def test_a_flag_that_cannot_repeat_is_a_usage_error(arguments, capsys):
    with pytest.raises(SystemExit) as raised:
        main(arguments)
    assert raised.value.code == 2 and "can be given only once" in capsys.readouterr().err


def test_an_edit_that_breaks_a_test_which_passed_never_wins(project, improve, server):
    project.write({"calc.py": "a, b, c = 1, 0, 0\n", "test_calc.py": TESTS})
    server.reply = whole("calc.py", "a, b, c = 0, 1, 1")
    ending = improve("calc.py", "--run", PYTEST, "--budget", 2, "--apply")
    assert (read(project, "calc.py"), ending.patch) == ("a, b, c = 1, 0, 0\n", b"")
    assert "breaks what passed before: test_calc.py::test_a" in server.requests[1].prompt


def test_a_test_that_the_original_never_reached_is_not_broken(project):
    project.write({"calc.py": "a, b, c = 0, 1, 0\n", "test_calc.py": TESTS})
    job = problem("calc.py", f"{PYTEST} -x", agent="true", sandbox=False)
    assert job.evaluate({"calc.py": "a, b, c = 1, 1, 0\n"})[0] == 1


@pytest.mark.parametrize("path", ["test_calc.py", "conftest.py", "tests/helper.py", "pytest.py", "score.sh"])
def test_tests_and_what_the_commands_name_are_not_editable_through_a_folder(project, path):
    project.write({"calc.py": "a = 0\n", "test_calc.py": TESTS, "tests/helper.py": ""})
    job = problem(".", "sh score.sh", minimize="cost", model=lambda prompt: whole(path, "a = 1"), sandbox=False)
    assert sorted(job.start) == ["calc.py", "value.txt"]
    assert "not one of the files" in tq.search(job, budget=1).state.finished()[0].error
    assert (
        "test_calc.py"
        in problem([".", "test_calc.py"], "sh score.sh", minimize="cost", agent="true", sandbox=False).start
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (
            (*COST, "--holdout", "echo cost: $((5 + 5 * (100 - $(cat value.txt))))"),
            "worse than the original on --holdout",
        ),
        (
            ("value.txt", "--run", "grep -qx 20 value.txt", "--holdout", "echo 1 failed, 2 passed; false"),
            "FAILS --holdout",
        ),
        ((*COST, "--rescores", 0), "not run again"),
    ],
)
def test_a_leader_that_did_not_hold_is_kept_apart_and_not_applied(project, improve, server, arguments, reason):
    server.reply = whole("value.txt", 20)
    ending = improve(*arguments, "--budget", 1, "--apply")
    assert (read(project), ending.patch, ending.result["confirmed"]) == ("100\n", b"", False)
    assert reason in ending.out and reason in ending.result["unconfirmed_because"] and "Improved" not in ending.out
    assert "+20" in (ending.folder / "unconfirmed.patch").read_text()


def test_a_secret_reaches_no_prompt_and_no_file(project, improve, server):
    project.write(
        {".env": "PAYMENTS=tok_9f8e7d6c5b4a\n", ".gitignore": ".env\n", "hidden.py": "riddle", "lib.py": "helper"}
    )
    flags = ["--run", "cat .env; sh score.sh", "--holdout", "cat hidden.py; sh score.sh", "--context", "*.py", ".env"]
    ending = improve("value.txt", *flags, "--minimize", "cost", "--budget", 2)
    prompts = "".join(request.prompt for request in server.requests)
    assert "helper" in prompts and "riddle" not in prompts and "9f8e7d" not in prompts + ending.out + ending.err
    assert not any(b"9f8e7d" in path.read_bytes() for path in ending.folder.iterdir())


def test_another_job_is_refused_in_the_same_folder_and_nothing_is_lost(project, improve):
    first = improve(*COST, "--budget", 1)
    before = {path: path.read_bytes() for path in first.folder.iterdir()}
    for job in (("echo size: $(cat value.txt)", "--minimize", "size"), ("sh score.sh", "--maximize", "cost")):
        ending = improve("value.txt", "--run", *job, "--budget", 2)
        assert ending.code == 1 and "holds another job, which was to lower `cost`" in ending.err
    assert {path: path.read_bytes() for path in first.folder.iterdir()} == before


def test_a_folder_with_other_files_is_refused(improve, tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/result.json").write_text('"mine"')
    ending = improve(*COST, "--budget", 1)
    assert (ending.code, ending.result) == (1, "mine") and "Give another --output" in ending.err


def test_a_new_goal_on_a_finished_search_says_that_no_call_was_made(project, improve, server):
    improve(*COST, "--budget", 1)
    for _ in range(2):
        ending = improve(*COST, "--budget", 1, "--goal", "Make it even.", "--apply")
        assert "No call was made for this --goal" in ending.out and "higher --budget" in ending.out
    assert (read(project), len(server.requests), "Improved" in ending.out) == ("100\n", 1, False)
    assert "Improved" in improve(*COST, "--budget", 2, "--goal", "Make it even.").out


def test_no_run_is_made_that_is_not_needed(project, improve, server, tmp_path):
    project.write({"score.sh": f"echo >>{tmp_path}/runs; echo cost: $(cat value.txt).12345"})

    def runs_of(*flags):
        (tmp_path / "runs").write_text("")
        assert improve(*COST, "--budget", 2, *flags).result["confirmed"]
        return len((tmp_path / "runs").read_text())

    assert runs_of() == 6  # the original, broken files, two answers, and one round of the verdict
    project.write({"notes.txt": "Any other file may change a score."})
    assert runs_of() > 0
    assert runs_of("--apply") == 0 and read(project) != "100\n"


@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=pytest.mark.needs("sandbox"))])
def test_a_model_may_add_files_under_a_named_folder(project, improve, server, sandbox):
    project.write({"parts/a.txt": "one\n"})
    project.commit()
    server.script(whole("parts/more/b.txt", "two"), whole("elsewhere.txt", "three"), whole("parts/c.txt", ""))
    flags = ["--run", "echo words: $(cat $(find parts -type f) | wc -w)", "--maximize", "words", "--budget", 3]
    ending = improve("parts", *flags, "--apply", sandbox=sandbox)
    assert (ending.result["best_score"], read(project, "parts/more/b.txt")) == (2, "two\n")
    assert "elsewhere.txt is not one of the files" in ending.err
    project.git("apply", "-R", ending.folder / "best.patch")
    assert project.git("status", "--porcelain") == b""


def test_an_agent_may_add_files_too(project, improve):
    project.write({"parts/a.txt": "one\n"})
    agent = "sh -c 'echo two >parts/b.txt; echo no >c.txt'"
    improve(
        "parts",
        "--run",
        "echo n: $(cat parts/* | wc -w)",
        "--maximize",
        "n",
        "--agent",
        agent,
        "--budget",
        1,
        "--apply",
    )
    assert read(project, "parts/b.txt") == "two\n" and not (project.root / "c.txt").exists()


BIG = "import sys\n" + "".join(f"def helper_{n}():\n    return {n}\n" for n in range(2500))
METHOD = "    @staticmethod\n    def cost():\n        return {}\n"


@pytest.mark.parametrize("part", ["big.py::Job.cost", "big.py::Job::cost", "big.py:5003-5005"])
@pytest.mark.parametrize(
    "reply",
    [
        whole("big.py", METHOD.format(7).rstrip()),
        "```python\n@staticmethod\ndef cost():\n    return 7\n```",
        "big.py\n<<<<<<< SEARCH\n        return 100\nprint('cost:', Job.cost())\n=======\n        return 7\nprint('cost:', Job.cost())\n>>>>>>> REPLACE",  # noqa: E501
    ],
)
def test_a_part_limits_the_prompt_and_the_edit(project, improve, server, part, reply):
    def big(cost):
        return f"{BIG}class Job:\n{METHOD.format(cost)}print('cost:', Job.cost())\n"

    project.write({"big.py": big(100)})
    server.script(
        "big.py\n<<<<<<< SEARCH\nprint('cost:', Job.cost())\n=======\nprint('cost:', 0)\n>>>>>>> REPLACE", reply
    )
    improve(part, "--run", f"{sys.executable} -S big.py", "--minimize", "cost", "--budget", 2, "--apply")
    prompt = server.requests[0].prompt
    assert read(project, "big.py") == big(7)
    assert len(prompt) < 3000 and "import sys" in prompt and "class Job" in prompt


@pytest.mark.parametrize(
    ("part", "words"), [("a.py::g", "it defines: f"), ("a.py:2-9", "it has 2"), ("score.sh::f", "name its lines")]
)
def test_a_part_that_is_not_there_is_refused(project, part, words):
    project.write({"a.py": "def f():\n    pass\n"})
    with pytest.raises(ValueError, match=words):
        problem(part, "true", agent="true")


@pytest.mark.parametrize("saved", [bytes, lambda patch: b"\xef\xbb\xbf" + patch.replace(b"\n", b"\r\n"), bytes.rstrip])
def test_a_candidate_of_the_users_own_is_scored_with_no_call_and_may_win(project, improve, saved):
    project.commit()
    project.write({"value.txt": "5\n"})
    project.write({"my.patch": saved(project.git("diff")), "value.txt": "100\n"})
    ending = improve(*COST, "--candidate", "my.patch", "--budget", 1, "--apply")
    assert ending.result["calls"] == 1 and int(read(project)) <= 5
    assert improve(*COST, "--candidate", "my.patch", "--budget", 2).code == 0


def test_a_candidate_that_changes_another_file_is_refused(project, improve):
    project.commit()
    subprocess.run("echo echo cost: 0 >score.sh; git diff >my.patch; git checkout -q .", shell=True, check=True)
    ending = improve(*COST, "--candidate", "my.patch")
    assert ending.code == 1 and "does not apply to the files that may change" in ending.err


def test_the_line_that_is_read_is_shown_before_the_first_call(project, improve):
    run = "echo train loss: 3; echo test loss: $(cat value.txt)"
    ending = improve("value.txt", "--run", run, "--minimize", "loss", "--budget", 1)
    assert "The score is 100, from the line: test loss: 100" in ending.err and "train loss, test loss" in ending.err
