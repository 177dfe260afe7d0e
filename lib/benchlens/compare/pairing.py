"""Pair the series of two configs, so that the commit comparison can judge one against the other."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens.compare.window import Window
from benchlens.errors import BenchlensError
from benchlens.stats.history import Floats, History, Ints
from benchlens.stats.noise import estimate_noise
from benchlens.table import CONFIG, DIMENSIONS, SERIES


class AmbiguousSideError(BenchlensError):
    """One side has several series for a model, and only the user can say which one is meant."""

    def __init__(self, side: str, choices: list[dict[str, str]]) -> None:
        self.side, self.choices = side, choices
        options = "; ".join(
            ", ".join(f"{key}={value!r}" for key, value in choice.items()) for choice in choices
        )
        super().__init__(f"The {side} side is ambiguous. Narrow it to one of: {options}.")


class Half(NamedTuple):
    """One side of a difference: series of a history, by position, at one of its commits."""

    rows: Ints
    column: int
    runs: list[int]  # the columns of that commit's separate runs


def pair(
    history: History, base: Half, head: Half, varied: Collection[str], commits: int
) -> tuple[Window, list[str]]:
    """Return the pairs, and the further columns in which the sides differ.

    The first `commits` columns of the history are whole commits, and show each series' noise.
    A pair has head's names. `base_row` and `head_row` are its positions in `history`, or -1.
    """
    left, right = (history.series.take(half.rows).assign(row=half.rows) for half in (base, head))
    free = [column for column in DIMENSIONS if column not in varied]
    dropped = [column for column in free if column != "model" and not left[column].isin(right[column]).any()]
    key = ["project", *(column for column in free if column not in dropped)]
    _refuse_ambiguity("base", left, right, key)
    _refuse_ambiguity("head", right, left, key)
    matched = right.merge(left[[*key, "row"]].rename(columns={"row": "base_row"}), on=key, how="left")
    alone = left[~left["row"].isin(matched["base_row"])].rename(columns={"row": "base_row"})
    # What ran on the base side alone still belongs to the config that the rest of its models pair with.
    shared = [column for column in key if column != "model"]
    partners = matched.dropna(subset="base_row")[CONFIG].drop_duplicates(shared)
    renamed = alone[[*shared, "model", "id", "base_row"]].merge(partners, on=shared)
    alone = pd.concat([renamed, alone[~alone["id"].isin(renamed["id"])]])
    pairs = pd.concat([matched, alone]).sort_values([*CONFIG, "model"], ignore_index=True)
    base_rows, head_rows = pairs[["base_row", "row"]].fillna(-1).to_numpy(np.int64).T

    columns = [base.column, head.column, *base.runs, *head.runs]
    rows = np.column_stack(
        [base_rows, head_rows, *[base_rows] * len(base.runs), *[head_rows] * len(head.runs)]
    )

    def picked(matrix: NDArray[Any], absent: float) -> NDArray[Any]:
        return np.where(rows < 0, absent, matrix[rows, columns])

    def error(metric: str) -> Floats:
        return np.where(rows < 0, np.nan, estimate_noise(history.values(metric)[:, :commits])[rows])

    paired = History(
        history.project,
        pairs[SERIES].assign(base_row=base_rows, head_row=head_rows),
        history.commits.take(columns).reset_index(drop=True),
        picked(history.status_codes, 0),
        np.zeros(rows.shape, np.int8),
        history.units,
        measured=lambda metric: picked(history.measured(metric), np.nan),
        setup=lambda metric: picked(history.setup(metric), 0),
        error=error,
    )
    split = 2 + len(base.runs)
    return Window(
        paired, 0, 1, [*range(2, split)], [*range(split, len(columns))], 0, of_commits=False
    ), dropped


def _refuse_ambiguity(side: str, own: pd.DataFrame, other: pd.DataFrame, key: list[str]) -> None:
    paired = own.merge(other[key].drop_duplicates(), on=key)
    several = paired[paired.duplicated(key, keep=False)]
    if not several.empty:
        differing = [column for column in DIMENSIONS if column not in key and several[column].nunique() > 1]
        choices = several[differing].drop_duplicates().sort_values(differing).to_dict("records")
        raise AmbiguousSideError(side, [{str(name): value for name, value in one.items()} for one in choices])
