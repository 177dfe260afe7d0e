"""Why it failed: sections of logs, their causes and tensor statistics."""

from benchlens.logs import log_text, text
from benchlens.logs.browser import (
    MOST_MATCHES,
    BrowsedLog,
    command_for,
    logs_at,
    pattern_hits,
    same_section,
    search,
    short_names,
)
from benchlens.logs.commands import for_other_model
from benchlens.logs.content import why_not_a_log
from benchlens.logs.executorch import plan_id
from benchlens.logs.failed_series import causes_at, failures_at
from benchlens.logs.failures import analyse
from benchlens.logs.log_findings import keep_analysis, logs_of, open_log
from benchlens.logs.log_series import Series, SeriesFinder, agrees, config_of, is_from_file
from benchlens.logs.origin import Divergence, Origin, find_origin, first_divergence
from benchlens.logs.records import Analysis, Failure, Section
from benchlens.logs.reruns import Rerun, rerun_command
from benchlens.logs.review import Review, failure_table, review_commit, review_files, review_stored
from benchlens.logs.rules import UNCLASSIFIED, rules_fingerprint
from benchlens.logs.tensor_dumps import NO_STATISTICS, ranges_by_launch, read_dump
from benchlens.logs.tensors import STATISTICS, Phase, UnfinishedKernel, find_unfinished, read_tensors
from benchlens.logs.text import MAX_LOG_BYTES, Line, Log, check_regex, spans
from benchlens.logs.unstored import logs_under, only_log
from benchlens.logs.upstream_commands import reconstruct_command, run_for
