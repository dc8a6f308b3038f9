"""Where pictures go, and what `render` refuses."""

import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from vis.searches import grown, searched

import treequest as tq
from treequest.vis import build_snapshot, page_data

STATE = grown((-1, "a", 0.2), (0, "b", 0.7))


@pytest.mark.parametrize(
    ("given", "format", "written"),
    [
        ("tree", "html", "tree.html"),
        ("tree.html", "HTML", "tree.html"),
        ("tree.JSON", "json", "tree.JSON"),
        ("run.v1.5", "yaml", "run.v1.5.yaml"),
        ("new/folders/tree", "mermaid", "new/folders/tree.mermaid"),
        (os.fsdecode("木 tree".encode()), "markdown", os.fsdecode("木 tree.md".encode())),
    ],
)
def test_one_file_is_written_and_its_path_returned(tmp_path, given, format, written):
    assert tq.render(STATE, str(tmp_path / given), format=format) == tmp_path / written
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / written]


def test_a_folder_gets_a_new_file_each_time_even_within_one_tick_of_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr("treequest.vis.formats.datetime", Mock(now=lambda: datetime(2026, 1, 1)))
    paths = {tq.render(STATE, f"{tmp_path}/new/"), tq.render(STATE, tmp_path / "new")}
    assert paths == set((tmp_path / "new").glob("treequest_*.html"))
    assert len(paths) == 2


def test_a_failed_write_leaves_the_old_picture_and_nothing_else(tmp_path, monkeypatch):
    path = tq.render(STATE, tmp_path / "tree")
    before = path.read_bytes()

    def fill_the_disk(self, content):
        self.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        tq.render(searched(3), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_link_and_a_pipe_are_written_through_and_not_replaced(tmp_path):
    link, pipe = tmp_path / "link.md", tmp_path / "pipe.md"
    link.symlink_to(tmp_path / "target")
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        tq.render(STATE, link)
        tq.render(STATE, pipe)
        assert link.is_symlink() and pipe.is_fifo()
        assert reader.read() == (tmp_path / "target").read_bytes() != b""


def test_a_result_and_a_snapshot_draw_like_their_state(tmp_path):
    sources = [STATE, SimpleNamespace(state=STATE), build_snapshot(STATE)]
    assert len({tq.render(source, tmp_path, format="md").read_bytes() for source in sources}) == 1


@pytest.mark.parametrize("format", ["html", "json", "yaml", "md"])
def test_a_search_with_no_answer_yet_can_be_drawn(tmp_path, format):
    state, _ = tq.ABMCTSA().ask(tq.ABMCTSA().init_tree(), ["a"])
    assert "ROOT" in tq.render(state, tmp_path, format=format).read_text("utf-8").upper()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"format": "gif"}, ValueError, "format must be one of 'html', 'pdf'.*not 'gif'"),
        ({"indent": 2}, TypeError, "no option 'indent'; its options are theme"),
        ({"theme": "blue"}, ValueError, "theme must be one of 'light', 'dark', None, not 'blue'"),
        ({"format": "md", "theme": "x'}}%%"}, ValueError, "theme must be one of 'default'"),
        ({"format": "md", "max_nodes": 0}, ValueError, "max_nodes must be at least 1"),
        ({"color_map": "virdis"}, ValueError, "unknown color_map 'virdis'.*viridis"),
        ({"color_map": lambda score: "red;x"}, ValueError, "returned 'red;x' for the score 0.2"),
        ({"include_fields": ["scor"]}, ValueError, "names \\['scor'\\]"),
        ({"include_fields": "score"}, TypeError, "a list of names"),
        ({"state_formatter": "text"}, TypeError, "must be a function"),
        ({"annotations": ["note"]}, TypeError, "must be a dict"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        tq.render(STATE, tmp_path / "out" / "tree", **options)
    assert not list(tmp_path.iterdir())


def test_what_is_not_a_search_is_refused(tmp_path):
    with pytest.raises(TypeError, match="cannot draw a ABMCTSA; pass a search state"):
        tq.render(tq.ABMCTSA(), tmp_path)


def test_a_search_too_large_for_a_page_is_refused_with_a_remedy(tmp_path, monkeypatch):
    megabyte = "x" * 1_000_000
    heavy = grown(*[(-1, f"{number}{megabyte}", 0.5) for number in range(3)])
    monkeypatch.setattr(page_data, "MAX_CHARACTERS", 2_500_000)
    with pytest.raises(ValueError, match=r"holds 2,500,000 characters.*state_formatter"):
        tq.render(heavy, tmp_path)
    assert tq.render(heavy, tmp_path, state_formatter=lambda text: text[:10]).exists()
    monkeypatch.setattr(page_data, "MAX_NODES", 1)
    with pytest.raises(ValueError, match="this search has 2; use format"):
        tq.render(STATE, tmp_path)


def test_the_page_carries_the_licences_of_what_it_bundles(tmp_path):
    text = tq.render(STATE, tmp_path).read_text("utf-8")
    assert all(holder in text for holder in ("Mike Bostock", "Cynthia Brewer", "Kevin Decker", "Cure53"))


def test_the_page_and_json_need_no_extra(tmp_path):
    program = (
        "import sys; sys.modules.update(yaml=None, graphviz=None); import treequest as tq;"
        "state = tq.ABMCTSA().init_tree(); [tq.render(state, 'x', format=f) for f in ('html', 'json', 'md', 'yaml')]"
    )
    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x.html", "x.json", "x.md"]
    assert 'pip install ".[vis]"' in ran.stderr


def test_the_suffix_sets_the_format_unless_one_is_given(tmp_path):
    assert tq.render(searched(3), tmp_path / "tree.JSON").read_text(encoding="utf-8").startswith("{")
    assert tq.render(searched(3), tmp_path / "tree.json", format="html").name == "tree.json.html"


def test_matplotlibs_colour_maps_work_too(tmp_path):
    assert "#800000" in tq.render(searched(3), tmp_path / "tree.md", color_map="jet").read_text(encoding="utf-8")
