"""The sidebar: project, time range, filters and convention."""

from collections.abc import Collection
from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.history import Project, Selection, Snapshot
from benchlens.hosting import Host
from benchlens.overview import dimension_options
from benchlens.render.markdown import escape
from benchlens.stats.summary import CONVENTIONS
from benchlens.table import DIMENSIONS
from benchlens.ui.scope import CONVENTION, PROJECT, RANGE, ignored_controls
from benchlens.ui.shared import TIME_RANGE, View, draw, url, value_name

_DAYS = {"week": 7, "fortnight": 14, "month": 30, "quarter": 91, "half": 182, "year": 365}
_RANGES = {
    "week": "Last week",
    "fortnight": "Last two weeks",
    "month": "Last month",
    "quarter": "Last quarter",
    "half": "Last half year",
    "year": "Last year",
    "all": "All time",
    "custom": "Custom",
}
_DEFAULT_RANGE = "quarter"
_MOST_SEGMENTS = 2
_IGNORED = "not used"


def sidebar(host: Host, snapshot: Snapshot, page: str) -> View:
    ignored = ignored_controls(page)
    with st.sidebar:
        project = _project(snapshot, ignored)
        since, until = _time_range(project, ignored)
        filters = {name: url.get_all(name) or None for name in DIMENSIONS}
        selection = Selection.of(since, until, project=project.name, **filters)
        _filters(snapshot, project, selection, ignored)
        name = url.select(
            name=CONVENTION,
            options=list(CONVENTIONS),
            default=snapshot.settings.convention,
            help=_conventions_help(),
            **_labelled("Counting convention", CONVENTION in ignored),
        )
    view = View(host, snapshot, project, selection, CONVENTIONS[name])
    _summary(view, ignored)
    if url.get(PROJECT, project.name) != project.name:
        shown = labels.project_name(project.name)
        draw.warning(f"This store has no project {url.get(PROJECT)!r}; showing {shown}.")
    if since and until and since > until and RANGE not in ignored:
        draw.banner_with_way_out(
            f"The time range is empty: From, {labels.day(since)}, is after To, {labels.day(until)}.",
            {"Swap From and To": {"from": until.isoformat(), "to": since.isoformat()}},
        )
        st.stop()
    return view


def _labelled(label: str, is_ignored: bool) -> dict[str, Any]:
    return {"label": f"{label} ({_IGNORED})" if is_ignored else label, "disabled": is_ignored}


def _project(snapshot: Snapshot, ignored: Collection[str]) -> Project:
    def switch(name: str) -> None:
        """Commits and filters belong to one project, so only the time range and the view are kept."""
        kept = [*TIME_RANGE, "view", "against"]
        url.put(**{other: None for other in url.everything() if other not in kept} | {PROJECT: name})

    names = snapshot.project_names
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
    return snapshot.project(name)


def _time_range(project: Project, ignored: Collection[str]) -> tuple[date | None, date | None]:
    points = project.main or project.points
    chosen = url.select(
        name=RANGE,
        options=_RANGES,
        default=_DEFAULT_RANGE,
        resets=["from", "to"],
        help="Counted back from the newest data.",
        **_labelled("Time range", RANGE in ignored),
    )
    if chosen == "all" or not points or RANGE in ignored:
        return None, None
    if chosen in _DAYS:
        return pd.Timestamp(points[-1].time) - pd.Timedelta(days=_DAYS[chosen]), None
    return _day("From", "from", points[0].time.date()), _day("To", "to", points[-1].time.date())


def _day(label: str, name: str, default: date) -> date:
    given = pd.to_datetime(url.get(name), format="%Y-%m-%d", errors="coerce")
    value = default if pd.isna(given) else given.date()
    bound = url.controlled(name, value, lambda new: url.put(**{name: new and new.isoformat()}))
    st.date_input(
        label,
        min_value=min(value, date(2000, 1, 1)),
        max_value=max(value, date(2100, 1, 1)),
        format="YYYY-MM-DD",
        **bound,
    )
    return value


def _filters(snapshot: Snapshot, project: Project, selection: Selection, ignored: Collection[str]) -> None:
    applied = selection.without(*ignored)
    offered = snapshot.remember(("sidebar", applied.filters), lambda: dimension_options(project, applied))
    for column in DIMENSIONS:
        if column not in offered and not selection.get(column):
            continue
        options = offered.get(column, [])
        words = {name: value_name(column, name) for name in options}
        words |= {name: f"{name} (group)" for name in project.groups if column == "suite"}
        control = _labelled(labels.COLUMNS[column], column in ignored)
        url.multiselect(name=column, options=options, words=words, select_all=False, **control)
    if selection.where(DIMENSIONS):
        url.button("Clear filters", dict.fromkeys(DIMENSIONS), type="tertiary", icon=":material/close:")


def _summary(view: View, ignored: Collection[str]) -> None:
    """Say above the page what narrows it. This shows while the sidebar is closed, as it is on a phone."""
    filters = view.selection.where(DIMENSIONS)
    words = {}
    if len(view.snapshot.project_names) > 1:
        words[PROJECT] = labels.project_name(view.project.name)
    if view.selection.since and view.selection.until:
        words[RANGE] = f"{labels.day(view.selection.since)} to {labels.day(view.selection.until)}"
    elif url.get(RANGE) in _DAYS and url.get(RANGE) != _DEFAULT_RANGE:
        words[RANGE] = _RANGES[url.get(RANGE)]
    for column, values in filters.items():
        words[column] = (
            f"{labels.COLUMNS[column]}: {labels.listed(value_name(column, value) for value in values)}"
        )
    if view.convention.name != view.settings.convention:
        words[CONVENTION] = f"Convention: {view.convention.name}"
    applied = [text for name, text in words.items() if name not in ignored]
    clear = url.here(**dict.fromkeys(DIMENSIONS)) if filters else None
    with st.container(key="filters-on"):
        if applied:
            draw.html("filters_on", applied, clear)


def _conventions_help() -> str:
    return "\n\n".join(
        f"**{escape(name)}**: {convention.explanation}" for name, convention in CONVENTIONS.items()
    )
