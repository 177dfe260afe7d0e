"""Results as tables of words and rounded numbers, for the terminal and for Markdown."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare.comparison import Comparison
from benchlens.metrics import PASS_RATE, in_order_of_interest
from benchlens.settings import Settings
from benchlens.stats.change import ENOUGH_RUNS
from benchlens.stats.noise import MIN_RUNS
from benchlens.stats.summary import Convention
from benchlens.table import CONFIG
from benchlens.verdict_types import Outcome, Reason

_SMALLEST_CONTRIBUTION = 0.001
# The threshold's cell already says these.
_USUAL = {Reason.BEYOND_NOISE, Reason.WITHIN_NOISE, Reason.PAST_FIXED, Reason.WITHIN_FIXED}


def with_config_names(comparison: Comparison) -> pd.DataFrame:
    """Return the rows with a `config` column that names what differs between them; "" when nothing does."""
    rows, named = comparison.rows, comparison.has_several_configs
    return rows.assign(config=labels.config_names(rows, comparison.telling_columns) if named else "")


def outcome_table(rows: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Return a line per series."""
    flake = rows["flaky"] & (rows["outcome"] == Outcome.NEW_FAILURE) & comparison.of_commits
    rows = rows.assign(reason=rows["reason"].mask(flake, rows["reason"] + " (known to be flaky)"))
    return _without_empty_columns(
        _named(row, comparison) | {"What happened": row["reason"], "Issue": row["issue"]}
        for row in labels.records(rows)
    )


def grouped_table(rows: pd.DataFrame, *, by_config: bool = False) -> pd.DataFrame:
    """Return a line per model, or per config, for the series that share a story."""
    groups: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for row in labels.records(rows):
        name = row["config" if by_config else "model"]
        groups.setdefault((name, row["reason"], row["issue"]), []).append(row)

    def line(group: list[dict[str, Any]]) -> dict[str, str]:
        configs = {row["config"] for row in group}
        return {
            "Model": labels.listed((row["model"] for row in group), 2),
            "Config": group[0]["config"] if len(configs) == 1 else labels.counted(len(configs), "config"),
            "What happened": group[0]["reason"],
            "Issue": group[0]["issue"],
        }

    return _without_empty_columns(map(line, groups.values()))


def change_table(rows: pd.DataFrame, comparison: Comparison, settings: Settings) -> pd.DataFrame:
    def describe(row: dict[str, Any]) -> dict[str, str]:
        metric = settings.metric(row["metric"], row["unit"])
        return _named(row, comparison) | {
            "Metric": metric.label,
            "Base": labels.quantity(row["base"], metric, row["unit"]),
            "Head": labels.quantity(row["head"], metric, row["unit"]),
            "Change": labels.change_of(row),
            "95% interval": labels.interval(row),
            "Threshold": labels.share(row["threshold"]),
            "Based on": _basis(row, comparison),
            "Note": "" if row["reason_code"] in _USUAL else row["reason"],
        }

    return _without_empty_columns(map(describe, labels.records(rows)))


def explain_move(
    summary: pd.DataFrame, rows: pd.DataFrame, convention: Convention, settings: Settings
) -> list[str]:
    """For each config of one metric's summary, name the models that push it furthest the way it went."""
    metric = settings.metric(summary["metric"].iloc[0])
    rows = rows[(rows["metric"] == metric.name) & rows["delta"].notna()]
    for group in set(summary["suite"].unique()) & set(settings.groups) - set(rows["suite"].unique()):
        rows = pd.concat([rows, rows[rows["model"].isin(settings.groups[group])].assign(suite=group)])
    configs = summary[[*CONFIG, "count", "base", "change"]].assign(place=range(len(summary)))
    rows = rows[[*CONFIG, "model", "delta", "change"]].merge(configs, on=CONFIG, suffixes=("_own", ""))
    project = summary["project"].iloc[0]
    if convention.for_project(project).mean(metric, project).geometric:
        rows["part"] = np.expm1(np.log1p(rows["change_own"].where(rows["change_own"] > -1)) / rows["count"])
    else:
        rows["part"] = rows["delta"] / rows["count"] / rows["base"].abs().replace(0, np.nan)
    rows["push"] = rows["part"] * np.sign(rows["change"])
    rows = rows[rows["push"] >= _SMALLEST_CONTRIBUTION].sort_values("push", ascending=False)
    top = rows.groupby("place").head(3)
    words = top["model"] + " " + top["part"].map(labels.percent).astype("str")
    return words.groupby(top["place"]).agg(", ".join).reindex(range(len(summary)), fill_value="").tolist()


def one_sided_table(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return a line per metric that only one side reported."""
    return pd.DataFrame(
        {"Metric": settings.metric(str(metric)).label, "Model": labels.listed(own["model"]), "Note": reason}
        for (metric, reason), own in rows.groupby(["metric", "reason"], sort=False)
    )


def aggregate_table(comparison: Comparison, settings: Settings, most_metrics: int = 4) -> pd.DataFrame:
    """Return a line per config, those that moved first: its leading metrics on the shared models."""
    summary = comparison.summary[comparison.summary["count"] > 0]
    summary = summary[summary["metric"].isin(summary["metric"].unique()[:most_metrics])]
    table: dict[str, dict[str, str]] = {}
    for row in labels.records(summary):
        metric = settings.metric(row["metric"], row["unit"])
        name = labels.config_name(row, comparison.telling_columns)
        base, head = (labels.quantity(row[side], metric, row["unit"]) for side in ("base", "head"))
        if metric.name == PASS_RATE:
            words = head if base == head else f"{base} → {head}"
        else:
            words = f"{head} ({labels.percent(row['change'])})"
        line = table.setdefault(
            name, {"Config": name if comparison.has_several_configs else "", "Models": ""}
        )
        line[metric.label] = f"{labels.MARKS.get(row['verdict'], '')} {words}".strip()
        if metric.name != PASS_RATE:
            line["Models"] = line["Models"] or f"{row['count']} of {row['total']}"

    def place(line: dict[str, str]) -> list[bool]:
        return [not any(cell.startswith(mark) for cell in line.values()) for mark in labels.MARKS.values()]

    return _without_empty_columns(sorted(table.values(), key=place))


def summary_table(summary: pd.DataFrame, settings: Settings, most_metrics: int = 5) -> pd.DataFrame:
    """Return a line per commit and config of one project, with a column for each leading metric."""
    leading = in_order_of_interest(summary["metric"].unique())[:most_metrics]
    columns = labels.telling_columns(summary)
    metrics = {name: settings.metric(name) for name in leading}
    table: dict[tuple[str, ...], dict[str, str]] = {}
    for row in labels.records(summary[summary["metric"].isin(leading)]):
        metric = metrics[row["metric"]]
        line = table.setdefault(
            tuple(row[column] for column in ["commit", *CONFIG]),
            {"Commit": labels.short_commit(row["commit"]), "Config": labels.config_name(row, columns)}
            | {"Passed": f"{row['passed']}/{row['total']}"}
            | {one.label: "" for one in metrics.values()}
            | {"Broken in eager": str(row["broken_in_eager"] or "")},
        )
        line[metric.label] = labels.quantity(row["value"], metric, row["unit"])
    return _without_empty_columns(table.values())


def _named(row: dict[str, Any], comparison: Comparison) -> dict[str, str]:
    gate = "fails" if row["fails_gate"] and comparison.of_commits else ""
    return {"Model": row["model"], "Config": row["config"], "Gate": gate}


def _basis(row: dict[str, Any], comparison: Comparison) -> str:
    """Say what a threshold rests on."""
    if (fewest := min(row["base_runs"], row["head_runs"])) >= ENOUGH_RUNS:
        return f"{fewest} runs a side"
    if not comparison.of_commits or pd.isna(row["runs"]):
        return ""
    if row["runs"] < MIN_RUNS:
        return "short history"
    return labels.counted(row["runs"], "run") + (", noisy" if row["noisy"] else "")


def _without_empty_columns(lines: Iterable[dict[str, str]]) -> pd.DataFrame:
    frame = pd.DataFrame(list(lines)).fillna("")
    return frame[[column for column in frame.columns if (frame[column] != "").any()]]
