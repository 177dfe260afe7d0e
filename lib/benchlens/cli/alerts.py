"""`alerts`: list the open problems, act on one, or announce them."""

from typing import Annotated, Any

import pandas as pd
import typer

from benchlens import labels
from benchlens.alerts import ALERT_COLUMNS, Action, Alert, Watchlist, alert_records
from benchlens.alerts.messages import alerts_table, full_title, others_held
from benchlens.cli.options import AUTHOR_VARIABLES, Filters, FormatOption, Paths, Source
from benchlens.cli.output import Format, print_frame, print_json, say, warn
from benchlens.errors import BenchlensError
from benchlens.render.markdown import escape
from benchlens.workspace import AppWorkspace


def _for_one(name: str, words: str, metavar: str = "ID", **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=words, rich_help_panel="One alert", **more)


def alerts(
    paths: Paths = None,
    form: FormatOption = Format.TABLE,
    everything: Annotated[bool, typer.Option("--all", help="List closed and recovered alerts too.")] = False,
    announce: Annotated[
        bool, typer.Option("--notify", help="Post newly confirmed and recovered alerts to the webhook.")
    ] = False,
    accept_all: Annotated[
        bool, typer.Option("--accept-all", help="Accept every open alert within the filters.")
    ] = False,
    show: Annotated[str | None, _for_one("--show", "Print it in full, as an issue text in Markdown.")] = None,
    acknowledge: Annotated[str | None, _for_one("--acknowledge", "Say that someone is on it.")] = None,
    accept: Annotated[str | None, _for_one("--accept", "Close it as the new normal.")] = None,
    dismiss: Annotated[str | None, _for_one("--not-real", "Close it as noise or a machine's fault.")] = None,
    reopen: Annotated[str | None, _for_one("--reopen", "Take back any of those.")] = None,
    high: Annotated[str | None, _for_one("--high", "Give it high priority.")] = None,
    low: Annotated[str | None, _for_one("--low", "Give it low priority.")] = None,
    note: Annotated[str | None, _for_one("--note", "Only add --text or --issue to it.")] = None,
    text: Annotated[str, _for_one("--text", "A note to go with the action.", "TEXT")] = "",
    issue: Annotated[str, _for_one("--issue", "An issue to link.", "URL")] = "",
    author: Annotated[str, _for_one("--author", "Who says so.", "NAME", envvar=AUTHOR_VARIABLES)] = "",
    *,
    source: Source,
    filters: Filters,
) -> None:
    """List the open problems on the main branch, high priority first, or act on one.

    Example: benchlens alerts --store store --acknowledge 3f2a91c0 --text "Bisecting"
    """
    asked = {
        Action.ACKNOWLEDGE: acknowledge,
        Action.ACCEPT: accept,
        Action.DISMISS: dismiss,
        Action.REOPEN: reopen,
        Action.PRIORITIZE: high,
        Action.DEPRIORITIZE: low,
        Action.NOTE: note,
    }
    actions = {action: id for action, id in asked.items() if id is not None}
    changes = len(actions) + accept_all
    if changes + (show is not None) + announce > 1:
        raise BenchlensError("Give only one of --show, --notify and the actions, such as --accept.")
    if (text or issue) and not changes:
        raise BenchlensError("--text and --issue go with an action, such as --acknowledge or --note.")
    if paths and (changes or announce):
        raise BenchlensError(
            "Notes and announcements are kept in a store. Ingest the files, then give --store alone."
        )
    with source.opened(paths) as bench:
        for action, id in actions.items():
            _print_saved(bench.act(id, action, author, text, issue, **filters), form)
            return
        watched = bench.watchlist(**filters)
        if accept_all:
            bench.act_on(watched.listed(), Action.ACCEPT, author, text, issue)
            warn(f"Accepted {labels.counted(len(watched.listed()), 'alert')}.")
            return
        if watched.warning:
            warn(watched.warning)
        if show is None:
            _print_list(bench, watched, form, everything=everything)
        else:
            _print_in_full(bench, watched.look_up(show), form)
        if announce:
            sent = len(bench.notify(lambda stop: warn(f"Posted that {stop.sentence}."), **filters))
            warn(f"Posted {labels.counted(sent, 'alert')}." if sent else "Nothing new to post of any alert.")


def _print_in_full(bench: AppWorkspace, parts: list[Alert], form: Format) -> None:
    alert, *siblings = parts
    if siblings:
        warn(f"It was split. The other parts are {labels.listed((one.id for one in siblings), 9)}.")
    if form == Format.JSON:
        print_json(bench.alerts_json([alert])[0])
    else:
        say(bench.issue_text(alert).rstrip())


def _print(listed: list[Alert], form: Format) -> None:
    if form == Format.CSV:
        rows = [record | {"models": ", ".join(record["models"])} for record in alert_records(listed)]
        print_frame(pd.DataFrame(rows, columns=ALERT_COLUMNS), form)
    elif form == Format.JSON:
        print_json(alert_records(listed))
    elif listed:
        print_frame(alerts_table(listed), form)


def _print_saved(alert: Alert, form: Format) -> None:
    warn(f"Saved. {full_title(alert)} ({alert.status}).")
    if others := others_held(alert):
        warn(f"Outside these filters it holds {others}. Leave the filters out to cover those too.")
    if form in (Format.JSON, Format.CSV):
        _print([alert], form)


def _print_list(bench: AppWorkspace, watched: Watchlist, form: Format, *, everything: bool) -> None:
    listed = watched.listed(everything=everything)
    if form == Format.JSON:
        print_json(bench.alerts_json(listed))
        return
    for_people = form != Format.CSV
    if for_people:
        say(f"{escape(watched.headline) if form == Format.MARKDOWN else watched.headline}\n")
    _print(listed, form)
    if earlier := len(watched.open) - len(watched.listed()):
        warn(f"Left out: {labels.counted(earlier, 'open alert')} from before --since.")
    suspects = {"Suspects; --show lists them all:": bench.first_suspects(listed)}
    for heading, table in (suspects | _side_lists(watched)).items():
        if for_people and len(table):
            say(f"\n{heading}\n")
            print_frame(table, form)


def _side_lists(watched: Watchlist) -> dict[str, pd.DataFrame]:
    flaky = [
        (row["model"], labels.config_name(row), row["flips"], "fails" if row["failing"] else "passes")
        for row in labels.records(watched.flaky)
    ]
    disabled = [(entry.name, entry.status, entry.issue) for entry in watched.disabled]
    return {
        "Flaky, and not alerted on:": pd.DataFrame(flaky, columns=["Model", "Config", "Flips", "Now"]),
        "Disabled:": pd.DataFrame(disabled, columns=["What", "Status", "Issue"]),
    }
