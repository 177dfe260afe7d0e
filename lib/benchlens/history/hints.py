"""Why filters may have matched nothing."""

from collections.abc import Sequence
from difflib import get_close_matches

from benchlens.history.project import Project
from benchlens.history.selection import Selection
from benchlens.table import SERIES

_OFFERED = 8


def unknown_values(projects: Sequence[Project], selection: Selection) -> list[str]:
    """Return a sentence for each filter value that no series has, with the values that come closest."""
    hints = []
    for column, values in selection.where(SERIES).items():
        known = {value for project in projects for value in project.series[column].unique()}
        known |= {name for project in projects for name in project.groups if column == "suite"}
        names = sorted(filter(None, known))
        for value in (value for value in values if value not in known):
            close = get_close_matches(value, names) if len(names) > _OFFERED else names
            offer = f" Did you mean {' or '.join(close)}?" if close else ""
            hints.append(f"No {column} is called {value!r}.{offer}")
    return hints
