"""Trials of a server on loopback: its start, its API, its pages in Chromium, and a crowd of readers."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import psutil
from trials import BENCHLENS, ENVIRONMENT, Cost, Machine, Word

if TYPE_CHECKING:
    from playwright.sync_api import Locator, Page

_CHART = '[data-testid="stVegaLiteChart"] :is(canvas, svg)'
_MATRIX = ".bl-matrix"
_SETTLED = """() => document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]')"""
_OWN_PAGE, _ANY_TEXT, _TOKEN = ".st-key-navigation", '[data-testid="stMarkdown"]', "benchmarks"
_READERS, _VIEWS = 20, ["", "alerts", "commits", "models", "data"]
_PATIENCE_SECONDS = 300


class Server(NamedTuple):
    port: int
    process: psutil.Process

    def address(self, path: str) -> str:
        return f"http://127.0.0.1:{self.port}/{path}"

    def ask(self, path: str, body: bytes | None = None) -> None:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=_PATIENCE_SECONDS)
        connection.request("POST" if body else "GET", f"/{path}", body, {"Authorization": f"Bearer {_TOKEN}"})
        with connection.getresponse() as answer:
            if (said := answer.read()) and answer.status != 200:
                raise SystemExit(f"/{path} failed: {said!r}")

    def timed(self, work: Callable[[], object]) -> Cost:
        """Return how long the work took, and the server's CPU time for it and its peak so far."""
        start, before = time.perf_counter(), self.used()
        work()
        seconds, after = time.perf_counter() - start, self.used()
        return Cost(seconds, after.cpu_seconds - before.cpu_seconds, after.megabytes)

    def used(self) -> Cost:
        [peak] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        return Cost(0, sum(self.process.cpu_times()[:4]), int(peak) / 1024)


class Servers:
    """A `store` is the name of an input, or "" for an empty one, or "nothing" for the sample with nothing
    stored. In its place, "blank" is a Streamlit app that says one word.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine, self._running, self._clicks = machine, dict[str, Server](), count()
        self._visited: set[tuple[str, str]] = set()

    def first_page(self, store: str) -> Cost:
        """From the start of the process until the first page shows its answer: the headline and matrix."""
        command, page, start = self._command(store), self._page, time.perf_counter()
        with self._started(command) as server:
            page.goto(server.address("?range=year"))
            self._shown(_ANY_TEXT if store == "blank" else _MATRIX)
            cost = server.used()._replace(seconds=time.perf_counter() - start)
            page.goto("about:blank")
        return cost

    def request(self, store: str, path: str, body: bytes | None = None) -> Cost:
        """The first request to a new server."""
        with self._started(self._command(store)) as server:
            return server.timed(lambda: server.ask(path, body))

    def page(self, store: str, path: str = "") -> Cost:
        """Loading a page that the server has drawn before."""
        server, sign = self._shared(store), _ANY_TEXT if store == "blank" else _OWN_PAGE
        if (store, path) not in self._visited:
            self._visited.add((store, path))
            self._open(server, path, sign)
        return server.timed(lambda: self._open(server, path, sign))

    def filter_click(self, store: str) -> Cost:
        """Choosing a backend on the overview, each time another."""
        self._open(server := self._shared(store), "?range=year", _MATRIX)
        self._page.get_by_role("combobox", name="Backend").click()
        options = self._page.get_by_role("option").filter(has_text="inductor")
        options.first.wait_for()
        option = options.nth(next(self._clicks) % options.count())
        others = f'a.name:not([href*="{option.inner_text().strip()}"])'
        return self._click(server, option, f"{_MATRIX}:not(:has({others}))")

    def model_click(self, store: str) -> Cost:
        """Opening a model's history from the ranking, each time another's."""
        ranking = "#listing-models a.name"
        self._open(server := self._shared(store), "models?range=year&metric=compilation_latency", ranking)
        model = self._page.locator(ranking).nth(next(self._clicks) % 10)
        return self._click(server, model, f'[role="dialog"] {_CHART}')

    def crowd(self, store: str) -> Cost:
        """The median view, while twenty readers open five pages each and a night is ingested."""
        folder, night = self._machine.new_store(like=store), self._machine.input("night")
        with (
            self._started([*BENCHLENS, "serve", "--store", folder, "--port"]) as server,
            ThreadPoolExecutor(_READERS) as pool,
        ):
            views = pool.map(lambda path: server.timed(lambda: _view(server, path)), _VIEWS * _READERS)
            self._machine.benchlens("ingest", night, "--store", folder)
            seconds, used = median(view.seconds for view in views), server.used()
            return Cost(seconds, used.cpu_seconds / (len(_VIEWS) * _READERS), used.megabytes)

    @cached_property
    def _page(self) -> "Page":
        from playwright.sync_api import sync_playwright

        names = filter(None, [os.environ.get("CHROMIUM"), "chromium", "chromium-headless-shell"])
        chromium = self._machine.enter_context(sync_playwright()).chromium.launch(
            executable_path=next(filter(None, map(shutil.which, names)), None),
            args=["--disable-gpu", "--disable-background-networking", "--disable-component-update"],
        )
        page = chromium.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(1000 * _PATIENCE_SECONDS)
        return page

    def _open(self, server: Server, path: str, selector: str) -> None:
        self._page.goto(server.address(path))
        self._shown(selector)
        self._page.wait_for_function(_SETTLED)
        self._shown(selector)  # or an error further down would go unnoticed

    def _shown(self, selector: str) -> None:
        either = f'{selector}, [data-testid="stException"]'
        self._page.wait_for_function("selector => document.querySelector(selector)", arg=either)
        if self._page.get_by_test_id("stException").count():
            raise SystemExit(f"{self._page.url} failed.")

    def _click(self, server: Server, target: "Locator", selector: str) -> Cost:
        """Until the answer shows. Playwright's search for the target is no part of a reader's wait."""
        target.hover()

        def click() -> None:
            self._page.mouse.down()
            self._page.mouse.up()
            self._shown(selector)

        cost = server.timed(click)
        self._page.wait_for_function(_SETTLED)  # or the rest of the page would slow the next trial
        return cost

    def _shared(self, store: str) -> Server:
        if store not in self._running:
            self._running[store] = self._machine.enter_context(self._started(self._command(store)))
        return self._running[store]

    def _command(self, store: str) -> list[Word]:
        if store == "blank":
            (script := self._machine.scratch / "empty.py").write_text(
                "import streamlit as st\nst.write('Hi')"
            )
            options = ["--server.address=127.0.0.1", "--server.headless=1", "--browser.gatherUsageStats=0"]
            options += ["--logger.level=error"]
            return [sys.executable, "-m", "streamlit", "run", script, *options, "--server.port"]
        named: list[Word] = [] if store == "nothing" else ["--store", self._machine.new_store(like=store)]
        return [*BENCHLENS, "serve", *named, "--port"]

    @contextmanager
    def _started(self, command: list[Word]) -> Iterator[Server]:
        """The command ends with the option that takes a port."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        own = {"XDG_CACHE_HOME": str(self._machine.new_store()), "BENCHLENS_TOKEN": _TOKEN}
        with subprocess.Popen(
            [*command, str(port)], cwd=self._machine.scratch, env=ENVIRONMENT | own, stdout=subprocess.DEVNULL
        ) as process:
            try:
                server = Server(port, psutil.Process(process.pid))
                while process.poll() is None:
                    with suppress(ConnectionError):
                        server.ask("_stcore/health")
                        break
                    time.sleep(0.02)
                yield server
            finally:
                process.terminate()


def _view(server: Server, page: str) -> None:
    """Open a page as a new reader, over the websocket. Twenty browsers would leave the server no CPU."""
    from streamlit.proto.BackMsg_pb2 import BackMsg
    from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
    from websockets.sync.client import connect

    request = BackMsg()
    request.rerun_script.page_name, request.rerun_script.query_string = page, "range=year"
    stream = f"ws://127.0.0.1:{server.port}/_stcore/stream"
    with connect(stream, max_size=None, open_timeout=None, ping_interval=None, proxy=None) as websocket:
        websocket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(websocket.recv(_PATIENCE_SECONDS, decode=False))
            if message.delta.new_element.HasField("exception"):
                raise SystemExit(f"/{page} failed.")
            if (
                message.HasField("script_finished")
                and message.script_finished == message.FINISHED_SUCCESSFULLY
            ):
                return
