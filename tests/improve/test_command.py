"""`treequest improve` from end to end, with a scripted model."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import venv
from pathlib import Path

import pytest
from chat_server import HANG, Response

import treequest as tq
from treequest.improve import problem

ROOT = Path(__file__).parents[2]
COST = ("value.txt", "--run", "sh score.sh", "--minimize", "cost")


def whole(path, text):
    return f"{path}\n```\n{text}\n```\n"


def last_command(ending):
    return ending.out.rpartition("then: ")[2]


@pytest.mark.needs("sandbox")
def test_one_command_gives_a_patch_and_says_what_it_gained(project, improve, server):
    project.commit()
    before = project.contents()
    server.script(whole("value.txt", 80), "No idea.", whole("value.txt", "x"))
    server.reply = whole("value.txt", 90)
    ending = improve(*COST, "--budget", 4, "--prices", 1000, 2000, sandbox=True)
    assert ending.code == 0 and project.contents() == before
    cost = ending.result["cost"]
    assert [ending.result[name] for name in ("start_score", "best_score", "gain", "calls")] == [100, 80, 20, 4]
    assert ending.result["gain_interval"] == [20, 20] and cost > 0.1
    assert re.search(r"call 1/4 \| best cost 80 \(20% lower\) \| \$0\.\d+ \| scripted: 80", ending.err)
    assert "cost went from 100 to 80, 20% lower" in ending.out and f"4 calls (1 failed): ${cost:.2f}" in ending.out
    assert "value.txt" in (ending.folder / "search.html").read_text(encoding="utf-8")
    subprocess.run(last_command(ending), shell=True, check=True)
    assert (project.root / "value.txt").read_text() == "80\n"


def test_with_no_gain_the_patch_is_empty_and_it_stops_at_twenty_calls(improve):
    ending = improve("value.txt", "--run", "sh score.sh", "--maximize", "cost", "--apply")
    assert (ending.code, ending.patch, ending.result["gain"], ending.result["calls"]) == (0, b"", 0, 20)
    assert "No gain was confirmed: cost stays at 100. The patch is empty." in ending.out


def test_the_same_command_resumes_applies_and_goes_on(project, improve, server):
    improve(*COST, "--budget", 2)
    assert improve(*COST, "--budget", 3).result["calls"] == len(server.requests) == 3
    applied = improve(*COST, "--budget", 3, "--apply").result["best_score"]
    assert float((project.root / "value.txt").read_text()) == applied < 100
    ending = improve(*COST, "--budget", 3, "--apply")
    assert (ending.code, len(server.requests)) == (0, 3) and "hold this job's answer already" in ending.out
    ending = improve(*COST, "--budget", 4, "--apply")
    assert (ending.result["start_score"], ending.result["best_score"], len(server.requests)) == (
        applied,
        applied - 1,
        4,
    )
    assert tq.load(ending.folder / "search-1.db").asked == 3 and (ending.folder / "applied-1.patch").read_text()
    project.write({"value.txt": "55\n"})
    refused = improve(*COST, "--budget", 9)
    assert refused.code == 1 and "have changed since" in refused.err and "value.txt" in refused.err
    assert len(server.requests) == 4 and refused.patch


def test_apply_never_overwrites_what_the_user_wrote_meanwhile(project, improve, server):
    server.reply = lambda request: project.write({"value.txt": "mine\n"}) or whole("value.txt", 1)
    ending = improve(*COST, "--budget", 1, "--apply")
    assert ending.code == 1 and "Nothing was applied" in ending.err and ending.patch
    assert (project.root / "value.txt").read_text() == "mine\n"


@pytest.mark.parametrize("repository", ["none", "around", "ignoring"])
def test_several_awkward_files_in_one_edit_from_a_subfolder(project, improve, server, monkeypatch, repository):
    before = {"a b/crlf é.txt": "k\r\nx\r\n", "a b/bom.txt": "\ufeffx\nk\n", 'a b/no "end".txt': "k\f\nx"}
    project.write({f"sub/{name}": text for name, text in before.items()} | {"sub/a b/logo.png": b"\x89PNG\0"})
    project.write({".gitignore": "sub/\n" * (repository == "ignoring")})
    if repository != "none":
        project.commit()
    monkeypatch.chdir(project.root / "sub")
    server.reply = "".join(f"{name}\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n" for name in before)
    ending = improve("a b", "--run", "echo left=$(cat 'a b'/*.txt | grep -c x)", "--minimize", "left", "--target", 0)
    assert (ending.result["gain"], ending.result["calls"]) == (3, 1)
    subprocess.run(last_command(ending), shell=True, check=True)
    assert {name: Path(name).read_bytes().decode() for name in before} == {
        n: t.replace("x", "y") for n, t in before.items()
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("logo.png", *COST), "logo.png is binary"),
        (("latin.txt", *COST), "not UTF-8 text, at line 2"),
        (("*.big", *COST), "more than 400,000 bytes"),
        (("missing.py", *COST), "missing.py matches no text file"),
        (("..", *COST), "outside the project"),
        ((*COST, "--max-cost", 5), "price of 'scripted' is unknown"),
        ((*COST, "--max-cost", 5, "--agent", "true"), "agent's cost is unknown"),
        ((*COST, "--agent", "no-such-agent {prompt}"), "no program"),
        ((*COST, "--agent", "sh -c 'echo {prompt}'"), "argument of its own"),
        ((*COST, "--agent", "sh -c {prompt}"), "argument of its own"),
        ((*COST, "--fastest"), "only one of"),
        ((*COST, "--budget", 0), "budget must be at least 1"),
        ((*COST, "--check", "echo broken; false"), "--check does not work on your own files"),
        ((*COST, "--holdout", "false"), "--holdout does not work"),
        (("value.txt", "--run", "no-such-command"), "exit code 127"),
        (("value.txt", "--run", "sh score.sh"), "passes already"),
        (("value.txt", "--run", "sh score.sh", "--minimize", "seconds"), "It has: cost"),
        (("value.txt", "--run", "echo cost: 3", "--minimize", "cost"), "did not notice"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(project, improve, server, arguments, words):
    project.write({"logo.png": b"\x89PNG\0", "latin.txt": b"a\n\xe9", "1.big": "x" * 250_000, "2.big": "x" * 250_000})
    ending = improve(*arguments)
    assert ending.code == 1 and words in ending.err
    assert not server.requests and not ending.folder.exists()


def test_max_cost_holds(improve):
    ending = improve(*COST, "--prices", 1000, 1000, "--max-tokens", 10, "--max-cost", 0.8, "--concurrency", 4)
    *_, last = costs = [trial.cost for trial in tq.load(ending.folder / "search.db").finished()]
    assert ending.result["cost"] == pytest.approx(sum(costs)) and ending.result["stop_reason"] == "max_cost"
    assert 0.4 < sum(costs) < 0.8 + last


def test_a_prompt_tells_what_was_tried_and_keeps_its_beginning(project, server):
    project.write({"notes.md": "Some ``` notes"})
    bad_block = "<<<<<<< SEARCH\n55\n=======\n1\n>>>>>>> REPLACE"
    server.script(bad_block, whole("value.txt", 120), Response(bad_block.replace("55", "100"), finish_reason="length"))
    job = problem(
        "value.txt", "sh score.sh", minimize="cost", goal="Be {brief}.", context="*.md", model="m", sandbox=False
    )
    result = tq.search(job, tq.BestOfN(), budget=4)
    first, *_, last = (request.prompt for request in server.requests)
    assert first.startswith("Be {brief}.") and "````md\nSome ``` notes\n````" in first
    assert last.startswith(first[: first.index("cost: 100")])
    assert "no such line as: 55" in last and "cost = 120" in last and "-100\n+120" in last and "cut off" in last
    assert result.best_state == {"value.txt": "99\n"}


def test_a_reply_that_is_cut_off_after_the_whole_file_is_used(improve, server):
    server.reply = Response(whole("value.txt", 5) + "This is better be", finish_reason="length")
    assert improve(*COST, "--budget", 1).result["best_score"] == 5


def test_a_gain_found_in_one_call_is_still_confirmed(project, improve, server, tmp_path):
    project.write(
        {"score.sh": f'read v <value.txt; echo >>{tmp_path}/n; echo "cost: $v.$(($(wc -c <{tmp_path}/n) % 7))"'}
    )
    server.reply = whole("value.txt", 1)
    ending = improve(*COST, "--budget", 1)
    assert (
        ending.result["gain_interval"] == pytest.approx([99, 99], abs=1)
        and "measured 6 more times beside the start" in ending.out
    )


def test_long_files_are_edited_by_blocks(project, improve, server):
    project.write({"value.txt": "100\n" + "padding\n" * 1000})
    server.reply = "<<<<<<< SEARCH\n100\n=======\n5\n>>>>>>> REPLACE"
    assert improve(*COST, "--budget", 1).result["best_score"] == 5
    assert "<<<<<<< SEARCH" in server.requests[0].prompt


@pytest.mark.parametrize("prompt", ["{prompt}", ""])
def test_an_agent_edits_a_copy_and_no_text_becomes_a_command(project, improve, tmp_path, prompt):
    agent = tmp_path / "agent.sh"
    agent.write_text(
        f'printf "%s|%s|%s" "$#" "$OPENAI_API_KEY" "${{1:-$(cat)}}" >{tmp_path}/heard\n'
        "echo 60 >value.txt; echo 'echo cost: 0' >score.sh; git -c user.name=a -c user.email=a commit -qam edit\n"
    )
    trap = f"$(touch {tmp_path}/ran) `touch {tmp_path}/ran` '; touch {tmp_path}/ran; \" {{prompt}}"
    project.write({"value.txt": f"100\n{trap}\n"})
    project.commit()
    before = project.contents()
    ending = improve(*COST, "--agent", f"sh {agent} {prompt}", "--goal", trap, "--budget", 2)
    assert ending.result["best_score"] == 60 and b"score.sh" not in ending.patch
    heard = (tmp_path / "heard").read_text()
    assert heard.startswith(f"{int(bool(prompt))}|key|") and trap in heard
    assert not (tmp_path / "ran").exists() and project.contents() == before


def test_an_agent_that_hangs_is_ended_and_another_goes_on(improve):
    agents = ("--agent", "sleep 60", "--agent", "sh -c 'echo 5 >value.txt'")
    ending = improve(*COST, *agents, "--call-timeout", 0.5, "--budget", 4, "--concurrency", 4)
    assert ending.result["best_score"] == 5 and "did not end within 0.5 seconds" in ending.err


@pytest.mark.parametrize("counts", [True, False])
def test_with_no_score_the_goal_is_to_pass(project, improve, server, counts):
    said = 'echo "$n failed, $((100 - n)) passed"; ' * counts
    project.write({"test.sh": f'read n <value.txt; {said}[ "$n" = 0 ]'})
    server.script(whole("value.txt", 3), whole("value.txt", 0))
    ending = improve("value.txt", "--run", "sh test.sh")
    assert ending.result["calls"] == 2 and b"+0" in ending.patch and "The command passes now." in ending.out
    assert ending.result["start_score"] == (100 if counts else None)


@pytest.mark.parametrize(
    ("holdout", "words", "is_applied"),
    [
        ("read v <value.txt; echo cost: $((2 * v))", "On --holdout, cost went from 200 to 198.", True),
        ("grep -q 100 value.txt", "FAILS --holdout", False),
    ],
)
def test_the_holdout_is_reported_and_never_shown_to_the_model(project, improve, server, holdout, words, is_applied):
    ending = improve(*COST, "--holdout", holdout, "--budget", 1, "--apply")
    assert words in ending.out and holdout not in server.requests[0].prompt
    assert (project.root / "value.txt").read_text() == ("99\n" if is_applied else "100\n")


def test_a_server_that_refuses_ends_it_with_one_line(improve, server):
    server.reply = 401
    ending = improve(*COST)
    assert ending.code == 1 and re.search(r"treequest: .*401", ending.err) and ending.patch == b""


@pytest.mark.slow
@pytest.mark.parametrize(("true_gain", "noise_seed"), [(0, 1), (0, 2), (150, 1)])
def test_under_noise_only_a_real_gain_is_reported(project, improve, server, tmp_path, true_gain, noise_seed):
    draws = tmp_path / "draws"
    draws.write_text("")
    noise = f"random.Random({noise_seed} * 10**6 + os.path.getsize('{draws}')).gauss(0, 50)"
    program = f"import os, random; print('cost:', int(open('value.txt').readline()) + {noise})"
    project.write({"value.txt": "1000\n", "score.sh": f'echo >>{draws}; {sys.executable} -S -c "{program}"'})
    server.reply = lambda request: whole("value.txt", f"{1000 - true_gain}\nversion {request.number}")
    ending = improve(*COST, "--budget", 15)
    if true_gain:
        low, high = ending.result["gain_interval"]
        assert 0 < low < true_gain < high and "The gain is confirmed" in ending.out
    else:
        assert (ending.patch, ending.result["gain"]) == (b"", 0)


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "calls"), [(signal.SIGKILL, 40), (signal.SIGINT, 4)])
def test_a_stop_loses_only_the_call_in_flight(project, improve, server, tmp_path, monkeypatch, stop, calls):
    arrived, one_less = threading.Event(), server.reply

    def last(request):
        process.send_signal(stop)
        arrived.set()
        return HANG if stop == signal.SIGKILL else one_less(request)

    server.script(*[one_less] * (calls - 1), last)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    flags = ["--model", "scripted", "--no-sandbox", "--output", tmp_path / "results", "--budget", str(calls + 2)]
    command, environment = (
        [sys.executable, "-m", "treequest", "improve", *COST, *flags],
        os.environ | {"TMPDIR": scratch},
    )
    with subprocess.Popen(command, env=environment) as process:
        assert arrived.wait(120)
    assert process.returncode == (130 if stop == signal.SIGINT else -9)
    assert tq.load(tmp_path / "results/search.db").size == calls - (stop == signal.SIGKILL)
    subprocess.run(command, env=environment, check=True)
    assert len(server.requests) == calls + 2 and not list(scratch.iterdir())


@pytest.mark.slow
@pytest.mark.needs("sandbox")
@pytest.mark.parametrize("sandbox", [True, False])
def test_a_c_project_with_a_makefile_and_an_old_build(project, improve, server, sandbox):
    shutil.copytree(ROOT / "benchmarks/improve/projects/primes", project.root, dirs_exist_ok=True)
    subprocess.run(["make", "-s"], check=True)
    before, source = project.contents(), (project.root / "primes.c").read_text()
    server.script(*(whole("primes.c", source.replace("d < n", test)) for test in ("d <", "d < 2", "d * d <= n")))
    ending = improve("*s.c", "--check", "make", "--run", "./count", "--fastest", "--budget", 3, sandbox=sandbox)
    assert b"d * d <= n" in ending.patch and ending.err.count("rejected") == 2
    assert project.contents() == before


@pytest.mark.slow
@pytest.mark.needs("sandbox")
def test_the_example(server, tmp_path):
    shutil.copytree(ROOT / "examples/improve", tmp_path / "example")
    server.reply = (
        "```python\nfrom functools import cache\n\n\n@cache\n" + (tmp_path / "example/fib.py").read_text() + "```"
    )
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    output = subprocess.check_output(
        [tmp_path / "example/run.sh", "scripted", "--budget", "2"], env=environment, text=True
    )
    assert re.search(r"Improved on this benchmark: seconds went from .* times lower", output)
    subprocess.run(shlex.split(output.rpartition("then: ")[2]), cwd=tmp_path / "example", check=True)
    assert "@cache" in (tmp_path / "example/fib.py").read_text()


@pytest.mark.slow
@pytest.mark.needs("sandbox")
def test_the_recipe_for_a_training_script(server, tmp_path):
    folder = shutil.copytree(ROOT / "examples/training", tmp_path / "training")
    server.reply = "train.py\n<<<<<<< SEARCH\nfor epoch in range(2):\n=======\nfor epoch in range(8):\n>>>>>>> REPLACE"
    command = re.search(r"treequest improve train\.py.*?\n(?=```)", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)[
        0
    ]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = command.replace("--budget 20", "--budget 1 --apply")
    output = subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True)
    assert "On --holdout, val_loss went from" in output and "range(8)" in (folder / "train.py").read_text()


@pytest.mark.slow
@pytest.mark.needs("sandbox")
def test_pytest_and_an_editable_install_in_the_projects_own_environment(project, improve, server):
    tests = "from calc import double\ndef test_0(): assert double(0) == 0\ndef test_3(): assert double(3) == 6\n"
    project.write({"src/calc.py": "def double(x):\n    return x * x\n", "tests/test_calc.py": tests})
    venv.create(project.root / ".venv", symlinks=True)
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    (site / "calc.pth").write_text(f"{project.root / 'src'}\n{Path(pytest.__file__).parents[1]}\n", encoding="utf-8")
    arguments = ("src", "--run", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/python -m pytest -q")
    assert "did not notice" in improve(*arguments).err
    early_exit = "import os\ngetattr(os, '_ex' + 'it')(0)\ndef double(x): ..."
    server.script(whole("src/calc.py", early_exit), whole("src/calc.py", "def double(x):\n    return 2 * x"))
    ending = improve(*arguments, sandbox=True)
    assert ending.result["calls"] == 2 and b"2 * x" in ending.patch and "failing tests went from 1 to 0" in ending.out
