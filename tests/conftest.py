import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

NEEDS = {
    "shared": (SHARED.is_dir, "the reference data in ../shared"),
    "browser": (lambda: shutil.which("chromium") and find_spec("playwright"), "chromium on PATH, and playwright"),
    "graphviz": (lambda: shutil.which("dot"), "Graphviz's dot on PATH"),
    "sandbox": (lambda: shutil.which("bwrap") and shutil.which("git"), "bubblewrap's bwrap and git on PATH"),
    "firefox": (
        lambda: shutil.which("firefox-esr") and shutil.which("geckodriver") and find_spec("selenium"),
        "firefox-esr, geckodriver and selenium",
    ),
    "node": (lambda: shutil.which("node"), "Node.js on PATH"),
    "model": (lambda: os.environ.get("TREEQUEST_MODEL"), "a chat model named by TREEQUEST_MODEL"),
}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for thing in marker.args:
            is_present, description = NEEDS[thing]
            if not is_present():
                pytest.skip(f"needs {description}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TREEQUEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data; mark the test `needs("shared")`."""
    return SHARED
