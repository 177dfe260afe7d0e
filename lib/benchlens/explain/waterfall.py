"""The picture of one series: the steps from base's time to head's, which add up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from benchlens import labels
from benchlens.explain.findings import Area, Findings, Part, Times
from benchlens.explain.operators import Operator
from benchlens.explain.phases import Phase

_MOST_STEPS, _MOST_KERNELS = 6, 2


class Step(NamedTuple):
    label: str
    detail: str
    figure: str
    start: float
    end: float


def waterfalls(one: Findings) -> dict[str, list[Step]]:
    """Return, by its title, a picture of each time that moved and has evidence on both sides."""
    found = {}
    if total := Area.RUN in one.moves and one.totals.get(Area.RUN):
        # Beside a GPU, the host's operators are a part of its idle time.
        own = [op for op in one.operators if isinstance(op, Operator) and op.on_gpu == bool(one.idle)]
        found["Traced time"] = _steps(Part("", total), [*own[:_MOST_STEPS], *filter(None, [one.idle])])
    if total := Area.COMPILE in one.moves and one.totals.get(Area.COMPILE):
        found["Compile phases"] = _steps(Phase("", total, own=False), one.phases[:_MOST_STEPS])
    return found


def _steps(whole: Part, parts: Sequence[Part]) -> list[Step]:
    level, (first, last, *_) = whole.times.base, whole.in_words()
    steps = [Step("base", "", first, 0, level)]
    for part in sorted(parts, key=lambda part: part.times.delta < 0):  # so that no step reaches below zero
        base, head, change, calls = part.in_words()
        kernels = (one.label for one in getattr(part, "kernels", ()) if one.name != part.name)
        details = [f"{base} → {head}", calls and f"calls: {calls}", labels.listed(kernels, _MOST_KERNELS)]
        steps.append(
            Step(part.label, " · ".join(filter(None, details)), change, level, level + part.times.delta)
        )
        level += part.times.delta
    rest = replace(whole, times=Times(level, whole.times.head))
    return [
        *steps,
        Step("everything else", "", rest.in_words()[2], *rest.times),
        Step("head", "", last, 0, whole.times.head),
    ]
