"""Reading a model's edits: real replies, the forms that models write, and properties."""

import gzip
import json
import re
from contextlib import suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from treequest.improve import EditError, apply_edits
from treequest.llm.code import code_in

BLOCK = re.compile(r"^<<<<<<< SEARCH\n(.*?)^=======\n(.*?)^>>>>>>> REPLACE", re.DOTALL | re.MULTILINE)
A = "def f(x):\n    y = x + 1\n    return y\n"
B = "def g(x):\n    return 2 * x\n"
FILES = {"src/a.py": A, "src/b.py": B}
NEW_A = A.replace("+ 1", "+ 2")


def block(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def rows(shared, name):
    with gzip.open(shared / "data/edit_replies" / name) as lines:
        return [json.loads(line) for line in lines]


def matches_once(row):
    text = "\n" + row["before"] + "\n"
    for old, new in (blocks := BLOCK.findall(row["reply"])):
        if text.count("\n" + old) != 1:
            return False
        text = text.replace("\n" + old, "\n" + new)
    return bool(blocks)


@pytest.mark.needs("shared")
def test_real_replies_give_the_recorded_file_or_raise(shared):
    same, but_for_a_blank_line, recovered, raised = [], [], [], []
    for number, row in enumerate(rows(shared, "edits.jsonl.gz")):
        (path,) = row.get("files", ["program.py"])
        try:
            after = apply_edits(row["reply"], {path: row["before"]})[path]
        except EditError:
            assert not matches_once(row), number
            raised.append(number)
            continue
        assert [*filter(str.strip, after.split("\n"))] == [*filter(str.strip, row["after"].split("\n"))], number
        (recovered if not matches_once(row) else same if after == row["after"] else but_for_a_blank_line).append(number)
    # In these two the recorded file keeps a blank line that the reply's own block removes.
    assert but_for_a_blank_line == [22, 154]
    assert (len(same), recovered, len(raised)) == (299, [8, 49, 50], 11)


@pytest.mark.needs("shared")
def test_real_whole_files(shared):
    applied = 0
    for row in rows(shared, "whole_files.jsonl.gz"):
        reply, code = row["reply"], code_in(row["reply"])
        assert code.strip() in reply and "```" not in code
        assert "endmodule" in code or "endmodule" not in reply
        if reply.count("```") == 2:
            assert code.strip() == reply.split("```")[1].partition("\n")[2].strip()
        with suppress(EditError):
            after = apply_edits(reply, {"top.v": "module top_module();\nendmodule\n"})["top.v"]
            assert after.strip() == code.strip() and "module top_module" in after
            applied += 1
    assert applied >= 175


@pytest.mark.parametrize(
    "reply",
    [
        block("    y = x + 1\n", "    y = x + 2\n"),
        "src/a.py\n```python\n" + block("    y = x + 1\n", "    y = x + 2\n") + "```",
        "```python\nsrc/a.py\n" + block("    y = x + 1  \n", "    y = x + 2\n") + "```",
        "**a.py**\n" + block("y = x + 1\nreturn y\n", "y = x + 2\nreturn y\n"),
        block("\n        y = x + 1\n\n        return y\n", "\n        y = x + 2\n        return y\n"),
        block("x + 1\n", "x + 2\n").replace("\n", "\r\n"),
        block("    y = x + 1\n", "    y = x + 5\n") + block("    y = x + 5\n", "    y = x + 2\n"),
        f"src/a.py\n```python\n{NEW_A}```",
        f"### File: `./src/a.py`\n\n```\n{NEW_A}```\nRun it:\n```bash\npython src/a.py\n```",
        f"```python:src/a.py\n{NEW_A}```",
        f"```python\n# src/a.py\n{NEW_A}```",
        f"It was:\n```python\n{A}```\nNow: ```python\n{NEW_A}```\nUse it so:\n```python\nprint(f(1))\n```",
        f"<think>\n```python\ndef f(x): pass\n```\n</think>\n```python\n{NEW_A}```",
        "1. Change it:\n   ```python\n" + "".join(f"   {line}" for line in NEW_A.splitlines(True)) + "   ```",
        "```diff\n--- a/src/a.py\n+++ b/src/a.py\n@@ -9,9 +9,9 @@\n def f(x):\n-    y = x + 1\n+    y = x + 2\n```",
    ],
)
def test_the_ways_to_write_one_edit(reply):
    assert apply_edits(reply, FILES) == {"src/a.py": NEW_A, "src/b.py": B}


def test_several_files_in_one_reply():
    reply = f"src/a.py\n```python\n{NEW_A}```\nsrc/b.py\n```\n" + block("    return 2 * x\n", "    return x\n") + "```"
    assert apply_edits(reply, FILES) == {"src/a.py": NEW_A, "src/b.py": "def g(x):\n    return x\n"}


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("I would use a cache.", "no edit"),
        ("```python\nprint(f(1))\n```", "no edit"),
        (block("    y = x + 3\n", ""), "no such line as: y = x \\+ 3"),
        (block("(x):\n", "(z):\n") + block("x\n", "z\n"), "not in|places"),
        (block("x\n", "z\n"), "match 4 places"),
        (block("eturn y\n", "eturn 0\n"), "not in"),
        (block("", "import os\n"), "no SEARCH lines"),
        ("tests/test_a.py\n" + block("    return y\n", ""), "not one of the files"),
        (f"../src/a.py\n```\n{NEW_A}```", "not one of the files"),
        (f"/etc/a\n```\n{NEW_A}```", "not one of the files"),
        (f"```python\n# bench.py\n{NEW_A}```", "not one of the files"),
        ("src/b.py\n" + block("    return y\n", ""), "not in src/b.py"),
        ("<<<<<<< SEARCH\n    return y\n=======\n    ret", "no >>>>>>> REPLACE"),
        (block("    return y\n", "a\n=======\nb\n"), "exactly one ======="),
        ("src/a.py\n```python\ndef f(x):\n    y = ", "not closed"),
        ("src/a.py\n```python\ndef f(x):\n    # ... rest of the code unchanged\n```", "left out"),
        (block("    return y\n", "    # ... existing code ...\n"), "left out"),
        ("src/a.py\n```python\n    y = x + 2\n```", "lacks f"),
        (f"```python\n{NEW_A}```\nOr:\n```python\n{A.replace('1', '3')}```", "2 code blocks"),
        (f"```python\n{NEW_A}{B}```", "could be src/a.py or src/b.py"),
    ],
)
def test_what_could_make_a_wrong_file_raises(reply, words):
    with pytest.raises(EditError, match=words):
        apply_edits(reply, FILES)


def test_one_function_is_not_taken_for_the_whole_file():
    for intro in ("a.py\n", "Here is the new f:\n"):
        with pytest.raises(EditError, match="lacks g"):
            apply_edits(f"{intro}```python\n{NEW_A}```", {"a.py": A + "\n\n" + B})


def test_a_path_above_a_block_chooses_between_equal_files():
    files = {"a.txt": "1\n2\n", "b.txt": "1\n2\n"}
    assert apply_edits("b.txt\n" + block("1\n", "3\n") + block("2\n", "4\n"), files) == files | {"b.txt": "3\n4\n"}
    with pytest.raises(EditError, match="2 places"):
        apply_edits(block("1\n", "3\n"), files)


def test_spaces_become_the_tabs_of_the_file():
    after = apply_edits(block("all:\n    cc a.c\n", "all:\n    cc -O2 a.c\n"), {"Makefile": "all:\n\tcc a.c\n"})
    assert after == {"Makefile": "all:\n\tcc -O2 a.c\n"}


def test_a_file_that_holds_code_blocks():
    files, new = {"my notes é.md": "Old\n"}, "Title\n=====\n```sh\nls\n```\nEnd\n"
    assert apply_edits(f"my notes é.md\n```md\n{new}```", files) == {"my notes é.md": new}
    assert apply_edits(block("Old\n", new), files) == {"my notes é.md": new}
    with pytest.raises(EditError, match="four backticks"):
        apply_edits("my notes é.md\n```\nTitle\n```\nls\n```\nEnd\n```", files)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("Here:\n```python\nx = 1\n```\nDone.", "x = 1\n"),
        ("x = 1", "x = 1\n"),
        ("x = 1\n```", "x = 1\n"),
        ("```py\r\n    x = 1\r\n```", "    x = 1\n"),
        ("```python\nx = 1\ny = 2\n```\n```\n3\n```", "x = 1\ny = 2\n"),
        ("```python\nx = 1\ny =", "x = 1\ny =\n"),
        ("", ""),
    ],
)
def test_code_in(reply, code):
    assert code_in(reply) == code


@pytest.mark.parametrize(
    ("language", "code", "example"),
    [
        ("python", "def f(n):\n    return n", "result = f(123456789)\nother = f(987654321)  # the same"),
        ("python", "def f(n):\n    return n", "def main():\n    for n in range(10):\n        print(f(n))\n\nmain()"),
        ("python", "class A:\n    pass", "def test_a():\n    assert isinstance(A(), A)"),
        ("python", "f = lambda n: n", "print(f(1))  # 1\nprint(f(2))  # 2"),
        ("js", "const f = (n) => n;", "function show() {\n  console.log(f(1), f(2));\n}"),
        ("c", "int f(int n) {\n  return n;\n}", 'int main(void) {\n  printf("%d", f(1));\n  return 0;\n}'),
        ("verilog", "module top();\nendmodule", 'module tb;\n  top dut();\n  initial $display("ok");\nendmodule'),
    ],
)
def test_code_in_passes_over_a_longer_example_and_its_output(language, code, example):
    reply = f"Here:\n```{language}\n{code}\n```\nUse it so:\n```{language}\n{example}\n```\n```\n{'1 ' * 99}\n```"
    assert code_in(reply) == f"{code}\n"


@pytest.mark.parametrize(
    ("earlier", "code"),
    [
        ("def f(n):\n    pass", "def f(n):\n    return n\n\nprint(f(1))"),
        ("class Node:\n    pass", "def first():\n    return Node()"),
        ("pip install numpy scipy matplotlib", "def f(n):\n    return n"),
    ],
)
def test_code_in_takes_a_later_block_that_is_the_answer(earlier, code):
    assert code_in(f"```\n{earlier}\n```\nAnd now:\n```\n{code}\n```") == f"{code}\n"


LINES = st.lists(st.sampled_from(["a = 1", "b = 2", "  c", "  a = 1", "", "é\f\u2028", "{x}\\1", "d "]), max_size=8)


def text(lines, end="\n"):
    return "".join(line + end for line in lines)


@given(
    LINES, LINES, LINES, LINES, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]), st.booleans()
)
def test_a_block_changes_its_one_match_and_nothing_else(head, old, new, tail, end, bom, has_final_end):
    assume(any(old))
    lines = [*head, *old, *tail, "last"]

    def saved(lines):
        return bom + text(lines, end).removesuffix("" if has_final_end else end)

    files, reply = {"f.txt": saved(lines), "other.txt": "other\r\n"}, block(text(old), text(new))
    if sum(lines[at : at + len(old)] == old for at in range(len(lines))) == 1:
        assert apply_edits(reply, files) == files | {"f.txt": saved([*head, *new, *tail, "last"])}
    else:
        with pytest.raises(EditError, match="places"):
            apply_edits(reply, files)


@given(LINES, st.lists(st.sampled_from(["\n", "\r\n"]), min_size=9, max_size=9))
def test_a_file_written_back_unchanged_keeps_every_byte(lines, ends):
    lines = ["first", *lines]
    files = {"f.txt": "".join(map(str.__add__, lines, ends))}
    assert apply_edits(f"f.txt\n```\n{text(lines)}```", files) == files


@given(st.integers(0, 200))
def test_a_reply_that_is_cut_short_never_gives_part_of_an_edit(length):
    for reply in (f"src/a.py\n```python\n{NEW_A}```", block("    y = x + 1\n", "    y = x + 2\n")):
        with suppress(EditError):
            assert apply_edits(reply[:length], FILES) == FILES | {"src/a.py": NEW_A}


PIECES = [
    "<<<<<<< SEARCH",
    "=======",
    ">>>>>>> REPLACE",
    "```",
    "```diff",
    "src/a.py",
    "x.py",
    "@@",
    "-",
    *A.split("\n"),
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12))
@pytest.mark.slow
def test_any_reply_gives_the_same_paths_or_an_edit_error(pieces):
    files = dict(FILES)
    with suppress(EditError):
        after = apply_edits("\n".join(pieces), files)
        assert after.keys() == FILES.keys() and "<<<<<<<" not in "".join(after.values())
    assert files == FILES


def test_in_a_file_of_mixed_line_ends_a_changed_line_keeps_its_own():
    assert apply_edits(block("b\n", "B\n"), {"f.txt": "a\nb\r\nc\n"}) == {"f.txt": "a\nB\r\nc\n"}


@pytest.mark.parametrize("comment", ["# a.py\n", "# former_name.py\n"])
def test_a_files_own_first_comment_stays(comment):
    assert apply_edits(f"```python\n{comment}{NEW_A}```", {"a.py": comment + A}) == {"a.py": comment + NEW_A}


@pytest.mark.parametrize("fence", ["```\n{}```", "```diff\n{}```", "Here it is.\n{}"])
def test_a_reply_in_the_begin_patch_form_is_applied_as_a_patch(fence):
    patch = (
        "*** Begin Patch\n*** Update File: a.py\n@@ def f():\n-    return 1\n+    return 2\n"
        "*** Add File: b.py\n+x = 1\n*** End Patch\n"
    )
    files = apply_edits(fence.format(patch), {"a.py": "def f():\n    return 1\n"}, lambda path: path == "b.py")
    assert files == {"a.py": "def f():\n    return 2\n", "b.py": "x = 1\n"}


@pytest.mark.parametrize("heading", ["prompt.txt\n", ""])
@pytest.mark.parametrize(("inner", "end"), [("", "Be brief.\n"), ("", ""), ("json", "Be brief.\n")])
@pytest.mark.parametrize("outer", ["```", "````"])
def test_a_text_that_gains_a_code_block_is_taken_whole_or_refused(heading, inner, end, outer):
    text = f"Reply like this:\n```{inner}\n{{}}\n```\n{end}"
    try:
        assert apply_edits(f"{heading}{outer}\n{text}{outer}", {"prompt.txt": "Reply.\n"}) == {"prompt.txt": text}
    except EditError as error:
        assert "four backticks" in str(error) and (outer, inner) == ("```", "")


@pytest.mark.parametrize(
    "line",
    [
        "# ... rest of the file content ...",
        "# ... (keep existing code)",
        "// ... other cases",
        "# keep existing helpers",
    ],
)
def test_a_comment_in_place_of_code_is_refused_however_it_is_worded(line):
    with pytest.raises(EditError, match="left out"):
        apply_edits(f"a.py\n```\ndef f():\n    return 2\n{line}\n```", {"a.py": "def f():\n    return 1\nx = 1\n"})
