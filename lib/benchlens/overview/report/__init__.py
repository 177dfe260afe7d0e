"""The report to forward, and the parts of it that the overview draws too."""

from benchlens.overview.report.parts import matrix_rows, trend_panels
from benchlens.overview.report.weekly import ReportOptions, weekly_report
