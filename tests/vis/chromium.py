"""The system's Chromium, for the tests and the benchmark. Playwright loads on use, as the quick tests lack it."""

import shutil
from contextlib import contextmanager

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def expect(subject):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=20_000)
    return sync_api.expect(subject)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def ids(page, selector=".node"):
    return {int(name[2:]) for name in page.eval_on_selector_all(selector, "nodes => nodes.map(node => node.id)")}


def selected(page):
    (node,) = ids(page, ".node.selected")
    return node


def rows(page, table):
    """The texts of a table's cells."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    return page.eval_on_selector_all(f"{table} tr", script)


def is_inside(inner, outer):
    return outer["y"] <= inner["y"] and inner["y"] + inner["height"] <= outer["y"] + outer["height"] + 1
