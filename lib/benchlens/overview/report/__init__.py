"""The report to forward, and the parts of it that the overview draws too."""

from benchlens.overview.report.matrix_rows import matrix_rows
from benchlens.overview.report.trend_panels import trend_panels
from benchlens.overview.report.weekly import ReportOptions, weekly_report
