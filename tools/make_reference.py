"""Rewrite the manual's tables that come from the code. A test fails when one is stale.

Each replaces the rows of the first table under its heading. The text around it is edited by hand.
"""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import benchlens
from benchlens.cli.main import COMMANDS, load_command
from benchlens.metrics import METRICS
from benchlens.readers import limits

DOCS = Path(__file__).parents[1] / "docs"
Rows = Iterator[list[str]]
_SHARED_FROM = 6  # commands


def _code(names: Iterable[str]) -> str:
    return " ".join(f"`{name}`" for name in names)


def _options(command: Any) -> dict[str, str]:
    """Return the flags of a command and its subcommands, each with its heading in --help."""
    return {
        one.opts[0]: one.rich_help_panel or "General"
        for part in [command, *getattr(command, "commands", {}).values()]
        for one in part.params
        if one.opts[0].startswith("-")
    }


def _shared() -> dict[str, str]:
    uses = Counter(option for name in COMMANDS for option in _options(load_command(name)).items())
    return {flag: heading for (flag, heading), count in uses.items() if count >= _SHARED_FROM}


def commands() -> Rows:
    shared = _shared().items()
    for name, (_, summary) in COMMANDS.items():
        own = [
            flag for flag, heading in _options(load_command(name)).items() if (flag, heading) not in shared
        ]
        yield [_code([name]), summary.rstrip("."), _code(own)]


def shared_options() -> Rows:
    by_heading = defaultdict(list)
    for flag, heading in _shared().items():
        by_heading[heading.partition(" (")[0]].append(flag)
    for heading, flags in by_heading.items():
        yield [heading, _code(flags)]


def metrics() -> Rows:
    by_sizes = defaultdict(list)
    for metric in METRICS.values():
        if metric.gated:
            by_sizes[metric.gate, metric.threshold, metric.min_effect].append(metric.name)
    for sizes, names in by_sizes.items():
        yield [_code(names), *(f"{size * 100:g}%" for size in sizes)]


def input_limits() -> Rows:
    def megabytes(size: int) -> str:
        return f"{size // limits.MB:,} MB"

    yield ["A run folder's results, in memory", megabytes(limits.MAX_TABLE_BYTES)]
    yield ["A result file", megabytes(limits.MAX_FILE_BYTES)]
    yield ["A log", megabytes(limits.MAX_LOG_BYTES)]
    entries, levels = f"{limits.MAX_ARCHIVE_ENTRIES:,} entries", f"{limits.MAX_NESTING} levels"
    yield ["An archive", f"{megabytes(limits.MAX_UNPACKED_BYTES)}, {entries}, {levels}"]


def methods() -> Rows:
    for name, method in vars(benchlens.Workspace).items():
        if not name.startswith("_"):
            _, *parameters = inspect.signature(method).parameters.values()
            signature = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
            yield [f"`{name}{signature}`", method.__doc__.splitlines()[0].rstrip(".")]


TABLES: dict[str, dict[str, Callable[[], Rows]]] = {
    "reference.md": {
        "Commands": commands,
        "Shared options": shared_options,
        "Metrics": metrics,
        "Limits": input_limits,
    },
    "python.md": {"Methods": methods},
}


def regenerated(page: str) -> str:
    text = (DOCS / page).read_text("utf-8")
    for heading, rows in TABLES[page].items():
        table = re.search(rf"# {heading}\n(?s:.*?)\n\|---.*\n((?:\|.*\n)*)", text)
        assert table, f"{page} has no table under {heading}"
        lines = "".join(f"| {' | '.join(row)} |\n" for row in rows())
        text = text[: table.start(1)] + lines + text[table.end(1) :]
    return text


if __name__ == "__main__":
    for page in TABLES:
        (DOCS / page).write_text(regenerated(page), "utf-8")
