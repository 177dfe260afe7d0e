"""Choose commits or a metric. Commits are written into the URL, so that a copied link never drifts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from benchlens import labels
from benchlens.metrics import PASS_RATE
from benchlens.project_view import Point
from benchlens.table import RANGE
from benchlens.ui.shared import draw, url
from benchlens.ui.shared.view import View

_TITLE_LENGTH = 50


def commit_picker(view: View) -> tuple[Point, Point]:
    head = named_commit(view, "head") or newest_commit(view)
    base = named_commit(view, "base") or view.default_base(head)
    if base is None:
        _side(view, "head", head, ranged=bool(head.parts))
        draw.stop(
            "There is no earlier commit with these configs to compare with.",
            "Add another run, or compare two backends on the Models page.",
        )
    url.put(base=url.get("base") or base.commit, head=url.get("head") or head.commit)
    swapped = {"base": url.get("head"), "head": url.get("base")}
    backwards = head.precedes(base, view.settings.main_branch)
    ranged = RANGE in url.get("base") + url.get("head")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        _side(view, "base", base, ranged=ranged)
        consent = {"backwards": None if backwards else _pair(head, base)}
        url.button("Swap", swapped | consent, key="swap", icon=":material/swap_horiz:")
        _side(view, "head", head, ranged=ranged)
        url.button(
            "Latest", dict.fromkeys(swapped), key="latest", help="The newest commit, against the one before."
        )
        _range_switch(view, head, ranged=ranged)
    if backwards:
        _offer_swap(base, head, swapped)
    for name, point in ("base", base), ("head", head):
        for other in view.instead_of(point):
            url.button(f"Use {_with_day(other)} as {name}", {name: other.commit})
    return base, head


def at_picker(view: View, at: Point) -> None:
    """Choose the commit or range at which configs are compared, within a horizontal container."""
    ranged, label = RANGE in url.get("head"), "Runs" if RANGE in url.get("head") else "At"
    _ends(view, label, at, lambda name: url.put(head=name, base=None), view.in_range(), ranged=ranged)
    _range_switch(view, at, ranged=ranged)


def require_results_at(view: View, at: Point, ran_at: Sequence[tuple[str, str]]) -> None:
    """`ran_at` pairs names with commits. Earlier results stand in only beside some of `at`, and say so."""
    earlier = {commit for _, commit in ran_at} - {at.commit}
    points = [point for point in view.points if point.commit in earlier]
    there = f"did not run at {_with_day(at)}"
    if all(commit != at.commit for _, commit in ran_at):
        names = labels.listed(name for name, _ in ran_at)
        last = {f"Use {_with_day(points[-1])}": {"head": points[-1].commit, "base": None}}
        draw.stop(f"{names} {there}.", ways_out=last)
    for point in points:
        names = labels.listed(name for name, commit in ran_at if commit == point.commit)
        draw.warning(f"{names} {there}, so the results of {_with_day(point)} stand in.")


def named_commit(view: View, name: str) -> Point | None:
    """Return the commit that a parameter of the URL names. An unknown one ends the page."""
    if not (wanted := url.get(name)):
        return None
    kind = "range" if RANGE in wanted else "commit"
    return view.commit(wanted) or draw.stop(
        f"{labels.project_name(view.project)} has no results for the {kind} {wanted!r}.",
        "It may not be ingested yet, or it was pruned.",
        ways_out={"Show the latest commit": dict.fromkeys(["base", "head", name, "log", "line"])},
    )


def newest_commit(view: View) -> Point:
    return view.newest_commit() or draw.stop("No results match these filters.")


def commit_words(view: View, points: list[Point]) -> dict[str, str]:
    """Return each commit with its date and what it ran, newest first."""
    what_ran, words = view.what_ran(), {}
    for point in sorted(points, key=lambda point: point.time, reverse=True):
        date = "" if labels.is_its_date(point.commit, point.time) else labels.day(point.time)
        commit, title = labels.short_commit(point.commit), point.title[:_TITLE_LENGTH]
        words[point.commit] = " · ".join(filter(None, [commit, date, what_ran.get(point.commit), title]))
    return words


def metric_picker(
    view: View, names: Iterable[str], default: str | None = None, parameter: str = "metric", label: str = ""
) -> str:
    """By default it opens on the first that is not the pass rate. With no `label` it takes little room."""
    words = {name: view.settings.metric(name).label for name in names}
    if not words:
        draw.stop("Nothing here has a measurement to show.")
    default = default if default in words else min(words, key=lambda name: name == PASS_RATE)
    layout: dict[str, Any] = {} if label else {"width": 220, "label_visibility": "collapsed"}
    return url.select(label or "Metric", parameter, words, default, **layout)


def _side(view: View, name: str, chosen: Point, *, ranged: bool) -> None:
    def go_to_branch(branch: str) -> None:
        # A head on another branch needs another base, so the old one is dropped.
        url.put(**{"base": None, name: tips[branch]})

    tips = {point.branch: point.commit for point in view.points}
    with st.container(
        horizontal=True, vertical_alignment="bottom", gap="xsmall", wrap=False, key=f"side-{name}"
    ):
        if len(tips) > 1:
            branches = sorted(tips, key=lambda branch: branch == view.settings.main_branch)[::-1]
            bound = url.controlled(f"{name}-branch", chosen.branch, go_to_branch)
            st.selectbox(f"{name.title()} branch", branches, width=130, **bound)
        on_branch = [point for point in view.in_range() if point.branch == chosen.branch]
        _ends(view, name.title(), chosen, lambda commit: url.put(**{name: commit}), on_branch, ranged=ranged)


def _ends(
    view: View, label: str, chosen: Point, go_to: Callable[[str], None], offered: list[Point], *, ranged: bool
) -> None:
    """Draw a list for a commit, or for each end of a range. An end moved past the other takes it along."""
    words = commit_words(view, [*offered, *chosen.each_commit])
    first, last = chosen.each_commit[0].commit, chosen.each_commit[-1].commit
    age = list(words).index
    lists = {"commit": (last, go_to)}
    if ranged:
        lists = {
            "from": (first, lambda new: go_to(f"{new}{RANGE}{min(last, new, key=age)}")),
            "to": (last, lambda new: go_to(f"{max(first, new, key=age)}{RANGE}{new}")),
        }
    for end, (value, changed) in lists.items():
        bound = url.controlled(f"{label} {end}", value, changed)
        st.selectbox(f"{label} {end}", list(words), format_func=words.__getitem__, **bound)


def _range_switch(view: View, head: Point, *, ranged: bool) -> None:
    def switch(on: bool) -> None:
        last = head.each_commit[-1]
        url.put(base=None, head=view.week_up_to(last) if on else last.commit)

    bound = url.controlled("ranges", ranged, switch)
    st.toggle("Ranges", help="Take each run of several commits as a measurement.", **bound)


def _offer_swap(base: Point, head: Point, swapped: Mapping[str, url.Value]) -> None:
    """Read backwards, a break looks like a fix. So the page goes on only if the reader means this pair."""
    sentence = f"Head ({labels.day(head.time)}) is older than base ({labels.day(base.time)})."
    if url.get("backwards") != _pair(base, head):
        ways_out = {"Swap base and head": swapped, "Compare backwards": {"backwards": _pair(base, head)}}
        draw.stop(
            sentence, "Compared this way round, a model that broke would read as fixed.", ways_out=ways_out
        )


def _pair(base: Point, head: Point) -> str:
    return f"{labels.short_commit(base.commit)}-{labels.short_commit(head.commit)}"


def _with_day(point: Point) -> str:
    commit = labels.short_commit(point.commit)
    return commit if labels.is_its_date(point.commit, point.time) else f"{commit} ({labels.day(point.time)})"
