"""What an alert's log, explanation and recovery say about the commits in its range."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from benchlens.alerts import Alert
from benchlens.explain import explain_alert
from benchlens.history import GitCommit, Snapshot
from benchlens.logs import open_log
from benchlens.runner.commit_range import MOST_COMMITS, CommitRange

_LONGEST_TRACEBACK, _FRAME_TO_ERROR = 400, 8  # lines
_MOST_BLAMED = 3  # phases, and operators
_SHORTEST_OWN_NAME = 5
_SOURCE_FILE = re.compile(r"[\w./+-]+\.(?:py|cpp|cc|cu|c|h|hpp|mm|java|kt|rs)\b")
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})")
_REVERTING_TITLE = re.compile(r'(?:Revert|Back out) "(.+)"')


class AlertEvidence(NamedTuple):
    traceback: list[str]  # files that the range touches, innermost first
    phases: dict[str, set[str]]  # the commits that touch each
    operators: dict[str, set[str]]
    backends: set[str]
    reverted_by: dict[str, list[str]]


def evidence_of(
    snapshot: Snapshot, alert: Alert, commit_range: CommitRange, commits: Sequence[GitCommit]
) -> AlertEvidence:
    touched = sorted({path for commit in commits for path in commit.paths})
    frames = [path for frame in _frames(snapshot, alert) for path in touched if _is_same_file(frame, path)]
    explanation = explain_alert(snapshot, alert)

    def naming(word: str) -> set[str]:
        return commit_range.git.changing_lines_with(word, commit_range.good, commit_range.bad)

    return AlertEvidence(
        traceback=list(dict.fromkeys(frames)),
        phases={
            phase.name: _touching(commits, phase.folder) if phase.folder else naming(phase.name)
            for phase in explanation.phases[:_MOST_BLAMED]
        },
        operators={one.name: naming(_as_in_code(one.name)) for one in explanation.operators[:_MOST_BLAMED]},
        backends=set(alert.episodes["backend"]) - {""},
        reverted_by=_reverts(_commits_of_recovery(snapshot, alert, commit_range), commits),
    )


def _touching(commits: Sequence[GitCommit], place: str) -> set[str]:
    return {commit.hash for commit in commits if any(path.startswith(place) for path in commit.paths)}


def _as_in_code(operator: str) -> str:
    """A short name such as `add` is a common word, so it counts only as `aten.add`."""
    namespace, _, name = operator.rpartition("::")
    return f"{namespace}.{name}" if namespace and len(name) < _SHORTEST_OWN_NAME else name


def _frames(snapshot: Snapshot, alert: Alert) -> list[str]:
    """Return the source files in the error's line and in the traceback above it, innermost first."""
    runs = (run for run in snapshot.runs if any(log.digest == alert.log for log in run.logs))
    if alert.line is None or (run := next(runs, None)) is None:
        return []
    window = open_log(snapshot, run, alert.log).window(alert.line - _LONGEST_TRACEBACK, alert.line)
    lines = [line.text for line in reversed(window)]
    has_traceback = any('File "' in line for line in lines[:_FRAME_TO_ERROR])
    start = next((above for above, line in enumerate(lines) if "Traceback (most recent" in line), len(lines))
    return [
        name for line in lines[: start + 1 if has_traceback else 1] for name in _SOURCE_FILE.findall(line)
    ]


def _is_same_file(logged: str, path: str) -> bool:
    """A log has a file's installed path or, from C++, only its name."""
    if "/" not in logged:
        return logged == path.rpartition("/")[2]
    in_a_library = "-packages/" in logged and "/" not in path
    return logged == path or (logged.endswith(f"/{path}") and not in_a_library)


def _commits_of_recovery(snapshot: Snapshot, alert: Alert, commit_range: CommitRange) -> list[GitCommit]:
    """Return the commits after the alert's last bad run, up to the run at which it recovered."""
    if alert.recovered_at is None:
        return []
    project, git = snapshot.project(alert.project), commit_range.git
    configs = set(project.series["config_id"][project.series["id"].isin(alert.episodes["id"])])
    points = [point for point in project.main if point.time <= alert.recovered_at and point.configs & configs]
    ends = [commit for point in points[-2:] if (commit := git.commit_named(point.commit))]
    return git.described(git.between(*ends)[:MOST_COMMITS]) if len(ends) == 2 else []


def _reverts(later: Sequence[GitCommit], commits: Sequence[GitCommit]) -> dict[str, list[str]]:
    """Match by title too: a revert that was exported from another repository names a foreign hash."""
    reverted_by: dict[str, list[str]] = {}
    for revert in later:
        hashes, title = tuple(_REVERTS.findall(revert.body)), _REVERTING_TITLE.match(revert.title)
        by_hash = [commit for commit in commits if commit.hash.startswith(hashes)]
        by_title = [
            one for one in commits if title and title[1] in (one.title, one.title.rpartition(" (#")[0])
        ]
        for commit in by_hash or by_title:
            reverted_by.setdefault(commit.hash, []).append(revert.hash)
    return reverted_by
