from benchlens.ui import data_runs, data_table, uploads, url
from benchlens.ui.view import current_view

VIEWS = {
    "table": "Table",
    "pivot": "Pivot and chart",
    "coverage": "Coverage",
    "runs": "Runs",
    "files": "Compare files",
}

view = current_view()

match url.segments("View", "view", VIEWS):
    case "table":
        data_table.show_table(view)
    case "pivot":
        data_table.show_pivot(view)
    case "coverage":
        data_runs.show_coverage(view)
    case "runs":
        data_runs.show_runs(view)
    case "files":
        uploads.compare_files(view)
