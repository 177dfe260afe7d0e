"""Findings as sentences, for one series or for many.

A sentence opens with a cause where there is one. Any other says what moved and then, after a colon, which
parts account for it or why that is not known. Each names the models that it holds for, or counts them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from benchlens import labels
from benchlens.explain.causes import COUNTED
from benchlens.explain.findings import (
    Cause,
    Findings,
    Kind,
    Move,
    Part,
    Shared,
    capitalised,
    moved_in,
    shared,
)
from benchlens.explain.operators import Operator
from benchlens.explain.phase_tree import Component
from benchlens.explain.phases import Phase
from benchlens.history import environment_note, most_common
from benchlens.table import INDUCTOR

Moved = Mapping[Findings, Move]

_NAMED = 2  # phases, operators or counters in one sentence
_CAUSES_NAMED = 3
_SAY_LITTLE = (Kind.EAGER, Kind.ENVIRONMENT, Kind.SIZE)  # so the parts that moved are named after them
_WIDESPREAD = 0.25  # of the models
_NOTABLE = 0.15  # of the largest one's time
_STAYED_WITHIN = 0.05
_TIMES_AS_LONG = 3  # from here on a ratio reads better than a percentage
_TOO_MANY_TIMES = 20  # and from here on the two times say more than their ratio


class _Area(NamedTuple):
    """A metric's moves, with the only causes and parts that can account for them."""

    part: type[Part] | None
    move_of: Callable[[Findings], Move | None]
    causes_of: Callable[[Findings], Sequence[Cause]]
    parts_of: Callable[[Findings], Sequence[Part]]


_AREAS = (
    _Area(Operator, attrgetter("run_move"), attrgetter("run_causes"), attrgetter("run_parts")),
    _Area(Phase, attrgetter("compile_move"), attrgetter("compile_causes"), attrgetter("phases")),
)
_OTHER = _Area(None, attrgetter("other_move"), attrgetter("other_causes"), lambda _: ())


def summary(series: Sequence[Findings], broken: Sequence[str] = ()) -> str:
    """Say all that was found, and what was looked for in vain. `broken` models have no time to explain."""
    sentences = _sentences(series)
    # Compile time is noisy, so a phase can stand out in many models before their total does.
    others = [one for one in series if one.moves and not one.compile_move]
    least = max(_WIDESPREAD * len({one.model for one in series}), 2)
    if common := [one for one in shared(others, attrgetter("phases")) if len(one.models) >= least]:
        sentences.append(f"Among the compile phases: {_parts(common[:1], (), series)}.")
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
    """Say it of what got worse, and add the first cause's next step."""
    worse = [one for one in series if one.is_worse]
    sentences = _sentences(worse, among=series)
    causes = (cause for one in worse for cause in one.causes[:1] if cause.what[1:] in "".join(sentences[:1]))
    return " ".join(
        [*sentences[:1], *(f"Next step: {one.advice}" for one in islice(causes, 1)), *sentences[1:]]
    )


def _sentences(shown: Sequence[Findings], among: Sequence[Findings] = ()) -> list[str]:
    """The metric that got worse in most models comes first."""
    series = among or shown
    areas = [(area, moved_in(shown, area.move_of)) for area in _AREAS]
    areas.sort(key=lambda pair: -sum(move.is_worse for move in pair[1].values()))
    sentences = [sentence for area, moved in areas for sentence in _area_sentences(series, area, moved)]
    cached = _by_cause([one for one in shown if not one.compile_move], attrgetter("compile_causes"))
    sentences += [f"{_cause(series, group, series)}." for group in cached]
    sentences = sentences or _area_sentences(series, _OTHER, moved_in(shown, _OTHER.move_of))
    environment = environment_note(most_common(one.environment for one in shown))
    told = environment[1:-1] in " ".join(sentences)
    return list(filter(None, [*sentences, _counters_sentence(shown, series), "" if told else environment]))


def _area_sentences(series: Sequence[Findings], area: _Area, moved: Moved) -> list[str]:
    groups, sentences = _by_cause(moved, area.causes_of), []
    for group in groups[:_CAUSES_NAMED]:
        own = {one: moved[one] for one in group}
        opening = _opening(list(own), own, name_models=False)
        blamed = _blamed(area, own) if next(iter(group.values())).kind in _SAY_LITTLE else []
        parts = f": {_parts(blamed, own, series)}" if blamed else ""
        sentences.append(f"{_cause(series, group, moved)}; {_lower(opening)}{parts}.")
    if others := {one.model for group in groups[_CAUSES_NAMED:] for one in group}:
        sentences.append(f"{labels.counted(len(others), 'more model has', 'more models have')} other causes.")
    if rest := {one: move for one, move in moved.items() if not area.causes_of(one)}:
        opening, blamed = _opening(series, rest, more=bool(groups)), _blamed(area, rest)
        if blamed:
            why = _parts(blamed, rest, series) + (_stayed(rest, blamed) if area.part is Phase else "")
        elif area.part is None:
            why = "no compile phase or trace can account for it"
        else:
            spread = "A change that is spread over many often comes from the machine"
            why = _missing(rest, area.part.kind) or f"no {area.part.kind} stands out. {spread}"
        sentences.append(f"{opening}: {why}.")
    return sentences


def _by_cause(
    series: Collection[Findings], causes_of: Callable[[Findings], Sequence[Cause]]
) -> list[dict[Findings, Cause]]:
    """Group the series by their first cause: eager before all, and then the most frequent."""
    groups: dict[tuple[Kind, str], dict[Findings, Cause]] = defaultdict(dict)
    for one in series:
        for cause in causes_of(one)[:1]:
            groups[cause.kind, cause.what][one] = cause
    return [groups[key] for key in sorted(groups, key=lambda key: (key[0] != Kind.EAGER, -len(groups[key])))]


def _cause(series: Sequence[Findings], group: Mapping[Findings, Cause], among: Collection[Findings]) -> str:
    """Figures are given only where all of the models have the same."""
    cause, models = next(iter(group.values())), list(dict.fromkeys(one.model for one in group))
    words = cause.clause if len({one.detail for one in group.values()}) == 1 else cause.what
    total = len({one.model for one in among})
    counted = f"{len(models):,}{f' of {total:,}' * (total > len(models))} models"
    where = f"In {labels.listed(models) if len(models) <= 2 else counted}, "
    return where + words if len(series) > 1 else capitalised(words)


def _blamed(area: _Area, moved: Moved) -> list[Shared]:
    """Return the largest parts that moved the way that the metric did."""
    rose = any(move.is_worse for move in moved.values())
    blamed = [one for one in shared(list(moved), area.parts_of) if (one.total_delta > 0) == rose]
    return [one for one in blamed[:_NAMED] if abs(one.total_delta) >= _NOTABLE * abs(blamed[0].total_delta)]


def _counters_sentence(shown: Sequence[Findings], series: Sequence[Findings]) -> str:
    alike = defaultdict(list)
    for one in shown:
        if not any(cause[:2] in COUNTED.values() for cause in one.causes[:1]):  # which has told them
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
    return f"{capitalised('; '.join(words))}." if words else ""


def _nothing_moved(series: Sequence[Findings]) -> str:
    """Claim only what was looked at."""
    if not series:
        return "No model passed on both sides, so there is nothing to explain."
    if not series[0].points:  # two traces alone
        return "No operator stands out from the noise."
    missing = {"compile phase": _missing(series, Phase.kind), "operator": _missing(series, Operator.kind)}
    found = {
        "compile phase": any(one.phases for one in series),
        "operator": any(one.operators for one in series),
    }
    checked = " or ".join(kind for kind, reason in missing.items() if not (reason or found[kind]))
    sentence = "No result moved beyond noise" + (f", and no {checked} stands out." if checked else ".")
    if series[0].columns["project"] != INDUCTOR:
        return sentence
    return " ".join([sentence, *(f"{capitalised(why)}." for why in missing.values() if why)])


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


def _opening(
    series: Sequence[Findings], moved: Moved, *, name_models: bool = True, more: bool = False
) -> str:
    """Say how the most frequent metric moved, as in "Latency rose 22% in 3 models"."""
    [(metric, _)] = Counter(move.metric for move in moved.values()).most_common(1)
    alike = {one: move for one, move in moved.items() if move.metric == metric}
    where = _where([one.model for one in alike], series, () if name_models else moved)
    where = where.replace(" models", " other models") if more else where
    if changes := [move.change for move in alike.values() if move.change is not None]:
        typically = " typically" * (max(map(abs, changes)) > 1.5 * min(map(abs, changes)))
        return f"{metric.label}{typically} {_by_how_much(median(changes))}{where}"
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


def _part(alike: Shared, where: str) -> str:
    """`where` names the models, as in " in 3 models"."""
    part, typically = alike.typical, "typically " if len(alike.models) > 1 else ""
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
    return f"{_lower(label)} went from {counter.base:,g} to {counter.head:,g}{where}"


def _lower(words: str) -> str:
    return words if words[1:2].isupper() else words[:1].lower() + words[1:]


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
