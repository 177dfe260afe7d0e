"""The rule for ExecuTorch: operators that left the delegate, and the size of the program."""

import re
from collections.abc import Sequence

from benchlens import labels
from benchlens.explain.findings import Cause, Findings
from benchlens.readers.evidence import DELEGATE_CALL, Partition, Profile, Program

_BACKENDS = {"xnnpack": "XNNPACK", "coreml": "Core ML", "qnn": "QNN", "mps": "MPS", "vulkan": "Vulkan"}
_XNNPACK_EVENT = re.compile(r"\((NHWC|NCHW|NC|ND)\b")  # as in "Convolution (NHWC, F32) IGEMM"
_LEAST_SHARE = 0.02  # of the run, for an operator outside the delegate to matter
_LEAST_GROWTH = 0.1  # of the program, to be a cause by itself
_ADVICE = "Export with the partitioner's log at DEBUG, which says why it refused a node."


def add_delegation(
    one: Findings, dumps: Sequence[Profile], exports: Sequence[Partition], programs: Sequence[Program]
) -> None:
    """Each sequence has base's and head's, or is empty."""
    sizes = [program.size for program in programs]
    resized = f"{sizes[0]:,} → {sizes[1]:,} bytes" if len(set(sizes)) > 1 else ""
    if resized and abs(sizes[1] - sizes[0]) >= _LEAST_GROWTH * sizes[0]:
        advice = "Compare the two exports' quantisation."
        one.add([Cause("size", "the size of the .pte changed", advice, resized)])

    # For each operator that is newly outside, whether it is known to have been inside, and is not just new.
    left: dict[str, bool] = {}
    times: dict[str, float] = {}
    if exports and any(inside for inside, _ in exports[0].nodes.values()):
        for name, (inside, outside) in exports[1].nodes.items():
            was_inside, was_outside = exports[0].nodes.get(name, (0, 0))
            if outside > was_outside and name != "getitem":  # which only picks an output
                left[name] = inside < was_inside
    if dumps and dumps[0].time["delegates"]:
        before = {op.name: op.calls for op in dumps[0].operators}
        least = _LEAST_SHARE * sum(dumps[1].time.values())
        for op in sorted(dumps[1].operators, key=lambda op: -op.own_ms):
            if op.calls > before.get(op.name, 0) and op.own_ms >= least and op.name != DELEGATE_CALL:
                times[op.name] = op.own_ms
        left = {name: left.get(name, _letters(name) in _letters(dumps[0].delegated)) for name in times}
    if names := [name for name in left if left[name]] or list(left):
        many = len(names) > 1
        verb = "left" if left[names[0]] else "now run outside" if many else "now runs outside"
        what = f"the operator{'s' * many} {labels.listed(names)} {verb} {_backend(one, dumps)}"
        cost = f"now {labels.number(sum(times[name] for name in names))} ms a run" if times else ""
        detail = "; ".join(filter(None, [cost, resized and f".pte {resized}"]))
        one.add([Cause("delegation", what, _ADVICE, detail, names[0])])


def _backend(one: Findings, dumps: Sequence[Profile]) -> str:
    by_events = "xnnpack" if dumps and _XNNPACK_EVENT.search(dumps[0].delegated) else ""
    stated = (dumps[0].backend if dumps else "") or by_events or one.columns["backend"]
    return next((label for name, label in _BACKENDS.items() if name in stated.lower()), "the delegate")


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
