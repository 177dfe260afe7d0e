"""Findings as sentences, for one series or for many.

Each sentence says what moved and then, after a colon, what accounts for it or why that is not known.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import median

from benchlens import labels
from benchlens.explain import findings
from benchlens.explain.findings import Findings, Move, Part, Shared, moved_in
from benchlens.explain.operators import Operator
from benchlens.explain.phase_tree import Component
from benchlens.explain.phases import Phase
from benchlens.history import environment_note, most_common
from benchlens.table import INDUCTOR

Moved = Mapping[Findings, Move]

_NAMED = 2  # phases, operators or counters in one sentence
_NOTABLE = 0.15  # of the largest one's time
_STAYED_WITHIN = 0.05
_TIMES_AS_LONG = 3  # from here on a ratio reads better than a percentage
_TOO_MANY_TIMES = 20  # and from here on the two times say more than their ratio


def summary(series: Sequence[Findings], broken: Sequence[str] = ()) -> str:
    """Say all that was found, and what was looked for in vain. `broken` models have no time to explain."""
    sentences = _sentences(series, brief=False)
    if unlike := [one for one in series if one.incomparable]:
        where = _where([one.model for one in unlike], series)
        sentences.append(f"The results cannot be compared{where}: {unlike[0].incomparable.lower()}.")
    elif not any(one.moves or one.has_cause for one in series):
        sentences.insert(0, _nothing_moved(series))
    if broken:  # an answer about times must not read as if all else were well
        who = f"{labels.listed(broken)} newly {'fails or has' if len(set(broken)) == 1 else 'fail or have'}"
        sentences.append(f"{who} no result, which `benchlens compare` shows with the cause.")
    return " ".join(sentences)


def one_line(series: Sequence[Findings]) -> str:
    return " ".join(_sentences([one for one in series if one.is_worse], brief=True))


def _sentences(series: Sequence[Findings], *, brief: bool) -> list[str]:
    """Operators account for the time of a run and phases for compile time. What got worse most is first."""
    operators, phases = findings.blamed_operators(series), findings.blamed_phases(series)
    running = moved_in(series, lambda one: one.run_move)
    compiling = moved_in(series, lambda one: one.compile_move)
    areas = [(running, Operator, operators), (compiling, Phase, phases)]
    areas.sort(key=lambda area: -sum(one.is_worse for one in area[0]))
    sentences = [_move_sentence(series, *area, brief=brief) for area in areas if area[0]]
    if not brief:
        if not sentences and (others := moved_in(series, lambda one: one.other_move)):
            sentences.append(f"{_opening(series, others)}, which no compile phase or trace can account for.")
        if operators and not running:
            sentences.append(f"In the traces: {_parts(_largest(operators), (), series)}.")
        if below := _largest(findings.phases_below_the_total(series)):
            words = _parts(below, (), series) + _stayed(series, below)
            sentences.append(f"Among the compile phases: {words}.")
    environment = environment_note(most_common(one.environment for one in series))
    return list(filter(None, [*sentences, _counters_sentence(series), environment]))


def _move_sentence(
    series: Sequence[Findings], moved: Moved, part: type[Part], blamed: Sequence[Shared], *, brief: bool
) -> str:
    opening, rose = _opening(series, moved), any(move.is_worse for move in moved.values())
    blamed = _largest(sorted(blamed, key=lambda one: (one.total_delta > 0) != rose))
    if blamed and (blamed[0].total_delta > 0) == rose:
        stayed = _stayed(moved, blamed) if part is Phase and not brief else ""
        return f"{opening}: {_parts(blamed, moved, series)}{stayed}."
    eager = _eager_sentence(moved, series) if part is Operator else ""
    if blamed:
        opposite = _parts(blamed[:1], moved, series)
        return f"{opening}: no {part.kind} accounts for it, though {opposite}.{eager}"
    if not (missing := _missing(moved, part.kind)):
        hint = "" if brief else " A change that is spread over many often comes from the machine."
        return f"{opening}: no {part.kind} stands out.{eager or hint}"
    if brief:
        return f"{opening}.{eager}" if eager else ""
    return f"{opening}: {missing}.{eager}"


def _eager_sentence(moved: Moved, series: Sequence[Findings]) -> str:
    """Eager mode runs no compiled code, so what it shares is not the compiler's doing."""
    direction = median(move.head - move.base for move in moved.values())
    eager = {one: one.eager_move.change for one in moved if one.eager_move}
    alike = {one: change for one, change in eager.items() if change and change * direction > 0}
    if len(alike) <= len(moved) / 2:
        return ""
    where = _where([one.model for one in alike], series, moved)
    return f" Eager latency {_by_how_much(median(alike.values()))}{where}, which the compiler has no part in."


def _counters_sentence(series: Sequence[Findings]) -> str:
    alike = defaultdict(list)
    for one in series:
        for counter in one.counters:
            alike[counter.metric.name, counter.head > counter.base].append((one.model, counter))
    # "Unique graph breaks" and the counters that are neither good nor bad mostly follow from the others.
    groups = sorted(alike.values(), key=lambda group: (not group[0][1].is_worse, not group[0][1].metric.sign))
    telling = [group for group in groups if group[0][1].metric.name != "unique_graph_breaks"] or groups
    telling = [group for group in telling if group[0][1].metric.sign] or telling
    words = []
    for group in telling[:_NAMED]:
        by_size = sorted((counter for _, counter in group), key=lambda one: abs(one.head - one.base))
        where = _where([model for model, _ in group], series)
        if len({(counter.base, counter.head) for counter in by_size}) > 1:
            where = f", typically,{where}"
        words.append(_counter(by_size[len(by_size) // 2], where))
    text = "; ".join(words)
    return f"{text[0].upper()}{text[1:]}." if text else ""


def _nothing_moved(series: Sequence[Findings]) -> str:
    """Claim only what was looked at."""
    if not series:
        return "No model passed on both sides, so there is nothing to explain."
    if not series[0].points:  # two traces alone
        return "No operator stands out from the noise."
    missing = {"compile phase": _missing(series, Phase.kind), "operator": _missing(series, Operator.kind)}
    checked = " or ".join(kind for kind, reason in missing.items() if not reason)
    sentence = "No result moved beyond noise" + (f", and no {checked} stands out." if checked else ".")
    if series[0].columns["project"] != INDUCTOR:
        return sentence
    return " ".join([sentence, *(f"{why[0].upper()}{why[1:]}." for why in missing.values() if why)])


def _missing(series: Collection[Findings], kind: str) -> str:
    """Say why most of these series have no such parts to compare; "" if they have."""
    return Counter(one.missing.get(kind, "") for one in series).most_common(1)[0][0]


def _stayed(series: Collection[Findings], blamed: Sequence[Shared]) -> str:
    """Name the parts of the compiler whose time typically stayed, which rules out a slower machine."""
    moved = {one.typical.component for one in blamed} | {Component.INDUCTOR}  # which holds several others
    steady = []
    for component in Component:
        changes = [one.component_changes[component] for one in series if component in one.component_changes]
        if changes and component not in moved and abs(median(changes)) <= _STAYED_WITHIN:
            steady.append(component.label)
    return f", while the time of {labels.listed(steady, len(steady))} stayed" if steady else ""


def _opening(series: Sequence[Findings], moved: Moved) -> str:
    """Say how the most frequent metric moved, as in "Latency rose 22% in 3 models"."""
    [(metric, _)] = Counter(move.metric for move in moved.values()).most_common(1)
    alike = {one: move for one, move in moved.items() if move.metric == metric}
    where = _where([one.model for one in alike], series)
    if changes := [move.change for move in alike.values() if move.change is not None]:
        return f"{metric.label} {_by_how_much(median(changes))}{where}"
    return f"{metric.label} went from 0 to {labels.number(next(iter(alike.values())).head)}{where}"


def _where(models: Sequence[str], series: Sequence[Findings], named: Collection[Findings] = ()) -> str:
    """Name the models that a finding holds for, unless they are all that there are or that were `named`."""
    distinct = list(dict.fromkeys(models))
    if len(series) == 1 or len(distinct) == len({one.model for one in named}):
        return ""
    if len(distinct) <= 2:
        return f" in {labels.listed(distinct)}"
    return f" in {len(distinct):,} {'of them' if named else 'models'}"


def _parts(named: Sequence[Shared], moved: Collection[Findings], series: Sequence[Findings]) -> str:
    return "; ".join(_part(one, _where(one.models, series, moved)) for one in named)


def _largest(blamed: Sequence[Shared]) -> list[Shared]:
    return [one for one in blamed[:_NAMED] if abs(one.total_delta) >= _NOTABLE * abs(blamed[0].total_delta)]


def _part(shared: Shared, where: str) -> str:
    """`where` names the models, as in " in 3 models"."""
    part, typically = shared.typical, "typically " if len(shared.models) > 1 else ""
    name, times, calls = part.label, part.times, part.calls
    base, head = (f"{labels.number(time)} {part.unit}" for time in times)
    before, after = (f"{count:,g} call{'s' * (count != 1)}, " if calls else "" for count in calls or times)
    if not (calls or times).base:
        return f"{name} is new{where} ({typically}{after}{head})"
    if not (calls or times).head:
        return f"{name} is gone{where} (it {typically}took {before}{base})"
    if calls and calls.delta:
        figures = f"{typically}{calls.base:,g} → {after}{base} → {head}"
        return f"{name} is called {_how_often(calls.head / calls.base)}{where} ({figures})"
    if times.delta >= _TOO_MANY_TIMES * times.base:
        return f"{name} {typically}grew from {base} to {head}{where}"
    same = " with the same calls" if calls else ""
    return f"{name} {_by_how_much(times.delta / times.base)}{where}{same} ({typically}{base} → {head})"


def _counter(counter: Move, where: str) -> str:
    label = counter.metric.label
    if counter.metric.name == "cudagraph_skips" and not (counter.base and counter.head):
        return f"CUDA graphs are {'now' if counter.head else 'no longer'} skipped{where}"
    words = label if label[1].isupper() else label.lower()
    return f"{words} went from {counter.base:,g} to {counter.head:,g}{where}"


def _by_how_much(change: float) -> str:
    if change + 1 >= _TIMES_AS_LONG:
        return f"rose {_ratio(change + 1)}"
    if -1 < change < -0.99:  # rounded to 100%, it would read as gone
        return "fell 99%"
    return f"{'rose' if change > 0 else 'fell'} {abs(change):.0%}"


def _how_often(ratio: float) -> str:
    if ratio >= 1.5:
        return f"{_ratio(ratio)} as often"
    return "more often" if ratio > 1 else "less often"


def _ratio(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{round(ratio, 1):g}×"
