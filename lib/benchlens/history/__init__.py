"""The store at one version: its commits, what a name means, filters, matrices and caches."""

from benchlens.history import run_evidence
from benchlens.history.cache import Cache
from benchlens.history.git import GitCommit, GitRepositories, GitRepository, environment_without_repository
from benchlens.history.hints import unknown_values
from benchlens.history.matrices import units_of
from benchlens.history.points import Point, commits_frame, points_of, recent
from benchlens.history.project import Project, matches
from benchlens.history.refs import (
    LATEST,
    UnknownCommitError,
    configs_within,
    default_base,
    has_results,
    latest,
    nearest_with_results,
    only_project,
    previous_run,
    resolve,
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
)
from benchlens.history.selection import EVERYTHING, Selection
from benchlens.history.snapshot import Context, Snapshot
