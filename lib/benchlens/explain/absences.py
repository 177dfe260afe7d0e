"""What to say when evidence is missing, or shows nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence

from benchlens.explain.findings import Availability, Findings
from benchlens.table import EXECUTORCH, INDUCTOR

_WHO_LACKS = {
    Availability.ABSENT: "neither side has",
    Availability.ABSENT_AT_BASE: "base lacks",
    Availability.ABSENT_AT_HEAD: "head lacks",
}


def missing_phases(series: Sequence[Findings]) -> str:
    """Say why most of these series have no phases to compare, and how to get them; "" if they have."""
    state = _commonest(one.phases_state for one in series)
    if state == Availability.COMPARED:
        return ""
    if state == Availability.UNNAMED:
        return (
            "the compile phases in the CSV file do not match its header; "
            "ingest its twin, *_compilation_metrics.json"
        )
    if series[0].columns["project"] != INDUCTOR:
        return "only Inductor's harness reports compile phases"
    return (
        f"{_WHO_LACKS[state]} compile phases; ingest the *_compilation_metrics files that the harness "
        "writes beside its results with --performance"
    )


def missing_trace(series: Sequence[Findings]) -> str:
    """Say why most of these series have no traces to compare, and how to get them; "" if they have."""
    state, project = _commonest(one.trace_state for one in series), series[0].columns["project"]
    if state == Availability.COMPARED:
        return ""
    if project == EXECUTORCH:
        return "ExecuTorch's benchmarks write no trace to say where"
    if project == INDUCTOR:
        return f"{_WHO_LACKS[state]} a trace; run the harness with --export-profiler-trace"
    return f"{_WHO_LACKS[state]} a trace; add a torch.profiler export that is named after the model"


def nothing_moved(series: Sequence[Findings]) -> str:
    """Claim only what was looked at."""
    if not series[0].points:  # two traces alone
        return "No operator stands out from the noise."
    missing = {"compile phase": missing_phases(series), "operator": missing_trace(series)}
    checked = " or ".join(kind for kind, reason in missing.items() if not reason)
    sentence = "No result moved beyond noise" + (f", and no {checked} stands out." if checked else ".")
    if series[0].columns["project"] != INDUCTOR:
        return sentence
    return " ".join([sentence, *(f"{why[0].upper()}{why[1:]}." for why in missing.values() if why)])


def _commonest(states: Iterable[Availability]) -> Availability:
    return Counter(states).most_common(1)[0][0]
