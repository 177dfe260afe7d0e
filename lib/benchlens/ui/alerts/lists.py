"""The on-call's lists: open, closed and recovered alerts, flaky series and disabled configs."""

from collections.abc import Sequence

import streamlit as st

from benchlens import labels
from benchlens.alerts import Alert, Priority, Watchlist
from benchlens.alerts.messages import commits_of
from benchlens.hosting import current_host
from benchlens.ui.alerts.notes import accept_many, show_refusal
from benchlens.ui.shared import Column, View, draw, listing, show_hidden_alerts, url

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
    with st.container(gap="xsmall"):
        if shown:
            draw.heading("Needs attention", labels.WHY_COUNTS_DIFFER)
            draw.html("alerts.entries", _entries(view, shown))
        for label, alerts in also.items():
            if alerts:
                more = [f"{len(alerts) - _IN_ONE_LINE:,} more"] * (len(alerts) > _IN_ONE_LINE)
                draw.line(label, *(_named(view, alert) for alert in alerts[:_IN_ONE_LINE]), *more)
        if len(watched.open) > len(shown):
            draw.line((f"See all {labels.counted(len(watched.open), 'open alert')}", view.link("alerts")))


def _entries(view: View, alerts: Sequence[Alert]) -> list[tuple[Alert, str, str | None]]:
    return [
        (one, view.link("alerts", alert=one.id), view.log_link(one.log_commit, one.log, one.line))
        for one in alerts
    ]


def _named(view: View, alert: Alert) -> draw.Part:
    return alert.title + (f" ({alert.assignee})" if alert.assignee else ""), view.link(
        "alerts", alert=alert.id
    )


def show_headline(view: View, watched: Watchlist) -> None:
    draw.banner(watched.headline, watched.tone, "The main branch, by priority and then by impact")
    if watched.warning:
        draw.line(watched.warning, style="warn")
    show_hidden_alerts(view)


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
    elif chosen == "open":
        high, low = ([alert for alert in watched.open if alert.priority == priority] for priority in Priority)
        _alerts(view, high, "shown")
        if low:
            new = sum(alert.is_new for alert in low)
            label = f"{len(low):,} of low priority" + (f", {new:,} new" if new else "")
            new_first = sorted(low, key=lambda alert: not alert.is_new)
            draw.folded(label, "low", lambda: _alerts(view, new_first, "shown_low"), expanded=not high)
    else:
        _alerts(view, alerts[chosen], "shown")


def _alerts(view: View, alerts: Sequence[Alert], parameter: str) -> None:
    def facts(alert: Alert) -> list[str]:
        return [commits_of(alert), *(note.text[:_LONGEST_NOTE] for note in alert.notes[-1:])]

    shown = url.number(parameter) or _PAGE
    draw.html("alerts.entries", _entries(view, alerts[:shown]), False, facts)
    if len(alerts) > shown:
        draw.line((f"Show more ({len(alerts) - shown:,} left)", url.here(**{parameter: shown + 2 * _PAGE})))


def _flaky(view: View, watched: Watchlist) -> None:
    draw.line("These flip between passing and failing, so one failure of theirs raises no alert.")
    columns = [
        Column("model", "Model", link=lambda row: view.model_link(row, view="stability")),
        Column("config", "Config"),
        Column("flips", "Between passing and failing", lambda row: labels.counted(row["flips"], "flip")),
        Column("failing", "Now", lambda row: "✕ Failing" if row["failing"] else "Passing"),
    ]
    configs = labels.config_names(watched.flaky, view.model_columns())
    listing("flaky", watched.flaky.assign(config=configs), columns, _PAGE)
