"""The store at one version: its commits, what a name means, filters, matrices and caches."""

from typing import TYPE_CHECKING

from benchlens.lazy import on_first_use

if TYPE_CHECKING:
    from benchlens.workspace.history.cache import Cache
    from benchlens.workspace.history.environment import (
        changes_by_series,
        environment_changes,
        environment_marks,
        environment_note,
        most_common,
    )
    from benchlens.workspace.history.evidence import evidence_at, evidence_version
    from benchlens.workspace.history.failures import causes_at, failures_at
    from benchlens.workspace.history.git import GitCommit, GitRepositories, GitRepository
    from benchlens.workspace.history.hints import unknown_values
    from benchlens.workspace.history.log_findings import keep_analysis, logs_of, open_log
    from benchlens.workspace.history.log_series import Series, SeriesFinder, agrees, config_of, is_from_file
    from benchlens.workspace.history.matrices import units_of
    from benchlens.workspace.history.points import Point, commits_frame, points_of
    from benchlens.workspace.history.project import Project, matches
    from benchlens.workspace.history.refs import (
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
    from benchlens.workspace.history.reruns import Rerun, rerun_command
    from benchlens.workspace.history.selection import EVERYTHING, Selection
    from benchlens.workspace.history.slice_files import keep_slice, remove_slices
    from benchlens.workspace.history.slices import SLICE_COLUMNS, slice_of
    from benchlens.workspace.history.snapshot import Context, Snapshot
    from benchlens.workspace.history.window import last_results_outside, recent, window_for
else:
    __getattr__ = on_first_use(__name__)
