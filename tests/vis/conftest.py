import pytest

import treequest as tq


# One a module: while Playwright runs, this thread has an event loop, which other areas' tests do not expect.
@pytest.fixture(scope="module")
def browser():
    from vis.chromium import chromium

    with chromium() as started:
        yield started


@pytest.fixture
def tab(browser):
    """A blank tab. Its test fails on any console error, and on any request that `tab.allowed` does not begin."""
    page = browser.new_page(viewport={"width": 1400, "height": 850}, permissions=["clipboard-read"])
    page.set_default_timeout(20_000)
    page.allowed, page.faults = ["data:"], []
    page.on("console", lambda message: message.type in ("error", "warning") and page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(error.stack))
    page.on("request", lambda request: request.url.startswith(tuple(page.allowed)) or page.faults.append(request.url))
    yield page
    faults = page.faults.copy()
    page.close()
    assert not faults, "\n".join(faults)


@pytest.fixture
def view(tab, tmp_path):
    """Renders a search and opens its page."""

    def open_page(state, fragment="", **options):
        address = tq.render(state, tmp_path, **options).as_uri()
        tab.allowed.append(address)
        tab.goto(address + fragment)
        tab.wait_for_selector("body[data-ready]")
        return tab

    return open_page
