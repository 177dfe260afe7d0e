"""Addresses of dashboard pages and of commits in a repository."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode

from benchlens.table import COMMIT_HASH, DIMENSIONS, RANGE


def page_link(page: str, root: str | None = None, **query: str | int | Iterable[str] | None) -> str:
    """Return a link to a page: below `root`, or relative, so that it works under any path prefix.

    Pages are "" (the overview), models, commits, logs (`commit`, `log`, `line`), alerts (`alert`) and data.
    """
    given = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
    return f"{root.rstrip('/') if root else '.'}/{page}?{given}".rstrip("?")


def series_query(series: Mapping[Any, Any]) -> dict[str, str]:
    """Return what opens one series on the models page."""
    return {f"open_{column}": series[column] for column in DIMENSIONS if series[column]}


def config_query(config: Mapping[str, Any]) -> dict[str, str | None]:
    """Return what opens the comparison of one row of a matrix."""
    narrowed = {
        column: config[column] or None for column in DIMENSIONS if column not in ("model", "platform")
    }
    return narrowed | {"base": config["base"] or None, "head": config["head"]}


def commit_link(repository: str | None, commit: str) -> str | None:
    return f"{repository}/commit/{commit}" if repository and COMMIT_HASH.fullmatch(commit) else None


def range_link(repository: str | None, base: str, head: str) -> str | None:
    """Of a side that is a range, take the last commit."""
    base, head = (side.rpartition(RANGE)[2] for side in (base, head))
    real = repository and COMMIT_HASH.fullmatch(base) and COMMIT_HASH.fullmatch(head)
    return f"{repository}/compare/{base}...{head}" if real else None
