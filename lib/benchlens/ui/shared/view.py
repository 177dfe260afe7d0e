"""What a page looks at, with the links and colours that all pages share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.alerts import AlertKind
from benchlens.project_view import ProjectView
from benchlens.render import charts
from benchlens.render.links import page_link, series_query
from benchlens.table import DIMENSIONS, RANGE
from benchlens.ui.shared import draw, url

TIME_RANGE = ["range", "from", "to"]
COMPARISON = ["base", "head", "backwards", "by", "a", "b", "base_is", "head_is"]
# These parts of the URL follow the reader from page to page.
SHARED = ["project", *TIME_RANGE, *DIMENSIONS, "convention", *COMPARISON]
_COMMIT_COLUMNS = ("commit", "last_good", "first_bad")  # how the name of a column of commits ends


@dataclass(eq=False)
class View(ProjectView):
    page: str = ""  # as in the address
    stored: bool = True  # false for uploaded results, which no other page can show

    @property
    def repository(self) -> str | None:
        return self.settings.repository_of(self.project)

    @cached_property
    def colours(self) -> dict[str, str]:
        return charts.colours(self.configs["backend"])

    def model_columns(self, telling: Sequence[str] = ()) -> list[str]:
        """Return the config columns to write beside a model's name. The name often implies the suite."""
        telling = telling or labels.telling_columns(self.configs)
        implied = ["suite"] if self._models_have_one_suite else []
        return [column for column in telling if column not in implied] or ["backend", "device"]

    @cached_property
    def _models_have_one_suite(self) -> bool:
        return bool(self.series[["suite", "model"]].drop_duplicates()["model"].is_unique)

    def searched(self, rows: pd.DataFrame, among: Sequence[str] = ()) -> pd.DataFrame:
        """Return the rows whose model or config has every word of the search, with their `config` named."""
        rows = rows.assign(config=labels.config_names(rows, self.model_columns(among)))
        for word in url.get("q").split():
            rows = rows[(rows["model"] + " " + rows["config"]).str.contains(word, case=False, regex=False)]
        return rows

    def dated(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return rows for a download, with each commit's branch and date beside it. A range has its end's."""
        rows, points = rows.drop(columns=["id", "spark"], errors="ignore"), self.points
        facts = {
            "date": {point.commit: f"{point.time:%Y-%m-%d}" for point in points},
            "branch": {point.commit: point.branch for point in points},
        }
        for column in [name for name in rows.columns if name.endswith(_COMMIT_COLUMNS)]:
            commits = rows[column].astype("str").str.rsplit(RANGE, n=1).str[-1]
            for fact, values in facts.items():
                name = f"{column}_{fact}".replace("commit_", "")
                rows.insert(list(rows.columns).index(column) + 1, name, commits.map(values))
        return rows

    def link(self, page: str, **query: Any) -> str:
        """Keep all of this page's state, or what pages share. Naming a `head` starts another comparison."""
        query = dict.fromkeys(COMPARISON if "head" in query else []) | query
        if page == self.page:
            return url.here(**query)
        return page_link(page, None, **(shared_query() | {"project": self.project} | query))

    def model_link(self, series: Mapping[str, Any], **query: Any) -> str:
        """Only the models page compares configs, so from any other the model opens between commits."""
        between = {} if self.page == "models" else {"by": None}
        return self.link("models", **series_query(series), **between, **query)

    def log_link(self, commit: str | None, log: Any, line: Any) -> str | None:
        return self.link("logs", commit=commit, log=log, line=int(line)) if pd.notna(log) and log else None


def show_hidden_alerts(view: View) -> None:
    """Where no two commits are compared, the bad news that filters can hide is the open alerts."""
    if not view.selection.where(DIMENSIONS):
        return
    shown = {alert.id: len(alert.episodes) for alert in view.watchlist().open}
    every = view.within(view.selection.without(*DIMENSIONS)).watchlist().open
    if hidden := [alert for alert in every if len(alert.episodes) > shown.get(alert.id, 0)]:
        failing = [model for alert in hidden if alert.kind == AlertKind.FAILURE for model in alert.models]
        failures = f", with failures of {labels.listed(failing)}" if failing else ""
        draw.hidden(f"all or part of {labels.counted(len(hidden), 'open alert')}{failures}.")


def value_name(column: str, value: str) -> str:
    """Return what a list of choices calls one value of a column."""
    write = {"platform": labels.platform_name, "params": labels.params_name, "commit": labels.short_commit}
    return (write[column](value) if column in write else value) or "(none)"


def shared_query() -> dict[str, list[str]]:
    return {name: values for name, values in url.everything().items() if name in SHARED}


def current_view() -> View:
    view: View = st.session_state["view"]
    return view
