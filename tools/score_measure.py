"""Score `benchlens measure` on really timed programs. Exits 1 when it misses a target.

    python tools/score_measure.py [--trials N] [--reports min|median]

It means something only on a busy machine, and needs hyperfine for one of its rows.
"""

import argparse
import json
import math
import shlex
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from benchlens.history import EVERYTHING
from benchlens.runner import Measurement, Recipe, measure
from benchlens.workspace import open_context

TIMED = """
import os, sys, time
times = []
for _ in range(15):
    start, total = time.perf_counter(), 0
    for number in range(int(sys.argv[1])):
        total += number * number
    times.append(1000 * (time.perf_counter() - start))
value = sorted(times)[0 if sys.argv[2] == "min" else 7]
print(value)
if folder := os.environ.get("BENCHLENS_OUTPUT"):
    with open(folder + "/results.csv", "w") as file:
        file.write(f"model,metric,value,unit\\nloop,latency,{value},ms\\n")
"""
STEPS, SLOWDOWN, HALFWAY = 10_000, 1.1, 1.05
MOST_FALSE, FEWEST_CAUGHT = 0.05, 0.9


def measured(folder: Path, commands: list[list[str]]) -> Measurement:
    recipe = Recipe(commands, None, 60, 60, {}, folder / "work", True, 200, lambda *_: None)
    snapshot = open_context(folder / "store").snapshot()
    return measure(snapshot, recipe, EVERYTHING, [], None)


def three_a_side(commands: list[list[str]]) -> str:
    base, head = zip(
        *([float(subprocess.check_output(one)) for one in commands] for _ in range(3)), strict=True
    )
    return "regressed" if median(head) >= HALFWAY * median(base) else "clean"


def hyperfine(folder: Path, commands: list[list[str]]) -> str:
    """It gives no verdict, so take one from its summary: 5% slower, and by more than its ±."""
    options = ["--shell=none", "--runs=10", f"--export-json={folder}/times.json"]
    subprocess.run(["hyperfine", *options, *map(shlex.join, commands)], check=True, capture_output=True)
    base, head = json.loads((folder / "times.json").read_text())["results"]
    ratio = head["mean"] / base["mean"]
    spread = ratio * math.hypot(base["stddev"] / base["mean"], head["stddev"] / head["mean"])
    return "regressed" if ratio >= max(HALFWAY, 1 + spread) else "clean"


def timed(folder: Path, trials: int, reports: str) -> bool:
    (folder / "loop.py").write_text(TIMED)
    program = [sys.executable, "-S", "-E", str(folder / "loop.py")]
    verdicts: dict[tuple[str, float], Counter[str]] = defaultdict(Counter)
    runs = []
    for slower in [1, SLOWDOWN] * trials:
        commands = [[*program, str(round(STEPS * times)), reports] for times in (1, slower)]
        found = measured(folder, commands)
        runs.append(len(found.runs))
        verdicts["measure", slower][str(found.comparison.verdict)] += 1
        verdicts["three runs a side", slower][three_a_side(commands)] += 1
        if shutil.which("hyperfine"):
            verdicts["hyperfine", slower][hyperfine(folder, commands)] += 1
    for (method, slower), counts in sorted(verdicts.items()):
        print(f"{method}, {slower - 1:.0%} slower: {dict(counts)}")
    print(f"measure took {median(runs):.0f} runs at the median, and {mean(runs):.0f} on average")
    false, caught = (verdicts["measure", slower]["regressed"] / trials for slower in (1, SLOWDOWN))
    return false <= MOST_FALSE and caught >= FEWEST_CAUGHT


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--reports", choices=["min", "median"], default="min")
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        met = timed(Path(name), args.trials, args.reports)
    sys.exit(not met)
