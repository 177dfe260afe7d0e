"""Time the sample's first launch, and 20 readers during an ingest: python tools/benchmark_hosting.py FOLDER

FOLDER has a subfolder for each run. Half are in the store at the start; the rest arrive while it is read.
"""

import argparse
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from scale.servers import BIN, Server, chromium, started, view

import benchlens

READERS, SECONDS, BATCHES = 20, 60, 4
PATHS = ["", "?against=week", "alerts", "commits", "models", "models?view=stability", "data?view=coverage"]


def first_launch() -> None:
    with TemporaryDirectory() as cache, chromium() as browser:
        page, start = browser.new_page(), time.perf_counter()
        with started(BIN / "benchlens", "serve", "--port", XDG_CACHE_HOME=cache) as server:
            page.goto(server.address)
            page.wait_for_selector(".bl-matrix", timeout=120_000)
            print(f"the sample's first launch   {time.perf_counter() - start:.1f} s; target 10 s")


def read(server: Server, seed: int, until: float) -> list[tuple[bool, float]]:
    """Open a page, look at it for a few seconds, and go on."""
    choices, views = random.Random(seed), []
    while time.monotonic() < until:
        time.sleep(choices.uniform(1, 5))
        start = time.perf_counter()
        views.append((view(server, choices.choice(PATHS)), time.perf_counter() - start))
    return views


def feed(runs: list[Path], store: str) -> None:
    size = -(-len(runs) // BATCHES)
    for first in range(0, len(runs), size):
        command = [str(BIN / "benchlens"), "ingest", *map(str, runs[first : first + size]), "--store", store]
        subprocess.run(command, check=True, capture_output=True)
        time.sleep(SECONDS / BATCHES / 2)


def crowd(folder: Path) -> None:
    runs = sorted(path for path in folder.iterdir() if path.is_dir())
    with TemporaryDirectory() as store:
        benchlens.connect(store).ingest(*runs[: len(runs) // 2])
        with started(BIN / "benchlens", "serve", "--store", store, "--port") as server:
            until, peak = time.monotonic() + SECONDS, 0.0
            with ThreadPoolExecutor(READERS + 1) as pool:
                feeding = pool.submit(feed, runs[len(runs) // 2 :], store)
                readers = [pool.submit(read, server, seed, until) for seed in range(READERS)]
                while not all(reader.done() for reader in readers):
                    peak = max(peak, server.megabytes)
                    time.sleep(0.2)
            feeding.result()
    drawn, seconds = zip(*(one for reader in readers for one in reader.result()), strict=True)
    print(f"{READERS} readers for {SECONDS} s         {len(drawn)} views, {drawn.count(False)} with an error")
    print(f"a view                      {median(seconds):.1f} s in the median, {max(seconds):.1f} s at most")
    print(f"server memory               {peak:.0f} MB at most; target 2,048 MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    first_launch()
    crowd(folder)


if __name__ == "__main__":
    main()
