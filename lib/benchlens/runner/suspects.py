"""The commits in an alert's range, likely ones first. A lead is a reason to look, never proof."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import NamedTuple

from benchlens.alerts import Alert
from benchlens.errors import BenchlensError
from benchlens.history import GitCommit, Snapshot
from benchlens.runner.commit_range import range_of
from benchlens.runner.evidence import AlertEvidence, evidence_of
from benchlens.runner.record import bisections_of
from benchlens.table import EXECUTORCH, INDUCTOR


class LeadKind(StrEnum):
    """Strongest first."""

    BISECTED = "bisected"  # among the candidates of the newest bisection
    REVERTED = "reverted"
    RAISED_HERE = "raised_here"  # the traceback's innermost file that the range touches
    TRACEBACK = "traceback"
    OPERATOR = "operator"
    PHASE = "phase"
    BACKEND = "backend"
    DEPENDENCY = "dependency"
    PROJECT = "project"


class Lead(NamedTuple):
    kind: LeadKind
    subject: str  # the path, phase, operator or reverting commit


class Suspect(NamedTuple):
    commit: str
    title: str
    author: str
    pull_request: str | None
    paths: list[str]
    leads: list[Lead]  # strongest first

    @property
    def is_bisected(self) -> bool:
        return any(lead.kind == LeadKind.BISECTED for lead in self.leads)


class SuspectList(NamedTuple):
    suspects: list[Suspect]
    problem: str  # why git cannot list them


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
_PULL_REQUEST_TRAILER = re.compile(r"^Pull[ -]Request(?: resolved)?: (https://\S+/pull/\d+)\s*$", re.M | re.I)
_PULL_REQUEST_NUMBER = re.compile(r"\(#(\d+)\)$|^Merge pull request #(\d+)")


def suspects_of(snapshot: Snapshot, alert: Alert) -> SuspectList:
    """There are none without a git repository, or for an alert that never had a good run."""
    if snapshot.context.git.of(alert.project) is None or alert.last_good is None:
        return SuspectList([], "")

    newest = bisections_of(snapshot, alert)[:1]
    bisected = frozenset(candidate.commit for one in newest for candidate in one.candidates)

    def rank() -> list[Suspect]:
        commit_range = range_of(snapshot, alert)
        commits = commit_range.git.described(commit_range.commits)
        evidence = evidence_of(snapshot, alert, commit_range, commits)
        own_paths = snapshot.settings.paths.get(alert.project, _PROJECT_PATHS.get(alert.project, []))
        repository = snapshot.settings.repository_of(alert.project)
        suspects = [
            Suspect(
                commit.hash,
                commit.title,
                commit.author,
                pull_request_of(commit, repository),
                commit.paths,
                list(_leads(commit, evidence, own_paths, bisected)),
            )
            for commit in commits
        ]
        return sorted(suspects, key=_strength, reverse=True)

    shown = tuple(alert.episodes["id"].tolist())  # a filter may hide some of the alert's series
    try:
        return SuspectList(snapshot.remember(("suspects", alert.id, alert.as_of, shown, bisected), rank), "")
    except BenchlensError as error:  # not remembered, as a fetch may mend it
        return SuspectList([], str(error))


def pull_request_of(commit: GitCommit, repository: str | None) -> str | None:
    if trailer := _PULL_REQUEST_TRAILER.search(commit.body):
        return trailer[1]
    number = _PULL_REQUEST_NUMBER.search(commit.title)
    return f"{repository}/pull/{number[1] or number[2]}" if number and repository else None


def _strength(suspect: Suspect) -> list[bool]:
    """The strongest lead decides, and weaker ones break ties."""
    kinds = {lead.kind for lead in suspect.leads}
    return [kind in kinds for kind in LeadKind]


def _leads(
    commit: GitCommit, evidence: AlertEvidence, own_paths: Sequence[str], bisected: frozenset[str]
) -> Iterator[Lead]:
    code = [path for path in commit.paths if not _NOT_CODE.search(path)]
    raised_here = [path for path in evidence.traceback[:1] if path in commit.paths]
    backend = [path for path in code if _is_backends(path, evidence.backends)]
    found: dict[LeadKind, Iterable[str]] = {
        LeadKind.BISECTED: bisected & {commit.hash},
        LeadKind.REVERTED: evidence.reverted_by.get(commit.hash, []),
        LeadKind.RAISED_HERE: raised_here,
        LeadKind.TRACEBACK: [] if raised_here else (one for one in evidence.traceback if one in commit.paths),
        LeadKind.OPERATOR: (
            name for name, commits in evidence.operators.items() if code and commit.hash in commits
        ),
        LeadKind.PHASE: (
            name for name, commits in evidence.phases.items() if code and commit.hash in commits
        ),
        LeadKind.BACKEND: backend,
        LeadKind.DEPENDENCY: (path for path in code if _is_under(path, _PINS)),
        LeadKind.PROJECT: (
            path for path in commit.paths if _is_under(path, own_paths) and path not in backend
        ),
    }
    for kind, subjects in found.items():
        if subject := next(iter(subjects), None):
            yield Lead(kind, subject)


def _is_backends(path: str, backends: Iterable[str]) -> bool:
    words = {word for backend in backends for word in [backend.lower(), *re.split("[_+-]", backend.lower())]}
    names = words | {_BACKEND_FOLDERS[word] for word in words & _BACKEND_FOLDERS.keys()}
    return any(folder.lstrip("_").lower() in names for folder in PurePosixPath(path).parent.parts)


def _is_under(path: str, patterns: Iterable[str]) -> bool:
    """A pattern is a file, a folder or a glob, from the top of the repository."""
    cleaned = (pattern.replace("\\", "/").removeprefix("./").strip("/") for pattern in patterns)
    return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in cleaned)
