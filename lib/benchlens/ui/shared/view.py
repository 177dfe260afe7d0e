"""What a page looks at, with the links and colours that all pages share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.project_view import ProjectView
from benchlens.render import charts
from benchlens.render.links import page_link, series_query
from benchlens.table import DIMENSIONS
from benchlens.ui.shared import url

TIME_RANGE = ["range", "from", "to"]
# These parts of the URL follow the reader from page to page.
SHARED = ["project", *TIME_RANGE, *DIMENSIONS, "convention", "base", "head", "backwards"]


@dataclass(frozen=True, eq=False)
class View(ProjectView):
    stored: bool = True  # false for uploaded results, which no other page can show

    @property
    def repository(self) -> str | None:
        return self.settings.repository_of(self.project)

    @cached_property
    def colours(self) -> dict[str, str]:
        return charts.colours(self.configs["backend"])

    @cached_property
    def _shared(self) -> dict[str, Any]:
        return shared_query() | {"project": self.project}

    def model_columns(self, telling: Sequence[str] = ()) -> list[str]:
        """Return the config columns to write beside a model's name. The name often implies the suite."""
        telling = telling or labels.telling_columns(self.configs)
        implied = ["suite"] if self._models_have_one_suite else []
        return [column for column in telling if column not in implied] or ["backend", "device"]

    @cached_property
    def _models_have_one_suite(self) -> bool:
        return bool(self.series[["suite", "model"]].drop_duplicates()["model"].is_unique)

    def link(self, page: str, **query: Any) -> str:
        return page_link(page, None, **(self._shared | query))

    def model_link(self, series: Mapping[str, Any], **query: Any) -> str:
        return self.link("models", **series_query(series), **query)

    def log_link(self, commit: str | None, log: Any, line: Any) -> str | None:
        return self.link("logs", commit=commit, log=log, line=int(line)) if pd.notna(log) and log else None


def value_name(column: str, value: str) -> str:
    """Return what a list of choices calls one value of a column."""
    write = {"platform": labels.platform_name, "params": labels.params_name}.get(column)
    return (write(value) if write else value) or "(none)"


def shared_query() -> dict[str, list[str]]:
    return {name: values for name, values in url.everything().items() if name in SHARED}


def current_view() -> View:
    view: View = st.session_state["view"]
    return view
