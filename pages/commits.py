from benchlens.compare import compare_points
from benchlens.explain import why_line_between
from benchlens.ui import commits as show
from benchlens.ui.shared import commit_picker, current_view

view = current_view()
base, head = commit_picker(view)
comparison = compare_points(view.snapshot, view.project, base, head, view.selection, view.convention)

show.headline(view, comparison)
show.counts(comparison)
show.failures(view, comparison)
show.changes(view, comparison)
show.aggregates(view, comparison)
show.the_rest(view, comparison)
show.downloads(
    view, comparison, lambda: why_line_between(view.snapshot, [(view.project, base, head)], view.selection)
)
