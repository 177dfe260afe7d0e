"""Time the dashboard on a year in Chromium, and watch the server's memory."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from playwright.sync_api import Locator, Page

from scale.nights import BACKENDS, DEVICES, commit_of
from scale.servers import BIN, Server, chromium, started, view

ROUNDS, STARTS = 5, 3
CHART = '[data-testid="stVegaLiteChart"] :is(canvas, svg)'


def measure_pages(year: Path) -> None:
    script = year.with_name("empty.py")
    script.write_text("import streamlit as st\nst.write('Empty')\n")
    plain = ["--server.address=127.0.0.1", "--server.headless=true", "--browser.gatherUsageStats=false"]
    first = median(_first_overview(year) for _ in range(STARTS))
    with (
        started(BIN / "streamlit", "run", script, *plain, "--server.port") as empty,
        started(BIN / "benchlens", "serve", "--store", year, "--port") as server,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(300_000)
        bare = _overview(page, empty, server)
        print(f"first overview after a start   {first:.1f} s, {first / bare:.1f}×")
        _clicks(page, server, bare)


def _first_overview(year: Path) -> float:
    """Return the seconds from when a new server listens until it has sent the whole overview."""
    with started(BIN / "benchlens", "serve", "--store", year, "--port") as server:
        start = time.perf_counter()
        view(server, "?range=year")
        return time.perf_counter() - start


def _seconds(page: Page, act: Callable[[], object], *selectors: str) -> list[float]:
    """Return when each selector was first in the page, and then let the page finish."""
    start, times = time.perf_counter(), []
    act()
    for selector in selectors:
        page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
        times.append(time.perf_counter() - start)
    page.wait_for_selector('[data-test-script-state="notRunning"]')
    page.wait_for_timeout(2000)
    return times


def _overview(page: Page, empty: Server, server: Server) -> float:
    """Return the seconds of an empty page."""
    rounds = [
        _seconds(page, lambda: page.goto(empty.address), '[data-testid="stMarkdown"]')
        + _seconds(page, lambda: page.goto(f"{server.address}/?range=year"), ".bl-matrix", CHART)
        for _ in range(ROUNDS + 1)
    ]
    bare, matrix, charts = map(median, zip(*rounds[1:], strict=True))
    print(f"empty Streamlit page           {bare:.2f} s")
    print(f"headline and matrix            {matrix:.2f} s, {matrix / bare:.1f}×; target 4×")
    print(f"first charts                   {charts:.2f} s, {charts / bare:.1f}×; target 8×")
    return float(bare)


def _click_on(target: Locator) -> Callable[[], None]:
    """Find the target and point at it beforehand. Playwright's search is no part of a reader's wait."""
    target.page.wait_for_timeout(1000)  # a list that was just filtered is still moving
    target.hover()

    def click() -> None:
        target.page.mouse.down()
        target.page.mouse.up()

    return click


def _clicks(page: Page, server: Server, bare: float) -> None:
    """Each round chooses a backend or a model that the server has not drawn before."""
    filters, models = [], []
    for backend in BACKENDS[:ROUNDS]:
        _seconds(page, lambda: page.goto(f"{server.address}/?range=year"), CHART)
        page.get_by_role("combobox", name="Backend").click()
        page.get_by_role("combobox", name="Backend").fill(backend)
        option = page.get_by_role("option", name=backend)
        narrowed = f'.bl-matrix:not(:has(a.name:not([href*="{backend}"])))'
        filters += _seconds(page, _click_on(option), narrowed)
    ranking = "#listing-models a.name"
    _seconds(
        page, lambda: page.goto(f"{server.address}/models?range=year&metric=compilation_latency"), ranking
    )
    for row in range(ROUNDS):
        models += _seconds(page, _click_on(page.locator(ranking).nth(row)), f'[role="dialog"] {CHART}')
        _seconds(page, lambda: page.keyboard.press("Escape"))
    print(f"changing a filter              {median(filters):.2f} s, {median(filters) / bare:.1f}×; target 2×")
    print(f"opening one model's year       {median(models):.2f} s; target 1 s")


def measure_memory(year: Path) -> None:
    def paths(number: int) -> list[str]:
        narrowed = f"range=year&backend={BACKENDS[number % 8]}&device={DEVICES[number % 3]}"
        pair = f"base={commit_of(9 * number)}&head={commit_of(9 * number + 1)}"
        model = f"models?range=year&open_model=model{number:04}"
        return [f"?{narrowed}", f"commits?{pair}", model, f"alerts?{narrowed}", f"data?{narrowed}"]

    sizes, failed = [], 0
    with started(BIN / "benchlens", "serve", "--store", year, "--port") as server:
        for path in ["?range=year", *(path for number in range(40) for path in paths(number))]:
            failed += not view(server, path)
            sizes.append(server.megabytes)
    steps = ", ".join(f"{sizes[count]:.0f}" for count in (50, 100, 150, 200))
    print(f"server memory                  {steps} MB after 50, 100, 150 and 200 views")
    print(f"                               {max(sizes):.0f} MB at most; target 1,536")
    print(f"views with an error            {failed}")
