"""An explanation as tables and Markdown, for the terminal and the pages."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.explain.explanation import Explanation
from benchlens.explain.findings import Findings
from benchlens.explain.operators import OperatorChange
from benchlens.explain.phases import PhaseChange
from benchlens.explain.phrases import operator_label, phase_label
from benchlens.render.markdown import escape, markdown_table
from benchlens.table import SERIES

EVIDENCE_COLUMNS = [*SERIES, "kind", "name", "base", "head", "delta", "unit", "base_calls", "head_calls"]

_FINDINGS_PER_SERIES = 3
_BARS_PER_KIND = 5


class Bar(NamedTuple):
    """A phase or an operator, as a row of the "Why" panel."""

    label: str
    detail: str
    base: str
    head: str
    change: str
    rose: bool
    base_share: float  # of the longest bar of its kind
    head_share: float


def bars(explanation: Explanation) -> list[Bar]:
    """Return the operators and phases that moved. Where several models share one, its times are typical."""

    def where(models: Sequence[str]) -> str:
        if len(explanation.findings) == 1:
            return ""
        return models[0] if len(models) == 1 else f"typical of {len(models):,} models"

    operators = [
        (_operator_cells(one.typical), one.typical.base_ms, one.typical.head_ms, where(one.models))
        for one in explanation.operators[:_BARS_PER_KIND]
    ]
    phases = [
        (_phase_cells(one.typical), one.typical.base, one.typical.head, where(one.models))
        for one in explanation.phases[:_BARS_PER_KIND]
    ]
    found = []
    for kind in (operators, phases):
        longest = max((max(base, head) for _, base, head, _ in kind), default=0) or 1
        for (label, before, after, change, calls), base, head, models in kind:
            detail = " · ".join(filter(None, [calls and f"Calls: {calls}", models]))
            found.append(
                Bar(label, detail, before, after, change, head > base, base / longest, head / longest)
            )
    return found


def evidence_frame(explanation: Explanation) -> pd.DataFrame:
    """Return EVIDENCE_COLUMNS: a row per series and phase, operator, counter or change of environment."""
    rows = []
    for one in explanation.findings:
        own: list[tuple[object, ...]] = [
            *(("phase", it.name, it.base, it.head, it.delta, "s") for it in one.phases),
            *(
                ("operator", it.name, it.base_ms, it.head_ms, it.delta_ms, "ms", it.base_calls, it.head_calls)
                for it in one.operators
            ),
            *(("counter", it.metric.name, it.base, it.head, it.head - it.base) for it in one.counters),
            *(("environment", *it) for it in one.environment),
        ]
        rows += [dict(zip(EVIDENCE_COLUMNS, (*one.columns.values(), *row), strict=False)) for row in own]
    return pd.DataFrame(rows, columns=EVIDENCE_COLUMNS)


def causes_table(findings: Sequence[Findings], *, everything: bool) -> pd.DataFrame:
    """Return what moved in each series, in words. Without `everything`, its first few of each kind."""
    most = None if everything else _FINDINGS_PER_SERIES
    telling = labels.telling_columns(pd.DataFrame([one.columns for one in findings], columns=SERIES))
    rows = [
        (one.model, labels.config_name(one.columns, telling), *cells)
        for one in findings
        for cells in [
            *map(_operator_cells, one.operators[:most]),
            *map(_phase_cells, one.phases[:most]),
            *(
                (it.metric.label, f"{it.base:,g}", f"{it.head:,g}", _signed(it.head - it.base, ""), "")
                for it in one.counters[:most]
            ),
        ]
    ]
    table = pd.DataFrame(rows, columns=["Model", "Config", "What moved", "Base", "Head", "Change", "Calls"])
    if not any(one.model for one in findings):  # two traces alone
        table = table.drop(columns=["Model", "Config"])
    return table if table["Calls"].any() else table.drop(columns="Calls")


def environment_table(explanation: Explanation) -> pd.DataFrame:
    rows = [
        (name, base or "not set", head or "not set") for name, base, head in explanation.environment_changes
    ]
    return pd.DataFrame(rows, columns=["Environment", "Base", "Head"])


def explanation_markdown(
    explanation: Explanation, tables: Sequence[pd.DataFrame], notes: Sequence[str]
) -> str:
    parts = [f"**Why:** {escape(explanation.summary)}", *map(markdown_table, tables), *map(escape, notes)]
    return "\n\n".join(parts)


def _seconds(value: float) -> str:
    return f"{labels.number(value)} s"


def _milliseconds(value: float) -> str:
    return f"{labels.number(value)} ms"


def _calls_of(operator: OperatorChange) -> str:
    if operator.base_calls == operator.head_calls:
        return f"{operator.head_calls:,g}"
    return f"{operator.base_calls:,g} → {operator.head_calls:,g}"


def _phase_cells(phase: PhaseChange) -> tuple[str, ...]:
    return phase_label(phase), _seconds(phase.base), _seconds(phase.head), _signed(phase.delta, " s"), ""


def _operator_cells(operator: OperatorChange) -> tuple[str, ...]:
    times = (
        _milliseconds(operator.base_ms),
        _milliseconds(operator.head_ms),
        _signed(operator.delta_ms, " ms"),
    )
    return operator_label(operator), *times, _calls_of(operator)


def _signed(delta: float, unit: str) -> str:
    size = labels.number(abs(delta)) if unit else f"{abs(delta):,g}"
    return f"{'+' if delta > 0 else '−'}{size}{unit}"
