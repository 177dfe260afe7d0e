from benchlens.ui import comparison as show
from benchlens.ui.shared import commit_picker, current_view

view = current_view()
base, head = commit_picker(view)
comparison = view.compare(base, head)
hidden = show.hidden_news(view, comparison, view.judged_rows(base, head))

show.headline(view, comparison, hidden)
show.counts(comparison)
show.failures(view, comparison)
show.changes(view, comparison)
show.intervals(view, comparison, base, head)
show.aggregates(view, comparison)
show.the_rest(view, comparison)
show.downloads(view, comparison, lambda: view.why_line(base, head), hidden)
