"""Tell the part of a time that really moved from a machine that was faster or slower.

Each side is one sample, so there is no history of a part to judge it by. The other parts are the control:
their typical ratio is the machine's drift, and their disagreement is its noise.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

_TOO_SMALL_TO_COUNT = 0.003  # of the total; such a part's ratio is mostly timer noise
_LEAST_CONTROL = 0.05  # of the total; less cannot speak for the machine
_SCATTERS = 6  # how far beyond the others' scatter a part must lie
_LARGEST_DEVIATION = math.log(1.5)  # a second fault must not count as noise in full
_ALWAYS_ENOUGH = math.log(2.5)


class Times(NamedTuple):
    base: float
    head: float

    @property
    def delta(self) -> float:
        return self.head - self.base

    @property
    def move(self) -> float:
        """The logarithm of the ratio; infinite for a part that appeared or vanished."""
        if min(self) > 0:
            return math.log(self.head / self.base)
        return math.copysign(math.inf, self.delta) if self.delta else 0.0


class Control(NamedTuple):
    """What the other parts did, in logarithms."""

    drift: float = 0.0
    scatter: float = 0.0
    is_known: bool = False  # whether there were enough of them to tell

    @classmethod
    def of(cls, others: Iterable[Times], total: Times) -> "Control":
        counted = [times for times in others if min(times) > _TOO_SMALL_TO_COUNT * min(total)]
        if not counted or sum(map(min, counted)) < _LEAST_CONTROL * min(total):
            return cls()
        # Long parts are steadier, but the root keeps any one of them from outvoting the rest.
        weighted = sorted((times.move, math.sqrt(min(times))) for times in counted)
        whole = sum(weight for _, weight in weighted)
        below, drift = 0.0, 0.0
        for move, weight in weighted:
            if below < whole / 2:
                drift = move
            below += weight
        deviations = (min(abs(move - drift), _LARGEST_DEVIATION) * weight for move, weight in weighted)
        return cls(drift, sum(deviations) / whole, is_known=True)

    def unexplained_move(self, times: Times) -> float:
        """Return the move less the drift. A part that stood still while the rest moved has none."""
        beyond = times.move - self.drift
        return min(times.move, beyond, key=abs) if times.move * beyond > 0 else 0.0

    def stands_out(self, times: Times, least_ratio: float) -> bool:
        beyond_scatter = abs(times.move - self.drift) >= min(_SCATTERS * self.scatter, _ALWAYS_ENOUGH)
        return beyond_scatter and abs(self.unexplained_move(times)) >= math.log(least_ratio)
