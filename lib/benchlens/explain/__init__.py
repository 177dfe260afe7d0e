"""Why it is slower: the cause of a move, and the operators and compile phases that took the time.

The judge says which metrics of a series moved. `gathering.py` then hands the evidence of the two sides to
one rule for each kind of it: `compiler.py`, `profiles.py`, `delegation.py`, `phases.py` and last `causes.py`.
Each adds what differs to the series' `Findings`. An `Explanation` holds the findings of many series,
`sentences.py` words what they have in common, and `waterfall.py` lays one out as a picture. The evidence
itself is read at ingest, by `readers.evidence`. Read `findings.py` first.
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
from benchlens.explain.waterfall import waterfalls
