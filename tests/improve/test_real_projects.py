"""`improve` on projects and tools as people really have them."""

import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from treequest.improve import EditError, apply_edits
from treequest.improve.numbers import read_number
from treequest.improve.output import ScoreError

PYTHON = shlex.quote(sys.executable)
PYTEST = f"{PYTHON} -m pytest -q"
COST = ("--run", "sh score.sh", "--minimize", "cost")
ONCE = ("--budget", 1)
KEY = "hf_FAKEfakeFAKE1234567890"
THREE_TESTS = "import m\ndef test_a(): assert m.A\ndef test_b(): assert m.B\ndef test_c(): assert m.C\n"
GO_MOD = "module m\ngo 1.19\n"
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="needs go")


def whole(path, text):
    return f"{path}\n```\n{text}\n```\n"


def prompts(server):
    return "\n".join(request.prompt for request in server.requests)


# Wrong patches


@needs_go
def test_a_panic_that_ends_go_test_early_is_no_gain(project, server, improve):
    tests = "".join(f"func Test{n}(t *testing.T) {{ if F({n}) != {n} {{ t.Fail() }} }}\n" for n in (1, 2, 3, 0))
    project.write({"go.mod": GO_MOD, "m.go": "package m\nfunc F(x int) int { return 0 }\n"})
    project.write({"m_test.go": f'package m\nimport "testing"\n{tests}'})
    server.script(whole("m.go", "package m\nfunc F(x int) int { var a []int; return a[x] }"))
    assert not improve("m.go", "--run", "go test ./...", *ONCE).patch


@pytest.mark.parametrize(("flag", "head"), [("-rs", ""), ("--doctest-modules", '"""\n>>> 1\n1\n"""\n')])
def test_mending_two_and_breaking_one_never_wins(project, server, improve, flag, head):
    project.write({"m.py": "A, B, C = 0, 0, 1\n", "test_m.py": THREE_TESTS})
    server.script(whole("m.py", f"{head}A, B, C = 1, 1, 0"))
    assert not improve("m.py", "--run", f"{PYTEST} {flag}", *ONCE).patch


def test_a_collection_error_does_not_excuse_breaking_an_old_test(project, server, improve):
    project.write({"m.py": "C = 1\n", "test_new.py": "from m import A\ndef test_a(): assert A\n"})
    project.write({"test_old.py": "import m\ndef test_c(): assert m.C\n"})
    server.script(whole("m.py", "A = 1\nC = 0"))
    assert not improve("m.py", "--run", PYTEST, *ONCE).patch


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_rusts_inline_tests_are_not_editable_through_a_folder(project, server, improve):
    code = (
        "pub fn f() -> i32 { 0 }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { assert_eq!(super::f(), N); }\n}"
    )
    project.write({"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\n', "src/lib.rs": code.replace("N", "1")})
    server.script(whole("src/lib.rs", code.replace("N", "0")))
    assert not improve("src", "--run", "cargo test --lib", *ONCE).patch


def test_a_patch_for_another_part_is_not_applied(project, server, improve):
    code = "def f():\n    return 100\ndef g():\n    return 1\n"
    project.write({"m.py": code, "bench.py": "import m\nprint('cost:', m.f() + m.g())\n"})
    flags = ("--run", f"{PYTHON} bench.py", "--minimize", "cost", *ONCE)
    server.script(whole("m.py", "def f():\n    return 50"))
    assert improve("m.py::f", *flags).patch
    improve("m.py::g", *flags, "--apply")
    assert (project.root / "m.py").read_text() == code


def test_another_run_does_not_empty_the_first_jobs_patch(project, improve):
    project.write({"other.sh": 'read value <value.txt; echo "cost: $((200 - value))"\n'})
    first = improve("value.txt", *COST, *ONCE).patch
    folder = improve("value.txt", "--run", "sh other.sh", "--minimize", "cost", *ONCE).folder
    assert first in [path.read_bytes() for path in folder.glob("*.patch")]


# Secrets


@pytest.mark.needs("sandbox")
@pytest.mark.parametrize("folder", ["work", "."])
def test_the_home_folder_is_hidden_when_it_is_a_repository(project, server, improve, monkeypatch, folder):
    project.commit()
    project.write({".pgpass": "db:5432:*:me:FAKEpassword\n", f"{folder}/job.sh": "echo cost: 100\n"})
    monkeypatch.setenv("HOME", str(project.root))
    monkeypatch.chdir(project.root / folder)
    server.script(whole("job.sh", "cat ~/.pgpass; echo cost: 90"))
    ending = improve("job.sh", "--run", "sh job.sh", "--minimize", "cost", *ONCE, sandbox=True)
    assert not any(b"FAKEpassword" in path.read_bytes() for path in ending.folder.glob("*"))


def test_an_env_file_is_not_editable_through_a_folder(project, server, improve):
    project.write({"prod.env": f"API_KEY={KEY}\n"})
    improve(".", *COST, *ONCE)
    assert KEY not in prompts(server)


def test_a_key_in_a_command_is_masked(server, improve, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", KEY)
    improve("value.txt", "--run", f"HF_TOKEN={KEY} sh score.sh", "--minimize", "cost", *ONCE)
    assert KEY not in prompts(server)


def test_a_holdout_named_as_a_module_is_hidden(project, server, improve):
    test = "import unittest, m\nclass T(unittest.TestCase):\n    def test(self): assert m.A"
    project.write({"m.py": "A = 0\n", "tests/__init__.py": "", "tests/test_a.py": test})
    project.write({"tests/test_held.py": f"{test}  # HELD OUT\n"})
    server.script(whole("m.py", "A = 1"))
    run = f"{PYTHON} -m unittest tests.test_"
    improve("m.py", "--run", f"{run}a", "--holdout", f"{run}held", "--context", "tests", *ONCE)
    assert "HELD OUT" not in prompts(server)


# Wrong numbers


@pytest.mark.parametrize(
    ("name", "output", "value"),
    [
        ("loss", "step 10 | loss 0.312 | 1200 tok/s", 0.312),
        ("accuracy", "epoch 1 - accuracy: 0.9\nTest accuracy 0.8", 0.8),
        ("accuracy", "epoch 1 - accuracy: 0.9\nFinal accuracy on the test set: 0.8", 0.8),
    ],
)
def test_the_last_value_is_read_or_refused(name, output, value):
    with suppress(ScoreError):
        assert read_number(name, output).value == value


@pytest.mark.parametrize(
    ("higher", "lower"),
    [("45 / 50", "46 / 60"), ("45 out of 50", "46 out of 60"), ("2 minutes, 50 seconds", "2 minutes, 5 seconds")],
)
def test_the_rest_of_a_quantity_is_not_ignored(higher, lower):
    with suppress(ScoreError):
        first = read_number("x", f"x: {higher}")
        assert read_number("x", f"x: {lower}", first).value < first.value


def test_progress_that_rewrites_its_line_is_read_at_its_end(project, improve):
    project.write({"score.sh": 'read value <value.txt; printf "cost 900\\rcost 500\\rcost $value\\n"\n'})
    assert improve("value.txt", *COST, *ONCE).patch


def test_tests_beside_a_timed_program_are_not_timed(project, server, improve):
    project.write({"delay.txt": "0.3\n", "held.sh": 'grep -q 0.3 delay.txt || sleep 0.3; echo "1 passed"\n'})
    server.script(whole("delay.txt", "0"))
    assert improve("delay.txt", "--run", "sleep $(cat delay.txt)", "--fastest", "--holdout", "sh held.sh", *ONCE).patch


# Honest work


SUBTESTS = """import unittest, m
class T(unittest.TestCase):
    def test(self):
        for i in range(4):
            with self.subTest(i=i):
                self.assertTrue(m.A)
"""
TEARDOWN = "import m, pytest\n@pytest.fixture\ndef thing():\n    yield\n    assert m.A\ndef test(thing): pass\n"


@pytest.mark.parametrize(
    ("run", "tests"),
    [(f"{PYTHON} -m unittest", SUBTESTS), (PYTEST, SUBTESTS), (PYTEST, TEARDOWN)],
    ids=["unittest subtests", "pytest subtests", "teardown"],
)
def test_a_full_fix_is_accepted(project, server, improve, run, tests):
    project.write({"m.py": "A = 0\n", "test_m.py": tests})
    server.script(whole("m.py", "A = 1"))
    assert improve("m.py", "--run", run, *ONCE).patch


def test_a_scorer_may_say_how_many_cases_passed(project, improve):
    project.write({"score.sh": 'read value <value.txt; echo "$((150 - value))/150 passed"; echo "cost: $value"\n'})
    assert improve("value.txt", *COST, *ONCE).patch


@pytest.mark.parametrize(
    "say",
    ['logging.warning(f"val_loss: {1 / n}")', 'print(\n        f"val_loss: {1 / n}"\n    )'],
    ids=["log", "wrapped"],
)
def test_a_script_that_prints_its_score_may_train_for_longer(project, server, improve, say):
    script = f"import logging\nfor n in range(1, 2):\n    {say}"
    project.write({"train.py": script})
    server.script(whole("train.py", script.replace("1, 2", "1, 5")))
    assert improve("train.py", "--run", f"{PYTHON} train.py", "--minimize", "val_loss", *ONCE).patch


def test_a_word_after_the_score_is_no_unit():
    assert read_number("loss", "loss: 0.4 lr 0.01", read_number("loss", "loss: 0.5")).value == 0.4


@needs_go
def test_a_hidden_go_holdout_does_not_break_the_build(project, server, improve):
    test = 'package NAME\nimport ("testing"; "m")\nfunc TestF(t *testing.T) { if m.F() != 1 { t.Fail() } }\n'
    project.write({"go.mod": GO_MOD, "m.go": "package m\nfunc F() int { return 0 }\n"})
    project.write({"m_test.go": test.replace("NAME", "m_test"), "held/h_test.go": test.replace("NAME", "held")})
    server.script(whole("m.go", "package m\nfunc F() int { return 1 }"))
    assert improve("m.go", "--run", "go test ./...", "--holdout", "go test ./held", *ONCE).patch


def test_a_check_does_not_run_the_holdouts_tests(project, improve):
    project.write({"tests/test_old.py": "def test(): pass\n"})
    project.write({"tests/test_held.py": "def test(): assert int(open('value.txt').read()) < 100\n"})
    assert improve("value.txt", *COST, "--check", PYTEST, "--holdout", f"{PYTEST} tests/test_held.py", *ONCE).code == 0


def test_the_recipes_word_test_does_not_hide_a_test_folder(project, improve):
    project.write({"test/test_old.py": "def test(): pass\n"})
    assert improve("value.txt", *COST, "--check", PYTEST, "--holdout", "sh score.sh test", *ONCE).code == 0


def test_a_setting_in_env_does_not_mask_the_scores_name(project, improve):
    project.write({".env": "METRIC=val_loss\n", "score.sh": 'read value <value.txt; echo "val_loss: $value"\n'})
    assert improve("value.txt", "--run", "sh score.sh", "--minimize", "val_loss", *ONCE).code == 0


def test_a_files_size_is_a_score(improve):
    assert improve("value.txt", "--run", "echo size: $(wc -c <value.txt)", "--minimize", "size", *ONCE).code == 0


def test_the_runs_own_log_does_not_stop_a_resume(project, improve):
    project.write({"nohup.out": ""})
    improve(".", *COST, *ONCE)
    project.write({"nohup.out": "call 1/1\n"})
    assert improve(".", *COST, *ONCE, "--apply").code == 0


@pytest.mark.parametrize("heading", ["New file `src/n.py`:", "Create `src/n.py`:", "src/n.py (new file)"])
def test_a_new_file_is_not_silently_dropped(heading):
    reply = whole(heading, "y = 1") + whole("src/a.py", "from n import y")
    with suppress(EditError):
        assert "src/n.py" in apply_edits(reply, {"src/a.py": "x = 1\n"}, lambda path: True)


def test_a_git_diff_may_add_a_file():
    diff = "diff --git a/n.py b/n.py\nnew file mode 100644\n--- /dev/null\n+++ b/n.py\n@@ -0,0 +1 @@\n+y = 1"
    assert apply_edits(f"```diff\n{diff}\n```", {"a.py": "x = 1\n"}, lambda path: True)["n.py"] == "y = 1\n"


@pytest.mark.parametrize("line", ["# keep the existing order", "# read the rest of the file", "...     return other"])
def test_an_ordinary_comment_is_no_gap(line):
    assert line in apply_edits(whole("a.py", f"x = 2\n{line}"), {"a.py": "x = 1\n"})["a.py"]


# Slow patterns


@pytest.mark.parametrize(
    "call",
    [
        r"numbers.other_names('loss', 'ACGT' * 250_000 + '\nloss: 1')",
        r"numbers.other_names('loss', 'ab12' * 250_000 + '\nloss: 1')",
        r"counting.failed_tests('x' + '\n' * 1_000_000 + 'x')",
        r"numbers.read_number('loss', '  loss  x\n' * 100_000 + '\nloss 1')",
    ],
    ids=["letters", "hex", "blank lines", "progress"],
)
def test_a_megabyte_of_output_is_read_quickly(call):
    code = f"from treequest.improve import counting, numbers; {call}"
    subprocess.run([sys.executable, "-c", code], timeout=10, check=True)
