"""One pass over the page in a second browser."""

import shutil

import pytest
from vis.searches import grown

import treequest as tq


@pytest.mark.slow
@pytest.mark.needs("firefox")
def test_open_select_search_and_copy(tmp_path):
    from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
    from selenium.webdriver.support.wait import WebDriverWait

    code = "def f():\n\treturn '🎉'\n"
    packed = "so long that the page is packed " * 200_000
    path = tq.render(grown((-1, "an apple", 0.5), (0, code, 0.2), (0, "a pear", 0.9), (0, packed, 0.1)), tmp_path)
    options = FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    with Firefox(options, FirefoxService(shutil.which("geckodriver"))) as firefox:

        def find(selector):
            return firefox.find_element("css selector", selector)

        def wait_for(selector, text):
            script = "return document.querySelector(arguments[0])?.textContent"
            WebDriverWait(firefox, 30, 0.05).until(lambda _: firefox.execute_script(script, selector) == text)

        firefox.get(path.as_uri())
        wait_for("#state", "a pear")
        find("#at0 .card").click()
        wait_for("#state", "an apple")
        find("#query").send_keys("RETURN", Keys.ENTER)
        wait_for("#state mark", "return")
        assert find("#found").text == "1 of 1"
        find("[aria-label='Copy the answer']").click()
        wait_for("[aria-label='Copy the answer']", "Copied")
        box = firefox.execute_script("return document.body.appendChild(document.createElement('textarea'))")
        box.send_keys(Keys.CONTROL, "v")
        assert box.get_property("value") == code
