"""Retake the manual's pictures: the dashboard in Chromium, and the series that method.md explains.

Usage: python tools/make_pictures.py [pages | method]
"""

import io
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import altair as alt
import pandas as pd
import vl_convert
from PIL import Image
from playwright.sync_api import Page, sync_playwright

import benchlens

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
_SETTLED = """() => document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]')"""
_PATIENCE_SECONDS, _MARGIN = 300, 12
_NIGHTS, _OUTLIER, _OUTAGE, _STEP = 80, 12, range(66, 69), 52
_COLOURS = {"unchanged": "#64748b", "regressed": "#dc2626", "improved": "#15803d"}


def save(name: str, png: bytes) -> None:
    """A palette makes the file a third of the size."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(
        PICTURES / f"{name}.png", optimize=True
    )


@contextmanager
def serving_the_sample() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(Path(sys.executable).with_name("benchlens")), "serve", "--no-browser", "--port", str(port)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BENCHLENS_")}
    with subprocess.Popen(command, env=environment) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def settle(page: Page, words: str) -> None:
    page.get_by_text(words).first.wait_for()
    page.wait_for_function(_SETTLED)
    page.mouse.move(0, 0)
    page.wait_for_timeout(2000)  # for charts and fonts, which give no sign


def take_pages() -> None:
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    with serving_the_sample() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(_PATIENCE_SECONDS * 1000)
        page.goto(address)
        settle(page, "Needs attention")
        save("overview", page.screenshot())

        page.set_viewport_size({"width": 1280, "height": 1400})
        page.get_by_role("link", name="Latency rose about 22%").first.click()
        settle(page, "no longer fused")
        dialog = page.get_by_role("dialog")
        why = dialog.locator(".bl-why").first
        whole, panel = dialog.bounding_box(), why.bounding_box()
        assert whole
        assert panel
        whole["height"] = panel["y"] - whole["y"] - 20
        save("alert", page.screenshot(clip=whole))
        panel["x"], panel["y"] = panel["x"] - _MARGIN, panel["y"] - _MARGIN
        panel["width"], panel["height"] = panel["width"] + 2 * _MARGIN, panel["height"] + _MARGIN
        save("why", page.screenshot(clip=panel))

        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(f"{address}/commits")
        settle(page, "resnet50")
        save("commits", page.screenshot())

        page.goto(address)
        settle(page, "Needs attention")
        page.get_by_role("link", name="Open log").last.click()
        settle(page, "OutOfMemoryError")
        page.locator(".st-key-navigation").scroll_into_view_if_needed()
        settle(page, "OutOfMemoryError")
        save("logs", page.screenshot())


def judged_series(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each night of a synthetic series with its verdict against the night before, and the steps."""
    noise = random.Random(3)
    nights = pd.DataFrame({"night": range(1, _NIGHTS + 1), "model": "example", "metric": "latency(ms)"})
    nights["commit"] = nights["night"].map("night-{:02}".format)
    nights["time"] = pd.date_range("2026-01-01", periods=_NIGHTS)
    nights["value"] = [
        (108 if night >= _STEP else 100)
        * (1.06 if night == _OUTLIER else 1.12 if night in _OUTAGE else 1)
        * (1 + 0.025 * (noise.random() - 0.5))
        for night in nights["night"]
    ]
    nights.drop(columns="night").to_csv(folder / "nights.csv", index=False)
    bench = benchlens.connect(folder / "store")
    bench.ingest(folder / "nights.csv")
    pairs = zip(nights["commit"], nights["commit"][1:], strict=False)
    rows = pd.concat([bench.compare(base, head).rows for base, head in pairs]).set_axis(nights.index[1:])
    nights[["verdict", "base", "threshold"]] = rows[["verdict", "base", "threshold"]]
    return nights.fillna({"verdict": "unchanged"}), bench.steps().merge(nights[["commit", "night"]])


def draw_method() -> None:
    with TemporaryDirectory() as folder:
        nights, steps = judged_series(Path(folder))

    [step] = steps.itertuples()
    levels = pd.DataFrame({"night": [1, step.night, _NIGHTS], "value": [step.before, step.after, step.after]})
    # A threshold is given in the direction that the series went, so only the rises tell the upper one.
    rises = nights.query("value > base")
    bars = pd.DataFrame({"night": rises["night"], "value": rises["base"] * (1 + rises["threshold"])})
    words = pd.DataFrame(
        [
            (_OUTLIER - 4, 107.5, "A: outlier"),
            (_STEP - 4, 107, "B: step"),
            (_OUTAGE[0] - 7, 120, "C: excursion"),
        ],
        columns=["night", "value", "text"],
    )
    guides = alt.Stroke("guide:N", title=None, scale=alt.Scale(range=["#2563eb", "#ea580c"]))
    place = {
        "x": alt.X("night:Q", title="Night", scale=alt.Scale(domain=[0, _NIGHTS]), axis=alt.Axis(grid=False)),
        "y": alt.Y("value:Q", title="Latency (ms)", scale=alt.Scale(zero=False)),
    }
    verdict = alt.Scale(domain=list(_COLOURS), range=list(_COLOURS.values()))
    shape = alt.Scale(domain=list(_COLOURS), range=["circle", "triangle-up", "triangle-down"])
    chart = alt.layer(
        alt.Chart(levels.assign(guide="level"))
        .mark_line(interpolate="step-after")
        .encode(**place, stroke=guides),
        alt.Chart(bars.assign(guide="threshold for a rise"))
        .mark_point(shape="stroke", size=70, opacity=1)
        .encode(**place, stroke=guides),
        alt.Chart(nights[["night", "value", "verdict"]])
        .mark_point(filled=True, opacity=1)
        .encode(
            **place,
            color=alt.Color("verdict:N", title="Against the night before", scale=verdict),
            shape=alt.Shape("verdict:N", title="Against the night before", scale=shape),
            size=alt.when(verdict="unchanged").then(alt.value(25)).otherwise(alt.value(110)),
        ),
        alt.Chart(words).mark_text(fontSize=13, fontWeight="bold").encode(**place, text="text:N"),
    ).properties(width=640, height=260)
    save("method", vl_convert.vegalite_to_png(chart.to_dict(), scale=1.5))


if __name__ == "__main__":
    jobs = {"pages": take_pages, "method": draw_method}
    for job in sys.argv[1:] or jobs:
        jobs[job]()
