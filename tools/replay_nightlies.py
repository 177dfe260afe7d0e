"""Replay nightly results one night at a time, and report what the alerts and the gate would have said.

    python tools/replay_nightlies.py FOLDER [--store STORE] [--config TOML] [--titles]

FOLDER holds a folder per run, as davidberard98/dynamo_benchmark_results does. With the nights of March 2023
in it, the incident of the 30th is checked too. Exits with 1 when a target is missed.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import benchlens
from benchlens import labels
from benchlens.alerts import Priority, Watchlist, watchlist
from benchlens.compare import judged_rows
from benchlens.history import Project, Selection, Snapshot
from benchlens.table import CONFIG
from benchlens.workspace import open_context

INCIDENT = ("2023-03-30", "2023-03-31", "2023-04-03")

Figure = tuple[str, bool | None]  # what was measured, and whether it meets its target if it has one


def volume(nights: dict[str, Watchlist], *, titles: bool) -> Iterator[Figure]:
    confirmed: set[str] = set()
    counts = []
    for night, watched in nights.items():
        new = [
            alert
            for alert in watched.open
            if alert.confirmed and alert.priority == Priority.HIGH and alert.id not in confirmed
        ]
        confirmed |= {alert.id for alert in new}
        counts.append(len(new))
        for alert in new if titles else []:
            print(night, alert.id, alert.title)
    words = f"median {median(counts):g}, mean {np.mean(counts):.1f}, most {max(counts)}"
    yield f"Newly confirmed alerts of high priority a night: {words}", median(counts) <= 3

    pairs = list(pairwise(nights.values()))
    later = [alert.id in {one.id for one in after.alerts} for before, after in pairs for alert in before.open]
    yield f"Open alerts whose id is there the next night: {sum(later):,} of {len(later):,}", None
    back = sum(
        len({one.id for one in before.recovered} & {one.id for one in after.open}) for before, after in pairs
    )
    yield f"Recoveries that were taken back the next night: {back}", None
    yield f"Open on the last night, with nothing accepted: {len(pairs[-1][1].open)}", None


def incident(nights: dict[str, Watchlist]) -> Iterator[Figure]:
    first, second, fixed = (nights[night] for night in INCIDENT)
    top = first.open[0]
    yield (
        f"{INCIDENT[0]}: on top, unconfirmed: {top.title}",
        top.first_bad == INCIDENT[0] and not top.confirmed,
    )
    for mean in labels.records(top.aggregates.query("metric == 'speedup'")):
        yield f"  geomean of {labels.config_name(mean)}: {mean['before']:.2f} → {mean['after']:.2f}", None
    yield f"{INCIDENT[1]}: confirmed, on top", second.open[0].id == top.id and second.open[0].confirmed
    recovered = fixed.find(top.id).recovered_at
    yield f"{INCIDENT[2]}: recovered", recovered is not None and f"{recovered:%Y-%m-%d}" == INCIDENT[2]


def named_by_gate(snapshot: Snapshot, project: Project) -> pd.DataFrame:
    """Return what fails the gate from each night to the next, and whether it `lasted` a further night.

    A failure or an absence lasts if the series has not passed, and a regression if over half of it is left.
    """
    history = snapshot.history(project, project.main)
    values = {metric: history.values(metric) for metric in history.units}
    frames = []
    for night in range(1, len(project.main) - 1):
        rows = judged_rows(snapshot, project, *project.main[night - 1 : night + 1])
        rows = rows[rows["fails_gate"]]
        lasted = [
            (values[row["metric"]][series, night + 1] - row["base"]) / row["delta"] > 0.5
            if row["outcome"] == "compared"
            else not history.ok[series, night + 1]
            for series, row in zip(rows.index, labels.records(rows), strict=True)
        ]
        frames.append(rows[[*CONFIG, "outcome"]].assign(night=night, lasted=np.array(lasted, bool)))
    return pd.concat(frames)


def gate(snapshot: Snapshot, project: Project) -> Iterator[Figure]:
    named, nights = named_by_gate(snapshot, project), len(project.main) - 2

    def figure(what: str, rows: pd.DataFrame, by: Sequence[str], tries: int) -> tuple[str, float]:
        lasted = rows.groupby(list(by))["lasted"].any()
        words = f"fails {len(lasted)} of {tries} times ({len(lasted) / tries:.0%})"
        return f"Gate {what}: {words}; something named lasts in {lasted.mean():.0%}", lasted.mean()

    words, share = figure(f"on all {len(project.series):,} series", named, ["night"], nights)
    yield words, named.empty or share >= 0.8
    regressed = named["outcome"] == "compared"
    yield figure("on their failures alone", named[~regressed], ["night"], nights)[0], None
    yield figure("on their regressions alone", named[regressed], ["night"], nights)[0], None
    yield figure("on one config at a time", named, ["night", *CONFIG], nights * len(project.configs))[0], None


def replay(store: Path, config: Path | None, *, titles: bool) -> Iterator[Figure]:
    snapshot = open_context(store, config).snapshot()
    for project in snapshot.projects():
        yield f"{labels.project_name(project.name)}: {labels.counted(len(project.main), 'night')}", None
        if len(project.main) < 3:
            continue
        nights = {
            point.commit: watchlist(snapshot, Selection.of(project=project.name, until=point.time))
            for point in project.main
        }
        yield from volume(nights, titles=titles)
        if nights.keys() >= set(INCIDENT):
            yield from incident(nights)
        yield from gate(snapshot, project)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--store", type=Path, help="keep the ingested runs here, for a quicker second replay")
    parser.add_argument("--config", type=Path, help="a benchlens.toml to try")
    parser.add_argument("--titles", action="store_true", help="print each newly confirmed alert")
    given = parser.parse_args()
    missed = False
    with TemporaryDirectory() as scratch:
        store = given.store or Path(scratch)
        benchlens.connect(store, given.config).ingest(given.folder)
        for words, met in replay(store, given.config, titles=given.titles):
            print(words + ("" if met is None else "  [met]" if met else "  [MISSED]"))
            missed |= met is not None and not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
