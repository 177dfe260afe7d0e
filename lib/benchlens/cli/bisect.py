"""`bisect` and `plan`: what to run."""

import json
import shlex
from contextlib import nullcontext
from typing import Annotated, Any

import typer

from benchlens.alerts import Action, Alert
from benchlens.cli.options import AUTHOR_VARIABLES, ConfigOption, Filters, FormatOption, Store
from benchlens.cli.output import Format, print_frame, print_json, say, warn
from benchlens.cli.running import Command, Machine, here
from benchlens.errors import BenchlensError
from benchlens.runner import Bisection, BisectResult, without_disabled, words
from benchlens.settings import Settings, load_settings
from benchlens.table import OUTPUT_VARIABLE
from benchlens.workspace import AppWorkspace

_NOT_FOUND = 3


def bisect(
    target: Annotated[str, typer.Argument(metavar="ALERT|GOOD..BAD", help="An alert's id, or two commits.")],
    command: Command = None,
    form: FormatOption = Format.TABLE,
    only_next: Annotated[
        bool, typer.Option("--next", help="Run nothing, and print the commit that CI should run next.")
    ] = False,
    max_runs: Annotated[int, here("Stop with a range after this many.", min=1)] = 100,
    author: Annotated[str, here("Who signs the note.", envvar=AUTHOR_VARIABLES)] = "",
    *,
    machine: Machine,
    source: Store,
    filters: Filters,
) -> None:
    """Find the commit behind a change. Exits with 3 for a range, or if it is not reproduced.

    GOOD..BAD needs no store. With an alert and no COMMAND, print one to start from.

    Example: benchlens bisect 3f2a91c0 --git-repo pytorch --build "make" -- ./run-benchmark.sh
    """
    if only_next and (command or machine.build):
        raise BenchlensError("--next runs nothing, so it takes no COMMAND and no --build.")
    is_range = ".." in target
    if is_range and not command:
        raise BenchlensError("GOOD..BAD needs a COMMAND, after --. --next needs an alert.")
    with source.temporary() if is_range else nullcontext(source.open()) as bench:
        alert = None if is_range else bench.watchlist(**filters).find(target.strip())
        if alert and only_next:
            _print_next(bench, alert, form)
        if alert and not command:
            given = {"--store": source.store, "--config": source.config, "--git-repo": source.git_repo}
            _print_suggestion(bench, alert, form, given | {"--build": machine.build})
            return
        with machine.running("bisect", [command or []], max_runs) as recipe:
            bisection = bench.bisect(recipe, alert or target, **filters)
        repository = bench.settings.repository_of(alert.project if alert else "")
        _print_finding(bisection, bench.settings, repository, form)
        if alert:
            note = " ".join(["Bisected.", *words.finding(bisection, bench.settings)])
            bench.act(alert.id, Action.NOTE, author, note)
    raise typer.Exit(0 if bisection.result == BisectResult.FOUND else _NOT_FOUND)


def _print_finding(bisection: Bisection, settings: Settings, repository: str | None, form: Format) -> None:
    if form == Format.JSON:
        print_json(words.bisection_json(bisection))
    elif form == Format.MARKDOWN:
        say(words.bisection_markdown(bisection, settings, repository))
    else:
        if form == Format.TABLE:
            say("\n".join([*words.finding(bisection, settings), ""]))
        print_frame(words.measurements_table(bisection, settings), form)


def _print_next(bench: AppWorkspace, alert: Alert, form: Format) -> None:
    """Only the hash goes to stdout, and nothing once there is none, so that a script can loop on it."""
    advice = bench.next_commit(alert)
    found = advice.result == BisectResult.FOUND
    if form == Format.JSON:
        blamed = advice.candidates[0] if found else None
        answer = {"result": advice.result, "commit": blamed, "candidates": advice.candidates, "runs": 0}
        print_json(answer | {"next": advice.commit})
    elif advice.commit:
        say(advice.commit)
    warn(words.next_commit_sentence(advice))
    raise typer.Exit(0 if advice.commit or found else _NOT_FOUND)


def _print_suggestion(bench: AppWorkspace, alert: Alert, form: Format, options: dict[str, Any]) -> None:
    subject, command = bench.suggest_command(alert)
    if form == Format.JSON:
        print_json({"series": subject.series, "metric": subject.metric or None, "command": command or None})
        return
    warn(f"The clearest and cheapest series is {words.subject_name(subject, bench.settings)}.")
    if not command:
        warn(f"No command is known for it. After --, give one that writes into ${OUTPUT_VARIABLE}.")
        return
    if "://" in str(options["--store"]):
        del options["--store"]  # an address may hold a password
    given = [str(word) for name, value in options.items() if value for word in (name, value)]
    warn("Nothing was run. Read this command, add --build if the checkouts need one, and run it:")
    say(shlex.join(["benchlens", "bisect", alert.id, *given, "--", "sh", "-c", command]))


def plan(
    matrix: Annotated[typer.FileBinaryRead, typer.Argument(help="A CI matrix as JSON, or - for stdin.")],
    config: ConfigOption = None,
) -> None:
    """Print a CI matrix without the jobs that benchlens.toml disables, on one line.

    Example: benchlens plan matrix.json --config benchlens.toml
    """
    remaining, said = without_disabled(matrix.read(), load_settings(config).disabled)
    for line in said:
        warn(line)
    if not remaining["include"]:
        warn("No job is left. GitHub Actions refuses an empty matrix.")
    print(json.dumps(remaining, separators=(",", ":")))
