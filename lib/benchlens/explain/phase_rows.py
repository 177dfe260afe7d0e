"""Give one model's phase times their names, and leave unnamed those that a CSV header may misname.

The harness writes each model's phases in the order in which they began, under the header of whichever model
had the most. A model that skipped a phase, or began two in another order, has its later values shifted.
"""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from benchlens.evidence import PhaseTable
from benchlens.explain import phase_tree
from benchlens.explain.phase_tree import AUTOTUNING, BACKWARD, GRAPH_COMPILERS, current_name

PhaseTimes = dict[str, float]  # in the order in which they began; NaN for one whose time is not known

# Every compilation that has these at all begins them in this order, before any phase that is not here.
_OPENING = {
    *(phase_tree.FRAME, "compile_attempt_0", "bytecode_tracing", "OutputGraph.call_user_compiler"),
    *("create_aot_dispatcher_function", phase_tree.FORWARD, "GraphLowering.run"),
    *("GraphLowering.compile_to_module", "Scheduler.__init__", "Scheduler.codegen"),
    "PythonWrapperCodegen.generate",
}
_LATER_ATTEMPT = re.compile(r"compile_attempt_[1-9]\d*")
_ENDS_A_FRAME = ("build_guards", "gc")
_NEST_LOOSELY = {"bytecode_tracing", "variable_builder_call"}  # their children also call each other
_SLACK, _SLACK_SECONDS = 0.02, 0.01  # children may add up to this much more than their parent


def named_times(table: PhaseTable, model: str) -> PhaseTimes:
    """Return a model's times by phase. It is empty when not even the row's start fits the header."""
    names, seconds = table.names, table.seconds[model]
    if table.names_are_certain or not seconds:
        return dict(zip(names, seconds, strict=False))
    # The header was written with the first row of its length. Where even that row does not nest as
    # expected, as with AOTInductor, it is the expectation that is wrong.
    first = next((row for row in table.seconds.values() if len(row) == len(names)), None)
    excused = _NEST_LOOSELY | (_overfull(dict(zip(names, first, strict=True))) if first else set())
    for order in (names, _without_graph_breaks(names)):
        if len(order) == len(seconds):
            times = dict(zip(order, seconds, strict=True))
            if _overfull(times) <= excused and not _has_backward_swapped(times):
                return times
    opening = list(takewhile(lambda name: current_name(name) in _OPENING, names))
    times = dict.fromkeys(names, math.nan) | dict(zip(opening, seconds, strict=False))
    return times if opening and _overfull(times) <= excused else {}


def _without_graph_breaks(names: Sequence[str]) -> list[str]:
    """Return the phases of a model with one frame and one attempt, under the header of one with more."""
    if not any(map(_LATER_ATTEMPT.fullmatch, names)):
        return []
    rest = [name for name in names if name not in _ENDS_A_FRAME and not _LATER_ATTEMPT.fullmatch(name)]
    forward = list(takewhile(lambda name: name not in ("backward._backward_impl", BACKWARD), rest))
    return [*forward, *(name for name in _ENDS_A_FRAME if name in names), *rest[len(forward) :]]


def _own_and_whole(times: Mapping[str, float]) -> tuple[dict[str, float], dict[str, float]]:
    nesting = phase_tree.nesting_of(tuple(map(current_name, times)))
    seconds = list(times.values())
    return nesting.own(seconds), nesting.whole(seconds)


def _overfull(times: Mapping[str, float]) -> set[str]:
    """Return the phases that took less time than those inside them."""
    own, whole = _own_and_whole(times)
    return {node for node in own if -own[node] > whole[node] * _SLACK + _SLACK_SECONDS}


def _has_backward_swapped(times: PhaseTimes) -> bool:
    """Autotuning begins before the backward compiler in most models, and after it in a few.

    Both rows are equally long. The graph compilers do next to nothing outside their children, which tells.
    """
    written = {current_name(name): name for name in times}
    if AUTOTUNING not in written or BACKWARD not in written:
        return False
    autotuning, backward = written[AUTOTUNING], written[BACKWARD]
    swapped = times | {autotuning: times[backward], backward: times[autotuning]}
    as_written, as_swapped = (abs(_own_and_whole(one)[0][GRAPH_COMPILERS]) for one in (times, swapped))
    return as_swapped < as_written / 2 and GRAPH_COMPILERS not in _overfull(swapped)
