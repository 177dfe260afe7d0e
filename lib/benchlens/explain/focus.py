"""Which series and findings an answer across many series is about."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from benchlens.explain.findings import (
    Findings,
    Move,
    SharedOperator,
    SharedPhase,
    shared_operators,
    shared_phases,
)

_Shared = TypeVar("_Shared", SharedPhase, SharedOperator)

NAMED = 2  # phases, operators or counters in one sentence
_WORTH_NAMING = 0.15  # of the largest one's time
_WIDESPREAD = 0.25  # of the models


def blamed_phases(series: Sequence[Findings]) -> list[SharedPhase]:
    return [*shared_phases(leading(series, lambda one: one.compile_move)), *phases_below_the_total(series)]


def blamed_operators(series: Sequence[Findings]) -> list[SharedOperator]:
    return shared_operators(leading(series, lambda one: one.run_move) or series)


def leading(series: Sequence[Findings], move_of: Callable[[Findings], Move | None]) -> list[Findings]:
    """Return the series in which this kind of metric got worse or, if there are none, got better."""
    moved = [(one, move) for one in series if (move := move_of(one))]
    return [one for one, move in moved if move.is_worse] or [one for one, _ in moved]


def phases_below_the_total(series: Sequence[Findings]) -> list[SharedPhase]:
    """Return the phases that moved where compile time as a whole did not, unless that distracts from more."""
    named = {one.name for one in shared_phases(leading(series, lambda one: one.compile_move))}
    found = [
        one for one in shared_phases([one for one in series if not one.compile_move]) if one.name not in named
    ]
    if len(series) == 1 or not any(one.moves for one in series):
        return found
    return [one for one in found if len(one.models) >= _WIDESPREAD * len({one.model for one in series})]


def worth_naming(blamed: Sequence[_Shared], most: int = NAMED) -> list[_Shared]:
    return [
        one for one in blamed[:most] if abs(one.total_delta) >= _WORTH_NAMING * abs(blamed[0].total_delta)
    ]
