"""The commits in an alert's range, likely ones first. A reason says where to look, and is never proof."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from pydantic import BaseModel

from benchlens import labels
from benchlens.alerts import Alert
from benchlens.errors import BenchlensError
from benchlens.explain import Area, explain_alert
from benchlens.history import GitCommit, Snapshot
from benchlens.logs import open_log
from benchlens.runner.commit_range import MOST_COMMITS, CommitRange, configs_of, range_of
from benchlens.runner.record import Candidate, newest_bisection
from benchlens.table import COMMIT_HASH, EXECUTORCH, INDUCTOR

_PROJECT_PATHS = {
    INDUCTOR: ["torch/_inductor", "torch/_dynamo", "torch/_functorch", "torch/fx", "benchmarks/dynamo"],
    EXECUTORCH: ["runtime", "kernels", "exir", "extension"],
}
_PINS = [
    *("*ci_commit_pins/*", "*third[_-]party/*", "*requirements*.txt", "*.lock"),
    *("*_pin.py", "*triton_version.txt", ".gitmodules"),
]
_NOT_CODE = re.compile(r"(^|/)(tests?|docs?)/|\.(md|rst)$")
# A backend's folder has a word of the backend's name, or one of these.
_BACKEND_FOLDERS = {"qnn": "qualcomm", "mtk": "mediatek", "aot": "aoti_runtime"}
_LONGEST_TRACEBACK, _FRAME_TO_ERROR = 400, 8  # lines
_MOST_BLAMED = 3  # phases, and operators
_SHORTEST_OWN_NAME = 5
_SOURCE_FILE = re.compile(r"[\w./+-]+\.(?:py|cpp|cc|cu|c|h|hpp|mm|java|kt|rs)\b")
_REVERTS = re.compile(f"This reverts commit ({COMMIT_HASH.pattern})")
_REVERTING_TITLE = re.compile(r'(?:Revert|Back out) "(.+)"')


class ReasonKind(StrEnum):
    """Strongest first."""

    BISECTED = "bisected"
    REVERTED = "reverted"
    RAISED_HERE = "raised_here"
    TRACEBACK = "traceback"
    OPERATOR = "operator"
    PHASE = "phase"
    BACKEND = "backend"
    DEPENDENCY = "dependency"
    PROJECT = "project"


class Reason(BaseModel):
    kind: ReasonKind
    text: str


class Suspect(Candidate):
    paths: list[str]
    reasons: list[Reason]  # strongest first

    @property
    def is_bisected(self) -> bool:
        return any(reason.kind == ReasonKind.BISECTED for reason in self.reasons)


class SuspectList(NamedTuple):
    suspects: list[Suspect]
    problem: str  # why git cannot list them


def suspects_of(snapshot: Snapshot, alert: Alert) -> SuspectList:
    """There are none without a git repository, or for an alert that never had a good run."""
    if snapshot.context.git.of(alert.project) is None or alert.last_good is None:
        return SuspectList([], "")
    found: dict[str, dict[ReasonKind, Reason]] = defaultdict(dict)
    try:
        span = range_of(snapshot, alert)
        commits = span.git.described(span.commits)
        for kind, text, hashes in _reasons(snapshot, alert, span, commits):
            for name in hashes:
                found[name].setdefault(kind, Reason(kind=kind, text=text))
    except BenchlensError as error:
        return SuspectList([], str(error))

    def suspect(commit: GitCommit) -> Suspect:
        reasons = [found[commit.hash][kind] for kind in ReasonKind if kind in found[commit.hash]]
        return Suspect(**dict(span.candidate(commit)), paths=commit.paths, reasons=reasons)

    # The strongest reason decides, and weaker ones break ties.
    commits.sort(key=lambda commit: [kind not in found[commit.hash] for kind in ReasonKind])
    return SuspectList(list(map(suspect, commits)), "")


def _reasons(
    snapshot: Snapshot, alert: Alert, span: CommitRange, commits: Sequence[GitCommit]
) -> Iterator[tuple[ReasonKind, str, Iterable[str]]]:
    """Yield each reason with the commits that it is true of. A commit keeps its first of each kind."""
    if newest := newest_bisection(snapshot, alert):
        yield ReasonKind.BISECTED, "is where the bisection ended", [one.commit for one in newest.candidates]
    for revert in _commits_of_recovery(snapshot, alert, span):
        text = f"was reverted by {labels.short_commit(revert.hash)} when the alert recovered"
        yield ReasonKind.REVERTED, text, _reverted_by(revert, commits)

    touching: dict[str, set[str]] = defaultdict(set)
    for commit in commits:
        for path in commit.paths:
            touching[path].add(commit.hash)
    paths = sorted(touching)
    if frames := [path for frame in _frames(snapshot, alert) for path in paths if _is_same_file(frame, path)]:
        raising = touching[frames[0]]
        yield ReasonKind.RAISED_HERE, f"touches {frames[0]}, deepest in the traceback", raising
        for path in frames:
            yield ReasonKind.TRACEBACK, f"touches {path}, in the traceback", touching[path] - raising

    code = {path for path in paths if not _NOT_CODE.search(path)}
    changing_code = {name for path in code for name in touching[path]}

    def naming(word: str) -> set[str]:
        """It reads every diff of the range. Hashes name their content, so the answer never goes stale."""
        search = word, span.good, span.bad
        return snapshot.remember(("naming", *search), lambda: span.git.changing_lines_with(*search))

    explanation = explain_alert(snapshot, alert)
    for operator in [one for one in explanation.parts(Area.RUN) if any(one.calls)][:_MOST_BLAMED]:
        text = f"changes code that names the operator {operator.name}"
        yield ReasonKind.OPERATOR, text, naming(_as_in_code(operator.name)) & changing_code
    for phase in explanation.parts(Area.COMPILE)[:_MOST_BLAMED]:
        folder = phase.component.folder if phase.component else ""
        in_folder = (name for path in code if path.startswith(folder) for name in touching[path])
        text = f"touches the code of the compile phase {phase.name}"
        yield ReasonKind.PHASE, text, in_folder if folder else naming(phase.name) & changing_code

    backend_folders = _backend_folders(set(alert.episodes["backend"]) - {""})
    own_paths = snapshot.settings.paths.get(alert.project, _PROJECT_PATHS.get(alert.project, []))
    for path in paths:
        if path in code and backend_folders & {one.lstrip("_") for one in path.lower().split("/")[:-1]}:
            yield ReasonKind.BACKEND, f"touches the backend's {path}", touching[path]
        elif _is_under(path, own_paths):
            yield ReasonKind.PROJECT, f"touches the project's {path}", touching[path]
        if path in code and _is_under(path, _PINS):
            yield ReasonKind.DEPENDENCY, f"changes a pinned dependency, {path}", touching[path]


def _backend_folders(backends: Iterable[str]) -> set[str]:
    words = {word for backend in backends for word in [backend.lower(), *re.split("[_+-]", backend.lower())]}
    return words | {_BACKEND_FOLDERS[word] for word in words & _BACKEND_FOLDERS.keys()}


def _is_under(path: str, patterns: Iterable[str]) -> bool:
    """A pattern is a file, a folder or a glob, from the top of the repository."""
    cleaned = (pattern.replace("\\", "/").removeprefix("./").strip("/") for pattern in patterns)
    return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in cleaned)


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


def _commits_of_recovery(snapshot: Snapshot, alert: Alert, span: CommitRange) -> list[GitCommit]:
    """Return the commits after the alert's last bad run, up to the run at which it recovered."""
    if alert.recovered_at is None:
        return []
    project, git, configs = snapshot.project(alert.project), span.git, configs_of(snapshot, alert)
    points = [point for point in project.main if point.time <= alert.recovered_at and point.configs & configs]
    ends = [commit for point in points[-2:] if (commit := git.commit_named(point.commit))]
    return git.described(git.between(*ends)[:MOST_COMMITS]) if len(ends) == 2 else []


def _reverted_by(revert: GitCommit, commits: Sequence[GitCommit]) -> list[str]:
    """Match by title too: a revert that was exported from another repository names a foreign hash."""
    hashes, title = tuple(_REVERTS.findall(revert.body)), _REVERTING_TITLE.match(revert.title)
    by_title = [one for one in commits if title and title[1] in (one.title, one.title.rpartition(" (#")[0])]
    by_hash = [one for one in commits if one.hash.startswith(hashes)]
    return [one.hash for one in by_hash or by_title]
