"""The causes that a TORCH_TRACE log shows, and those that the results and the environment hint at."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from operator import attrgetter

from benchlens import labels
from benchlens.evidence import FactGroup
from benchlens.explain.findings import Area, Cause, Findings, Move, Times
from benchlens.history import differences, environment_note
from benchlens.readers.evidence import CompileLog

Inputs = Sequence[tuple[str, str]]  # the dtypes and shapes of each distinct call

_SEE_THE_LOG = "Point TORCH_TRACE at a folder named after the model, to get the place and the reason."
_COUNTED = {
    "graph_breaks": Cause("graph_break", "there are more graph breaks", _SEE_THE_LOG),
    "cudagraph_skips": Cause("cuda_graphs", "CUDA graphs are skipped for more graphs", _SEE_THE_LOG),
}
_OF_INPUTS = {"dtype": "Look for a cast, or a change of autocast.", "shape": "Compare the model's inputs."}
# These follow the machine or the job, and change nothing that is compiled.
_INCIDENTAL = re.compile(r"\.(_|trace\.|repro_)|[_.](dir|path|file|log|job_id)($|[_.])")
_AGAINST_RECOMPILES = "Keep it the same from call to call, or use torch._dynamo.mark_dynamic or a tensor."


def add_compile_logs(one: Findings, base: CompileLog, head: CompileLog) -> None:
    one.add([*_recompiles(base, head), *_breaks(base, head), *_skips(base, head)])
    for name in (name for name in head.inputs if name in base.inputs):
        one.add(changed_input(name, [base.inputs[name]], [head.inputs[name]]))
    one.sources.append(head.source)
    if (base.setup, base.options) != (head.setup, head.options):
        # What only one side has is no change, since each version of PyTorch adds and drops settings.
        sides = ({FactGroup.RUNNER: _setup(log, bool(base.options and head.options))} for log in (base, head))
        if changes := differences(*sides):
            one.environment = [*changes, *one.environment]
            one.add([_changed_environment(one)])


def add_from_results(one: Findings) -> None:
    """Apply this after the other rules, whose evidence says more."""
    if Area.RUN in one.moves and one.eager_move:
        one.add(_eager(one.moves[Area.RUN], one.eager_move))
    for metric, base, head in one.counters:
        if metric.name in _COUNTED and head > base:
            one.add([_COUNTED[metric.name]._replace(detail=f"{base:,g} → {head:,g}")])
    # A dependency may be new each night, so it is blamed only when nothing nearer to the model is.
    if one.environment and not one.has_cause:
        one.add([_changed_environment(one)])


def warm_cache(base: float, head: float) -> Cause:
    warmer = "head" if head < base else "base"
    what = f"the compile cache hit at {warmer}, so compile times cannot be compared"
    advice = "Give each side an empty TORCHINDUCTOR_CACHE_DIR."
    return Cause("cache", what, advice, f"{labels.number(base)} → {labels.number(head)}")


def _changed_environment(one: Findings) -> Cause:
    note, advice = environment_note(one.environment), "Run base in head's environment, to confirm it."
    return Cause("environment", note[0].lower() + note[1:-1], advice)


def changed_input(name: str, base: Inputs, head: Inputs) -> Iterator[Cause]:
    """Yield a new dtype, and a shape that took another's place. The usual calls come first."""
    for place, (kind, advice) in enumerate(_OF_INPUTS.items()):
        before, after = ([call[place] for call in side] for side in (base, head))
        # A call with a further tensor, such as the `out` that Inductor passes, is the same call.
        gone, new = (
            [one for one in own if not any(_same_start(one, other) for other in others)]
            for own, others in ((before, after), (after, before))
        )
        if new and (gone or kind == "dtype"):
            detail = f"{(gone or before)[0]} → {new[0]}"
            yield Cause(kind, f"the {kind} of {name} changed", advice, detail, name)


def _same_start(one: str, other: str) -> bool:
    return one == other or one.startswith(f"{other}, [") or other.startswith(f"{one}, [")


def _eager(move: Move, eager_move: Move) -> Iterator[Cause]:
    """Eager mode runs no compiled code, so a move that it mostly shares is not the compiler's doing."""
    own, eager = (Times(one.base, one.head).move for one in (move, eager_move))
    # A speedup moves with eager's time, as a latency does. A rate moves against it.
    own *= -1 if move.metric.sign > 0 and move.metric.kind != "ratio" else 1
    if own and eager_move.change and eager / own >= 0.5:
        what = f"eager mode, which the compiler has no part in, got {'slower' if eager > 0 else 'faster'}"
        advice = "Look at the machine, the libraries and the model's code."
        yield Cause("eager", what, advice, f"{eager_move.change:+.0%}".replace("-", "−"))


def _breaks(base: CompileLog, head: CompileLog) -> Iterator[Cause]:
    """A break is old if base has one of its reason, with the same code or else in the same function."""
    old, new = list(base.breaks), list(head.breaks)
    for key in (attrgetter("file", "gave_up", "code"), attrgetter("file", "gave_up", "function")):
        for found, one in sorted(product(new, old), key=lambda pair: abs(pair[0].line - pair[1].line)):
            alike = key(found) == key(one) and _without_numbers(found.reason) == _without_numbers(one.reason)
            if alike and found in new and one in old:
                old.remove(one)
                new.remove(found)
    for found in sorted(new, key=lambda one: not one.gave_up):
        what = f"there is a new graph break at {found.place} ({found.reason})"
        what += f", and {found.function} now runs without the compiler" * found.gave_up
        advice = found.hint or "Rewrite that line, or move it out of the compiled code."
        yield Cause("graph_break", what, advice, where=found.place)


def _recompiles(base: CompileLog, head: CompileLog) -> Iterator[Cause]:
    worst_first = sorted(head.recompiles.items(), key=lambda item: (not item[1][-1].gave_up, -len(item[1])))
    for frame, own in worst_first:
        before, gave_up = base.recompiles.get(frame, []), own[-1].gave_up
        if len(own) > len(before) or gave_up > before[-1].gave_up:
            known = {_without_numbers(one.reason) for one in before}
            found = next((one for one in own if _without_numbers(one.reason) not in known), own[-1])
            value = re.fullmatch(r"(\S+) == \S+", found.reason)  # `self.calls` says it of "self.calls == 7"
            guard = value[1] if value else f'the guard "{found.reason}"'
            times = "once" if len(own) == 1 else f"{len(own):,} times"
            what = f"Dynamo recompiled {frame or 'a frame'} {times} on {guard} ({found.place})"
            what += f", up from {len(before):,}" * (0 < len(before) < len(own))
            what += ", hit its limit and now runs it without the compiler" * gave_up
            yield Cause("recompile", what, found.hint or _AGAINST_RECOMPILES, where=found.place)


def _skips(base: CompileLog, head: CompileLog) -> Iterator[Cause]:
    known = set(map(_without_numbers, base.cuda_graph_skips))
    if new := [reason for reason in head.cuda_graph_skips if _without_numbers(reason) not in known]:
        advice = "Remove that from the compiled code; TORCH_LOGS=cudagraphs shows its line."
        yield Cause("cuda_graphs", f"CUDA graphs are now skipped ({labels.listed(new, 2)})", advice)


def _setup(log: CompileLog, with_options: bool) -> dict[str, str]:
    facts: dict[str, object] = {}
    for name, value in log.setup.items():
        part, _, kind = name.rpartition("_")
        with suppress(ValueError, AttributeError):  # masking a secret may have broken the JSON
            own = {"": value.partition(" ")[0]} if kind == "version" else json.loads(value)
            facts |= {f"{part}.{setting}".rstrip("."): one for setting, one in own.items()}
    facts |= log.options if with_options else {}
    # A set is written in any order, and an object with its address.
    written = {
        name: str(sorted(one, key=str) if isinstance(one, list) else one) for name, one in facts.items()
    }
    return {
        name: re.sub(r" at 0x\w+", "", one)[:200]
        for name, one in written.items()
        if not _INCIDENTAL.search(name)
    }


def _without_numbers(text: str) -> str:
    return re.sub(r"\d+", "0", text)
