"""Alerts as text: tables, and an issue that is ready to file."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from benchlens import labels
from benchlens.alerts import Alert, AlertKind, models_of, what_was_done
from benchlens.logs import Line
from benchlens.render.links import commit_link, page_link, range_link
from benchlens.render.markdown import code_block, escape, link, markdown_table
from benchlens.settings import Settings

_ROWS_IN_ISSUE = 20
_LINE_IN_ISSUE = 300  # characters


def alerts_table(alerts: Iterable[Alert]) -> pd.DataFrame:
    rows = [
        (one.id, one.priority, one.kind_name, full_title(one), one.location, commits_of(one), one.status)
        for one in alerts
    ]
    return pd.DataFrame(
        rows, columns=["Id", "Priority", "Kind", "What", "Where", "Last good → first bad", "Status"]
    )


def full_title(alert: Alert) -> str:
    return f"{alert.title}: {alert.cause}" if alert.cause else alert.title


def commits_of(alert: Alert) -> str:
    bad = labels.short_commit(alert.first_bad)
    return f"{labels.short_commit(alert.last_good)} → {bad}" if alert.last_good else f"first seen at {bad}"


def members_table(alert: Alert, settings: Settings) -> pd.DataFrame:
    """Return an alert's series in words, worst first."""
    members = alert.members
    columns = {"Model": members["model"].tolist(), "Config": _configs(members)}
    if alert.kind == AlertKind.REGRESSION:
        columns |= _moves(members, settings)
    elif alert.kind == AlertKind.FAILURE:
        columns["What happened"] = [
            labels.failure_reason(row | {"cause": None}) for row in labels.records(members)
        ]
    if members["confirmed"].nunique() > 1:
        columns["Confirmed"] = ["Yes" if confirmed else "Not yet" for confirmed in members["confirmed"]]
    return pd.DataFrame(columns)


def aggregates_table(alert: Alert, settings: Settings) -> pd.DataFrame:
    means = alert.aggregates
    return pd.DataFrame(
        {"Config": _configs(means), "Models": means["count"].tolist()} | _moves(means, settings)
    )


def issue_text(
    alert: Alert,
    settings: Settings,
    excerpt: Sequence[Line] = (),
    why: str = "",
    sections: Sequence[str] = (),
) -> str:
    """Return Markdown whose first line is the issue's title. `sections` are more Markdown for it."""
    parts = [
        f"# {escape(full_title(alert))}",
        "\n".join(f"- {fact}" for fact in _summary(alert, settings, why)),
    ]
    for heading, table in [
        ("Affected", members_table(alert, settings)),
        ("Geometric means", aggregates_table(alert, settings)),
    ]:
        if len(table):
            parts += [f"## {heading}", markdown_table(table.head(_ROWS_IN_ISSUE))]
        if len(table) > _ROWS_IN_ISSUE:
            parts.append(f"And {len(table) - _ROWS_IN_ISSUE:,} more.")
    log = "\n".join(f"{line.number:>6}  {line.text[:_LINE_IN_ISSUE]}" for line in excerpt) or alert.text
    if log:
        parts += ["## Log", code_block(log, "text")]
    if alert.command:
        parts += ["## To reproduce", code_block(alert.command, "sh")]
    if alert.command_reconstructed:
        parts.append("This command is reconstructed from the config, not taken from a log.")
    parts += sections
    if alert.notes:
        said = [
            f"- {escape(note.author)} {what_was_done(note)} on {labels.day(note.time)}"
            + (f": {escape(note.text)}" if note.text else "")
            + (f" ({link('issue', note.issue)})" if note.issue else "")
            for note in alert.notes
        ]
        parts += ["## Notes", "\n".join(said)]
    if alert.disable_entry:
        parts += ["## To disable it meanwhile", code_block(alert.disable_entry.rstrip(), "toml")]
    return "\n\n".join(parts) + "\n"


def alert_link(alert: Alert, settings: Settings) -> str | None:
    root = settings.dashboard_url
    return root and page_link("alerts", root, project=alert.project, alert=alert.id)


def run_link(repository: str | None, run_id: str) -> str | None:
    """GitHub Actions numbers its runs; any other id is a name that was given on ingest."""
    return f"{repository}/actions/runs/{run_id}" if repository and re.fullmatch("[0-9]+", run_id) else None


def others_held(alert: Alert) -> str:
    """Name the series of an alert that the filters hide, or return ""."""
    if not (others := alert.outside_filters):
        return ""
    series = len(set(others["id"][others["count"] == 0].tolist()))
    if not series:
        return f"the mean of {labels.counted(len(set(others['config'].tolist())), 'config')}"
    return f"{labels.counted(series, 'more series', 'more series')}, of {labels.listed(models_of(others), 5)}"


def _summary(alert: Alert, settings: Settings, why: str) -> list[str]:
    repository = settings.repository_of(alert.project)

    def linked(text: str, address: str | None) -> str:
        return link(text, address) if address else escape(text)

    def commit(name: str) -> str:
        return linked(labels.short_commit(name), commit_link(repository, name))

    since = ("drifting since " if alert.gradual else "") + labels.day(alert.since)
    between = alert.last_good and range_link(repository, alert.last_good, alert.first_bad)
    facts = {
        "Project": escape(labels.project_name(alert.project)),
        "Priority": alert.priority,
        "Where": escape(alert.location),
        "Why": escape(why),
        "Last good": commit(alert.last_good) if alert.last_good else "none in the store",
        "First bad": f"{commit(alert.first_bad)}, {since}",
        "CI run": alert.run_id and linked(alert.run_id, run_link(repository, alert.run_id)),
        "Suspects": between and link("the commits in between", between),
        "Status": f"{escape(alert.status)}; {labels.counted(alert.bad_runs, 'bad run')}",
        "Owner": escape(alert.owner),
        "Advice": escape(alert.advice),
        "Alert": linked(alert.id, alert_link(alert, settings)),
    }
    return [f"**{name}:** {fact}" for name, fact in facts.items() if fact]


def _configs(rows: pd.DataFrame) -> list[str]:
    return [labels.config_name(row) for row in labels.records(rows)]


def _moves(rows: pd.DataFrame, settings: Settings) -> dict[str, list[str]]:
    moves = [(row, settings.metric(row["metric"])) for row in labels.records(rows)]
    return {
        "Metric": [metric.label for _, metric in moves],
        "Before": [labels.quantity(row["before"], metric, row["unit"]) for row, metric in moves],
        "After": [labels.quantity(row["after"], metric, row["unit"]) for row, metric in moves],
        "Change": [labels.change_of(row | {"delta": row["after"] - row["before"]}) for row, _ in moves],
    }
