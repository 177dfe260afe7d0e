"""The rule for ExecuTorch: operators that left the delegate, and the size of the program."""

import re
from collections.abc import Sequence

from benchlens import labels
from benchlens.explain.findings import Cause, Findings, Kind
from benchlens.readers.evidence import DELEGATE_CALL, Partition, Profile, Program

_BACKENDS = {"xnnpack": "XNNPACK", "coreml": "Core ML", "qnn": "QNN", "mps": "MPS", "vulkan": "Vulkan"}
_XNNPACK_EVENT = re.compile(r"\((NHWC|NCHW|NC|ND)\b")  # as in "Convolution (NHWC, F32) IGEMM"
_LEAST_SHARE = 0.02  # of the run, for an operator outside the delegate to matter
_LEAST_GROWTH = 0.1  # of the program, to be a cause by itself
_ADVICE = "Export with the partitioner's log at DEBUG, which says why it refused a node."


def with_delegation(
    one: Findings,
    profiles: Sequence[object],
    partitions: Sequence[Partition | None] = (),
    programs: Sequence[Program | None] = (),
) -> Findings:
    """Each sequence has base's and head's. A kind of file counts only if both sides have it."""
    dumps = [side for side in profiles if isinstance(side, Profile)]
    dumps = dumps if dumps[1:] else []
    nodes = [side.nodes for side in partitions if side and all(partitions)]
    sizes = [side.size for side in programs if side]
    resized = f"{sizes[0]:,} → {sizes[1]:,} bytes" if len(set(sizes)) > 1 else ""
    if resized and abs(sizes[1] - sizes[0]) >= _LEAST_GROWTH * sizes[0]:
        what, advice = (
            "the size of the .pte changed",
            "Compare the quantisation and the weights of the two exports.",
        )
        one = one.caused_by([Cause(Kind.SIZE, what, None, advice, resized)])

    # Whether each operator that is newly outside is known to have been inside, and not just new.
    outside = {
        name: inside < nodes[0].get(name, (0, 0))[0]
        for name, (inside, rest) in (nodes[1] if nodes else {}).items()
        if rest > nodes[0].get(name, (0, 0))[1] and name != "getitem"  # which only picks an output
    }
    times: dict[str, float] = {}
    if dumps and dumps[0].time["delegates"]:
        before, was_inside = {op.name: op.calls for op in dumps[0].operators}, _letters(dumps[0].delegated)
        least = _LEAST_SHARE * sum(dumps[1].time.values())
        more = [op for op in dumps[1].operators if op.calls > before.get(op.name, 0) and op.own_ms >= least]
        times = {op.name: op.own_ms for op in more if op.name != DELEGATE_CALL}
        outside = {
            name: outside.get(name, _letters(name) in was_inside)
            for name in sorted(times, key=lambda name: -times[name])
        }
    elif nodes and not any(inside for inside, _ in nodes[0].values()):
        outside = {}
    causes = []
    for left in dict.fromkeys(outside.values()):
        names = [name for name in outside if outside[name] == left]
        many, backend = len(names) > 1, _backend(one, dumps)
        verb = "left" if left else "now run outside" if many else "now runs outside"
        what = f"the operator{'s' * many} {labels.listed(names)} {verb} {backend}"
        cost = f"now {labels.number(sum(times[name] for name in names))} ms a run" if times else ""
        detail = "; ".join(filter(None, [cost, resized and f".pte {resized}"]))
        causes.append(Cause(Kind.DELEGATION, what, names[0], _ADVICE, detail))
    return one.caused_by(causes, only_harm=True)


def _backend(one: Findings, dumps: Sequence[Profile]) -> str:
    by_events = "xnnpack" if dumps and _XNNPACK_EVENT.search(dumps[0].delegated) else ""
    stated = (dumps[0].backend if dumps else "") or by_events or one.columns["backend"]
    return next((label for name, label in _BACKENDS.items() if name in stated.lower()), "the delegate")


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
