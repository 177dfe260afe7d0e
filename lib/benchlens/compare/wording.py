"""A comparison in words: each row's reason, the notes, and what keeps it from being judged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare.comparison import FAILURE_COLUMNS
from benchlens.compare.verdicts import AGGREGATE_COLUMNS
from benchlens.compare.window import Window
from benchlens.metrics import Metric
from benchlens.stats.history import BATCH_SIZE_BITS
from benchlens.table import CONFIG, FileNote
from benchlens.verdict_types import MOVED, Outcome, Reason, Verdict

_NAMED = 3


def worded_for_commits(rows: pd.DataFrame, failures: pd.DataFrame) -> pd.DataFrame:
    """`failures` are head's, indexed by series id."""
    rows = with_failures(rows, failures, rows["failed_side"] == "head", labels.REASONS)
    # A config that runs weekly is absent from most bases, and is not new to its reader.
    seen_before = rows["reason_code"] == Reason.ABSENT_AT_BASE
    rows.loc[seen_before, "reason"] = [
        f"Not run at base; last {'failed' if failed else 'passed'} at {labels.short_commit(commit)}"
        for commit, failed in rows.loc[seen_before, ["last_commit", "last_failed"]].to_numpy()
    ]
    if (late := rows["reason_code"] == Reason.UNCONFIRMED).any():
        sizes = rows.loc[late, "last_worse"]
        rows.loc[late, "reason"] = [
            f"Its last run is {labels.size(size)} worse; unconfirmed" for size in sizes
        ]
    return rows


def worded_summary(summary: pd.DataFrame) -> pd.DataFrame:
    worded = summary[AGGREGATE_COLUMNS].rename(columns={"reason_code": "reason"})
    return worded.assign(reason=worded["reason"].map(labels.REASONS).fillna("").astype("str"))


def inferred_directions(rows: pd.DataFrame, metrics: Sequence[Metric]) -> list[str]:
    """Say which verdicts rest on a direction that nobody stated."""
    judged = set(rows.loc[rows["verdict"].isin([Verdict.REGRESSED, Verdict.IMPROVED]), "metric"])
    guesses = [
        f"{one.name} ({one.better} is better)" for one in metrics if one.inferred and one.name in judged
    ]
    advice = "Set `better` under [metrics] in benchlens.toml to confirm or change it."
    named = labels.listed(guesses, 6)
    return [f"Direction inferred from the name or unit: {named}. {advice}"] if named else []


def sensitivity(rows: pd.DataFrame) -> str:
    """Say what size of regression would not have passed, in the metric that shows the smallest."""
    by_metric = rows[~rows["noise_hides"]].groupby("metric")["detectable"].max()
    sizes = {
        "one model": by_metric.min(),
        "a whole config": rows.groupby("metric")["config_detectable"].max().min(),
    }
    seen = [f"{labels.size(size)} in {where}" for where, size in sizes.items() if pd.notna(size)]
    return f"It would have seen a loss of {' or '.join(seen)}." if seen else ""


def noise_notes(rows: pd.DataFrame, metrics: Sequence[Metric]) -> tuple[list[str], list[str]]:
    """Name the models whose noise hides a move of the gate's size, and the others that are too noisy."""
    if rows["fails_gate"].any():
        return [], []
    gate = rows["metric"].map({metric.name: metric.gate for metric in metrics if metric.gated}).astype(float)
    hidden = rows[(rows["verdict"] == Verdict.UNCHANGED) & (rows["worse"] >= gate) & ~rows["in_doubt"]]
    moves = [
        f"{row['model']} ({labels.change_of(row)})" for row in labels.records(hidden.drop_duplicates("model"))
    ]
    noisy = rows[rows["noise_hides"] & ~rows["model"].isin(hidden["model"])]
    sizes = noisy.groupby("model")["detectable"].max().sort_values(ascending=False)
    models = labels.listed(f"{model} ({labels.size(size)})" for model, size in sizes.items())
    return (
        [f"Too noisy to tell, though worse by the gate's size: {labels.listed(moves)}."] if moves else [],
        [f"Too noisy to show a small loss, with the least that would show: {models}."] if models else [],
    )


def unsteady_runs(rows: pd.DataFrame, window: Window) -> list[str]:
    """Name the models that both passed and failed at head."""
    mixed = rows[(rows["failed_runs"] > 0) & (rows["failed_runs"] < rows["reported_runs"])]
    counts = mixed[["model", "failed_runs", "reported_runs"]].to_numpy()
    models = labels.listed(f"{model} ({failed} of {runs})" for model, failed, runs in counts)
    opening = (
        "Failed in only some of head's runs"
        if window.of_ranges
        else "Flaky at head, with the runs that failed"
    )
    return [f"{opening}: {models}."] if models else []


def left_out(rows: pd.DataFrame, overdue: int) -> list[str]:
    """Return the headline's phrases on what did not run, though that was accounted for or overdue."""
    not_run = rows["outcome"] == Outcome.NOT_RUN
    excused = rows[not_run & ~rows["in_doubt"]]
    platforms = sorted({*excused["platform"]} - {"", *rows.loc[~not_run, "platform"].unique()})
    phrases = [f"{labels.listed(map(labels.platform_name, platforms))} did not run"] if platforms else []
    if overdue:
        phrases.append(f"{labels.counted(overdue, 'config that was', 'configs that were')} due did not run")
    return phrases


def file_remarks(
    rows: pd.DataFrame, base: Sequence[FileNote], head: Sequence[FileNote]
) -> tuple[list[str], list[str]]:
    """Return notes on each side's files, and the obstacle that any unread one is."""
    in_news = set(rows.loc[rows["verdict"].isin(MOVED) | (rows["outcome"] != Outcome.COMPARED), "model"])
    notes: list[str] = []
    unread: list[str] = []
    for role, own, other in [("base", base, head), ("head", head, base)]:
        read_here, read_there = (
            {_name(one) for one in side if one.outcome == "read"} for side in (own, other)
        )
        # A file that holds results on the other side was meant to hold some on this one.
        bad = [one for one in own if one.outcome == "skipped" or _name(one) in read_there - read_here]
        unread += map(_name, bad)
        notes += [
            f"Skipped in {role}: {one.name}{f', line {one.line}' if one.line else ''}: {one.reason}"
            for one in bad
        ]
        notes += [
            f"{_name(one)} in {role} may be cut short: the line of {one.unended_model} has no end."
            for one in own
            if one.unended_model and one.unended_model in in_news
        ]
    obstacle = f"results in {labels.listed(unread)} could not be counted"
    return notes, [obstacle] if unread else []


def nothing_compared(rows: pd.DataFrame, window: Window, metrics: Sequence[Metric]) -> list[str]:
    """Say why no number that matters was compared. Series that only ever pass or fail need none.

    `rows` are indexed by their series' position in `window.history`.
    """
    compared, history = rows[rows["outcome"] == Outcome.COMPARED], window.history
    if compared.empty:
        return unpaired_configs(window, *(history.series[history.reported[:, at]] for at in window.sides))
    numbers = compared[compared["metric"].notna()]
    gated = numbers[numbers["metric"].isin([metric.name for metric in metrics if metric.gated])]
    numbers = gated if gated["base"].notna().any() else numbers
    if numbers.empty or numbers["delta"].notna().any():
        return []
    if (numbers["reason_code"] == Reason.COMPILE_CACHE).any():
        return ["no number was compared, because the compile cache hit on one side only"]
    if len(other_setup := numbers[numbers["verdict"] == Verdict.NOT_COMPARABLE]):
        return [f"no number was compared, because {_setups(other_setup, window)}"]
    sided = {role: numbers.loc[numbers[role].notna(), "metric"] for role in ("base", "head")}
    reports = (f"only {role} reports {labels.listed(names)}" for role, names in sided.items() if len(names))
    return [f"no number was compared, because {' and '.join(reports)}"]


def unpaired_configs(window: Window, base: pd.DataFrame, head: pd.DataFrame) -> list[str]:
    """Name each side's configs when none is on both. `base` and `head` are the series that they ran."""
    if base.empty or head.empty or window.share_a_config:
        return []
    problem = "share no config" if window.of_commits else "have no config that is otherwise alike"
    columns = labels.telling_columns(pd.concat([base, head])[CONFIG])
    names = [labels.listed(labels.config_names(side[CONFIG], columns), _NAMED) for side in (base, head)]
    return [f"the sides {problem}: base ran {names[0]}; head ran {names[1]}"]


def with_failures(
    rows: pd.DataFrame, failures: pd.DataFrame, failed: "pd.Series[bool]", words: dict[str, str]
) -> pd.DataFrame:
    evidence = failures[list(FAILURE_COLUMNS)].reindex(rows["id"].where(failed, 0)).set_axis(rows.index)
    rows = pd.concat([rows, evidence], axis=1).assign(reason=rows["reason_code"].map(words).astype("str"))
    rows.loc[failed, "reason"] = list(map(labels.failure_reason, labels.records(evidence[failed])))
    return rows


def _setups(rows: pd.DataFrame, window: Window) -> str:
    metric = rows["metric"].iloc[0]
    setups = window.history.setup(metric)[rows.index[rows["metric"] == metric]][:, window.sides]
    sizes = setups.astype(np.int64) % (1 << BATCH_SIZE_BITS)
    if not len(sizes := sizes[sizes[:, 0] != sizes[:, 1]]):
        return f"the units of {metric} measure different things"
    base, head = (labels.listed(map(str, side)) for side in sizes.T)
    return f"the batch sizes differ: {base} at base and {head} at head"


def _name(file: FileNote) -> str:
    return file.name.rpartition("/")[2]
