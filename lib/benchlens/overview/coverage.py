"""What each config did at each commit, and which results are missing."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens import labels
from benchlens.history import Point, Project, Selection, Snapshot
from benchlens.stats.history import Flags, Floats, History
from benchlens.stats.lines import at_cells
from benchlens.status_codes import State, state_of

_COMPLETE = 0.9  # of the models that a config usually reports
_NEIGHBOURS = 5


@dataclass(frozen=True, eq=False)
class Coverage:
    """Numbers of models, per config and commit."""

    reported: NDArray[Any]
    usual: Floats
    incomplete: Flags


def coverage(history: History) -> Coverage:
    """A run is incomplete when it has fewer models than the config's runs before it and after it."""
    reported = history.per_config(history.reported)
    usual = np.full(reported.shape, np.nan)
    for config, counts in enumerate(reported):
        ran = np.flatnonzero(counts)
        if len(ran) and counts[ran].min() == counts.max():  # the usual case, and far quicker
            usual[config, ran] = counts.max()
        elif len(ran):
            sizes = pd.Series(counts[ran])
            before, after = (side.shift().rolling(_NEIGHBOURS, 1).median() for side in (sizes, sizes[::-1]))
            usual[config, ran] = np.fmin(before.to_numpy(), after.to_numpy()[::-1])
    return Coverage(reported, usual, (reported > 0) & (reported < _COMPLETE * usual))


def _left_out(history: History) -> Flags:
    """Mark each series at the commits where its config ran without it, though it was to be expected.

    It was if it reported both earlier and later, or if the run is incomplete and it is in the config's
    run before or after.
    """
    runs, reported = coverage(history), history.reported
    config_ran = history.ran[history.config_of]
    earlier = np.maximum.accumulate(reported, axis=1)
    later = np.maximum.accumulate(reported[:, ::-1], axis=1)[:, ::-1]
    in_runs = pd.DataFrame(np.where(config_ran, reported, np.nan).T)
    beside = ((in_runs.shift(1).ffill() == 1) | (in_runs.shift(-1).bfill() == 1)).to_numpy().T
    expected = (earlier & later) | (runs.incomplete[history.config_of] & beside)
    return np.asarray(config_ran & ~reported & expected)


class RunState(StrEnum):
    ALL_PASSED = "all_passed"
    SOME_FAILED = "some_failed"
    INCOMPLETE = "incomplete"
    PLANNED = "planned"
    ALL_FAILED = "all_failed"
    NOT_STARTED = "not_started"


@dataclass(frozen=True, eq=False)
class CoverageGrid:
    cells: pd.DataFrame  # the config columns, `commit`, `time`, `passed`, `failed`, `missing` and `state`
    gaps: pd.DataFrame  # the series columns, `commit`, `time` and `failed`, of what a gap in the grid lacks


def coverage_grid(
    snapshot: Snapshot, project: Project, points: list[Point], selection: Selection
) -> CoverageGrid:
    """A gap is a config that is incomplete, that was planned and gave nothing, or in which all failed."""
    history = snapshot.history(project, points, selection)
    # Whether a run lost a shard shows only beside the config's other models, so those are looked at too.
    whole = snapshot.history(project, points, selection.without("model", "suite"))
    own = pd.Index(whole.series["id"]).get_indexer(pd.Index(history.series["id"]))
    planned = state_of(history.status_codes) == State.PLANNED
    missing = _left_out(whole)[own] | planned
    in_short_run = coverage(whole).incomplete[whole.config_of][own]
    passed, failed, absent = (history.per_config(cells) for cells in (history.ok, history.failed, missing))
    nothing = passed + failed == 0
    states = {
        RunState.PLANNED: nothing & (history.per_config(planned) > 0),
        RunState.NOT_STARTED: nothing & (absent == 0),
        RunState.ALL_FAILED: (passed == 0) & (failed > 0),
        RunState.INCOMPLETE: nothing | (history.per_config(planned | (missing & in_short_run)) > 0),
        RunState.SOME_FAILED: failed > 0,
    }
    state = np.select(list(states.values()), list(states), RunState.ALL_PASSED)
    is_gap = np.isin(state, [RunState.PLANNED, RunState.ALL_FAILED, RunState.INCOMPLETE])[history.config_of]
    lacking = is_gap & (missing | (history.failed & (passed == 0)[history.config_of]))
    cells = at_cells(history.configs, history.commits, *np.indices(state.shape).reshape(2, -1))
    return CoverageGrid(
        cells.assign(
            passed=passed.ravel(), failed=failed.ravel(), missing=absent.ravel(), state=state.ravel()
        ),
        at_cells(history.series, history.commits, *np.nonzero(lacking)).assign(
            failed=history.failed[lacking]
        ),
    )


def what_ran(project: Project, point: Point) -> str:
    """Say in a few words what sets a commit's runs apart, such as "iOS only". A usual one gives ""."""
    ran = project.configs[project.configs.index.isin(list(project.configs_at(point)))]
    words = ["job failed"] if point.job_failed else []
    if ran.empty:
        return ", ".join([*words, "no results"])
    for column in ("platform", "mode", "dtype", "suite"):
        if ran[column].nunique() < project.configs[column].nunique():
            names = sorted(ran[column].unique())
            words.append(
                f"{labels.listed(map(labels.platform_name, names) if column == 'platform' else names)} only"
            )
            break
    if point.on_demand:
        words.append(f"on demand, {labels.counted(point.series_count, 'result')}")
    return ", ".join(words)
