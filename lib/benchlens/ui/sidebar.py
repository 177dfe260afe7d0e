"""The sidebar: project, time range, filters and convention."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.errors import BenchlensError
from benchlens.project_view import CONVENTIONS, EVERYTHING, PinnedWorkspace, Point, Selection
from benchlens.render.markdown import escape
from benchlens.table import DIMENSIONS
from benchlens.ui.shared import TIME_RANGE, View, draw, url, value_name

_RANGES = {  # each one's words, and its days
    "week": ("Last week", 7),
    "fortnight": ("Last two weeks", 14),
    "month": ("Last month", 30),
    "quarter": ("Last quarter", 91),
    "half": ("Last half year", 182),
    "year": ("Last year", 365),
    "all": ("All time", 0),
    "custom": ("Custom", 0),
}
_DEFAULT_RANGE = "quarter"
_MOST_SEGMENTS = 2
_IGNORED = "not used"
PROJECT, RANGE, CONVENTION = "project", "range", "convention"


def sidebar(bench: PinnedWorkspace, page: str) -> View:
    ignored = _ignored_controls(page)
    with st.sidebar:
        project = _project(bench.project_names, ignored)
        view = View(bench, project, EVERYTHING, bench.convention(None), page)
        since, until = _time_range(view.main or view.points, ignored)
        filters = {name: url.get_all(name) or None for name in DIMENSIONS if name not in ignored}
        view = view.within(Selection.of(since, until, project=project, **filters))
        if PROJECT not in ignored:  # else the page has results of its own, and offers their values
            show_filters(view.filter_choices(), view.groups, ignored)
        meanings = "\n\n".join(f"**{escape(name)}**: {one.explanation}" for name, one in CONVENTIONS.items())
        control = _labelled("Counting convention", CONVENTION in ignored) | {"help": meanings}
        name = url.select(name=CONVENTION, options=list(CONVENTIONS), default=view.convention.name, **control)
    view = replace(view, convention=CONVENTIONS[name])
    _summary(view, ignored)
    if url.get(PROJECT, project) != project:
        shown = labels.project_name(project)
        draw.warning(f"This store has no project {url.get(PROJECT)!r}; showing {shown}.")
    if since and until and since > until:
        draw.stop(
            f"The time range is empty: From, {labels.day(since)}, is after To, {labels.day(until)}.",
            ways_out={"Swap From and To": {"from": until.isoformat(), "to": since.isoformat()}},
        )
    return view


def _labelled(label: str, is_ignored: bool) -> dict[str, Any]:
    return {"label": f"{label} ({_IGNORED})" if is_ignored else label, "disabled": is_ignored}


def _project(names: list[str], ignored: Collection[str]) -> str:
    def switch(name: str) -> None:
        """Commits and filters belong to one project, so only the time range and the view are kept."""
        kept = [*TIME_RANGE, "view", "against"]
        url.put(**{other: None for other in url.everything() if other not in kept} | {PROJECT: name})

    name = url.get(PROJECT) if url.get(PROJECT) in names else names[0]
    control = _labelled("Project", PROJECT in ignored) | url.controlled(PROJECT, name, switch)
    if len(names) > _MOST_SEGMENTS:
        st.selectbox(options=names, format_func=labels.project_name, **control)
    elif len(names) > 1:
        st.segmented_control(
            options=names,
            format_func=lambda name: escape(labels.project_name(name)),
            required=True,
            label_visibility="collapsed",
            width="stretch",
            **control,
        )
    return name


def _time_range(points: list[Point], ignored: Collection[str]) -> tuple[date | None, date | None]:
    words = {name: words for name, (words, _) in _RANGES.items()}
    control = _labelled("Time range", RANGE in ignored) | {"help": "Counted back from the newest data."}
    chosen = url.select(name=RANGE, options=words, default=_DEFAULT_RANGE, resets=["from", "to"], **control)
    if chosen == "all" or not points or RANGE in ignored:
        return None, None
    if days := _RANGES[chosen][1]:
        return pd.Timestamp(points[-1].time) - pd.Timedelta(days=days), None
    return _day("From", "from", points[0].time.date()), _day("To", "to", points[-1].time.date())


def _day(label: str, name: str, default: date) -> date:
    value = default
    with suppress(BenchlensError):
        value = given.date() if (given := Selection.of(url.get(name) or None).since) else default
    bound = url.controlled(name, value, lambda new: url.put(**{name: new and new.isoformat()}))
    earliest, last = min(value, date(2000, 1, 1)), max(value, date(2100, 1, 1))
    st.date_input(label, min_value=earliest, max_value=last, format="YYYY-MM-DD", **bound)
    return value


def show_filters(
    offered: Mapping[str, list[str]], groups: Collection[str] = (), ignored: Collection[str] = ()
) -> dict[str, list[str]]:
    """Draw a filter for each column that has values to offer or is filtered, and return those that are on."""
    for column in DIMENSIONS:
        if any(options := offered.get(column, [])) or url.get_all(column):
            words = {name: value_name(column, name) for name in options}
            words |= {name: f"{name} (group)" for name in groups if column == "suite"}
            control = _labelled(labels.COLUMNS[column], column in ignored)
            url.multiselect(name=column, options=options, words=words, select_all=False, **control)
    if chosen := {column: values for column in DIMENSIONS if (values := url.get_all(column))}:
        url.button("Clear filters", dict.fromkeys(DIMENSIONS), type="tertiary", icon=":material/close:")
    return chosen


def _summary(view: View, ignored: Collection[str]) -> None:
    """Say above the page what narrows it. This shows while the sidebar is closed, as it is on a phone."""
    since, until, filters = view.selection.since, view.selection.until, view.selection.where(DIMENSIONS)
    applied = [labels.project_name(view.project)] * (
        len(view.bench.project_names) > 1 and PROJECT not in ignored
    )
    if since and url.get(RANGE) in _RANGES.keys() - {_DEFAULT_RANGE}:
        applied.append(f"{labels.day(since)} to {labels.day(until)}" if until else _RANGES[url.get(RANGE)][0])
    for column, values in filters.items():
        applied.append(
            f"{labels.COLUMNS[column]}: {labels.listed(value_name(column, one) for one in values)}"
        )
    if view.convention.name != view.settings.convention and CONVENTION not in ignored:
        applied.append(f"Convention: {view.convention.name}")
    with st.container(key="filters-on"):
        if applied:
            draw.html("filters_on", applied, filters and url.here(**dict.fromkeys(DIMENSIONS)))


def _ignored_controls(page: str) -> set[str]:
    """Return the controls that a view ignores, by their names in the URL. They are greyed out."""
    match page, url.get("view"):
        case "models", "since_start" | "stability" | "best":
            return {CONVENTION}
        case "models", _:  # a difference between two backends, say, chooses its own backends
            return {url.get("by")} - {PROJECT, RANGE, CONVENTION, "suite", "model"}
        case "data", "files":
            return {PROJECT, RANGE}
        case "alerts" | "logs" | "data", _:
            return {CONVENTION}
    return set()
