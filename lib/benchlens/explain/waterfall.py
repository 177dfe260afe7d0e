"""The picture of one series: the steps from base's time to head's, which add up."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from benchlens import labels
from benchlens.explain.findings import Findings, Part, Times, capitalised
from benchlens.explain.operators import Operator

_MOST_STEPS, _MOST_KERNELS = 6, 2


class Step(NamedTuple):
    label: str
    detail: str
    figure: str
    tone: str  # "bad" for a rise, "good" for a fall, and "" for a total
    start: float  # both as shares of the picture's width
    length: float


class Waterfall(NamedTuple):
    title: str
    steps: list[Step]


def waterfalls(one: Findings) -> list[Waterfall]:
    """Return a picture for each time that moved and has evidence on both sides."""
    found = []
    if one.run_move and one.time:
        # Beside a GPU, the host's operators are a part of the idle time.
        idle = [one.idle] if one.idle else []
        own = [op for op in one.operators if isinstance(op, Operator) and op.on_gpu == bool(idle)]
        found.append(
            Waterfall("Traced time", _steps(one.wall_time, [*own[:_MOST_STEPS], *idle], Operator.unit))
        )
    if one.compile_move and one.phases_total:
        found.append(Waterfall("Compile phases", _steps(one.phases_total, one.phases[:_MOST_STEPS], "s")))
    return found


def change_of(delta: float, unit: str) -> str:
    return f"{'−' if delta < 0 else '+'}{labels.number(abs(delta))} {unit}"


def calls_of(part: Part) -> str:
    return " → ".join(f"{count:,g}" for count in dict.fromkeys(part.calls or ()))


def _steps(total: Times, parts: Sequence[Part], unit: str) -> list[Step]:
    # Rises come first, so that no step reaches below zero.
    parts = sorted(parts, key=lambda part: part.times.delta < 0)
    names = [
        *((re.sub("^the ", "The ", part.label), _detail(part, unit)) for part in parts),
        ("Everything else", ""),
    ]
    levels = [*accumulate((part.times.delta for part in parts), initial=total.base), total.head]
    width = max(levels) or 1.0
    base, head = (
        Step(capitalised(side), "", f"{labels.number(time)} {unit}", "", 0.0, time / width)
        for side, time in total._asdict().items()
    )
    between = [
        Step(
            *name,
            change_of(round(end - start, 6), unit),
            "bad" if end > start else "good",
            max(min(start, end), 0) / width,
            abs(end - start) / width,
        )
        for name, (start, end) in zip(names, pairwise(levels), strict=True)
    ]
    return [base, *between, head]


def _detail(part: Part, unit: str) -> str:
    times, calls = " → ".join(map(labels.number, part.times)), calls_of(part)
    kernels = [one.label for one in getattr(part, "kernels", ()) if one.name != part.name]
    return " · ".join(
        filter(None, [f"{times} {unit}", calls and f"calls: {calls}", labels.listed(kernels, _MOST_KERNELS)])
    )
