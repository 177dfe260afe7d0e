"""Results as tables of words and rounded numbers, for the terminal and for Markdown."""

import pandas as pd

from benchlens import labels
from benchlens.analysis.comparison import Comparison
from benchlens.metrics import PASS_RATE
from benchlens.settings import Settings
from benchlens.table import CONFIG

MOVED = ["regressed", "improved", "changed"]


def with_config_names(comparison: Comparison) -> pd.DataFrame:
    """Return the rows with a `config` column that names only what differs between them."""
    return comparison.rows.assign(config=labels.config_names(comparison.rows, comparison.telling_columns))


def outcome_table(rows: pd.DataFrame) -> pd.DataFrame:
    flaky = rows["flaky"] & rows["outcome"].isin(["new_failure", "failing"])
    reason = rows["reason"].mask(flaky, rows["reason"] + " (known to be flaky)")
    table = pd.DataFrame({"Model": rows["model"], "Config": rows["config"], "What happened": reason})
    return table.assign(Issue=rows["issue"]) if (rows["issue"] != "").any() else table


def change_table(rows: pd.DataFrame, comparison: Comparison, settings: Settings) -> pd.DataFrame:
    def describe(row: dict[str, str]) -> dict[str, str]:
        metric = settings.metric(row["metric"])
        verdict = labels.VERDICTS[row["verdict"]] + (", fails the gate" if row["fails_gate"] else "")
        return {
            "Model": row["model"],
            "Config": row["config"],
            "Metric": metric.label,
            "Base": labels.quantity(row["base"], metric, row["unit"]),
            "Head": labels.quantity(row["head"], metric, row["unit"]),
            "Change": labels.change_of(row),
            "Threshold": labels.share(row["threshold"]),
        } | (
            {"Verdict": verdict, "Why": row["reason"]}
            if comparison.of_commits
            else {"Verdict": row["reason"]}
        )

    return pd.DataFrame(map(describe, labels.records(rows)))


def aggregate_table(comparison: Comparison, settings: Settings, most_metrics: int = 4) -> pd.DataFrame:
    """Return a row per config: each leading metric's move on the models that count on both sides."""
    summary = comparison.summary[comparison.summary["count"] > 0]
    summary = summary[summary["metric"].isin(summary["metric"].unique()[:most_metrics])]
    table: dict[str, dict[str, str]] = {}
    for row in labels.records(summary):
        metric, name = settings.metric(row["metric"]), labels.config_name(row, comparison.telling_columns)
        base, head = (labels.quantity(row[side], metric, row["unit"]) for side in ("base", "head"))
        mark = labels.MARKS.get(row["verdict"], "")
        words = f"{base} → {head}" if metric.name == PASS_RATE else f"{head} ({labels.change_of(row)})"
        table.setdefault(name, {"Config": name})[metric.label] = f"{mark} {words}".strip()
        if metric.name != PASS_RATE:
            table[name].setdefault("Models", f"{row['count']} of {row['total']}")
    frame = pd.DataFrame(table.values())
    return frame[sorted(frame.columns, key=lambda column: column == "Models")]


def summary_table(summary: pd.DataFrame, settings: Settings, most_metrics: int = 5) -> pd.DataFrame:
    """Return a row per commit and config, with a column for each of its project's leading metrics."""
    leading = summary.drop_duplicates(["project", "metric"]).groupby("project").head(most_metrics)
    columns = labels.telling_columns(summary)
    table: dict[tuple[str, ...], dict[str, str]] = {}
    for row in labels.records(summary.merge(leading[["project", "metric"]])):
        metric = settings.metric(row["metric"])
        words = labels.quantity(row["value"], metric, row["unit"])
        if metric.name == PASS_RATE:
            apart = f" (+{row['broken_in_eager']} broken in eager)" if row["broken_in_eager"] else ""
            words += f", {row['passed']}/{row['total']}{apart}"
        names = {"Commit": labels.short_commit(row["commit"]), "Config": labels.config_name(row, columns)}
        table.setdefault(tuple(row[column] for column in ["commit", *CONFIG]), names)[metric.label] = words
    return pd.DataFrame(table.values())
