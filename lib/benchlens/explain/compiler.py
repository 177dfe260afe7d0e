"""The rule for TORCH_TRACE logs: new graph breaks, recompiles, skipped CUDA graphs, settings and inputs."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from benchlens import labels
from benchlens.evidence import FactGroup
from benchlens.explain.causes import changed_environment, changed_input
from benchlens.explain.findings import Cause, Findings, Kind
from benchlens.history import EnvironmentChange, differences
from benchlens.readers.evidence import CompileLog, Finding

# These follow the machine or the job, and change nothing that is compiled.
_INCIDENTAL = re.compile(r"\.(_|trace\.|repro_)|[_.](dir|path|file|log|job_id)($|[_.])")


def with_compile_logs(one: Findings, base: CompileLog | None, head: CompileLog | None) -> Findings:
    if base is None or head is None:
        return one
    one = one.caused_by([*_recompiles(base, head), *_breaks(base, head)], compiling=True, only_harm=True)
    one = one.caused_by(_skips(base, head), only_harm=True)
    both = [name for name in head.inputs if name in base.inputs]
    inputs = (changed_input(name, [base.inputs[name]], [head.inputs[name]]) for name in both)
    one = one.caused_by(next(filter(None, inputs), []), compiling=True)
    changes = _setup_changes(base, head)
    one = replace(one, environment=[*changes, *one.environment], sources=[*one.sources, head.source])
    return one.caused_by([changed_environment(one)] if changes else [], compiling=True)


def _breaks(base: CompileLog, head: CompileLog) -> Iterator[Cause]:
    """A break is old if base has one of its reason, with the same code or else in the same function."""
    old, new = list(base.breaks), list(head.breaks)
    for alike in ("code", "function"):
        for found in list(new):
            twins = [
                one
                for one in old
                if (one.file, _without_numbers(one.reason)) == (found.file, _without_numbers(found.reason))
                and getattr(one, alike) == getattr(found, alike)
                and one.gave_up >= found.gave_up
            ]
            if twins:
                old.remove(min(twins, key=lambda one: abs(one.line - found.line)))
                new.remove(found)
    for found in sorted(new, key=lambda one: not one.gave_up):
        what = f"there is a new graph break at {_place(found)}" + (
            f" ({found.reason})" if found.reason else ""
        )
        what += f", and {found.function} now runs without the compiler" * found.gave_up
        advice = found.hint or "Rewrite that line, or move it out of the compiled code."
        yield Cause(Kind.GRAPH_BREAK, what, _place(found), advice)


def _recompiles(base: CompileLog, head: CompileLog) -> Iterator[Cause]:
    old, new = _by_frame(base.recompiles), _by_frame(head.recompiles)
    for frame, own in sorted(new.items(), key=lambda item: (not _gave_up(item[1]), -len(item[1]))):
        before, gave_up = old.get(frame, []), _gave_up(own)
        if len(own) > len(before) or gave_up > _gave_up(before):
            known = {_without_numbers(one.reason) for one in before}
            found = next((one for one in own if _without_numbers(one.reason) not in known), own[-1])
            times = "once" if len(own) == 1 else f"{len(own):,} times"
            guard, place = _guarded(found.reason), _place(found)
            what = f"Dynamo recompiled {frame or 'a frame'} {times} on {guard} ({place})"
            what += f", up from {len(before):,}" * (0 < len(before) < len(own))
            what += ", hit its limit and now runs it without the compiler" * gave_up
            advice = found.hint or (
                "Keep the shape fixed, or mark it with torch._dynamo.mark_dynamic."
                if "size mismatch" in found.reason
                else "Keep that value the same from call to call, or make it a tensor."
            )
            yield Cause(Kind.RECOMPILE, what, place, advice)


def _by_frame(recompiles: Sequence[Finding]) -> dict[str, list[Finding]]:
    """A recompile past the limit names no frame. It is of the last one that failed such a guard."""
    frames, last = defaultdict(list), dict[str, str]()
    for one in recompiles:
        guard = _without_numbers(one.reason)
        last[guard] = last[""] = one.function or last.get(guard) or last.get("", "")
        frames[last[guard]].append(one)
    return frames


def _gave_up(recompiles: Sequence[Finding]) -> bool:
    return any(one.gave_up for one in recompiles)


def _guarded(guard: str) -> str:
    """Return `self.calls` for "self.calls == 7", and any other guard whole."""
    return re.sub(r"^(\S+) == \S+$", r"\1", guard) if " == " in guard else f'the guard "{guard}"'


def _skips(base: CompileLog, head: CompileLog) -> Iterator[Cause]:
    known = set(map(_without_numbers, base.cuda_graph_skips))
    if new := [reason for reason in head.cuda_graph_skips if _without_numbers(reason) not in known]:
        reasons = labels.listed(
            (re.sub(r"^skipping cudagraphs (due to )?|\. Found from.*", "", one) for one in new), 2
        )
        advice = "Remove that from the compiled code; TORCH_LOGS=cudagraphs shows its line."
        yield Cause(Kind.CUDA_GRAPHS, f"CUDA graphs are now skipped ({reasons})", None, advice)


def _setup_changes(base: CompileLog, head: CompileLog) -> list[EnvironmentChange]:
    """Compare what both sides have, since each version of PyTorch adds and drops settings."""
    if (base.versions, base.options, base.settings) == (head.versions, head.options, head.settings):
        return []
    return differences(
        *({FactGroup.RUNNER: _setup(log, bool(base.options and head.options))} for log in (base, head))
    )


def _setup(log: CompileLog, with_options: bool) -> dict[str, str]:
    facts = {name: version.partition(" ")[0] for name, version in log.versions.items()}
    for part, settings in log.settings.items():
        with suppress(ValueError, AttributeError):  # masking a secret may have broken the JSON
            facts |= {f"{part}.{name}": _value(one) for name, one in json.loads(settings).items()}
    facts |= {name: _value(one) for name, one in log.options.items() if with_options}
    return {name: value for name, value in facts.items() if not _INCIDENTAL.search(name)}


def _value(setting: object) -> str:
    """A set is written in any order, and an object with its address."""
    return re.sub(r" at 0x\w+", "", str(sorted(setting, key=str) if isinstance(setting, list) else setting))[
        :200
    ]


def _place(found: Finding) -> str:
    return f"{found.file}:{found.line}"


def _without_numbers(text: str) -> str:
    return re.sub(r"\d+", "0", text)
