import os
import shutil
from urllib.parse import urlparse

import pytest
from driving import PATIENCE_MS, serving
from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "These tests need chromium on PATH; `make test` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, "--disable-component-update"])


@pytest.fixture
def new_page(browser):
    """Each page is another reader. None may ask anything of a host but loopback."""
    contexts, hosts = [], set()

    def open_one(width=1440, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 1400}, **options))
        contexts[-1].set_default_timeout(PATIENCE_MS)
        contexts[-1].on("request", lambda request: hosts.add(urlparse(request.url).hostname))
        return contexts[-1].new_page()

    yield open_one
    for context in contexts:
        context.close()
    assert hosts <= {"127.0.0.1", None}


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The address of `benchlens serve` on the bundled sample."""
    with serving(tmp_path_factory.mktemp("sample")) as address:
        yield address
