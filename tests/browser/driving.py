"""Start servers on loopback, and work the dashboard as a reader does."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlparse
from weakref import WeakKeyDictionary

import requests
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import benchlens
from helpers import add_series

ROOT = Path(__file__).parents[2]
# tools/check_installed.sh points this at a package that is installed outside the checkout.
BENCHLENS = os.environ.get("BENCHLENS_PROGRAM") or str(Path(sys.executable).with_name("benchlens"))
PATIENCE_MS = int(os.environ.get("PATIENCE_MS", 60_000))
PHONE_WIDTH = 390
REPOSITORY = "https://git.example.com/team/compiler"

_FOLLOW_LINK = """address => {
    History.prototype.pushState.call(history, {}, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
}"""
_SETTLED = """() => document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]')"""
_connections = WeakKeyDictionary()

expect.set_options(timeout=PATIENCE_MS)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, address, folder, **variables):
    """Run a server in `folder` until the block ends. Its output is in server.log there."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BENCHLENS_")}
    environment |= {"XDG_CACHE_HOME": str(folder / "cache"), **variables}
    with (folder / "server.log").open("a") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        wait_until(lambda: process.poll() is not None or _answers(address))
        assert process.poll() is None, (folder / "server.log").read_text()
        yield address
    finally:
        process.terminate()
        process.wait(30)


def serving(folder, *arguments, **variables):
    port = free_port()
    command = [BENCHLENS, "serve", "--port", str(port), *map(str, arguments)]
    return running(command, f"http://127.0.0.1:{port}", folder, **variables)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@dataclass
class OwnProject:
    """Synthetic results under a project name of their own."""

    address: str
    bench: benchlens.Workspace
    folder: Path

    @property
    def name(self):
        return self.folder.name

    def add(self, series, metric="abs_latency", **columns):
        """As `helpers.add_series`."""
        add_series(self.bench, self.folder, series, metric, project=self.name, **columns)

    def link(self, page="", **query):
        return f"{self.address}/{page}?{urlencode({'project': self.name} | query)}"


def watch_reruns(page):
    page.on("websocket", lambda connection: _connections.update({page: connection}))


@contextmanager
def rerun(page):
    """Wait until the page has been redrawn for what the block does."""
    page.wait_for_function(_SETTLED)  # or the end of an earlier run would pass for the end of this one
    with _connections[page].expect_event("framereceived", ends_a_run):
        yield
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    settle(page)


def visit(page, address):
    """Open an address. Within a server this is done as the dashboard's own links do it, with no reload."""
    connection = _connections.get(page)
    if connection and not connection.is_closed() and urlparse(page.url).netloc == urlparse(address).netloc:
        with rerun(page):
            follow_link(page, address)
    else:
        page.goto(address)
        settle(page)


def follow_link(page, address):
    page.evaluate(_FOLLOW_LINK, address)


def settle(page):
    expect(page.locator(".st-key-navigation")).to_be_visible()
    page.wait_for_function(_SETTLED)


def open_page(page, name):
    with rerun(page):
        page.locator(".st-key-navigation").get_by_text(name, exact=True).click()
    expect(page).to_have_title(f"{name} · Benchlens")


def headline(page):
    return page.locator(".bl-banner").first


def query(page):
    return parse_qs(urlparse(page.evaluate("location.href")).query)


def expect_query(page, **values):
    """The address can change a moment after the page does."""
    for name, value in values.items():
        expect(page).to_have_url(re.compile(f"[?&]{name}={re.escape(value)}(&|$)"))


def choose(scope, label, option):
    field = scope.get_by_role("combobox", name=label)
    field.click()
    field.fill(option)
    field.page.get_by_role("option", name=option).first.click()


def cell(page, column, row):
    """Return a cell of the first table, from the copy that its canvas keeps for screen readers."""
    return page.get_by_test_id("stDataFrame").first.get_by_test_id(f"glide-cell-{column}-{row}")


def names_in(page, listing):
    """Return the first column of a listing."""
    return page.locator(f"#listing-{listing} tbody .name")


def upload(page, number, name, content):
    with rerun(page):
        file = {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
        page.locator("input[type=file]").nth(number).set_input_files(file)


def ends_a_run(frame):
    message = ForwardMsg.FromString(frame)
    is_whole = message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY
    return message.WhichOneof("type") == "script_finished" and is_whole


def _answers(address):
    try:
        requests.get(address, timeout=5)
    except requests.RequestException:
        return False
    return True
