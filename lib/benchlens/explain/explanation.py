"""The answer to "why?", as a sentence, as JSON, as tables and as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from benchlens import labels
from benchlens.explain import sentences
from benchlens.explain.findings import Area, Cause, Findings, Shared, moved_in, shared
from benchlens.history import most_common
from benchlens.render.markdown import escape, markdown_table
from benchlens.table import SERIES

_FRAME_COLUMNS = [*SERIES, "kind", "name", "base", "head", "delta", "unit", "base_calls", "head_calls"]
_SERIES_SHOWN, _FINDINGS_PER_SERIES = 10, 3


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
        """The summary of what got worse, with the next step; "" when nothing did."""
        return sentences.one_line(self.findings)

    @cached_property
    def phases(self) -> list[Shared]:
        """The phases that moved, across the series, the most responsible first."""
        return shared(moved_in(self.findings, Area.COMPILE), lambda one: one.phases)

    @cached_property
    def operators(self) -> list[Shared]:
        return shared(moved_in(self.findings, Area.RUN), lambda one: one.operators)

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
        """Return a row for each series and cause, phase, operator, counter or change of environment."""
        rows = []
        for one in self.findings:
            parts = [(area, it) for area in one.moves for it in one.parts_of(area)]
            own: list[tuple[object, ...]] = [
                *((it.kind, it.text) for it in one.causes),
                *(
                    (area.value, it.name, *it.times, it.times.delta, it.unit, *(it.calls or ()))
                    for area, it in parts
                ),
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
            _parts_table(shown, None if everything else _FINDINGS_PER_SERIES),
            pd.DataFrame(changes, columns=["Environment", "Base", "Head"]),
        ]
        steps = [
            f"{models and f'{models}: '}{cause.text}. " * (not self.summary.startswith(cause.text))
            + f"Next step: {cause.advice}"
            for cause, models in self.causes[: None if everything else _SERIES_SHOWN]
        ]
        return [table for table in tables if len(table)], [*steps, *notes]

    def to_markdown(self, *, everything: bool = False) -> str:
        tables, notes = self.details(everything=everything)
        parts = [f"**Why:** {escape(self.summary)}", *map(markdown_table, tables), *map(escape, notes)]
        return "\n\n".join(parts)

    @property
    def causes(self) -> list[tuple[Cause, str]]:
        """Each distinct cause, with the models that have it unless there is only one series."""
        groups = sentences.by_cause((one, cause) for one in self.findings for cause in one.causes)
        several = len(self.findings) > 1
        return [(cause, labels.listed(one.model for one in own) * several) for cause, own in groups]

    def __repr__(self) -> str:
        return f"<Explanation: {self.summary}>"


def _rank(one: Findings) -> tuple[bool, bool, float]:
    """Put first what got worse and has a cause, and among equals what moved most."""
    largest = max((abs(move.change or 0) for move in one.moves.values()), default=0.0)
    return not one.is_worse, not one.has_cause, -largest


def _series_record(one: Findings) -> dict[str, Any]:
    return {
        **one.columns,
        "summary": sentences.summary([one]),
        "causes": [
            {"kind": it.kind, "text": it.text, "where": it.where, "advice": it.advice} for it in one.causes
        ],
        "time": [
            {"name": name, "base_ms": round(base, 6), "head_ms": round(head, 6)}
            for name, (base, head) in one.time.items()
        ],
        "phases": [phase.record() for phase in one.phases],
        "operators": [operator.record() for operator in one.operators],
        "counters": [{"name": it.metric.name, "base": it.base, "head": it.head} for it in one.counters],
        "sources": list(dict.fromkeys(one.sources)),
    }


def _parts_table(series: Sequence[Findings], most: int | None) -> pd.DataFrame:
    telling = labels.telling_columns(pd.DataFrame([one.columns for one in series], columns=SERIES))
    rows = []
    for one in series:
        cells = [(part.label, *part.in_words()) for area in one.moves for part in one.parts_of(area)[:most]]
        for metric, base, head in one.counters[:most]:
            change = f"{head - base:+,g}".replace("-", "−")
            cells.append((metric.label, f"{base:,g}", f"{head:,g}", change, ""))
        rows += [(one.model, labels.config_name(one.columns, telling), *own) for own in cells]
    table = pd.DataFrame(rows, columns=["Model", "Config", "What moved", "Base", "Head", "Change", "Calls"])
    if not any(one.model for one in series):  # two traces alone
        table = table.drop(columns=["Model", "Config"])
    return table if table["Calls"].any() else table.drop(columns="Calls")
