"""The on-call's lists: open, closed and recovered alerts, flaky series and disabled configs."""

from collections.abc import Sequence

import streamlit as st

from benchlens import labels
from benchlens.alerts import Alert, AlertState, Priority, Watchlist
from benchlens.alerts.messages import commits_of, full_title
from benchlens.hosting import current_host
from benchlens.render.markdown import escape
from benchlens.ui.alerts.notes import accept_many, show_refusal
from benchlens.ui.shared import Column, View, draw, listing, url

_PAGE, _ON_OVERVIEW, _IN_ONE_LINE = 25, 5, 3
_LONGEST_NOTE = 80


def watchlist_of(view: View) -> Watchlist:
    """The first look at new runs scans their whole history, which takes seconds in a large store."""
    with st.spinner("Looking for alerts…"):
        return view.watchlist()


def show_attention(view: View, watched: Watchlist) -> None:
    """The overview's few alerts: high priority, then last night's others. Old low ones are only counted."""
    in_order = sorted(watched.open, key=lambda alert: (alert.priority != Priority.HIGH, not alert.is_new))
    shown = [alert for alert in in_order[:_ON_OVERVIEW] if alert.priority == Priority.HIGH or alert.is_new]
    # The headline counts these, and someone has taken those, so neither may vanish behind older alerts.
    also = {
        "Also new": [alert for alert in in_order[len(shown) :] if alert.is_new and not alert.assignee],
        "Also in hand": [alert for alert in in_order[len(shown) :] if alert.assignee],
    }
    entries = [
        (alert, view.link("alerts", alert=alert.id), view.log_link(alert.log_commit, alert.log, alert.line))
        for alert in shown
    ]
    with st.container(gap="xsmall"):
        if shown:
            draw.heading("Needs attention", labels.WHY_COUNTS_DIFFER)
            draw.html("alerts.entries", entries)
        for label, alerts in also.items():
            if alerts:
                _in_one_line(view, label, alerts)
        if len(watched.open) > len(shown):
            draw.line((f"See all {labels.counted(len(watched.open), 'open alert')}", view.link("alerts")))


def _in_one_line(view: View, label: str, alerts: Sequence[Alert]) -> None:
    links = [
        (
            alert.title + (f" ({alert.assignee})" if alert.assignee else ""),
            view.link("alerts", alert=alert.id),
        )
        for alert in alerts[:_IN_ONE_LINE]
    ]
    more = [f"{len(alerts) - len(links):,} more"] if len(alerts) > len(links) else []
    draw.line(label, *links, *more)


def show_headline(watched: Watchlist) -> None:
    draw.banner(watched.headline, watched.tone, "The main branch, by priority and then by impact")
    if watched.warning:
        draw.line(watched.warning, style="warn")


def show_lists(view: View, watched: Watchlist) -> None:
    alerts = {
        "open": watched.open,
        "accepted": watched.accepted,
        "dismissed": watched.dismissed,
        "recovered": watched.recovered,
    }
    sizes = {name: len(found) for name, found in alerts.items()}
    sizes |= {"flaky": len(watched.flaky), "disabled": len(watched.disabled)}
    words = {
        name: f"{'Not real' if name == 'dismissed' else name.title()} ({size:,})"
        for name, size in sizes.items()
    }
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        chosen = url.segments("List", "list", words, resets=["shown", "shown_low"])
        if chosen == "open" and len(watched.open) > 1 and not current_host().read_only:
            accept_many(view, watched.open)
    show_refusal("many")
    if not sizes[chosen]:
        draw.line("None within these filters.")
    elif chosen == "flaky":
        _flaky(view, watched)
    elif chosen == "disabled":
        draw.html("alerts.disabled", watched.disabled)
    else:
        with st.container(gap="xsmall", key="alerts"):
            if chosen == "open":
                _open(watched.open)
            else:
                _alerts(alerts[chosen], "shown")


def _open(alerts: Sequence[Alert]) -> None:
    high, low = ([alert for alert in alerts if alert.priority == priority] for priority in Priority)
    _alerts(high, "shown")
    if low:
        new = sum(alert.is_new for alert in low)
        label = f"{len(low):,} of low priority" + (f", {new:,} new" if new else "")
        new_first = sorted(low, key=lambda alert: not alert.is_new)
        draw.folded(label, "low", lambda: _alerts(new_first, "shown_low"), expanded=not high)


def _alerts(alerts: Sequence[Alert], parameter: str) -> None:
    shown = url.number(parameter) or _PAGE
    for alert in alerts[:shown]:
        colour = "gray" if alert.state != AlertState.OPEN else "orange" if alert.is_gap else "red"
        note = alert.notes[-1].text[:_LONGEST_NOTE] if alert.notes else ""
        facts = filter(None, [alert.location, alert.status, commits_of(alert), note])
        st.button(
            f":{colour}-badge[{alert.kind_name}] **{escape(full_title(alert))}**  \n"
            f":small[{escape(' · '.join(facts))}]",
            key=f"alert:{alert.id}",
            width="stretch",
            wrap=True,
            on_click=url.put,
            kwargs={"alert": alert.id},
        )
    if len(alerts) > shown:
        url.button(
            f"Show more ({len(alerts) - shown:,} left)",
            {parameter: shown + 2 * _PAGE},
            type="tertiary",
            key=f"more:{parameter}",
        )


def _flaky(view: View, watched: Watchlist) -> None:
    draw.line("These flip between passing and failing, so one failure of theirs raises no alert.")
    columns = [
        Column("model", "Model", link=view.model_link),
        Column("config", "Config"),
        Column("flips", "Between passing and failing", lambda row: labels.counted(row["flips"], "flip")),
        Column("failing", "Now", lambda row: "✕ Failing" if row["failing"] else "Passing"),
    ]
    configs = labels.config_names(watched.flaky, view.model_columns())
    listing("flaky", watched.flaky.assign(config=configs), columns, _PAGE)
