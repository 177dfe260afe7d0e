import os
import shutil
from urllib.parse import urlparse

import pytest
from driving import PATIENCE_MS, PHONE_WIDTH, REPOSITORY, OwnProject, serving, watch_reruns
from playwright.sync_api import sync_playwright

import benchlens

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]


@pytest.fixture(scope="session")
def browser():
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium-headless-shell") or shutil.which("chromium")
    )
    assert program, "These tests need chromium on PATH; `make test` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, "--disable-component-update"])


@pytest.fixture(scope="session")
def warm_context(browser):
    """Most pages share this, so that the browser fetches and compiles Streamlit's scripts once a server."""
    context = browser.new_context()
    context.add_init_script("if (location.protocol === 'http:') localStorage.clear()")
    return context


def _pages(browser, warm_context):
    """Yield a function that opens a page. Each is another reader, and may ask only loopback for anything."""
    to_close, hosts = [], set()

    def open_one(width=1440, height=1400, **options):
        context = browser.new_context(**options) if options else warm_context
        page = context.new_page()
        to_close.append(context if options else page)
        page.set_viewport_size({"width": width, "height": height})
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: hosts.add(urlparse(request.url).hostname))
        watch_reruns(page)
        return page

    yield open_one
    for opened in to_close:
        opened.close()
    assert hosts <= {"127.0.0.1", None}


@pytest.fixture
def new_page(browser, warm_context):
    yield from _pages(browser, warm_context)


@pytest.fixture(scope="session")
def new_lasting_page(browser, warm_context):
    """For a page that tests share. Loading the app costs several times more than a `visit`."""
    yield from _pages(browser, warm_context)


@pytest.fixture(scope="session")
def reader(new_lasting_page):
    """A page at 1280 by 800 pixels, for tests that leave no uploads or notes behind."""
    return new_lasting_page(1280, 800)


@pytest.fixture(scope="session")
def phone(new_lasting_page):
    return new_lasting_page(PHONE_WIDTH, 844)


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="session")
def sample(tmp_path_factory, sample_cache):
    """The address of `benchlens serve` on the bundled sample."""
    with serving(tmp_path_factory.mktemp("sample"), XDG_CACHE_HOME=str(sample_cache)) as address:
        yield address


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    (folder / "benchlens.toml").write_text(f'repository = "{REPOSITORY}"\n')
    bench = benchlens.connect(folder / "store")
    with serving(folder, "--store", "store") as address:
        yield address, bench


@pytest.fixture
def own_project(shared_server, tmp_path):
    """A project that only this test writes to, on a server that many tests share."""
    return OwnProject(*shared_server, tmp_path)
