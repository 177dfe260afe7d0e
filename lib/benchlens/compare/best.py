"""Which backend, dtype or device is fastest for each model, with the ties that the judge cannot break."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare.commits import metrics_in
from benchlens.compare.configs import SET_UP_TIMES, SPEEDS, up_to
from benchlens.compare.verdicts import fixed_thresholds, judge_moves
from benchlens.compare.window import Window
from benchlens.errors import BenchlensError
from benchlens.history import (
    Point,
    Project,
    Selection,
    Snapshot,
    UnknownCommitError,
    matches,
    recent,
    unknown_values,
)
from benchlens.metrics import Metric, name_and_unit, unit_factor
from benchlens.stats import robust
from benchlens.stats.change import ENOUGH_RUNS
from benchlens.stats.history import Flags, Floats, History
from benchlens.stats.noise import estimate_noise
from benchlens.table import SERIES

# What may be chosen, with the columns that change along with it.
CHOICES = {column: [column] for column in ("backend", "dtype", "mode", "os", "params")}
CHOICES |= {column: ["device", "platform", "os"] for column in ("device", "platform")}
BEST_COLUMNS = [*SERIES, "metric", "unit", "latency", "best", "slower", "break_even", "runs", "commit"]
# The columns of words in `Best.winners`, with the field that each is sorted by.
WINNER_COLUMNS = {"Fastest": "choice", "Latency": "latency", "Tied with": "ties", "Next": "lead"}
WINNER_COLUMNS |= {"Compiling pays off after": "break_even"}


@dataclass(frozen=True, eq=False)
class Best:
    rows: pd.DataFrame  # BEST_COLUMNS, and its `case`: a model in the rest of a config. The fastest first
    by: str

    @property
    def headline(self) -> str:
        """Name the one choice that is best most often, and what choosing for each model gains over it."""
        timed = self.rows.dropna(subset="latency").drop_duplicates(["case", self.by])
        if not timed["case"].duplicated().any():
            return f"No model has a time with more than one {self.by}, so there is nothing to choose."
        choices = timed.assign(loss=np.log1p(timed["slower"])).groupby(self.by, as_index=False)
        totals = choices.agg(wins=("best", "sum"), loss=("loss", "mean"), timed=("best", "size"))
        one = labels.records(totals.sort_values(["wins", "loss"], ascending=[False, True]))[0]
        name, cases = labels.config_name(one, [self.by]), timed["case"].nunique()
        gain, lacking = labels.share(-np.expm1(-one["loss"])), cases - one["timed"]
        gains = "is no faster" if gain == labels.share(0) else f"takes {gain} less time"
        return (
            f"{name} is the fastest, or tied, in {one['wins']:,} of {labels.counted(cases, 'case')}. "
            f"The fastest {self.by} for each case {gains} than {name} for all"
            + (f", not counting {lacking:,} in which it fails or did not run." if lacking else ".")
        )

    @property
    def scope(self) -> str:
        project = labels.project_name(self.rows["project"].iloc[0])
        at = labels.listed(map(labels.short_commit, self.rows["commit"].value_counts().index))
        return f"{project} at {at}. A case is a model in the rest of a config."

    @property
    def other_columns(self) -> list[str]:
        return [one for one in labels.telling_columns(self.rows) if one not in CHOICES[self.by]]

    @property
    def winners(self) -> pd.DataFrame:
        """A row per case: its fastest series, those tied with it, and the first that is clearly behind."""
        named_by = ["device", "os"] if self.rows.duplicated(["case", self.by]).any() else [self.by]
        rows = self.rows.assign(choice=labels.config_names(self.rows, named_by)).set_index("case")
        won, others = rows[~rows.index.duplicated()], rows[rows.index.duplicated()].dropna(subset="latency")
        behind = others[~others["best"]].groupby("case").first()
        won = won.assign(
            ties=others[others["best"]].groupby("case")["choice"].agg(", ".join), lead=behind["slower"]
        )
        words = [
            won["choice"].where(won["best"], "None passes"),
            won["latency"].dropna().map(labels.number).astype("str") + " " + won["unit"],
            won["ties"],
            behind["choice"] + behind["slower"].map(lambda more: f", {1 + more:.2f}× slower").astype("str"),
            won["break_even"].dropna().map(lambda calls: labels.counted(calls, "call")),
        ]
        table = pd.concat(words, axis=1, keys=list(WINNER_COLUMNS)).astype("str").fillna(labels.NO_VALUE)
        return won.join(table).reset_index(drop=True)


def best_configs(snapshot: Snapshot, by: str, at: str, selection: Selection) -> list[Best]:
    """Return an answer for each project that has times at this commit or range."""
    if by not in CHOICES:
        raise BenchlensError(f"Cannot choose the best {by!r}. Choose from: {', '.join(CHOICES)}.")
    timelines, hints = {}, unknown_values(snapshot.projects(), selection)
    for project in snapshot.projects(selection):
        with suppress(UnknownCommitError):
            timelines[project] = up_to(snapshot, project, at, selection)
    if not (timelines or hints):
        raise UnknownCommitError(at)
    found = [_cases(snapshot, project, by, own, selection) for project, own in timelines.items() if own]
    if not any(found):
        raise BenchlensError(" ".join([f"No model has a latency at {at} within the filters.", *hints]))
    order = ["model", "case", "latency"]
    return [Best(pd.concat(frames).sort_values(order, ignore_index=True), by) for frames in found if frames]


def _cases(
    snapshot: Snapshot, project: Project, by: str, timeline: list[Point], selection: Selection
) -> list[pd.DataFrame]:
    """A range gives all its runs. Otherwise each config gives those of its last commit, as for `diff`."""
    end, regular = timeline[-1], [one for one in timeline if one.commit not in project.spot_checks]
    commits = list(end.parts) or recent(regular or timeline, end.configs)
    # Only its config's other models show that one has vanished.
    history = snapshot.history(project, commits, selection.without("model"))
    ran, last = history.ran[history.config_of], robust.last_marked(history.ran)[history.config_of]
    own = ran if end.parts else ran & (np.arange(len(commits)) == last[:, None])
    if not (parts := [(at, run) for at in np.flatnonzero(own.any(axis=0)) for run in commits[at].each_run]):
        return []
    runs = snapshot.history(project, [run for _, run in parts], selection.without("model"))
    # One failed night does not rule a config out, but failing or vanishing for most of the last three does.
    passes = robust.median(robust.latest(np.where(own, history.ok, np.nan), ENOUGH_RUNS)) > 0.5
    counts = own[:, [at for at, _ in parts]] & passes[:, None]
    case = history.series.groupby([one for one in SERIES if one not in CHOICES[by]]).ngroup().to_numpy()
    commit = end.commit if end.parts else history.commits["commit"].array[last]
    series = history.series.assign(case=case, commit=commit)
    listed = (own & history.reported).any(axis=1) & matches(series, selection.where(["model"]))
    metrics = [
        metric
        for metric in metrics_in(runs, selection, snapshot.settings)
        if metric.sign and (metric.kind == "time" or metric.name in SPEEDS)
        if selection.get("metric") or (metric.gated and metric.name not in SET_UP_TIMES)
    ]
    if not metrics:
        return []
    # Each case goes by the first of these that it has.
    first = np.argmax([np.isin(case, case[robust.count(runs.measured(one.name)) > 0]) for one in metrics], 0)
    return [
        _ranked(series, runs, counts, estimate_noise(history.values(metric.name)), metric)[chosen]
        for at, metric in enumerate(metrics)
        if (chosen := listed & (first == at)).any()
    ]


def _ranked(
    series: pd.DataFrame, runs: History, counts: Flags, noise: Floats, metric: Metric
) -> pd.DataFrame:
    """Judge each series against the fastest of its case."""

    def in_seconds(name: str) -> Floats:
        factor = unit_factor(runs.units.get(name) or "unknown", "s") or np.nan
        return robust.median(np.where(counts, runs.values(name), np.nan)) * factor

    # Only times of one batch size can be compared, so each size is a case of its own.
    setups = np.where(counts & (runs.setup(metric.name) != 0), runs.setup(metric.name), np.nan)
    setup = pd.Series(robust.latest(setups, 1)[:, 0])
    setup = setup.fillna(setup.groupby(series["case"]).transform("max")).fillna(0)
    case = series["case"].astype(str) + "/" + setup.astype(str)
    values = runs.values(metric.name)
    values[~counts | (values <= 0) | (np.abs(setups - setup.to_numpy()[:, None]) > 0)] = np.nan
    times = values if metric.sign < 0 else 1000 / values
    latency = robust.median(times)
    fastest = pd.Series(np.nan_to_num(latency, nan=np.inf)).groupby(case).transform("idxmin").to_numpy(int)

    width = times.shape[1]
    sides = [*range(2, 2 + width)], [*range(2 + width, 2 + 2 * width)]
    window = Window(runs, 0, 1, *sides, 0, of_commits=False, of_ranges=width >= ENOUGH_RUNS)
    columns = np.column_stack([latency[fastest], latency, times[fastest], times])
    errors = np.column_stack([noise[fastest], noise])
    fixed = fixed_thresholds(series, metric)
    behind = judge_moves(window, columns, replace(metric, better="lower"), fixed, errors).judgement.moved

    compiling = np.fmin(in_seconds("compilation_latency"), in_seconds("compilation_time"))
    saved = in_seconds("eager_latency") - in_seconds(metric.name)
    calls = np.ceil(np.maximum(compiling, 0) / np.where(saved > 0, saved, np.nan) - robust.ROUNDING)
    return series.assign(
        case=case,
        metric=name_and_unit(metric.name)[0],
        unit=runs.units[metric.name] if metric.sign < 0 else "ms",
        latency=latency,
        best=~np.isnan(latency) & ~behind,
        slower=latency / latency[fastest] - 1,
        break_even=pd.array(np.where(calls < 1e15, calls, np.nan), "Int64"),
        runs=robust.count(times),
    )
