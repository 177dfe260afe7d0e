"""Runs the user's command: suspects, checkouts and bisection."""

from benchlens.runner import bisect_text, measuring
from benchlens.runner.bisect_text import bisection_json, finding, measurements_table, outcome
from benchlens.runner.ci_matrix import without_disabled
from benchlens.runner.in_ci import NextCommit, next_commit
from benchlens.runner.measuring import BisectProgress
from benchlens.runner.record import (
    Bisection,
    BisectResult,
    BisectRun,
    Candidate,
    FoundStep,
    Subject,
    bisections_of,
)
from benchlens.runner.session import bisect_alert
from benchlens.runner.subjects import Suggestion, suggest_command
from benchlens.runner.suspects import Lead, LeadKind, Suspect, suspects_of
from benchlens.runner.suspects_text import (
    commit_markdown,
    first_suspect,
    pull_request_name,
    reasons,
    suspects_headline,
    suspects_json,
    suspects_markdown,
)
from benchlens.runner.terms import Activity, Blank, Certainty
from benchlens.runner.worktrees import OUTPUT_VARIABLE, Recipe
