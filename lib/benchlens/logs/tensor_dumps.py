"""All that a log's tensor statistics say, for the page and the command alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlens.logs.origin import Divergence, Origin, find_origin, first_divergence
from benchlens.logs.tensors import Phase, UnfinishedKernel, find_unfinished, read_tensors
from benchlens.logs.text import Log

NO_STATISTICS = (
    "No tensor statistics. AOT_INDUCTOR_DEBUG_INTERMEDIATE_VALUE_PRINTER=2 makes Inductor print them."
)


class Finding(NamedTuple):
    sentence: str
    line: int | None = None


@dataclass(frozen=True, eq=False)
class Dump:
    tensors: pd.DataFrame
    origin: Origin | None
    unfinished: UnfinishedKernel | None
    divergence: Divergence | None
    findings: list[Finding]


def read_dump(
    log: Log, other: Log | None = None, lines: range | None = None, other_lines: range | None = None
) -> Dump:
    """A job's log may hold several models' statistics. The ranges narrow each log to one of them."""
    tensors, unfinished = read_tensors(log, lines), find_unfinished(log, lines)
    origin, divergence = find_origin(tensors), None
    if origin:
        findings = [Finding(origin.sentence, origin.line)]
    else:
        findings = [
            Finding("No NaN or infinity arises in a written buffer." if len(tensors) else NO_STATISTICS)
        ]
    if unfinished:
        findings.append(Finding(unfinished.sentence, unfinished.line))
    if other and len(tensors):
        others = read_tensors(other, other_lines)
        if others.empty:
            findings.append(Finding("The other log has no tensor statistics."))
        elif divergence := first_divergence(tensors, others):
            findings.append(Finding(divergence.sentence, divergence.line_a))
        else:
            findings.append(Finding("The two logs agree at every launch."))
    return Dump(tensors, origin, unfinished, divergence, findings)


def ranges_by_launch(tensors: pd.DataFrame) -> pd.DataFrame:
    """Return the finite range and `state` of each launch's outputs, or inputs if only those are printed."""
    written = tensors[tensors["written"]]
    finished = written["launch"].isin(written.loc[written["phase"] == Phase.AFTER, "launch"])
    written = written[(written["phase"] == Phase.AFTER) | ~finished]
    finite = written.assign(infinite=written[["min", "max"]].isin([np.inf, -np.inf]).any(axis=1)).replace(
        [np.inf, -np.inf], np.nan
    )
    how = {"kernel": "first", "min": "min", "mean": "mean", "max": "max", "nan": "any", "infinite": "any"}
    launches = finite.groupby("launch", as_index=False).agg(how)
    return launches.assign(
        state=np.select([launches["nan"], launches["infinite"]], ["NaN", "Infinite"], "Finite")
    )
