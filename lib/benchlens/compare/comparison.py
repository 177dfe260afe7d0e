"""The result of comparing two commits, or two configs."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pandas as pd

from benchlens import labels
from benchlens.compare.headline import moved_in_unknown_direction, news_between_commits, news_between_configs
from benchlens.table import CONFIG, SERIES
from benchlens.verdict_types import Gate, Outcome, Reason, Tone, Verdict

FAILURE_COLUMNS = ["stage", "detail", "source", "cause", "log", "line", "reproduce", "reconstructed"]
FLAG_COLUMNS = ["noisy", "flaky", "fails_gate"]
ROW_COLUMNS = [
    *(*SERIES, "outcome", "reason", "metric", "unit", "base", "head", "delta", "change", "verdict"),
    *("threshold", "noise", "runs", "noisy", "flaky", "fails_gate", "issue", *FAILURE_COLUMNS),
    *("reason_code", "failed_side"),
]
_BETWEEN_CONFIGS = {Verdict.REGRESSED: "▼ Worse", Verdict.IMPROVED: "▲ Better", Verdict.UNCHANGED: "Alike"}


@dataclass(frozen=True)
class Side:
    label: str
    commit: str
    time: datetime | None


@dataclass(frozen=True, eq=False)
class Comparison:
    """`verdict` is the gate, `summary` has a row per config and metric, `rows` one per series and metric."""

    summary: pd.DataFrame
    rows: pd.DataFrame
    base: Side
    head: Side
    notes: tuple[str, ...] = ()
    of_commits: bool = True  # false for a difference between configs, where nothing "regresses"
    overdue: int = 0  # the configs that were due by their own cadence and did not run
    environment: tuple[str, ...] = ()  # those of the notes that only say what differed around the runs
    obstacles: tuple[str, ...] = ()  # each a reason why it cannot be called clean
    damage: tuple[str, ...] = ()  # with a damaged run, even its failures may be false

    @cached_property
    def verdict(self) -> Gate:
        if self.rows["fails_gate"].any() and not self.damage:
            return Gate.REGRESSED
        has_evidence = self.counts[Outcome.COMPARED] and not (self.obstacles or self.damage)
        return Gate.CLEAN if has_evidence else Gate.CANNOT_JUDGE

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of series with each outcome."""
        found = self.rows.drop_duplicates(SERIES)["outcome"].value_counts()
        return {outcome: int(found.get(outcome, 0)) for outcome in labels.OUTCOMES}

    @cached_property
    def headline(self) -> str:
        """What happened, in a sentence or two."""
        if self.of_commits:
            news = news_between_commits(self.rows, self.summary)
        else:
            news = news_between_configs(self.rows, self.base.label, self.head.label)
        if not news and self.verdict == Gate.CLEAN:
            news = [
                "no change beyond noise" if self.rows["delta"].notna().any() else "every model still passes"
            ]
        if self.overdue:
            late = labels.counted(self.overdue, "config that was", "configs that were")
            news.append(f"{late} due did not run")
        listed = labels.listed(news, len(news))
        if self.damage:
            return f"Cannot judge: the store is damaged. {self.damage[0]}"
        if self.verdict == Gate.CANNOT_JUDGE:
            why = self.obstacles[0] if self.obstacles else "no model passed on both sides"
            return f"Cannot judge: {why}." + (f" Also, {listed}." if news else "")
        if not self.of_commits:
            return f"{self.head.label} against {self.base.label}: {listed}."
        return (
            f"Regressed: {listed}."
            if self.verdict == Gate.REGRESSED
            else f"Nothing fails the gate; {listed}."
        )

    def notes_beside(self, why: str) -> list[str]:
        """Return the notes that an explanation has not already given."""
        return [note for note in self.notes if note not in why]

    @cached_property
    def got_worse(self) -> bool:
        """Whether any number regressed, if only slightly."""
        return any((frame["verdict"] == Verdict.REGRESSED).any() for frame in (self.rows, self.summary))

    @cached_property
    def tone(self) -> Tone:
        """Green only when nothing got worse, however slightly, and there is nothing to remark on."""
        if not self.of_commits:
            return Tone.PLAIN
        if self.verdict == Gate.REGRESSED:
            return Tone.BAD
        worse = self.got_worse or (self.rows["verdict"] == Verdict.NOT_COMPARABLE).any()
        unknown = moved_in_unknown_direction(self.rows) | (self.rows["reason_code"] == Reason.NOT_AT_HEAD)
        lost = self.counts[Outcome.MISSING] or self.counts[Outcome.NEW_FAILURE] or unknown.any()
        remarks = set(self.notes) - set(self.environment)
        return Tone.WARN if worse or lost or remarks or self.verdict != Gate.CLEAN else Tone.GOOD

    @cached_property
    def coverage(self) -> str:
        models = self.rows[["suite", "model", "outcome"]].drop_duplicates()
        models = models[models["outcome"] != Outcome.DISABLED]
        ran = models[~models["outcome"].isin([Outcome.NOT_RUN, Outcome.MISSING])]
        shown, total = (len(frame.drop_duplicates(["suite", "model"])) for frame in (ran, models))
        return f"{shown:,} of {labels.counted(total, 'model')}"

    @cached_property
    def telling_columns(self) -> list[str]:
        """The config columns that differ between the rows that were paired."""
        paired = self.rows[self.rows["outcome"] != (Outcome.DISABLED if self.of_commits else Outcome.NOT_RUN)]
        if self.of_commits and len(paired) < len(self.rows):  # a disabled entry leaves most columns blank
            named = labels.telling_columns(paired)
            listed = self.rows[self.rows["outcome"] == Outcome.DISABLED]
            other = [one for one in CONFIG if not listed[one].isin(["", *paired[one].unique()]).all()]
            return [column for column in CONFIG if column in named or column in other]
        return labels.telling_columns(paired)

    @property
    def outcome_names(self) -> dict[str, str]:
        if self.of_commits:
            unpaired = (self.rows["reason_code"] == Reason.UNPAIRED_FAILURE).any()
            return labels.OUTCOMES | ({Outcome.FAILING: "Failing at head"} if unpaired else {})
        base, head = self.base.label, self.head.label
        return labels.OUTCOMES | {
            Outcome.NEW_FAILURE: f"Fails only with {head}",
            Outcome.FIXED: f"Fails only with {base}",
            Outcome.FAILING: "Fails, and passes with neither",
            Outcome.NEW: f"Ran only with {head}",
            Outcome.NOT_RUN: f"Ran only with {base}",
        }

    @property
    def verdict_names(self) -> dict[str, str]:
        return labels.VERDICTS if self.of_commits else labels.VERDICTS | _BETWEEN_CONFIGS
