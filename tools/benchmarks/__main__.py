"""Time this checkout of Benchlens, each case beside a peer or a floor, and print a Markdown table.

    python tools/benchmarks                      the usual cases
    python tools/benchmarks 'compare.*' --nights FOLDER
    benchlens measure main HEAD -- python tools/benchmarks --quick 'compare.*.sample'

A case is called FEATURE.DOOR.INPUT: see cases.py. With $BENCHLENS_OUTPUT, the results are also written there
for Benchlens to read, and $BENCHLENS_MODELS narrows the cases. It needs Linux.
"""

import argparse
import compileall
import csv
import os
import time
from fnmatch import fnmatchcase
from pathlib import Path

from cases import Case, all_cases
from platformdirs import user_cache_path
from trials import ROOT, Cost, Machine

METRICS = [("latency", "s"), ("cpu_time", "s"), ("peak_memory", "MB")]  # in the order of Cost
ENOUGH_SECONDS, MOST_TRIALS = 4, 5


def best_of_trials(case: Case, *, quick: bool) -> tuple[Cost, Cost | None]:
    """The case and its peer take turns, so that a machine that changes its speed favours neither."""
    if quick:
        return case.trial(), None
    pairs = [(case.trial(), case.peer.trial())]  # the first also makes the inputs
    deadline = time.monotonic() + ENOUGH_SECONDS - sum(cost.seconds for cost in pairs[0])
    while time.monotonic() < deadline and len(pairs) < MOST_TRIALS:
        pairs.append((case.trial(), case.peer.trial()))
    own, peer = (Cost(*map(min, zip(*costs, strict=True))) for costs in zip(*pairs, strict=True))
    return own, peer


def table_row(case: Case, own: Cost, peer: Cost | None) -> str:
    ratio = f"{own.seconds / peer.seconds:.2f}× {case.peer.name}" if peer else ""
    return f"|{case.name}|{own.seconds:.2f}|{own.cpu_seconds:.2f}|{own.megabytes:.0f}|{ratio}|"


def write_results(folder: Path, results: dict[str, Cost]) -> None:
    with (folder / "results.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["model", "metric", "unit", "value"])
        for name, cost in results.items():
            table.writerows([name, *metric, value] for metric, value in zip(METRICS, cost, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "patterns", nargs="*", metavar="CASE", help="a name or pattern; '*' has the slow ones"
    )
    parser.add_argument("--nights", type=Path, help="a folder of real nightly runs, for the cases *.real")
    parser.add_argument(
        "--keep", type=Path, default=user_cache_path("benchlens-benchmarks"), help="for inputs"
    )
    parser.add_argument("--quick", action="store_true", help="one trial and no peer, as `measure` needs")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    given = parser.parse_args()
    with Machine(given.keep.resolve(), given.nights and given.nights.resolve()) as machine:
        cases = [case for case in all_cases(machine) if given.nights or not case.name.endswith(".real")]
        for pattern in given.patterns:
            if not any(fnmatchcase(case.name, pattern) for case in cases):
                parser.error(f"No case is called {pattern!r}. See --list '*'; *.real needs --nights.")
        wanted = os.environ.get("BENCHLENS_MODELS", "").split()
        chosen = [
            case
            for case in cases
            if (any(fnmatchcase(case.name, one) for one in given.patterns) if given.patterns else case.usual)
            and (not wanted or case.name in wanted)
        ]
        if given.list:
            print(*(case.name for case in chosen), sep="\n")
            return
        compileall.compile_dir(ROOT / "lib", quiet=1)  # as pip has done for the peers
        print("|Case|Seconds|CPU|MB|Against|\n|---|--:|--:|--:|---|")
        results = {}
        for case in chosen:
            results[case.name], peer = best_of_trials(case, quick=given.quick)
            print(table_row(case, results[case.name], peer), flush=True)
    if folder := os.environ.get("BENCHLENS_OUTPUT"):
        write_results(Path(folder), results)


if __name__ == "__main__":
    main()
