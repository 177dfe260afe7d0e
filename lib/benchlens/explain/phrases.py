"""The words for one phase, operator, counter or move."""

from collections.abc import Sequence

from benchlens import labels
from benchlens.evidence import OUTSIDE_OPERATORS
from benchlens.explain.findings import Move, SharedOperator, SharedPhase
from benchlens.explain.operators import OperatorChange
from benchlens.explain.phase_tree import FRAME, Component, current_name
from benchlens.explain.phases import PhaseChange

COMPONENTS = {
    Component.DYNAMO: "Dynamo",
    Component.AOT_AUTOGRAD: "AOTAutograd",
    Component.INDUCTOR: "Inductor",
    Component.GRAPH_PASSES: "the graph passes",
    Component.LOWERING: "lowering",
    Component.SCHEDULER: "the scheduler",
    Component.CODE_GENERATION: "code generation",
    Component.KERNEL_COMPILATION: "kernel compilation",
    Component.AUTOTUNING: "autotuning",
    Component.CUDA_GRAPHS: "CUDA graph capture",
}
_OPERATORS = {
    OUTSIDE_OPERATORS: "the time outside any operator",
    "CompiledFxGraph": "the time in generated code (CompiledFxGraph)",
}
_LONGEST_NAME = 80  # a templated kernel's name runs to thousands of characters
_TIMES_AS_LONG = 3  # from here on a ratio reads better than a percentage
_TOO_MANY_TIMES = 20  # and from here on the two times say more than their ratio


def phase_label(phase: PhaseChange) -> str:
    if phase.own and current_name(phase.name) == FRAME:
        return f"Dynamo's own time ({phase.name})"
    name = f"the own time of {phase.name}" if phase.own else phase.name
    return f"{name} ({COMPONENTS[phase.component]})" if phase.component else name


def operator_label(operator: OperatorChange) -> str:
    name = _OPERATORS.get(operator.name, operator.name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def by_how_much(change: float) -> str:
    if change + 1 >= _TIMES_AS_LONG:
        return f"rose {_ratio(change + 1)}"
    if -1 < change < -0.99:  # rounded to 100%, it would read as gone
        return "fell 99%"
    return f"{'rose' if change > 0 else 'fell'} {abs(change):.0%}"


def move_phrase(move: Move) -> str:
    if move.change is None:
        return f"{move.metric.label} went from 0 to {labels.number(move.head)}"
    return f"{move.metric.label} {by_how_much(move.change)}"


def phase_phrase(shared: SharedPhase, where: str) -> str:
    """`where` names the models, as in " in 3 models"."""
    phase, change, typically = shared.typical, shared.change, _typically(shared.models)
    name, (base, head) = phase_label(phase), (f"{labels.number(time)} s" for time in (phase.base, phase.head))
    if change is None:
        return f"{name} is new{where} and {typically}takes {head}"
    if change > _TOO_MANY_TIMES:
        return f"{name} {typically}grew from {base} to {head}{where}"
    if not phase.head:
        return f"{name} is gone{where} (it {typically}took {base})"
    return f"{name} {by_how_much(change)}{where} ({typically}{base} → {head})"


def operator_phrase(shared: SharedOperator, where: str) -> str:
    operator, typically = shared.typical, _typically(shared.models)
    name, old, new = operator_label(operator), operator.base_calls, operator.head_calls
    base, head = (f"{labels.number(ms)} ms" for ms in (operator.base_ms, operator.head_ms))
    if not old:
        return f"{name} is new{where} ({typically}{_calls(new)}, {head})"
    if not new:
        return f"{name} is gone{where} (it {typically}had {_calls(old)}, {base})"
    if old != new:
        figures = f"{typically}{old:,g} → {_calls(new)}, {base} → {head}"
        return f"{name} is called {_how_often(new / old)}{where} ({figures})"
    change = by_how_much(operator.delta_ms / operator.base_ms) if operator.base_ms else "rose"
    if operator.name in _OPERATORS:
        return f"{name} {change}{where} ({typically}{base} → {head})"
    return f"the time of {name} {change}{where} with the same calls ({typically}{base} → {head})"


def counter_phrase(counter: Move, where: str = "") -> str:
    label = counter.metric.label
    if counter.metric.name == "cudagraph_skips" and not (counter.base and counter.head):
        return f"CUDA graphs are {'now' if counter.head else 'no longer'} skipped{where}"
    words = label if label[1].isupper() else label.lower()
    return f"{words} went from {counter.base:,g} to {counter.head:,g}{where}"


def _typically(models: Sequence[str]) -> str:
    return "typically " if len(models) > 1 else ""


def _how_often(ratio: float) -> str:
    if ratio >= 1.5:
        return f"{_ratio(ratio)} as often"
    return "more often" if ratio > 1 else "less often"


def _ratio(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{round(ratio, 1):g}×"


def _calls(count: float) -> str:
    return "1 call" if count == 1 else f"{count:,g} calls"
