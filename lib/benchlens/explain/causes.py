"""The causes that the results and the environment show, and the words that several rules share."""

from collections.abc import Sequence
from dataclasses import replace

from benchlens import labels
from benchlens.explain.findings import Cause, Findings, Kind, Times
from benchlens.history import environment_note

Inputs = Sequence[tuple[str, str]]  # the dtypes and shapes of each distinct call

# A counter that rose, where no TORCH_TRACE log says more.
COUNTED = {
    "graph_breaks": (Kind.GRAPH_BREAK, "there are more graph breaks"),
    "cudagraph_skips": (Kind.CUDA_GRAPHS, "CUDA graphs are skipped for more graphs"),
}
_SEE_THE_LOG = "Point TORCH_TRACE at a folder named after the model, to get the place and the reason."


def from_results(one: Findings) -> Findings:
    """Apply this after the other rules, whose evidence says more."""
    one = one.caused_by(_eager(one))
    for metric, base, head in one.counters:
        if metric.name in COUNTED and head > base:
            cause = Cause(*COUNTED[metric.name], None, _SEE_THE_LOG, f"{base:,g} → {head:,g}")
            one = one.caused_by([cause], compiling=cause.kind == Kind.GRAPH_BREAK, only_harm=True)
    # A dependency may be new each night, so it is blamed only when nothing nearer to the model is.
    if one.environment and not (one.causes or one.blamed):
        one = one.caused_by([changed_environment(one)], compiling=True)
    return one


def with_cache(one: Findings, base: float, head: float) -> Findings:
    side = "head" if head < base else "base" if base < head else "one side"
    what = f"the compile cache hit at {side} only, so compile times cannot be compared"
    advice = "Give each side an empty TORCHINDUCTOR_CACHE_DIR."
    times = f"{labels.number(base)} → {labels.number(head)}"
    return replace(one, compile_causes=[Cause(Kind.CACHE, what, None, advice, times)])


def changed_environment(one: Findings) -> Cause:
    note = environment_note(one.environment)
    return Cause(
        Kind.ENVIRONMENT, note[0].lower() + note[1:-1], None, "Run base in head's environment, to confirm it."
    )


def changed_input(name: str, base: Inputs, head: Inputs) -> list[Cause]:
    """Return the dtype, or else the shape, that took another's place. The usual calls come first."""
    for kind, before, after in zip(
        (Kind.DTYPE, Kind.SHAPE), *(zip(*side, strict=True) for side in (base, head)), strict=False
    ):
        gone, new = [one for one in before if one not in after], [one for one in after if one not in before]
        if new and (gone or kind == Kind.DTYPE):
            advice = (
                "Look for a cast, or a change of autocast." if kind == Kind.DTYPE else "Compare the inputs."
            )
            return [
                Cause(
                    kind, f"the {kind} of {name} changed", name, advice, f"{(gone or before)[0]} → {new[0]}"
                )
            ]
    return []


def _eager(one: Findings) -> list[Cause]:
    """Eager mode runs no compiled code, so a move that it mostly shares is not the compiler's doing."""
    if not (one.run_move and one.eager_move and one.eager_move.change):
        return []
    own, eager = (Times(move.base, move.head).move for move in (one.run_move, one.eager_move))
    # A speedup moves with eager's time, as a latency does. A rate moves against it.
    own *= -1 if one.run_move.metric.sign > 0 and one.run_move.metric.kind != "ratio" else 1
    if not own or not eager / own >= 0.5:
        return []
    what = f"eager mode, which the compiler has no part in, got {'slower' if eager > 0 else 'faster'}"
    advice = "Look at the machine, the libraries and the model's code."
    return [Cause(Kind.EAGER, what, None, advice, f"{one.eager_move.change:+.0%}".replace("-", "−"))]
