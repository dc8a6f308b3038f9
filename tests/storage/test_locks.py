"""One writer, any readers, and what a kill leaves behind."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from support import grow, shape

import treequest as tq
from treequest.storage import CheckpointError, Follower
from treequest.storage.writer import CheckpointWriter

A = tq.StandardMCTS()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out" / "run.db"


def test_asking_whether_a_file_is_live_never_locks_a_writer_out(path):
    follower, seen, done = Follower(path), set(), threading.Event()

    def ask():
        while not done.is_set():
            seen.add(follower.is_live)

    tq.save(grow(A, 1), path)
    thread = threading.Thread(target=ask)
    thread.start()
    try:
        for _ in range(30):
            with CheckpointWriter(path, False):
                assert follower.is_live
    finally:
        done.set()
        thread.join()
    assert not follower.is_live


@pytest.mark.skipif(sys.platform != "linux", reason="needs locks that belong to a handle")
def test_another_program_cannot_remove_the_log_of_a_writer_that_copied_its_folder(path, tmp_path):
    program = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT * FROM runs'); c.close()"
    with CheckpointWriter(path, False) as writer:
        writer.start_logging()
        writer.write({"": (state := grow(A, 3))})
        shutil.copytree(path.parent, tmp_path / "backup")
        subprocess.run([sys.executable, "-c", program, path], check=True)
        assert path.with_name("run.db-wal").exists()
    assert shape(tq.load(tmp_path / "backup" / "run.db")) == shape(state)


KILLED = """
import os, shutil, sqlite3, time, treequest as tq
from treequest.storage.writer import CheckpointWriter
algo = tq.StandardMCTS()
state = algo.init_tree()
with CheckpointWriter("run.db", False) as writer:
    writer.start_logging()
    reader = sqlite3.connect("run.db")
    for number in range(60):
        if number == 5:
            tq.storage.copy("run.db", "proper.db")
            reader.execute("PRAGMA wal_checkpoint").fetchall()
            shutil.copy("run.db", "raw.db")
        if number == 20:
            reader.execute("PRAGMA wal_checkpoint").fetchall()
        if number == 30:  # the rest stays in the log, as when results come faster than the disk flushes
            reader.execute("BEGIN").execute("SELECT * FROM runs").fetchall()
        state = algo.add(state, (os.urandom(2000).hex(), 0.5))
        writer.write({"": state})
    has_begun, says_so = os.pipe()
    if not (child := os.fork()):
        os.write(says_so, b"!")
        time.sleep(60)
        os._exit(0)
    os.read(has_begun, 1)
    open("child", "w").write(str(child))
    os._exit(9)
"""


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A folder as a kill left it, while a child that the writer forked lives on."""
    folder = tmp_path_factory.mktemp("killed")
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=folder).returncode == 9
    yield folder
    os.kill(int((folder / "child").read_text()), signal.SIGKILL)


def test_a_killed_writers_child_does_not_keep_its_lock(killed):
    assert not Follower(killed / "run.db").is_live
    with CheckpointWriter(killed / "run.db", False) as writer:
        assert writer.read("").size == 60


def test_a_refusal_after_a_kill_leaves_the_file_and_its_log(killed, path):
    shutil.copytree(killed, path.parent)
    files = [path, path.with_name("run.db-wal")]
    before = [file.read_bytes() for file in files]
    with pytest.raises(CheckpointError, match="overwrite"):
        tq.save(grow(A, 1), path)
    assert [file.read_bytes() for file in files] == before
    assert tq.load(tq.save(tq.load(path), path)).size == 60
    assert not files[1].exists()


@pytest.mark.parametrize("backup", ["proper.db", "raw.db", "another", "format 1"])
def test_the_log_of_a_kill_does_not_damage_a_restored_copy(backup, killed, path, caplog):
    shutil.copytree(killed, path.parent)
    tq.save(grow(A, 7), path.with_name("another"))
    shutil.copy(Path(__file__).with_name("format-1.db"), path.with_name("format 1"))
    expected = tq.load(path.with_name(backup))
    shutil.copy(path.with_name(backup), path)
    assert repr(shape(tq.load(path))) == repr(shape(expected))
    later = A.add(expected, ("more", 1))
    assert repr(shape(tq.load(tq.save(later, path)))) == repr(shape(later))
    assert "run.db-wal-old" in caplog.text
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_kill_during_a_save_leaves_what_was_saved_before(path):
    program = """
import os, resource, signal, treequest as tq
state = tq.StandardMCTS().add(tq.load("run.db"), (os.urandom(3_000_000), 1))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
tq.save(state, "run.db")
"""
    tq.save(state := grow(A, 3), path)
    assert subprocess.run([sys.executable, "-c", program], cwd=path.parent).returncode == -signal.SIGXFSZ
    assert path.with_name("run.db-journal").exists()
    assert shape(tq.load(path)) == shape(state)
