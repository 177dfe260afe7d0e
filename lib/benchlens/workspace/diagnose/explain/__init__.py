"""Why a number moved: the compile phases, operators, counters and environment behind it."""

from typing import TYPE_CHECKING

from benchlens.lazy import on_first_use

if TYPE_CHECKING:
    from benchlens.workspace.diagnose.explain.downloads import downloads_for
    from benchlens.workspace.diagnose.explain.entry_points import (
        explain_alert,
        explain_named,
        explain_points,
        explain_sides,
        why_line,
        why_line_between,
    )
    from benchlens.workspace.diagnose.explain.explanation import Explanation
    from benchlens.workspace.diagnose.explain.findings import Findings
    from benchlens.workspace.diagnose.explain.phrases import operator_label, phase_label
else:
    __getattr__ = on_first_use(__name__)
