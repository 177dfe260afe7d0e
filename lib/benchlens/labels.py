"""The words and numbers that people see, the same on pages, in reports and in the terminal."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from benchlens import table
from benchlens.metrics import PASS_RATE, Metric, unit_factor
from benchlens.status_codes import PASSING_WORDS
from benchlens.table import Stage
from benchlens.verdict_types import Outcome, Reason, Verdict

NO_VALUE = "–"
OUTCOMES: dict[str, str] = {
    Outcome.NEW_FAILURE: "Newly failing",
    Outcome.MISSING: "No result",
    Outcome.FAILING: "Still failing",
    Outcome.FIXED: "Fixed",
    Outcome.COMPARED: "Compared",
    Outcome.NEW: "Not run at base",
    Outcome.DISABLED: "Disabled",
    Outcome.NOT_RUN: "Not run at head",
}
VERDICTS: dict[str, str] = {
    Verdict.REGRESSED: "▼ Regressed",
    Verdict.IMPROVED: "▲ Improved",
    Verdict.CHANGED: "◆ Changed",
    Verdict.UNCHANGED: "Unchanged",
    Verdict.NOT_COMPARABLE: "Not comparable",
    Verdict.NOT_REPORTED: "On one side only",
}
REASONS: dict[str, str] = {
    Reason.BEYOND_NOISE: "Beyond its noise",
    Reason.WITHIN_NOISE: "Within its noise",
    Reason.PAST_FIXED: "Past the fixed threshold; history is short",
    Reason.WITHIN_FIXED: "Within the fixed threshold; history is short",
    Reason.WITH_ITS_CONFIG: "Its whole config got worse",
    Reason.UNPROVEN: "Probably worse, but not yet beyond its noise",
    Reason.UNCONFIRMED: "Its last run is worse; unconfirmed",
    Reason.RETURNED: "Back from an outlier",
    Reason.NEAR_USUAL_LEVEL: "Within its noise of the level before base",
    Reason.SAME_COMMIT: "Two runs of one commit: this is noise",
    Reason.EAGER_SLOWER: "Not a win: eager got slower",
    Reason.EAGER_FASTER: "Eager got faster and the compiled model did not",
    Reason.OTHER_SETUP: "Batch size or unit differs",
    Reason.COMPILE_CACHE: "The compile cache hit on one side only",
    Reason.NOT_AT_BASE: "Not reported at base",
    Reason.NOT_AT_HEAD: "Not reported at head",
    Reason.NO_SHARED_MODEL: "No model counts on both sides",
    Reason.PASSES: "Passes on both sides",
    Reason.FIXED: "Failed at base and passes now",
    Reason.NO_DIRECTION: "It moved, and nothing says which way is better",
    Reason.FIRST_RESULT: "No result at base",
    Reason.ABSENT_AT_HEAD: "Not run at head",
    Reason.DISABLED: "On the disabled list",
    Reason.PLANNED: "No result, though it was planned",
    Reason.JOB_RAN: "No result, though its job ran",
}
WHY_COUNTS_DIFFER = (
    "A comparison counts every metric that moved between two runs. Alerts follow the gated metrics through "
    "all runs, and need a series to stand out from its own noise, so the two may count different models."
)
COLUMNS = {column: column.replace("_", " ").capitalize() for column in table.COLUMNS} | {
    "os": "OS",
    "params": "Settings",
}
MARKS: dict[str, str] = {Verdict.REGRESSED: "▼", Verdict.IMPROVED: "▲", Verdict.CHANGED: "◆"}
STAGES: dict[str, str] = {
    Stage.EAGER: "fails in eager too",
    Stage.EXPORT: "fails to export",
    Stage.LOAD: "fails to load",
    Stage.ACCURACY: "fails the accuracy run",
    Stage.PERFORMANCE: "fails the performance run",
    Stage.DEVICE: "fails on the device",
    Stage.JOB: "was in a job that failed",
}
_LONG_HASH = re.compile(r"^([\da-f]{7})[\da-f]{5,57}(?=(-dirty)?$)", re.IGNORECASE)
_UNITS = ("s", "ms", "us", "ns", "GB", "MB", "kB", "B")  # to show a value in, largest first
_NO_EXPLANATION = {"", "0.0000", *PASSING_WORDS, table.ACCURACY_NOT_CHECKED}


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """As `to_dict("records")`, which takes several times as long on the small, wide frames that we show."""
    names, rows = frame.columns.tolist(), frame.to_numpy(object).tolist() if len(frame) else []
    return [dict(zip(names, (None if cell is pd.NA else cell for cell in row), strict=True)) for row in rows]


def short_commit(commit: str) -> str:
    """A short hash may also be a build number, which must stay whole. Edited code keeps its `-dirty`."""
    return table.RANGE.join(_LONG_HASH.sub(r"\1", end) for end in commit.split(table.RANGE))


def is_its_date(commit: str, time: Any) -> bool:
    """A nightly folder's commit is its date, which need not be said twice."""
    return commit == f"{time:%Y-%m-%d}"


def commit_range(step: Mapping[str, Any]) -> str:
    return f"{short_commit(step['previous_commit'])} → {short_commit(step['commit'])}"


def platform_name(platform: str) -> str:
    return {"ios": "iOS", "android": "Android", "rocm": "ROCm"}.get(platform, platform.upper())


def project_name(project: str) -> str:
    return {"inductor": "Inductor", "executorch": "ExecuTorch"}.get(project, project)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int = 3) -> str:
    """Join names as in "a, b and 4 more"."""
    unique = list(dict.fromkeys(names))
    if len(unique) > most:
        return f"{', '.join(unique[:most])} and {len(unique) - most} more"
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def number(value: float) -> str:
    """Write three or more significant digits, without an exponent unless the value is extreme."""
    size = abs(value)
    if size and not 1e-4 <= size < 1e9:
        return f"{value:.3g}"
    digits = max(0, 2 - math.floor(math.log10(size))) if size else 0
    return f"{value:,.{digits}f}"


def quantity(value: Any, metric: Metric, unit: str = "") -> str:
    if pd.isna(value):
        return NO_VALUE
    if metric.name == PASS_RATE:
        return f"{value:.0%}"
    if metric.kind == "ratio":
        return f"{value:.2f}×" if abs(value) >= 0.1 else f"{number(value)}×"
    if metric.kind == "count" and value == int(value):
        return f"{value:,.0f}"
    if unit and not 0.01 <= abs(value) < 1e5:  # one suite's times may range from nanoseconds to minutes
        scaled = [(value * factor, one) for one in _UNITS if (factor := unit_factor(unit, one))]
        value, unit = next((pair for pair in scaled if abs(pair[0]) >= 1), (value, unit))
    return f"{number(value)} {unit}".strip()


def percent(change: Any) -> str:
    if pd.isna(change):
        return NO_VALUE
    return f"{change:+,.1%}".replace("-", "−") if abs(change) >= 0.0005 else "0.0%"


def share(fraction: Any) -> str:
    return NO_VALUE if pd.isna(fraction) else f"{fraction:,.1%}"


def size(fraction: float) -> str:
    """Write a size that is only approximate, such as the smallest that would be seen."""
    return f"{fraction:,.0%}" if fraction >= 0.095 else f"{round(100 * fraction, 1):g}%"


def interval(row: Mapping[Any, Any]) -> str:
    return "" if pd.isna(row["low"]) else f"{percent(row['low'])} to {percent(row['high'])}"


def change_of(row: Mapping[Any, Any]) -> str:
    """Write a change in percent or, from a base of zero, as the difference."""
    if pd.isna(row["change"]) and pd.notna(row["delta"]):
        return f"{row['delta']:+g}".replace("-", "−") if row["delta"] else "0"
    return percent(row["change"])


def day(time: Any) -> str:
    return f"{time.day} {time:%b %Y}"


def duration(span: Any) -> str:
    hours = span / pd.Timedelta(hours=1)
    if hours < 1:
        return "under an hour"
    return counted(round(hours), "hour") if hours < 22 else counted(round(hours / 24), "day")


def failure_reason(failure: Mapping[Any, Any]) -> str:
    """Say where a series failed and, if a log or the producer tells, why."""
    where = STAGES.get(failure["stage"], "fails").capitalize()
    known = [failure[column] for column in ("cause", "detail") if isinstance(failure[column], str)]
    why = next((words for words in known if words not in _NO_EXPLANATION), "")
    if failure["stage"] == Stage.EAGER and why == "Fails without the compiler":
        return where
    return f"{where}: {why}" if why else where


def telling_columns(series: pd.DataFrame, among: Sequence[str] = table.CONFIG) -> list[str]:
    """Return the columns that tell these configs apart; a device already implies its platform."""
    varying = [column for column in among if series[column].nunique() > 1]
    if "platform" in varying and "device" in varying:
        varying.remove("platform")
    return varying or [column for column in ("backend", "device") if column in among]


def params_name(params: str) -> str:
    """Write a series' settings as "rate=16, use_compile=true"."""
    try:
        settings = json.loads(params).items()
    except (ValueError, AttributeError):  # empty, or free text from someone's own table
        return params
    return ", ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings
    )


def config_name(series: Mapping[Any, Any], columns: Sequence[str] = ()) -> str:
    """A config that states nothing goes by its project's name, and beside a model by none."""
    columns = columns or [column for column in table.CONFIG if column not in ("project", "platform")]
    names = (params_name(series[column]) if column == "params" else series[column] for column in columns)
    nameless = "" if series.get("model") else project_name(series.get("project", ""))
    return " · ".join(filter(None, names)) or nameless


def config_names(series: pd.DataFrame, columns: Sequence[str] = ()) -> "pd.Series[str]":
    """Return `config_name` of each row, from the columns that vary unless others are given."""
    columns = list(columns or telling_columns(series))
    known = series.loc[:, series.columns.isin([*columns, "project"])]
    known = known if "model" in known else known.assign(model="model" in series)
    distinct = known.drop_duplicates()
    names = distinct.assign(name=[config_name(row, columns) for row in distinct.to_dict("records")])
    return known.merge(names, how="left")["name"].astype("str").set_axis(series.index)
