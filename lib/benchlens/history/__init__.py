"""The store at one version: its commits, what a name means, filters, matrices and caches.

All reading goes through a `Snapshot`; read snapshot.py first. It groups runs into a `Project`'s commits, and
lays the commits that a question needs side by side as a `History`, on which the statistics work.
"""

from benchlens.history import run_evidence
from benchlens.history.git import GitCommit, GitRepositories, GitRepository, environment_without_repository
from benchlens.history.project import Point, Project, as_one, commits_frame, matches, points_of, recent
from benchlens.history.refs import (
    LATEST,
    UnknownCommitError,
    configs_within,
    default_base,
    end_of,
    has_results,
    latest,
    nearest_with_results,
    only_project,
    previous_run,
    resolve,
    unknown_values,
    with_commits_resolved,
    with_params_resolved,
)
from benchlens.history.run_evidence import (
    EnvironmentChange,
    EvidenceOfRun,
    differences,
    environment_changes,
    environment_marks,
    environment_note,
    evidence_version,
    most_common,
    warmer_sides,
)
from benchlens.history.selection import EVERYTHING, Selection
from benchlens.history.snapshot import Cache, Context, Snapshot
