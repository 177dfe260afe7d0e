import json
from typing import Annotated

import typer

from benchlens import labels
from benchlens.cli.options import ConfigOption
from benchlens.cli.output import warn
from benchlens.runner import without_disabled
from benchlens.settings import load_settings


def plan(
    matrix: Annotated[typer.FileBinaryRead, typer.Argument(help="A CI matrix as JSON, or - for stdin.")],
    config: ConfigOption = None,
) -> None:
    """Print a CI matrix without the jobs that benchlens.toml disables, on one line.

    Example: benchlens plan matrix.json --config benchlens.toml
    """
    remaining, matches = without_disabled(matrix.read(), load_settings(config).disabled)
    for match in matches:
        if match.unstated:
            columns = labels.listed(match.unstated)
            warn(f"Keeping {match.job}: it does not state its {columns}, as the entry does: {match.issue}")
        else:
            warn(f"Skipping {match.job}: {match.issue}")
    if not remaining["include"]:
        warn("No job is left. GitHub Actions refuses an empty matrix.")
    print(json.dumps(remaining, separators=(",", ":")))
