"""Sections of ExecuTorch's export jobs and device farm runs."""

import re
from collections.abc import Iterator

from benchlens.logs.commands import requote
from benchlens.logs.markers import Kind, Marker
from benchlens.logs.records import Section, plan_id
from benchlens.table import Stage

_PLAN_ID = re.compile(r"(.+?)_((?:(?:hf|et)_)?xnnpack.*|(?:qnn|coreml|vulkan|llama3)_.*|mps.*)")
_START_A_RUN = (Kind.EXPORT, Kind.PLAN, Kind.PHASE, Kind.ANDROID_STATUS, Kind.ANDROID_FAILED, Kind.IOS_TEST)
_OF_EXPORT = (Kind.EXPORT_COMMAND, Kind.EXPORTED, Kind.TRACEBACK, Kind.ERROR)
_OF_DEVICE = (Kind.WAITING, Kind.REPORTED, Kind.IOS_CRASH)
_PLATFORMS = dict.fromkeys([Kind.ANDROID_STATUS, Kind.ANDROID_FAILED], "android")
_PLATFORMS |= dict.fromkeys([Kind.IOS_TEST, Kind.IOS_CRASH], "ios")
# The test spec polls for results, so a few waits are routine.
_TOO_MANY_WAITS = 10
_RESULT_WORDS = {True: "passed", False: "failed", None: ""}


def executorch_sections(markers: list[Marker], line_count: int) -> list[Section]:
    return [
        _export(run, end) if run[0].kind == Kind.EXPORT else _device(run, end)
        for run, end in _runs(markers, line_count)
    ]


def _runs(markers: list[Marker], line_count: int) -> Iterator[tuple[list[Marker], Marker]]:
    """Yield the markers of each export or device run, and the marker that ends it."""
    run: list[Marker] = []
    for marker in markers:
        if marker.kind == Kind.PLAN and run and all(earlier.kind == Kind.PHASE for earlier in run):
            run = []  # the farm's set-up, before the run names itself
        if run and marker.kind in (Kind.EXPORT, Kind.PLAN, Kind.STEP):
            yield run, marker
            run = []
        own = () if not run else _OF_EXPORT if run[0].kind == Kind.EXPORT else _OF_DEVICE
        if marker.kind in (*_START_A_RUN, *own):
            run.append(marker)
    if run:
        yield run, Marker(line_count + 1, Kind.END_GROUP)


def _export(run: list[Marker], end: Marker) -> Section:
    backend, model = run[0].fields
    error = next((marker.line for marker in run if marker.kind == Kind.ERROR), None)
    finished = end.kind == Kind.STEP or run[-1].kind == Kind.EXPORTED
    passed = False if error else finished or None
    return Section(
        model=model,
        first_line=run[0].line,
        last_line=end.line - 1,
        passed=passed,
        result=_RESULT_WORDS[passed],
        config={"backend": backend},
        command=next((requote(marker.fields[0]) for marker in run if marker.kind == Kind.EXPORT_COMMAND), ""),
        plan_id=plan_id(model, backend),
        result_line=error,
        stage=Stage.EXPORT,
    )


def _device(run: list[Marker], end: Marker) -> Section:
    plan = run[0].fields[0] if run[0].kind == Kind.PLAN else ""
    named = _PLAN_ID.fullmatch(plan)
    platforms = (_PLATFORMS[marker.kind] for marker in run if marker.kind in _PLATFORMS)
    config = {"backend": named[2] if named else "", "platform": next(platforms, "")}
    failed_at = _device_failure(run)
    succeeded = any(
        marker.kind == Kind.REPORTED or marker.fields[-1:] in (("0",), ("passed",)) for marker in run
    )
    cut_short = run[-1].fields[-1:] == ("started",)
    passed = False if failed_at else (succeeded and not cut_short) or None
    return Section(
        model=named[1] if named else plan or None,
        first_line=run[0].line,
        last_line=end.line - 1,
        passed=passed,
        result=_RESULT_WORDS[passed],
        config={column: value for column, value in config.items() if value},
        plan_id=plan,
        result_line=failed_at,
        stage=Stage.DEVICE,
    )


def _device_failure(run: list[Marker]) -> int | None:
    """Return the first line that fails a test. iOS may retry one, so a later pass clears it."""
    failed: dict[str, int] = {}
    test = ""
    for line, kind, fields in run:
        test = fields[0] if kind == Kind.IOS_TEST else test
        if fields[-1:] == ("passed",):
            failed.pop(test, None)
        elif kind in (Kind.ANDROID_FAILED, Kind.IOS_CRASH) or fields[-1:] in (("failed",), ("-1",), ("-2",)):
            failed.setdefault(test, line)
    waits = [marker.line for marker in run if marker.kind == Kind.WAITING]
    is_endless = len(waits) >= _TOO_MANY_WAITS and all(marker.kind != Kind.REPORTED for marker in run)
    return min(failed.values(), default=waits[-1] if is_endless else None)
