"""Start servers on loopback, and work the dashboard as a reader does."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import requests
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
# tools/check_installed.sh points this at a package that is installed outside the checkout.
BENCHLENS = os.environ.get("BENCHLENS_PROGRAM") or str(Path(sys.executable).with_name("benchlens"))
PATIENCE_MS = 60_000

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


def visit(page, address):
    page.goto(address)
    settle(page)


def settle(page):
    expect(page.locator(".st-key-navigation")).to_be_visible()
    expect(page.locator('[data-test-script-state="notRunning"]')).to_be_visible()
    expect(page.locator('[data-stale="true"]')).to_have_count(0)


def open_page(page, name):
    page.locator(".st-key-navigation").get_by_text(name, exact=True).click()
    expect(page).to_have_title(f"{name} · Benchlens")
    settle(page)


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


def click_first_column(page, row):
    """Click the first table; row -1 is its header."""
    table = page.get_by_test_id("stDataFrame").first
    expect(cell(page, 0, 0)).to_be_attached()
    table.scroll_into_view_if_needed()
    table.click(position={"x": 30, "y": 35 * (row + 1) + 18}, delay=50)


def _answers(address):
    try:
        requests.get(address, timeout=5)
    except requests.RequestException:
        return False
    return True
