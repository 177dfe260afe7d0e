"""The answer to "why?", as a sentence, as JSON, as tables and as the bars of the "Why" panel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.explain import findings, sentences
from benchlens.explain.findings import Findings, Part, Shared, blamed_operators, blamed_phases
from benchlens.history import most_common
from benchlens.render.markdown import escape, markdown_table
from benchlens.table import SERIES

_FRAME_COLUMNS = [*SERIES, "kind", "name", "base", "head", "delta", "unit", "base_calls", "head_calls"]
_SERIES_SHOWN, _FINDINGS_PER_SERIES, _BARS_PER_KIND = 10, 3, 5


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


@dataclass(eq=False, repr=False)
class Explanation:
    """`summary` answers across all series. `series` and `environment` are as in the command's JSON."""

    findings: Sequence[Findings]
    notes: Sequence[str] = ()
    instead: str = ""  # why there is nothing to explain
    broken: Sequence[str] = ()  # the models that newly fail or have no result

    def __post_init__(self) -> None:
        self.findings = sorted(self.findings, key=_rank)

    @cached_property
    def summary(self) -> str:
        return self.instead or sentences.summary(self.findings, self.broken)

    @cached_property
    def line(self) -> str:
        """The causes of what got worse, briefly; "" when nothing did, or there is no evidence."""
        return sentences.one_line(self.findings)

    @cached_property
    def phases(self) -> list[Shared]:
        """The phases that moved, across the series, the most responsible first."""
        return [*blamed_phases(self.findings), *findings.phases_below_the_total(self.findings)]

    @cached_property
    def operators(self) -> list[Shared]:
        return blamed_operators(self.findings)

    @property
    def environment(self) -> list[dict[str, Any]]:
        return [change._asdict() for change in most_common(one.environment for one in self.findings)]

    @property
    def series(self) -> list[dict[str, Any]]:
        return [_series_record(one) for one in self.findings]

    def to_dict(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "environment": self.environment,
            "series": self.series,
            "notes": list(self.notes),
        }

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each series and phase, operator, counter or change of environment."""
        rows = []
        for one in self.findings:
            parts = [*one.phases, *one.operators]
            own: list[tuple[object, ...]] = [
                *((it.kind, it.name, *it.times, it.times.delta, it.unit, *(it.calls or ())) for it in parts),
                *(("counter", it.metric.name, it.base, it.head, it.head - it.base) for it in one.counters),
                *(("environment", *it) for it in one.environment),
            ]
            rows += [dict(zip(_FRAME_COLUMNS, (*one.columns.values(), *row), strict=False)) for row in own]
        return pd.DataFrame(rows, columns=_FRAME_COLUMNS)

    def details(self, *, everything: bool) -> tuple[list[pd.DataFrame], list[str]]:
        """Return the tables and notes that stand below the summary, of the first few findings or of all."""
        with_cause = [one for one in self.findings if one.has_cause]
        shown, notes = with_cause if everything else with_cause[:_SERIES_SHOWN], list(self.notes)
        if rest := len(with_cause) - len(shown):
            notes.insert(0, f"Not listed: {labels.counted(rest, 'more series', 'more series')}; use --all.")
        changes = [[word or "not set" for word in change.values()] for change in self.environment]
        tables = [
            _causes_table(shown, None if everything else _FINDINGS_PER_SERIES),
            pd.DataFrame(changes, columns=["Environment", "Base", "Head"]),
        ]
        return [table for table in tables if len(table)], notes

    def to_markdown(self, *, everything: bool = False) -> str:
        tables, notes = self.details(everything=everything)
        parts = [f"**Why:** {escape(self.summary)}", *map(markdown_table, tables), *map(escape, notes)]
        return "\n\n".join(parts)

    def bars(self) -> list[Bar]:
        """Return the operators and phases that moved. One that several models share has typical times."""
        found = []
        for kind in (self.operators[:_BARS_PER_KIND], self.phases[:_BARS_PER_KIND]):
            longest = max((max(one.typical.times) for one in kind), default=0) or 1
            for part, _, models in kind:
                (label, before, after, change, calls), (base, head) = _cells(part), part.times
                where = models[0] if len(models) == 1 else f"typical of {len(models):,} models"
                details = [calls and f"Calls: {calls}", where if len(self.findings) > 1 else ""]
                detail, shares = " · ".join(filter(None, details)), (base / longest, head / longest)
                found.append(Bar(label, detail, before, after, change, head > base, *shares))
        return found

    def __repr__(self) -> str:
        return f"<Explanation: {self.summary}>"


def _rank(one: Findings) -> tuple[bool, bool, float]:
    """Put first what got worse and has a cause, and among equals what moved most."""
    largest = max((abs(move.change or 0) for move in one.moves), default=0.0)
    return not one.is_worse, not one.has_cause, -largest


def _series_record(one: Findings) -> dict[str, Any]:
    return {
        **one.columns,
        "summary": sentences.summary([one]),
        "phases": [phase.record() for phase in one.phases],
        "operators": [operator.record() for operator in one.operators],
        "counters": [{"name": it.metric.name, "base": it.base, "head": it.head} for it in one.counters],
        "sources": list(one.sources),
    }


def _causes_table(series: Sequence[Findings], most: int | None) -> pd.DataFrame:
    telling = labels.telling_columns(pd.DataFrame([one.columns for one in series], columns=SERIES))
    rows = []
    for one in series:
        cells = list(map(_cells, [*one.operators[:most], *one.phases[:most]]))
        for metric, base, head in one.counters[:most]:
            change = f"{head - base:+,g}".replace("-", "−")
            cells.append((metric.label, f"{base:,g}", f"{head:,g}", change, ""))
        rows += [(one.model, labels.config_name(one.columns, telling), *own) for own in cells]
    table = pd.DataFrame(rows, columns=["Model", "Config", "What moved", "Base", "Head", "Change", "Calls"])
    if not any(one.model for one in series):  # two traces alone
        table = table.drop(columns=["Model", "Config"])
    return table if table["Calls"].any() else table.drop(columns="Calls")


def _cells(part: Part) -> tuple[str, str, str, str, str]:
    """Return its label, its two times, their difference and its calls."""
    delta = part.times.delta
    base, head, size = (f"{labels.number(time)} {part.unit}" for time in (*part.times, abs(delta)))
    calls = " → ".join(f"{count:,g}" for count in dict.fromkeys(part.calls or ()))
    return part.label, base, head, f"{'+' if delta > 0 else '−'}{size}", calls
