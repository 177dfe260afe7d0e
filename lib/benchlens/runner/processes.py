"""Run one command with a time limit, and leave none of its processes behind."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_LOOK_EVERY_SECONDS, _GRACE_SECONDS = 1.0, 3.0
_CANNOT_START = 127  # as a shell reports it


def run_to_end(
    words: Sequence[str], folder: Path, environment: Mapping[str, str], log: Path, timeout: float, roll: Path
) -> int | None:
    """Return the exit code, or None if time ran out. `roll` lists the processes while they may be alive."""
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                words,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            output.write(f"Cannot start {words[0]}: {error.strerror}\n".encode(errors="replace"))
            return _CANNOT_START
    # Ending the process group is not enough: launchers such as torchrun give each worker its own.
    family: dict[psutil.Process, float] = {}
    deadline = time.monotonic() + timeout
    try:
        family = _with_descendants([psutil.Process(process.pid)])
        while (left := deadline - time.monotonic()) > 0:
            family = _with_descendants(family)
            roll.write_text(json.dumps([(one.pid, started) for one, started in family.items()]))
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(left, _LOOK_EVERY_SECONDS))
        return None
    finally:
        _end(family)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        roll.unlink(missing_ok=True)


def end_survivors(roll: Path) -> None:
    """End what a bisection that was killed left running. The start time tells a reused id apart."""
    with suppress(FileNotFoundError, ValueError):
        for pid, started in json.loads(roll.read_text()):
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).create_time() == started:
                    _end([process])


def _with_descendants(processes: Iterable[psutil.Process]) -> dict[psutil.Process, float]:
    """Return those that are still there, and their descendants, each with its start time."""
    family: dict[psutil.Process, float] = {}
    for process in processes:
        with suppress(psutil.Error):
            for member in [] if process in family else [process, *process.children(recursive=True)]:
                with suppress(psutil.Error):
                    family[member] = member.create_time()
    return family


def _end(processes: Iterable[psutil.Process]) -> None:
    """Ask first, so that a benchmark can release its device."""
    alive = list(_with_descendants(processes))
    for request in (signal.SIGTERM, signal.SIGKILL):
        for process in alive:
            with suppress(psutil.Error):
                process.send_signal(request)
        deadline = time.monotonic() + _GRACE_SECONDS
        while (alive := list(filter(_is_alive, alive))) and time.monotonic() < deadline:
            time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
