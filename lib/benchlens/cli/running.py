"""What the commands that run a benchmark share: their options, the line of progress, and Ctrl-C."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from platformdirs import user_cache_path
from rich.console import Console
from rich.text import Text

from benchlens.cli.options import SetOption, assignments
from benchlens.cli.output import warn
from benchlens.runner import Recipe
from benchlens.table import OUTPUT_VARIABLE

_INTERRUPTED = 130
_IN_CHECKOUT = f"Runs in a checkout of each commit, and writes results into the folder ${OUTPUT_VARIABLE}."
Command = Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND", help=_IN_CHECKOUT)]


def here(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="On this machine", **more)


@dataclass
class Machine:
    build: Annotated[str | None, here("Runs in a shell, once in each checkout.", metavar="COMMAND")] = None
    timeout: Annotated[float, here("A run's limit.", min=0.001, metavar="SECONDS")] = 3600.0
    build_timeout: Annotated[float, here("A build's limit.", min=0.001, metavar="SECONDS")] = 6 * 3600.0
    work_dir: Annotated[Path | None, here("Where the checkouts go, in place of your cache folder.")] = None
    fresh: Annotated[bool, here("Forget the runs and builds of an unfinished call.", "--fresh")] = False
    series: SetOption = None

    @contextmanager
    def running(self, purpose: str, commands: Sequence[Sequence[str]], max_runs: int) -> Iterator[Recipe]:
        home = (self.work_dir or user_cache_path("benchlens") / purpose).expanduser().resolve()
        limits, series = (self.timeout, self.build_timeout), assignments(self.series)
        with _progress() as report:
            yield Recipe(commands, self.build, *limits, series, home, self.fresh, max_runs, report)


@contextmanager
def _progress() -> Iterator[Callable[[str, bool], None]]:
    """Yield a way to print a line that lasts, or to show in a terminal what is under way.

    A request to end, or a closed terminal, is treated like Ctrl-C, so that the benchmark is ended too.
    """
    heeded = [one for one in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(one) == signal.SIG_DFL]
    for one in heeded:
        signal.signal(one, signal.default_int_handler)
    try:
        # Seldom redrawn, since that takes time from the benchmark.
        with Console(stderr=True).status("", refresh_per_second=2) as status:
            yield lambda line, lasts: warn(line) if lasts else status.update(Text(line))
    except KeyboardInterrupt:
        warn("Interrupted. Give the same command again to go on from here.")
        raise typer.Exit(_INTERRUPTED) from None
    finally:
        for one in heeded:
            signal.signal(one, signal.SIG_DFL)
