"""The causes that the results and the environment show, and the words that several rules share."""

from collections.abc import Iterator, Sequence

from benchlens import labels
from benchlens.explain.findings import Area, Cause, Findings, Move, Times
from benchlens.history import environment_note

Inputs = Sequence[tuple[str, str]]  # the dtypes and shapes of each distinct call

SEE_THE_LOG = "Point TORCH_TRACE at a folder named after the model, to get the place and the reason."
_COUNTED = {
    "graph_breaks": Cause("graph_break", "there are more graph breaks", SEE_THE_LOG),
    "cudagraph_skips": Cause("cuda_graphs", "CUDA graphs are skipped for more graphs", SEE_THE_LOG),
}
_OF_INPUTS = {"dtype": "Look for a cast, or a change of autocast.", "shape": "Compare the model's inputs."}


def add_from_results(one: Findings) -> None:
    """Apply this after the other rules, whose evidence says more."""
    if Area.RUN in one.moves and one.eager_move:
        one.add(_eager(one.moves[Area.RUN], one.eager_move))
    for metric, base, head in one.counters:
        if metric.name in _COUNTED and head > base:
            one.add([_COUNTED[metric.name]._replace(detail=f"{base:,g} → {head:,g}")])
    # A dependency may be new each night, so it is blamed only when nothing nearer to the model is.
    if one.environment and not one.has_cause:
        one.add([changed_environment(one)])


def warm_cache(base: float, head: float) -> Cause:
    what = (
        f"the compile cache hit at {'head' if head < base else 'base'}, so compile times cannot be compared"
    )
    advice = "Give each side an empty TORCHINDUCTOR_CACHE_DIR."
    return Cause("cache", what, advice, f"{labels.number(base)} → {labels.number(head)}")


def changed_environment(one: Findings) -> Cause:
    note = environment_note(one.environment)
    return Cause(
        "environment", note[0].lower() + note[1:-1], "Run base in head's environment, to confirm it."
    )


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
            yield Cause(
                kind, f"the {kind} of {name} changed", advice, f"{(gone or before)[0]} → {new[0]}", name
            )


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
