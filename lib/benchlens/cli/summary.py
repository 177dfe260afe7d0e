from benchlens import labels, overview
from benchlens.cli.options import (
    ConventionOption,
    Format,
    FormatOption,
    Paths,
    Source,
    with_filters,
    with_source,
)
from benchlens.cli.output import print_frame, say, warn
from benchlens.compare import summary_table
from benchlens.history import Selection, UnknownCommitError, unknown_values, with_commits_resolved
from benchlens.render.markdown import escape


@with_filters
@with_source
def summary(
    paths: Paths = None,
    convention: ConventionOption = None,
    form: FormatOption = Format.TABLE,
    *,
    source: Source,
    selection: Selection,
) -> None:
    """Print pass rates and means for each commit and config.

    Example: benchlens summary --store store --commit latest --convention hud
    """
    with source.opened(paths) as context:
        snapshot, chosen = context.snapshot(), context.convention(convention)
        resolved = with_commits_resolved(snapshot, selection)
        frame = overview.summary(snapshot, resolved, chosen)
        hints = unknown_values(snapshot.projects(), selection)
    commits = {run.commit for run in snapshot.runs}
    if (names := resolved.get("commit")) and not commits.intersection(names) and not hints:
        raise UnknownCommitError(names[0])
    for hint in hints:
        warn(hint)
    if frame.empty or form in (Format.CSV, Format.JSON):
        print_frame(frame, form)
        return
    projects = frame.groupby("project", sort=False)
    for number, (name, rows) in enumerate(projects):
        if len(projects) > 1:
            title = labels.project_name(str(name))
            heading = f"### {escape(title)}\n" if form == Format.MARKDOWN else title
            say(f"\n{heading}" if number else heading)
        print_frame(summary_table(rows, context.settings), form)
    warn(f"Convention {chosen.name}: {chosen.explanation}")
