"""The answer to "why?", as a sentence, as JSON, as tables, as Markdown and as a waterfall."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.explain import sentences
from benchlens.explain.findings import Area, Cause, Findings, Part, Times, moved_in, shared
from benchlens.history import most_common
from benchlens.render.markdown import escape, markdown_table
from benchlens.table import SERIES

_FRAME_COLUMNS = [*SERIES, "kind", "name", "base", "head", "delta", "unit", "base_calls", "head_calls"]
_SERIES_SHOWN, _FINDINGS_PER_SERIES = 10, 3
_MOST_STEPS, _MOST_KERNELS = 6, 2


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

    def parts(self, area: Area) -> list[Part]:
        """Return the operators or phases that moved, across the series, the most responsible first."""
        return [one.typical for one in shared(moved_in(self.findings, area), area)]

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
            own: list[tuple[object, ...]] = [
                *((it.kind, it.text) for it in one.causes),
                *((area.value, *_cells(it)) for area in one.moves for it in one.parts_of(area)),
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


def _cells(part: Part) -> tuple[object, ...]:
    return part.name, *part.times, part.times.delta, part.unit, *(part.calls if any(part.calls) else ())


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
        "phases": list(map(_phase_record, one.phases)),
        "operators": list(map(_operator_record, one.operators)),
        "counters": [{"name": it.metric.name, "base": it.base, "head": it.head} for it in one.counters],
        "sources": list(dict.fromkeys(one.sources)),
    }


def _phase_record(one: Part) -> dict[str, Any]:
    return {"name": one.name, **one.times._asdict(), "delta": round(one.times.delta, 6), "own": one.own}


def _operator_record(op: Part) -> dict[str, Any]:
    return {
        "name": op.name,
        "label": op.label,
        "base_calls": op.calls.base,
        "head_calls": op.calls.head,
        "base_ms": round(op.times.base, 6),
        "head_ms": round(op.times.head, 6),
        "delta_ms": round(op.times.delta, 6),
        "on_gpu": op.on_gpu,
        "kernels": list(map(_operator_record, op.kernels)),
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


class Step(NamedTuple):
    label: str
    detail: str
    figure: str
    start: float
    end: float


def waterfalls(one: Findings) -> dict[str, list[Step]]:
    """Return, by its title, a picture of each time that moved and has evidence on both sides."""
    found = {}
    if total := Area.RUN in one.moves and one.totals.get(Area.RUN):
        # Beside a GPU, the host's operators are a part of its idle time.
        own = [op for op in one.operators if op.on_gpu == bool(one.idle)]
        found["Traced time"] = _steps(Part("", total), [*own[:_MOST_STEPS], *filter(None, [one.idle])])
    if total := Area.COMPILE in one.moves and one.totals.get(Area.COMPILE):
        found["Compile phases"] = _steps(Part("", total, unit="s"), one.phases[:_MOST_STEPS])
    return found


def _steps(whole: Part, parts: Sequence[Part]) -> list[Step]:
    level, (first, last, *_) = whole.times.base, whole.in_words()
    steps = [Step("base", "", first, 0, level)]
    for part in sorted(parts, key=lambda part: part.times.delta < 0):  # so that no step reaches below zero
        base, head, change, calls = part.in_words()
        kernels = (one.label for one in part.kernels if one.name != part.name)
        details = [f"{base} → {head}", calls and f"calls: {calls}", labels.listed(kernels, _MOST_KERNELS)]
        start, level = level, level + part.times.delta
        steps.append(Step(part.label, " · ".join(filter(None, details)), change, start, level))
    rest = whole._replace(times=Times(level, whole.times.head))
    steps.append(Step("everything else", "", rest.in_words()[2], *rest.times))
    return [*steps, Step("head", "", last, 0, whole.times.head)]
