"""What each config did at each commit, and which results are missing."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from benchlens.history import Point, Project, Selection, Snapshot
from benchlens.overview.trends import coverage, left_out
from benchlens.stats.lines import at_cells
from benchlens.status_codes import State, state_of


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
    missing = left_out(whole)[own] | planned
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
