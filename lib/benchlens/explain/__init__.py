"""Why it is slower: the compile phases, operators, counters and environment behind a move."""

from benchlens.explain import why
from benchlens.explain.downloads import downloads_for
from benchlens.explain.entry_points import (
    explain_alert,
    explain_named,
    explain_points,
    explain_sides,
    why_line,
    why_line_between,
)
from benchlens.explain.explanation import Explanation
from benchlens.explain.findings import Findings
from benchlens.explain.phrases import operator_label, phase_label
