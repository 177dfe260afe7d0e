from benchlens.cli.options import (
    ConfigOption,
    ConventionOption,
    EachFolderOption,
    Format,
    FormatOption,
    Paths,
    SetOption,
    StoreOption,
    assignments,
    opened,
    with_filters,
)
from benchlens.cli.output import print_frame, warn
from benchlens.readers import Options
from benchlens.reports.tables import summary_table
from benchlens.workspace import summaries
from benchlens.workspace.refs import with_commits_resolved
from benchlens.workspace.selection import Selection


@with_filters
def summary(
    paths: Paths = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    convention: ConventionOption = None,
    series: SetOption = None,
    each_folder: EachFolderOption = False,
    form: FormatOption = Format.TABLE,
    *,
    selection: Selection,
) -> None:
    """Print pass rates and means for each commit and config.

    Example: benchlens summary --store store --commit latest --convention hud
    """
    with opened(
        paths, store, config, Options(series=assignments(series), each_folder=each_folder)
    ) as context:
        snapshot, chosen = context.snapshot(), context.convention(convention)
        frame = summaries.summary(snapshot, with_commits_resolved(snapshot, selection), chosen)
    print_frame(frame, form, lambda rows: summary_table(rows, context.settings))
    if form in (Format.TABLE, Format.MARKDOWN):
        warn(f"Convention {chosen.name}: {chosen.explanation}")
