"""The result of comparing two commits, or two configs: its verdict and its headline."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import pandas as pd

from benchlens import labels
from benchlens.metrics import METRICS, PASS_RATE, in_order_of_interest
from benchlens.render.json_text import records
from benchlens.table import CONFIG, SERIES
from benchlens.verdict_types import Gate, Outcome, Reason, Tone, Verdict

FAILURE_COLUMNS = {
    **dict.fromkeys(["stage", "detail", "source", "cause", "log"], "str"),
    **{"line": "Int64", "reproduce": "str", "reconstructed": "boolean"},
}
FLAG_COLUMNS = ["noisy", "flaky", "fails_gate", "in_doubt", "settled"]
ROW_COLUMNS = [
    *(*SERIES, "outcome", "reason", "metric", "unit", "base", "head", "delta", "change", "low", "high"),
    *("verdict", "threshold", "noise", "runs", "base_runs", "head_runs", "detectable", *FLAG_COLUMNS),
    *("issue", *FAILURE_COLUMNS, "reason_code", "failed_side"),
]
_Kind = tuple["pd.Series[bool]", str, str]  # the rows, and what is said of one model and of several
_CACHED = "{} compile times that are not comparable (the compile cache hit on one side only)"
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
    of_ranges: bool = False
    context: tuple[str, ...] = ()  # those of the notes that are no cause for concern
    asides: tuple[str, ...] = ()  # the headline's last phrases, on what did not run
    sensitivity: str = ""  # a sentence on the size that a clean verdict rules out
    obstacles: tuple[str, ...] = ()  # why it cannot be called clean, beside the rows that are `in_doubt`
    damage: tuple[str, ...] = ()  # with a damaged run, even its failures may be false
    rerun_commands: tuple[str, ...] = ()  # shell lines for `rerun`, as far as they are known

    @cached_property
    def verdict(self) -> Gate:
        if self.rows["fails_gate"].any() and not self.damage:
            return Gate.REGRESSED
        accounted_for = not (self.obstacles or self.damage or self.rows["in_doubt"].any())
        return Gate.CLEAN if accounted_for and self.counts[Outcome.COMPARED] else Gate.CANNOT_JUDGE

    @cached_property
    def rerun(self) -> list[str]:
        """The models that more runs would settle."""
        doubts = self.rows["in_doubt"] & (self.rows["verdict"] != Verdict.NOT_COMPARABLE)
        return sorted(self.rows.loc[doubts, "model"].unique())

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of series with each outcome."""
        found = self.rows.drop_duplicates(SERIES)["outcome"].value_counts()
        return {outcome: int(found.get(outcome, 0)) for outcome in labels.OUTCOMES}

    @cached_property
    def headline(self) -> str:
        """What happened, in a sentence or two."""
        rows = self.rows
        if self.damage:
            return f"Cannot judge: the store is damaged. {self.damage[0]}"
        if self.of_commits:
            news = news_in(rows, self.summary)
        else:
            news = _news_between_configs(rows, self.base.label, self.head.label)
        if not news and self.verdict == Gate.CLEAN:
            news = ["no change beyond noise" if rows["delta"].notna().any() else "every model still passes"]
        if self.verdict == Gate.REGRESSED:
            news += doubts_in(rows)
        listed = labels.listed([*news, *self.asides], len(news) + len(self.asides))
        if self.verdict == Gate.CANNOT_JUDGE:
            return f"Cannot judge: {self._why_not()}." + (f" Also, {listed}." if listed else "")
        if not self.of_commits:
            return f"{self.head.label} against {self.base.label}: {listed}."
        if self.verdict == Gate.REGRESSED:
            return f"Regressed: {listed}."
        return f"Nothing fails the gate; {listed}. {self.sensitivity}".strip()

    def _why_not(self) -> str:
        rows = self.rows
        if self.obstacles or not rows["in_doubt"].any():
            return self.obstacles[0] if self.obstacles else "no model passed on both sides"
        cleared = rows[
            (rows["outcome"] == Outcome.COMPARED) & ~rows["model"].isin(rows.loc[rows["in_doubt"], "model"])
        ]
        if cleared.empty:
            return "; ".join(doubts_in(rows))
        opening = (
            "Nothing fails the gate" if (cleared["verdict"] == Verdict.REGRESSED).any() else "No regression"
        )
        count = labels.counted(cleared["model"].nunique(), "model")
        return "; ".join([f"{opening} in {count}", *_phrases(rows, _doubts(rows), noun=False)])

    def to_dict(self) -> dict[str, Any]:
        """Return what `compare --format json` prints."""
        names = "verdict", "headline", "base", "head", "notes", "rerun", "rerun_commands"
        frames = {"summary": records(self.summary), "rows": records(self.rows)}
        return {name: getattr(self, name) for name in names} | frames

    def notes_beside(self, why: str) -> list[str]:
        """Return the notes that an explanation has not already given."""
        return [note for note in self.notes if note[1:-1] not in why]

    @cached_property
    def got_worse(self) -> bool:
        """Whether any number regressed, if only slightly."""
        return any((frame["verdict"] == Verdict.REGRESSED).any() for frame in (self.rows, self.summary))

    @cached_property
    def tone(self) -> Tone:
        """Green only when nothing got worse, however slightly, and there is nothing to remark on."""
        if not self.of_commits or self.verdict == Gate.CANNOT_JUDGE:
            return Tone.PLAIN
        if self.verdict == Gate.REGRESSED:
            return Tone.BAD
        worse = self.got_worse or (self.rows["verdict"] == Verdict.NOT_COMPARABLE).any()
        unknown = _moved_in_unknown_direction(self.rows) | (self.rows["reason_code"] == Reason.NOT_AT_HEAD)
        remarks = set(self.notes) - set(self.context)
        return (
            Tone.WARN if worse or unknown.any() or remarks or self.counts[Outcome.NEW_FAILURE] else Tone.GOOD
        )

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
        apart = self.rows["outcome"] == (Outcome.DISABLED if self.of_commits else Outcome.NOT_RUN)
        paired, listed = self.rows[~apart], self.rows[apart & self.of_commits]
        # A disabled entry leaves most columns blank.
        other = [one for one in CONFIG if not listed[one].isin(["", *paired[one].unique()]).all()]
        return sorted({*labels.telling_columns(paired), *other}, key=CONFIG.index)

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

    @cached_property
    def has_several_configs(self) -> bool:
        """In a difference, what ran on the base side alone still carries that side's names."""
        paired = self.rows[(self.rows["outcome"] != Outcome.NOT_RUN) | self.of_commits]
        return len(paired[CONFIG].drop_duplicates()) > 1

    @property
    def doubts_name(self) -> str:
        return "Unconfirmed" if self.of_ranges else "To run again"

    @property
    def verdict_names(self) -> dict[str, str]:
        return labels.VERDICTS if self.of_commits else labels.VERDICTS | _BETWEEN_CONFIGS


def news_in(rows: pd.DataFrame, summary: pd.DataFrame) -> list[str]:
    outcome, verdict = rows["outcome"], rows["verdict"]
    new_failure, worse = outcome == Outcome.NEW_FAILURE, verdict == Verdict.REGRESSED
    gating, got_worse = rows.loc[worse & rows["fails_gate"], "model"].nunique(), "got worse"
    if 0 < gating < rows.loc[worse, "model"].nunique():
        got_worse += f" ({gating} enough to fail the gate)"
    by_eager = rows["reason_code"] == Reason.EAGER_FASTER
    certain, flaky = ~rows["in_doubt"], new_failure & rows["flaky"]
    kinds = [
        (new_failure & ~flaky & certain, "newly fails", "newly fail"),
        (flaky & certain, "fails but is known to be flaky", "fail but are known to be flaky"),
        ((outcome == Outcome.MISSING) & certain, "has no result", "have no result"),
        (worse, got_worse, got_worse),
        (verdict == Verdict.IMPROVED, "improved", "improved"),
        (outcome == Outcome.FIXED, "is fixed", "are fixed"),
        (by_eager, "lost speedup because eager got faster", "lost speedup because eager got faster"),
        (rows["reason_code"] == Reason.UNPAIRED_FAILURE, "fails at head", "fail at head"),
        (rows["reason_code"] == Reason.COMPILE_CACHE, _CACHED.format("has"), _CACHED.format("have")),
        *_unchecked(rows, ~rows["model"].isin(rows.loc[rows["in_doubt"], "model"])),
    ]
    news = _phrases(rows, kinds) + _means_that_moved_alone(rows, summary)
    return news + _moves_without_direction(rows, alone=not news)


def doubts_in(rows: pd.DataFrame) -> list[str]:
    """Return a phrase for each kind of row that keeps a verdict from being clean."""
    return _phrases(rows, _doubts(rows))


def _doubts(rows: pd.DataFrame) -> list[_Kind]:
    """Sort out the rows that keep the verdict from being clean."""
    in_doubt, absent = rows["in_doubt"], rows["outcome"].isin([Outcome.MISSING, Outcome.NOT_RUN])
    ran_elsewhere = rows["model"].isin(rows.loc[~absent & (rows["outcome"] != Outcome.DISABLED), "model"])
    unchecked = _unchecked(rows, in_doubt)
    late, unproven = (rows["reason_code"] == reason for reason in (Reason.UNCONFIRMED, Reason.UNPROVEN))
    failure = in_doubt & (rows["outcome"] == Outcome.NEW_FAILURE)
    move = in_doubt & ~(
        absent | failure | rows["verdict"].isin([Verdict.NOT_REPORTED, Verdict.NOT_COMPARABLE])
    )
    return [
        (in_doubt & absent & ~ran_elsewhere, "has no result", "have no result"),
        (in_doubt & absent & ran_elsewhere, "has no result in some config", "have no result in some config"),
        *unchecked,
        (unproven, "may be worse", "may be worse"),
        (failure, "failed its last run (unconfirmed)", "failed their last run (unconfirmed)"),
        (late, "got worse in the last run (unconfirmed)", "got worse in the last run (unconfirmed)"),
        (move & ~late & ~unproven, "needs a rerun", "need a rerun"),
    ]


def _unchecked(rows: pd.DataFrame, among: "pd.Series[bool]") -> list[_Kind]:
    lost = among & (rows["reason_code"] == Reason.NOT_AT_HEAD)
    other_setup = among & (rows["reason_code"] == Reason.OTHER_SETUP)
    return [
        (other_setup, "is not comparable", "are not comparable"),
        _naming_metrics(rows, lost, "no longer reports {}", "no longer report {}"),
    ]


def _news_between_configs(rows: pd.DataFrame, base: str, head: str) -> list[str]:
    outcome, reason = rows["outcome"], rows["reason_code"]
    unpaired, on_base = reason == Reason.UNPAIRED_FAILURE, rows["failed_side"] == "base"
    otherwise_worse = (rows["verdict"] == Verdict.REGRESSED) & (reason != Reason.SLOWER)
    failures = [
        (outcome == Outcome.NEW_FAILURE, f"only with {head}"),
        (outcome == Outcome.FIXED, f"only with {base}"),
        (unpaired & ~on_base, f"with {head} (not run with {base})"),
        (unpaired & on_base, f"with {base} (not run with {head})"),
        ((outcome == Outcome.FAILING) & ~unpaired, "with both"),
    ]
    kinds = [
        *((chosen, f"fails {where}", f"fail {where}") for chosen, where in failures),
        (reason == Reason.SLOWER, "is slower", "are slower"),
        (reason == Reason.FASTER, "is faster", "are faster"),
        (otherwise_worse, "is worse in another way", "are worse in another way"),
        (rows["verdict"] == Verdict.NOT_COMPARABLE, "is not comparable", "are not comparable"),
    ]
    better = rows["verdict"] == Verdict.IMPROVED, "is better in another way", "are better in another way"
    news = _phrases(rows, kinds) or _phrases(rows, [better])
    return news + _moves_without_direction(rows, alone=not news)


def _moved_in_unknown_direction(rows: pd.DataFrame) -> "pd.Series[bool]":
    """The table's own metrics without a direction, such as eager's time, are known to be mere context."""
    return (rows["reason_code"] == Reason.NO_DIRECTION) & ~rows["metric"].isin(list(METRICS))


def _phrases(rows: pd.DataFrame, kinds: list[_Kind], *, noun: bool = True) -> list[str]:
    sizes = [(rows.loc[chosen, "model"].nunique(), one, many) for chosen, one, many in kinds]
    forms = ("model {}", "models {}") if noun else ("{}", "{}")
    return [
        labels.counted(size, forms[0].format(one), forms[1].format(many)) for size, one, many in sizes if size
    ]


def _naming_metrics(rows: pd.DataFrame, chosen: "pd.Series[bool]", one: str, many: str) -> _Kind:
    names = labels.listed(in_order_of_interest(rows.loc[chosen, "metric"].unique()), 2)
    return chosen, one.format(names), many.format(names)


def _moves_without_direction(rows: pd.DataFrame, *, alone: bool) -> list[str]:
    """Context such as eager's own time is named only when there is no other news."""
    if (unknown := _moved_in_unknown_direction(rows)).any():
        words = "changed in {} (no known direction)"
        return _phrases(rows, [_naming_metrics(rows, unknown, words, words)])
    changed = (rows["verdict"] == Verdict.CHANGED) & alone
    return _phrases(rows, [_naming_metrics(rows, changed, "changed in {}", "changed in {}")])


def _means_that_moved_alone(rows: pd.DataFrame, summary: pd.DataFrame) -> list[str]:
    """Many small moves can shift a mean beyond its noise while each model stays within its own."""
    phrases = []
    for verdict, words in [(Verdict.REGRESSED, "got worse"), (Verdict.IMPROVED, "improved")]:
        means = summary[(summary["verdict"] == verdict) & (summary["metric"] != PASS_RATE)]
        if len(means) and not (rows["verdict"] == verdict).any():
            phrases.append(
                f"the mean of {labels.counted(len(means.drop_duplicates(CONFIG)), 'config')} {words}"
            )
    return phrases
