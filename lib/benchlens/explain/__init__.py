"""Why it is slower: the cause of a move, and the operators and compile phases that took the time.

The judge says which metrics of a series moved. `gathering.py` then hands the evidence of the two sides to
one rule for each kind of it: `causes.py`, `profiles.py`, `delegation.py` and `phases.py`. Each adds what
differs to the series' `Findings`. An `Explanation` holds the findings of many series, and `sentences.py`
words what they have in common. The evidence itself is read at ingest, by `readers.evidence`.
Read `findings.py` first.
"""

from benchlens.explain.explanation import Explanation, waterfalls
from benchlens.explain.findings import Area, Findings
from benchlens.explain.gathering import (
    Downloads,
    downloads_for,
    explain_alert,
    explain_named,
    explain_pairs,
    why_line_between,
)
