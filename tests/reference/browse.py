"""Opens a built manual in Chromium, and prints what a reader would see, as JSON.

Run it through `run_isolated`, so that the browser can reach nothing but the manual:
python -m tests.reference.browse SITE < {"typed": [...], "names": [...]}
"""

import json
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.servers import bring_up_loopback

_PATIENCE_SECONDS = 120
_COLORS = """return [...new Set([...document.querySelectorAll(".highlight code span")]
    .map(span => getComputedStyle(span).color))]"""
_FETCHED = 'return performance.getEntriesByType("resource").map(each => each.name)'
# Typing thousands of names would take an hour, so the page is given each as an event.
_FOUND_BY = """
    const [names, done] = arguments, box = document.querySelector("[name=query]");
    const list = document.getElementById("named-ops"), found = {};
    (async () => {
      for (const name of names) {
        box.value = name;
        box.dispatchEvent(new Event("input"));
        await null; await null;
        found[name] = [...list.querySelectorAll("h1")].map(each => each.textContent);
      }
      done(found);
    })();"""


def serve(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # The namespace makes us root, for whom Chromium has no sandbox.
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    options.add_argument("--window-size=1400,1000")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    browser = webdriver.Chrome(options, service)
    browser.set_script_timeout(_PATIENCE_SECONDS)
    return browser


def wait_for(browser, selector):
    wait = WebDriverWait(browser, _PATIENCE_SECONDS, poll_frequency=0.1)
    return wait.until(lambda _: browser.find_elements(By.CSS_SELECTOR, selector))


def type_in(browser, page, query):
    browser.get(page)
    box = browser.find_element(By.NAME, "query")
    box.click()
    box.send_keys(query)
    wait_for(browser, "ol:not(#named-ops) .md-search-result__link")
    return box


def heading_reached(browser, page, query):
    """Where a reader comes out who types the query and presses Enter."""
    type_in(browser, page, query).send_keys(Keys.ENTER)
    [heading] = wait_for(browser, "h2:target")
    return heading.text.removesuffix("¶").strip()


def main(site, typed, names):
    bring_up_loopback()
    home = serve(site)
    deep = f"{home}reference/index.html"
    with chromium() as browser:
        seen = {"reached": {x: heading_reached(browser, deep, x) for x in typed}}
        type_in(browser, home, typed[0])
        wait_for(browser, "#named-ops li")
        seen["found"] = browser.execute_async_script(_FOUND_BY, names)
        for page in ("index.html", "reference/ops.signal.html"):
            browser.get(home + page)
            seen[page] = {
                "colors": browser.execute_script(_COLORS),
                "foreign": [
                    url
                    for url in browser.execute_script(_FETCHED)
                    if not url.startswith(home)
                ],
            }
        seen["errors"] = [entry["message"] for entry in browser.get_log("browser")]
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1], **json.load(sys.stdin))
