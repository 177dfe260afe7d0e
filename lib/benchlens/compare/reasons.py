"""Put a comparison's rows into words, with the evidence for each failure."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from benchlens import labels
from benchlens.compare.comparison import FAILURE_COLUMNS, ROW_COLUMNS
from benchlens.metrics import Metric
from benchlens.settings import Settings
from benchlens.stats.change import worsening
from benchlens.table import SERIES
from benchlens.verdict_types import Reason, Verdict

_BETWEEN_CONFIGS = {
    **dict.fromkeys([Reason.ABSENT_AT_HEAD, Reason.NOT_AT_HEAD], "Only on the base side"),
    **dict.fromkeys([Reason.FIRST_RESULT, Reason.NOT_AT_BASE], "Only on the head side"),
}
_SPEEDS = {"speedup", "throughput", "token_per_sec", "tokens_per_second", "tok/s", "requests_per_second"}
_SET_UP_TIMES = {
    **dict.fromkeys(["compilation_latency", "compilation_time"], " to compile"),
    **dict.fromkeys(["model_load_time", "llm_model_load_time"], " to load"),
}


def worded_for_commits(rows: pd.DataFrame, failures: pd.DataFrame) -> pd.DataFrame:
    """Return ROW_COLUMNS. `failures` are head's, indexed by series id."""
    rows = _with_failures(rows, failures, rows["failed_side"] == "head", labels.REASONS)
    # A config that runs weekly is absent from most bases, and is not new to its reader.
    seen_before = rows["reason_code"] == Reason.ABSENT_AT_BASE
    rows.loc[seen_before, "reason"] = [
        f"Not run at base; last {'failed' if failed else 'passed'} at {labels.short_commit(commit)}"
        for commit, failed in rows.loc[seen_before, ["last_commit", "last_failed"]].to_numpy()
    ]
    return rows[ROW_COLUMNS]


def worded_for_configs(rows: pd.DataFrame, failures: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Between two configs a model is slower, but has not regressed. `failures` are those of either side."""
    rows = _with_failures(rows, failures, rows["failed_side"] != "", labels.REASONS | _BETWEEN_CONFIGS)
    moved = rows["verdict"].isin([Verdict.REGRESSED, Verdict.IMPROVED])
    latency = rows.loc[rows["metric"] == "abs_latency", [*SERIES, "delta"]]
    worded = labels.records(rows[moved].merge(latency, "left", SERIES, suffixes=("", "_latency")))
    rows.loc[moved, "reason_code"] = [_kind_of_difference(row, settings) for row in worded]
    rows.loc[moved, "reason"] = list(map(_size_of_difference, labels.records(rows[moved])))
    return rows[ROW_COLUMNS]


def worded_summary(summary: pd.DataFrame) -> pd.DataFrame:
    worded = summary.rename(columns={"reason_code": "reason"})
    return worded.assign(reason=worded["reason"].map(labels.REASONS).fillna("").astype("str"))


def inferred_directions(rows: pd.DataFrame, metrics: Sequence[Metric]) -> list[str]:
    """Say which verdicts rest on a direction that nobody stated."""
    judged = set(rows.loc[rows["verdict"].isin([Verdict.REGRESSED, Verdict.IMPROVED]), "metric"])
    guesses = [
        f"{one.label} ({one.better} is better)" for one in metrics if one.inferred and one.name in judged
    ]
    advice = "Set `better` under [metrics] in benchlens.toml to confirm or change it."
    return (
        [f"Direction inferred from the name or unit: {labels.listed(guesses, 6)}. {advice}"]
        if guesses
        else []
    )


def worse_by_the_gate(
    rows: pd.DataFrame, metrics: Sequence[Metric], at_least: float = 0
) -> Iterator[dict[str, Any]]:
    """Yield the rows of gated metrics that lost their gate's size, and `at_least`, whatever their verdict."""
    for metric in (metric for metric in metrics if metric.gated):
        own = rows[rows["metric"] == metric.name]
        loss = worsening(own["base"].to_numpy(), own["head"].to_numpy(), metric)
        yield from labels.records(own[loss >= max(metric.gate, at_least)])


def hidden_by_noise(rows: pd.DataFrame, metrics: Sequence[Metric]) -> list[str]:
    """When nothing regressed, name the moves that would have failed the gate in a quieter series."""
    if (rows["verdict"] == Verdict.REGRESSED).any():
        return []
    quiet = rows[rows["reason_code"].isin([Reason.WITHIN_NOISE, Reason.WITHIN_FIXED])]
    moves = [f"{row['model']} ({labels.change_of(row)})" for row in worse_by_the_gate(quiet, metrics)]
    return [f"Too noisy to tell, though worse by the gate's size: {labels.listed(moves)}."] if moves else []


def _with_failures(
    rows: pd.DataFrame, failures: pd.DataFrame, failed: "pd.Series[bool]", words: dict[str, str]
) -> pd.DataFrame:
    evidence = failures[FAILURE_COLUMNS].reindex(rows["id"].where(failed, 0)).set_axis(rows.index)
    rows = pd.concat([rows, evidence], axis=1).assign(reason=rows["reason_code"].map(words).astype("str"))
    rows.loc[failed, "reason"] = list(map(labels.failure_reason, labels.records(evidence[failed])))
    return rows


def _kind_of_difference(row: dict[str, Any], settings: Settings) -> Reason:
    metric = settings.metric(row["metric"], row["unit"])
    # Each side's speedup is against its own eager time, so a higher one need not be the faster model.
    contradicted = metric.name == "speedup" and row["delta_latency"] * row["delta"] >= 0
    if contradicted or metric.name in _SET_UP_TIMES or not (metric.kind == "time" or metric.name in _SPEEDS):
        return Reason.HIGHER if row["delta"] > 0 else Reason.LOWER
    return Reason.SLOWER if row["verdict"] == Verdict.REGRESSED else Reason.FASTER


def _size_of_difference(row: dict[str, Any]) -> str:
    word = row["reason_code"]
    if row["metric"] in _SET_UP_TIMES:
        word = ("slower" if row["delta"] > 0 else "faster") + _SET_UP_TIMES[row["metric"]]
    low, high = sorted((row["base"], row["head"]))
    if low <= 0:
        return f"{labels.number(high - low)} {word}"
    return f"{high / low:.{1 if high / low >= 1.95 else 2}f}× {word}"
