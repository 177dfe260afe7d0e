"""Two sides, their outcomes and the gate."""

from typing import TYPE_CHECKING

from benchlens.lazy import on_first_use

if TYPE_CHECKING:
    from benchlens.workspace.compare.commits import compare_points, judged_rows, metrics_in
    from benchlens.workspace.compare.comparison import Comparison
    from benchlens.workspace.compare.configs import difference
    from benchlens.workspace.compare.gate import compare_sides, compare_stored
    from benchlens.workspace.compare.obstacles import damage_to
    from benchlens.workspace.compare.sides import OpenedSides, opened_sides
else:
    __getattr__ = on_first_use(__name__)
