"""Sentences about logs that the command and the page share."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.logs.records import Analysis
from benchlens.table import UNKNOWN_MODEL

Named = Sequence[tuple[str, Analysis]]


class Answer(NamedTuple):
    sentence: str
    is_clear: bool = False


def nothing_failed(logs: Named, models: Sequence[str], without_log: Sequence[str]) -> Answer:
    """Say "No failures" only if logs were read and nothing contradicts it; "" leaves it to `remarks`."""
    read = [analysis for _, analysis in logs if not analysis.is_torch_trace]
    if without_log or any(analysis.bad_tensor for analysis in read) or (logs and not read):
        return Answer("")
    last = [section for analysis in read for section in analysis.sections[-1:] if section.passed is None]
    if cut := labels.listed(one.model or UNKNOWN_MODEL for one in last if not models or one.model in models):
        return Answer(f"Cannot judge: no error was found, but {cut} started and has no result.")
    seen = {section.model for analysis in read for section in analysis.sections}
    if absent := [model for model in models if model not in seen]:
        return Answer(f"No log shows a run of {labels.listed(absent)}.")
    doubts = labels.listed(f"{name}:{analysis.doubt}" for name, analysis in logs if analysis.doubt)
    if doubts and not seen:
        return Answer(f"Cannot judge: no result and no known error was found, but see {doubts}.")
    whose = f" of {labels.listed(models)}" if models else ""
    return Answer(f"No failures{whose} in {labels.counted(len(read), 'log')}.", is_clear=True)


def remarks(logs: Named, without_log: Sequence[str]) -> list[str]:
    """Return what the reader should know beside the failures that the logs show."""
    said = [no_log(without_log)] if without_log else []
    for name, analysis in logs:
        if bad := analysis.bad_tensor:
            said.append(f"{name}:{bad.line}: {bad.sentence} `benchlens tensors` shows each kernel's values.")
        if analysis.is_torch_trace:
            said.append(
                f"{name} is a TORCH_TRACE file, not a job's log, so it holds no failure. tlparse reads it."
            )
    return [*said, *filter(None, [no_run_recognised(logs)])]


def no_run_recognised(logs: Named) -> str:
    """Return the caveat for logs that give "No failures" little to rest on; else ""."""
    shown = (one.sections or one.failures or one.has_tensors or one.is_torch_trace for _, one in logs)
    caveat = "No model's run was recognised, so only errors and crashes were looked for."
    return caveat if logs and not any(shown) else ""


def no_log(models: Sequence[str]) -> str:
    """`models` has an entry for each failed series that no log explains."""
    names = labels.listed(model or UNKNOWN_MODEL for model in models)
    series = labels.counted(len(models), "series", "series")
    if len(set(models)) < len(models):
        series += f" of {labels.counted(len(set(models)), 'model')}"
    return f"{series} failed with no log of the failure: {names}."


def headline(failures: pd.DataFrame, base: str | None) -> str:
    causes = labels.counted(failures["signature"].nunique(), "cause")
    sentence = f"{labels.counted(len(failures), 'failure')} with {causes}"
    if base is None or failures["new"].isna().all():
        return f"{sentence}."
    new = int(failures["new"].sum())
    if new == len(failures):
        return f"{labels.counted(new, 'new failure')} since {labels.short_commit(base)}, with {causes}."
    count = labels.counted(new, "failure is", "failures are") if new else "none is"
    return f"{sentence}; {count} new since {labels.short_commit(base)}."


def age(failures: pd.DataFrame) -> str:
    """Say how many of one cause's failures are new."""
    new, count = int(failures["new"].sum()), labels.counted(len(failures), "failure")
    if failures["new"].isna().all():
        return count
    if new == len(failures):
        return labels.counted(new, "new failure")
    return f"{count}, {new} new" if new else f"{count}, none new"
