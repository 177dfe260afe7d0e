"""Why it is slower: the compile phases, operators, counters and environment behind a move.

The judge says which metrics of a series moved. `gathering.py` then hands the evidence of the two sides to
one rule for each kind of it, `phases.py` and `operators.py`, which add the parts that stand out from the
rest to the series' `Findings`. An `Explanation` holds the findings of many series, and `sentences.py` words
what they have in common. The evidence itself is read at ingest, by `readers.evidence`.
Read `findings.py` first.
"""

from benchlens.explain.explanation import Explanation
from benchlens.explain.findings import Findings
from benchlens.explain.gathering import (
    Downloads,
    downloads_for,
    explain_alert,
    explain_named,
    explain_points,
    why_line_between,
)
